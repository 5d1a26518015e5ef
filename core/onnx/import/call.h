// One ONNX node as it is translated, and the tables of translations. Private to this folder.
//
// A translation reads like model code: after a failure, which goes to the graph, every tensor is
// the poison one and every list may be empty.
#pragma once

#include "core/nn/nn.h"
#include "core/onnx/import/import.h"
#include "core/onnx/import/known.h"

typedef struct {
    const OnnxModel *model;
    Scope scope;
    OnnxUse use;
    Knowledge constants, with_inputs;
    // The batch of a file that has a fixed one, and that of this build, if they differ; else zeros.
    int64_t own_batch, batch;

    int64_t table_elements; // so far
    ByteMap indices;        // of the values, by name
    LIST(OnnxValue *) values;
} Import;

typedef struct {
    Import *import;
    Graph *graph;
    const Onnx__NodeProto *node;
    int opset;
    const OnnxValue **inputs; // NULL where one is left out
    int input_count;
    OnnxValue *outputs; // each starts with the type of the first input
    int output_count;
} Call;

typedef struct {
    const char *op;
    Tensor (*build)(Call *call); // gives the first output; or NULL, with its shape set, if empty
    // In place of that, where the op is a function of float32 inputs. Any number of them fold.
    Tensor (*unary)(Tensor x);
    Tensor (*binary)(Tensor a, Tensor b);
    bool gives_bool;
} Translation;

// Each ends with {0}.
extern const Translation elementwise_translations[], reduction_translations[], shape_translations[],
    index_translations[], matrix_translations[], norm_translations[], window_translations[],
    resize_translations[], recurrent_translations[];

// NULL if there is none.
const Translation *translation_for(const Onnx__NodeProto *node);
// The layer that a node's weights are named after; NULL if it has none.
const char *layer_with_weights(Arena *arena, const OnnxModel *model, const Onnx__NodeProto *node);
// Of `If`, whose condition must be known.
Tensor translate_branch(Call *call);

bool has_input(const Call *call, int index);
// As it is, float32 or int32.
Tensor any_input(const Call *call, int index);
// As float32.
Tensor input(const Call *call, int index);
// The same, or NULL if it is left out.
Tensor optional_input(const Call *call, int index);
// Also of an empty one.
Shape input_shape(const Call *call, int index);
// The elements of an input that must be known as the graph is built.
FloatList known_input(const Call *call, int index);
// The same for a float32 tensor that is made of that input.
FloatList known_tensor(const Call *call, Tensor x, int index);

// Whether anything reads that output.
bool wants_output(const Call *call, int index);
// Returns `x`.
Tensor set_output(const Call *call, int index, Tensor x);
// Returns NULL.
Tensor set_empty_output(const Call *call, int index, Shape shape);

// NULL if the node has none of that name.
const Onnx__AttributeProto *attribute(const Call *call, const char *name);
int64_t int_attribute(const Call *call, const char *name, int64_t usual);
double float_attribute(const Call *call, const char *name, double usual);
const char *text_attribute(const Call *call, const char *name, const char *usual);
// The index of its text among `choices`, which end with NULL; 0 if it is not given.
int choice_attribute(const Call *call, const char *name, const char *const *choices);
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})
// The attribute `axis`, counted from the front of that many.
int axis_attribute(const Call *call, int rank, int usual);

// What older opsets give as an attribute and newer ones as an input. The name may be NULL, and the
// index negative. Empty if neither is there.
FloatList given_floats(const Call *call, const char *name, int index);
IntList given_ints(const Call *call, const char *name, int index);
// The same as `axes`, counted from the front of that many.
Axes given_axes(const Call *call, int index, int rank);
// The same from an input, as sizes.
Shape given_shape(const Call *call, int index);

static inline int64_t int_at(IntList list, int index, int64_t usual) {
    return index < list.count ? list.items[index] : usual;
}

static inline bool call_failed(const Call *call) {
    return failed(&call->graph->error);
}

// Zeros for a constant that a translation fills, whose size the file decides. NULL, with a failure
// in the graph, if they and those before are too many.
float *new_table(const Call *call, int64_t count);

// Shared compositions.

Tensor k_not(Tensor x);
Tensor k_trunc(Tensor x);
Tensor k_filled(Graph *graph, double value, Shape shape);
// 0, 1, 2, ... as [count].
Tensor k_count(Graph *graph, int64_t count);
// The entries of `axis` that the float32 or int32 `indices` name, in their shape.
Tensor k_take(Tensor x, int axis, Tensor indices);
// `count` entries of `axis` from `start`, each `step` after the last, which may be negative.
Tensor k_take_every(Tensor x, int axis, int64_t start, int64_t count, int64_t step);
// A negative amount cuts.
Tensor k_pad(Tensor x, int axis, int64_t before, int64_t after, Tensor value);
// As numpy.matmul.
Tensor k_matmul_any(Tensor a, Tensor b);
// Fails in the graph if they do not match.
Shape broadcast_shapes(Graph *graph, Shape a, Shape b);
