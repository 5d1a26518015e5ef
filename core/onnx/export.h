// Writes a graph, or a part of one, as an ONNX file.
//
// A graph has concrete shapes, so the caller gives a function that builds it for any sizes of its
// dynamic axes. The exporter builds it once with each axis at its first size, and again with one
// axis at a time at another. Dimensions that differ are dynamic in the file; an axis is refused if
// the graphs differ in any other way.
#pragma once

#include "core/onnx/checks.h"
#include "core/onnx/pending.h"

enum { FIRST_OPSET = 17, LAST_OPSET = 21 };

typedef struct {
    const char *name;
    Tensor tensor;
} OnnxPort;

typedef LIST(OnnxPort) OnnxPortList;

// One build of the model.
typedef struct {
    Graph *graph;
    OnnxPortList inputs, outputs; // of the file; the builder may rename them
    VariableList sources;         // the model's own inputs
} OnnxGraph;

// int32 in the graph is int64 in the file.
DType dtype_in_file(DType dtype);
// `example` makes the values for verification.
Tensor onnx_input(OnnxGraph *model, const char *name, DType dtype, Shape shape, Init example);
void onnx_output(OnnxGraph *model, const char *name, Tensor value);
// Leaves out the nodes before that one. The inputs become `input`, `input_1` and so on: what the
// outputs need of those nodes, other than weights and sizes. `input` is the latest of them that
// comes from the model's first input; the others are in the order in which they are read.
void onnx_cut(OnnxGraph *model, int first_node);
// For each of a user's entries, whose names may be NULL, the index of the port that it describes:
// that of its name, else that in its place, else the first that is left. -1 if none is left.
int *onnx_match_ports(Arena *arena, StringList ports, StringList entries);

enum { AXIS_TRIALS = 3 };

typedef struct {
    const char *name; // "batch"
    // Two that the model takes, and optionally a third that it need not take. None may be 1, which
    // broadcasts.
    int64_t sizes[3];
    // If the model cannot vary it, fix it at the first size, with a warning, instead of failing.
    bool optional;
    // What verification takes in turn; 0 is the first size. The batch's are those of OnnxChecks.
    int64_t trials[AXIS_TRIALS];
    int64_t size_in_file; // at the first size, if the file takes a layer's input; else 0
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
    int opset;         // 0 is the first; a graph that resizes with k_frame raises it to 18
    bool half_weights; // parameters are stored as float16, and cast back in the graph
    bool folds_norms;  // a batch norm becomes part of the convolution or linear layer before it
    LIST(OnnxProperty) metadata;
    // Optional: the columns that the first input is made of, which the file takes in its place, and
    // the numbers that stand for a missing cell.
    const struct ColumnEncodings *columns;
    FloatList missing_numbers;
    bool external_data; // weights go to the side file PATH.data, even if ONNX has room for them
    OnnxChecks checks;
} OnnxExport;

// Writes and verifies the file. A weight that is not finite is an ERROR_RUN; a graph that cannot be
// exported is an ERROR_CONFIG. `export` must outlive the result.
OnnxPending *onnx_export_pending(Arena *arena, const OnnxExport *export, const char *path,
                                 Error *error);
// The same, and keeps it.
bool onnx_export(const OnnxExport *export, const char *path, Error *error);
