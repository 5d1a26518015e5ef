// The tensors in a file that torch.save wrote, in its zip format or the one before PyTorch 1.6.
// Nothing in it is run. docs/checkpoints.md says what is read, passed over and refused.
#pragma once

#include "core/base/array.h"
#include "core/base/file.h"

typedef struct {
    const char *name;
    ArrayList arrays;
} ArrayGroup;

typedef LIST(ArrayGroup) ArrayGroupList;

typedef struct {
    bool weights_only; // the other groups get their names, but no arrays
    // Functions and unreadable tensors are passed over instead of refused, and a whole pickled
    // module counts as its state_dict.
    bool skips_code;
} TorchOptions;

typedef struct {
    // The weights come first: what lies under `state_dict`, `model` or the like, or else all, as
    // "model". The other keys at the top that hold tensors follow. Nested keys are joined by dots.
    ArrayGroupList groups;
    StringList notes; // for the log: what was taken, and what was passed over
} TorchFile;

// By its content; a file that is missing or unrecognisable, by its extension.
bool torch_file_detect(const char *path);
// The arrays are read-only, and live as long as the arena. Failures are ERROR_DATA and name the
// file.
bool torch_file_read(Arena *arena, const char *path, TorchOptions options, TorchFile *file,
                     Error *error);
// Likewise for bytes that outlive the arena.
bool torch_file_parse(Arena *arena, Bytes bytes, const char *name, TorchOptions options,
                      TorchFile *file, Error *error);
