// A split: numbered samples that any thread can read. Every source of data implements this.
#pragma once

#include "core/data/signature.h"

#include <stdatomic.h>

typedef struct Split Split;

// The bytes that data takes once all of it has been read.
typedef struct {
    int64_t resident;
    int64_t mapped; // pages of files, which the system can drop and read again
} Footprint;

// Several samples, and where they go.
typedef struct {
    int64_t count;
    const int64_t *indices;
    const uint64_t *keys;            // as for Split.read
    void *fields[MAX_SAMPLE_FIELDS]; // each [count, ...], or NULL to skip it
    const atomic_bool *is_unwanted;  // optional: once it is set, a read that waits may fail
} SampleRows;

// A source embeds this as its first member.
struct Split {
    int64_t count;
    const Signature *signature;
    // Reading is no more than a copy from memory or a mapped file, so workers would not pay.
    bool is_cheap;
    // Writes one sample's fields, in the signature's order, skipping those whose pointer is NULL.
    // In training, `key` is not 0, and is what random transforms draw from.
    // Many threads call it at once. Failures are ERROR_DATA and name the sample.
    bool (*read)(const Split *split, int64_t index, uint64_t key, void *const *fields,
                 Error *error);
    // Where the user finds a field of a sample: "train.npz: target[17]".
    char *(*locate)(const Split *split, Arena *arena, int64_t index, int field);
    Footprint footprint; // of a subset, its share
    // Only of a split whose samples come from another process, where each read is a wait for a
    // reply: reads many at once. If that process stays away, the failure is ERROR_STOPPED.
    bool (*fetch)(const Split *split, const SampleRows *rows, Error *error);
};

// The samples of `whole` at `indices`, which it borrows.
Split *split_subset(Arena *arena, const Split *whole, const int64_t *indices, int64_t count);

// Reads one field of a sample.
bool split_read_field(const Split *split, int64_t index, int field, void *to, Error *error);
// Reads the samples in order, up to the first that fails.
bool split_read_rows(const Split *split, const SampleRows *rows, Error *error);
// `count` of the rows, from `first` on.
SampleRows sample_rows_part(const SampleRows *rows, const Signature *signature, int64_t first,
                            int64_t count);
