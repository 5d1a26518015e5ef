// Builds the nodes of an ONNX graph; private to core/onnx. Values are known by their names.
#pragma once

#include "core/base/byte_map.h"
#include "core/graph/op_table.h"
#include "core/onnx/messages.h"

// The only other operator set that a file can need.
#define ML_DOMAIN "ai.onnx.ml"
enum { ML_OPSET = 2 };

typedef LIST(const Graph *) GraphList;

typedef struct {
    Onnx__NodeProto *proto;
    Tensor source; // the node that it was made for
} OnnxNode;

// An initializer: a variable of the graph, or a constant that lowering made.
typedef struct {
    const char *name;
    Variable *variable;
    Array array; // of a variable, without data
} OnnxWeight;

typedef struct {
    Arena *arena;
    // Builds of one model at different sizes, alike node for node. They say which dimensions vary.
    GraphList builds;
    int opset;
    Tensor node;        // being lowered
    const char **names; // of the graph's values, by node id; NULL for those before a cut
    ByteMap uses;       // of each name that name_in_layer has made
    LIST(OnnxNode) nodes;
    LIST(OnnxWeight) weights;
} Builder;

// Adds a node with one output, and returns that output's name. A NULL input is left out.
#define EMIT(builder, type, ...) \
    emit(builder, type, (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__})))
const char *emit(Builder *builder, const char *type, const char *const *inputs, int input_count);
// The same with the inputs of the node being lowered.
const char *emit_with_inputs(Builder *builder, const char *type);
// These add to the newest node.
const char *add_output(Builder *builder);
void set_int(Builder *builder, const char *name, int64_t value);
void set_ints(Builder *builder, const char *name, Shape values);
void set_float(Builder *builder, const char *name, double value);
void set_string(Builder *builder, const char *name, const char *value);

// A constant is named after its value, so lowerings that differ in one differ in their nodes.
const char *constant_float(Builder *builder, double value); // a scalar
const char *constant_ints(Builder *builder, Shape values);  // int64 [count]
// For larger arrays, which the builder takes as they are.
const char *constant_array(Builder *builder, Array array);
const char *emit_cast(Builder *builder, const char *value, DType dtype);
// The value that the map has for each string, as int64; else -1.
const char *emit_lookup(Builder *builder, const char *strings, const ByteMap *map);
// A value with a name, and in `found` its axis, that is as long as that of `x` in every build; else
// NULL.
Tensor find_equal_dim(const Builder *builder, Tensor x, int axis, int *found);
// The size of an axis, as int64 [1]. If `x` has no name yet, it is taken from such a value.
const char *emit_dim(Builder *builder, Tensor x, int axis);

// The name of an input of the node being lowered; NULL if it is left out.
const char *input_name(const Builder *builder, int index);
bool dim_varies(const Builder *builder, Tensor x, int axis);
// Whether two dimensions are equal in every build.
bool dims_agree(const Builder *builder, Tensor a, int a_axis, Tensor b, int b_axis);
