// A plugin's op, and the ways in which graphs have applied it.
#pragma once

#include "core/graph/op.h"
#include "core/plugin/adapter.h"

// The attributes of its nodes.
typedef struct {
    const KilnOp *described;
    double args[KILN_MAX_ARGS];
} OpCall;

typedef struct {
    OpCall call;
    Shape inputs[KILN_MAX_INPUTS], output;
    bool is_learned[KILN_MAX_INPUTS]; // the input depends on a parameter
    bool is_index[KILN_MAX_INPUTS];   // it was made of integers
    bool is_backward;                 // it is part of a gradient
} OpUse;

struct PluginOp {
    Op op;
    const KilnOp *described;
    Arena *arena;
    LIST(OpUse) uses; // those that differ in more than their first axes
};

// Runs the plugin's kernel on dense memory. After a failure, also an earlier one, the output is
// NaN.
bool plugin_op_run(const OpCall *call, const Array *inputs, Array output, Error *error);
