// Runs an ONNX file up to some of its tensors, which tells their shapes and gives a slice values to
// be held to; private to core/onnx.
#pragma once

#include "core/onnx/verdict.h"

enum { PROBE_RUNS = 2 };

typedef struct {
    // In each run, the inputs that it took and then the tensors. In the second, the dynamic axes
    // have other sizes.
    ArrayList values[PROBE_RUNS];
    int runs;
    ArrayList smallest; // likewise at the least size that the file takes; may be empty
    const Onnx__GraphProto *graph;
    DeclarationList inputs;
} Probe;

// Writes a temporary file beside the verdict's. If it cannot run, the verdict says why.
bool probe_source(Arena *arena, const OnnxFile *source, StringList tensors, Verdict *verdict,
                  Probe *probe, Error *error);
// False unless the runs have the tensor. An axis is fixed only if nothing suggests otherwise.
bool probe_declare(Arena *arena, const Probe *probe, const char *name, Declaration *declaration);
// A model like the source, with another graph and without its metadata.
Onnx__ModelProto *model_with_graph(Arena *arena, const OnnxFile *source, Onnx__GraphProto *graph);
