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
    // Weights of more bytes than this go to the side file PATH.data. 0 means what ONNX allows.
    int64_t largest_file;
} OnnxContent;

typedef struct {
    const char *readable; // the path of a complete model, until the draft is committed
    int64_t weight_bytes;

    // Private.
    Arena *arena;
    AtomicFile *file, *side;
    Onnx__ModelProto *model;
    Onnx__StringStringEntryProto *location;
} OnnxDraft;

// Freeing the arena removes the files, unless they were committed.
OnnxDraft *draft_write(Arena *arena, OnnxContent content, const char *path, Error *error);
// Logs what it has written, and any side file.
bool draft_commit(OnnxDraft *draft, Error *error);
