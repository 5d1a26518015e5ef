// Writes the part of any ONNX file that lies between some of its tensors.
#pragma once

#include "core/onnx/checks.h"

typedef struct {
    const char *tensor; // in the source
    Origin origin;
    // Optional: its name in the slice, and its type and shape there. Those two must fit what the
    // source has, and stand in where that cannot be found out.
    const char *name, *dtype;
    IntList shape;
} SlicePort;

typedef LIST(SlicePort) SlicePortList;

typedef struct {
    const char *source;
    SlicePortList inputs, outputs; // empty for the source's own
    int64_t largest_file;          // as in OnnxExport
    OnnxChecks checks;
} OnnxSlice;

// Writes atomically, once the slice gives what the source gives, and logs the result. It keeps the
// source's opsets and dynamic axes.
bool onnx_slice(const OnnxSlice *slice, const char *path, Error *error);
