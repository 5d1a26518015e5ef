// What an op is: one constant descriptor. For those who write ops, passes, back ends and exporters.
#pragma once

#include "core/graph/ops.h"
#include "core/graph/view.h"

typedef enum {
    OP_KERNEL,    // has `reference`, `expand` or both
    OP_POINTWISE, // has `scalar`; fuses with its neighbours
    OP_REDUCTION, // has `scalar` and `identity`; ends a fused group
    OP_VIEW,      // has `view`; moves no data
    OP_BUILT_IN,  // known to the compiler by its address
} OpKind;

// The order in memory that a kernel needs of its inputs, or gives its results.
typedef enum {
    ORDER_ANY,           // any strides; as a result's, the order of the first input
    ORDER_ROW_MAJOR,     // dense
    ORDER_CHANNELS_LAST, // dense, with axis 1 innermost
    ORDER_FILTER,        // dense, as the back end keeps filters
    ORDER_DENSE_ROWS,    // inputs only: the last axis has stride 1
} Order;

typedef struct {
    DType dtype;
    Shape shape;
} TensorType;

enum { MAX_RESULTS = 16 };

struct Op {
    const char *name;
    OpKind kind;
    size_t attributes_size;
    Order input_order, result_order;
    unsigned strided_inputs; // bit i lets input i have any strides, whatever `input_order` says
    bool updates_in_place;   // the result is the first input with changes, and may lie on it

    // The shape rule. Fills `results`, which start as float32 scalars, and returns their count.
    // Reports what does not fit with graph_fail.
    int (*infer)(Tensor node, TensorType *results);

    // The gradient rule. `seeds` has the gradient of each result, NULL where nothing depends on it.
    // It sets grads[i] for the inputs that have one; a gradient may keep the broadcast shape. An op
    // without a rule is differentiated through its expansion, and without that is a constant.
    void (*gradient)(Tensor node, const Tensor *seeds, Tensor *grads);

    // Builds the node's results from simpler ops: for back ends and exporters that lack this one.
    void (*expand)(Tensor node, Tensor *results);

    // The plain, slow kernel that fast ones are tested against. It takes any strides.
    void (*reference)(const void *attributes, const View *inputs, const View *results);

    // For an op that no back end knows, as a plugin's: its kernels run, and only export expands it.
    bool prefers_kernel;
    // Optional, for such an op: see core/plugin/kiln.h for what these statements in CUDA C++ see.
    const char *(*element_source)(Arena *arena, const void *attributes);
    // Optional, for such an op: hands over a failure of `reference` on this thread, and returns
    // false.
    bool (*check_run)(Error *error);

    // One element from the inputs' elements; of a reduction, from the total so far and the next.
    double (*scalar)(const double *x);
    double identity;

    // Sets the node's strides from its input's and adds its start to `*offset`. Returns false if
    // the input must be made row-major first.
    bool (*view)(Tensor node, const int64_t *input_strides, int64_t *strides, int64_t *offset);

    int64_t (*flops)(Tensor node);
};

// Adds a node, copying the inputs and attributes. After a failure it returns the poison tensor.
Tensor graph_add(Graph *graph, const Op *op, const Tensor *inputs, int input_count,
                 const void *attributes);

// The same in the graph of the first input.
Tensor graph_apply(const Op *op, const void *attributes, const Tensor *inputs, int input_count);

// K_OP(op_add, NULL, a, b)
#define K_OP(op, attributes, ...)                           \
    graph_apply(&(op), attributes, (Tensor[]){__VA_ARGS__}, \
                (int)(sizeof((Tensor[]){__VA_ARGS__}) / sizeof(Tensor)))

// For shape rules and builders. Each reports a misfit and then returns 0 or false.

// The axis counted from the front.
int axis_of(Tensor x, int axis);
// Bit i is set for each axis i.
unsigned axes_mask(Tensor x, Axes axes);
bool require_dtype(Tensor node, Tensor x, DType dtype);
// `layout` describes the rank to the user: "[batch, channels, height, width]".
bool require_rank(Tensor node, Tensor x, int rank, const char *layout);
// Passes if `x` is NULL. `role` names the input: "bias".
bool require_type(Tensor node, Tensor x, const char *role, DType dtype, Shape shape);

Axes axes_of_mask(unsigned mask);
TensorType type_of(Tensor x);
// The shape rule of an op whose one result is like its first input.
int infer_same(Tensor node, TensorType *results);
// The shape rule of an op that broadcasts float32 inputs.
int infer_pointwise(Tensor node, TensorType *results);

// ATTRIBUTES(node, int) is the node's attributes, read as an int.
#define ATTRIBUTES(node, Type) (*(Type const *)(node)->attributes)
