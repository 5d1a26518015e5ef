// Whatever holds tensors, as named entries of named arrays: a run's checkpoint, a file of arrays or
// of PyTorch's, or a published model.
#pragma once

#include "core/base/byte_map.h"
#include "core/config/compose.h"
#include "core/formats/torch/torch_file.h"
#include "core/registry/registry.h"
#include "core/train/run/checkpoint.h"

typedef struct {
    const char *path;
    const char *format;           // "kiln", "safetensors", "pytorch", "numpy" or "huggingface"
    ArrayGroupList entries;       // the model's comes first
    const Checkpoint *checkpoint; // NULL unless it is kiln's
    const json_t *metadata;       // of a safetensors file; may be NULL
} WeightFile;

// `request` serves to find a RUN; for `skips_code`, see TorchOptions. Failures are ERROR_DATA.
WeightFile *weight_file_open(Arena *arena, const Registry *registry, const char *source,
                             ConfigRequest request, bool skips_code, Error *error);
// NULL if there is none of that name.
const ArrayGroup *weight_file_find(const WeightFile *file, const char *name);
// The same as an ERROR_CONFIG. A NULL name means the model's.
const ArrayGroup *weight_file_entry(const WeightFile *file, const char *name, Error *error);

typedef enum {
    ENTRY_MODEL,     // a model's state_dict; in files other than kiln's, every entry
    ENTRY_AVERAGE,   // its averaged weights
    ENTRY_REFERENCE, // a frozen copy of some of them, for training
    ENTRY_OPTIMIZER, // PARAMETER.SLOT
    ENTRY_TRAINING,  // other state that only a resume reads
} TensorRole;

typedef struct {
    TensorRole kind;
    const char *model; // the entry whose names this one follows; NULL for ENTRY_TRAINING
} EntryRole;

EntryRole weight_file_role(const WeightFile *file, const char *entry);

static inline bool role_is_weights(EntryRole role) {
    return role.kind == ENTRY_MODEL || role.kind == ENTRY_AVERAGE;
}

// For a safetensors file of that entry: the file's own, or what a checkpoint knows of the data of
// its model.
json_t *weight_file_metadata(Arena *arena, const WeightFile *file, const char *entry, Error *error);

// At most `most` elements from `first` on, as doubles. Returns how many there were.
int64_t array_widen(double *to, Array array, int64_t first, int64_t most);
StringList arrays_names(Arena *arena, ArrayList arrays);
// Each name with its index, and the index of one; -1 if it is not there.
ByteMap names_index(Arena *arena, StringList names);
int names_find(const ByteMap *index, const char *name);
