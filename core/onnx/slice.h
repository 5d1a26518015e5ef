// Writes the part of any ONNX file that lies between some of its tensors.
#pragma once

#include "core/onnx/checks.h"
#include "core/onnx/pending.h"

enum { ANY_SIZE = -1 };

// What the user says of an input or output. Its type and shape must fit what the source has, and
// stand in where that cannot be found out.
typedef struct {
    Origin origin;
    const char *name, *dtype; // each may be NULL
    IntList shape;            // may be empty; ANY_SIZE makes an axis dynamic
} SliceEntry;

// Where a slice starts, or ends.
typedef struct {
    StringList tensors;       // of the source; empty for its own inputs or outputs
    Origin origin;            // of those
    LIST(SliceEntry) entries; // see onnx_match_ports
} SliceEnd;

typedef struct {
    const char *source;
    const OnnxPending *pending; // the source, if that is not kept yet
    SliceEnd inputs, outputs;
    bool external_data; // as in OnnxExport
    OnnxChecks checks;
} OnnxSlice;

// Writes the slice, and checks that it gives what the source gives. It keeps the source's opsets
// and dynamic axes. `slice` must outlive the result.
OnnxPending *onnx_slice(Arena *arena, const OnnxSlice *slice, const char *path, Error *error);
