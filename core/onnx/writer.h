// Writes a model under a temporary name, where it can be checked before it is kept; private to
// core/onnx.
#pragma once

#include "core/base/file.h"
#include "core/onnx/messages.h"

typedef struct {
    Onnx__ModelProto *model; // writing changes its initializers
    // Optional: the elements of an initializer whose `raw_data` has only a length.
    const void *(*fetch)(const void *context, size_t index, Arena *arena, Error *error);
    const void *context;
    bool external_data; // weights go to the side file PATH.data, even if ONNX has room for them
} OnnxContent;

typedef struct {
    const char *readable; // the path of a complete model, until the draft is committed
    int64_t weight_bytes;

    // Private.
    Arena *arena;
    AtomicFile *file, *side;
    bool wants_side;
    Onnx__ModelProto *model;
    Onnx__StringStringEntryProto *location;
} OnnxDraft;

// Freeing the arena removes the files, unless they were committed.
OnnxDraft *draft_write(Arena *arena, OnnxContent content, const char *path, Error *error);
// Logs what it has written, and any side file. That of a model that it replaces is removed.
bool draft_commit(OnnxDraft *draft, Error *error);
