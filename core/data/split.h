// A split: numbered samples that any thread can read. Every source of data implements this.
#pragma once

#include "core/data/signature.h"

typedef struct Split Split;

// The bytes that data takes once all of it has been read.
typedef struct {
    int64_t resident;
    int64_t mapped; // pages of files, which the system can drop and read again
} Footprint;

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
};

// The samples of `whole` at `indices`, which it borrows.
Split *split_subset(Arena *arena, const Split *whole, const int64_t *indices, int64_t count);

// Reads one field of a sample.
bool split_read_field(const Split *split, int64_t index, int field, void *to, Error *error);
