// Writes a graph as an ONNX file, at opset 17, or 18 if it resizes pictures with k_frame.
//
// A graph has concrete shapes, so the caller gives a function that builds it for any sizes of its
// dynamic axes. The exporter builds it once with each axis at its first size, and once more per
// axis with that one at its second. Dimensions that differ are dynamic in the file; an axis is
// refused if the graphs differ in any other way.
#pragma once

#include "core/compile/device.h"

typedef struct {
    const char *name;
    Tensor tensor;
} OnnxPort;

typedef LIST(OnnxPort) OnnxPortList;

// One build of the model.
typedef struct {
    Graph *graph;
    OnnxPortList inputs, outputs;
} OnnxGraph;

// int32 in the graph is int64 in the file.
Tensor onnx_input(OnnxGraph *model, const char *name, DType dtype, Shape shape);
void onnx_output(OnnxGraph *model, const char *name, Tensor value);

typedef struct {
    const char *name; // "batch"
    int64_t sizes[2]; // two that the model takes; neither may be 1, which broadcasts
    // If the model cannot vary it, fix it at the first size, with a warning, instead of failing.
    bool optional;
} OnnxAxis;

typedef struct {
    const char *key, *value;
} OnnxProperty;

typedef struct {
    // Adds the inputs, the forward pass and the outputs to an empty graph; sizes[i] is that of
    // axes[i]. Failures go to the graph's error. Every other variable that it reads becomes a
    // weight of that name, so each build must read the same ones. Its writes are ignored.
    void (*build)(void *context, OnnxGraph *model, const int64_t *sizes);
    void *context;
    LIST(OnnxAxis) axes;
    Device *device; // holds the weights
    const char *name;
    LIST(OnnxProperty) metadata;
    // Optional: the columns that the first input is made of, which the file takes in its place.
    const struct ColumnEncodings *columns;
    // Weights of more bytes than this go to the side file PATH.data. 0 means what ONNX allows.
    int64_t largest_file;
} OnnxExport;

// Writes atomically, and announces a side file with log_info. A weight that is not finite is an
// ERROR_RUN; a graph that cannot be exported is an ERROR_CONFIG.
bool onnx_export(const OnnxExport *export, const char *path, Error *error);
