// Ops that make values out of nothing but a shape: constants, sizes, counters and random numbers.
#include "core/graph/op_table.h"

#include <math.h>

#include "core/base/random.h"

static int infer_scalar(Tensor node, TensorType *results) {
    return 1;
}

const Op op_constant = {"constant", OP_BUILT_IN, sizeof(double), .infer = infer_scalar};

Tensor k_scalar(Graph *graph, double value) {
    return graph_add(graph, &op_constant, NULL, 0, &value);
}

static void fill_literal(const Init *init, uint64_t key, Array array) {
    memcpy(array.data, init->data, (size_t)array_bytes(array));
}

Tensor k_array(Graph *graph, Array array) {
    Array copy = array_new(graph->arena, DTYPE_F32, array.shape);
    dtype_convert(copy.data, DTYPE_F32, array.data, array.dtype, shape_count(array.shape));
    Variable *literal = NEW(graph->arena, Variable);
    *literal = (Variable){"literal", DTYPE_F32, array.shape, VARIABLE_LITERAL,
                          .init = {.fill = fill_literal, .data = copy.data}};
    return k_read(graph, literal);
}

static void size_expand(Tensor node, Tensor *results) {
    Axes axes = axes_of_mask(ATTRIBUTES(node, unsigned));
    int64_t size = 1;
    for (int i = 0; i < axes.count; i++)
        size *= node->inputs[0]->shape.dims[axes.items[i]];
    results[0] = k_scalar(node->graph, (double)size);
}

const Op op_size = {"size", OP_KERNEL, sizeof(unsigned), .infer = infer_scalar,
                    .expand = size_expand};

Tensor k_size(Tensor x, Axes axes) {
    unsigned mask = axes_mask(x, axes);
    return K_OP(op_size, &mask, x);
}

static int iota_infer(Tensor node, TensorType *results) {
    results[0].shape = SHAPE(ATTRIBUTES(node, int64_t));
    return 1;
}

static void iota_reference(const void *attributes, const View *inputs, const View *results) {
    FOR_INDEX(index, results[0].shape) {
        view_set(&results[0], index, (double)index.at[0]);
    }
}

const Op op_iota = {"iota",
                    OP_KERNEL,
                    sizeof(int64_t),
                    .result_order = ORDER_ROW_MAJOR,
                    .infer = iota_infer,
                    .reference = iota_reference};

static int iota_like_infer(Tensor node, TensorType *results) {
    Shape *shape = &results[0].shape;
    *shape = node->inputs[0]->shape;
    for (int axis = 0; axis < shape->rank; axis++)
        if (axis != ATTRIBUTES(node, int)) shape->dims[axis] = 1;
    return 1;
}

static void iota_like_expand(Tensor node, Tensor *results) {
    int64_t length = shape_count(node->shape);
    results[0] = k_reshape(graph_add(node->graph, &op_iota, NULL, 0, &length), node->shape);
}

const Op op_iota_like = {"iota_like", OP_KERNEL, sizeof(int), .infer = iota_like_infer,
                         .expand = iota_like_expand};

Tensor k_iota_like(Tensor x, int axis) {
    axis = axis_of(x, axis);
    return K_OP(op_iota_like, &axis, x);
}

uint64_t random_stream_key(const int32_t *counter, uint64_t stream) {
    return random_derive((uint64_t)(uint32_t)counter[1] << 32 | (uint32_t)counter[0], stream);
}

static int random_infer(Tensor node, TensorType *results) {
    require_type(node, node->inputs[1], "counter", DTYPE_I32, SHAPE(3));
    results[0].shape = node->inputs[0]->shape;
    return 1;
}

static void random_reference(const void *attributes, const View *inputs, const View *results) {
    const int32_t *counter = inputs[1].data;
    uint64_t key = random_stream_key(counter, *(const uint64_t *)attributes);
    uint64_t element = (uint64_t)counter[2] * (uint64_t)shape_count(shape_tail(results[0].shape));
    FOR_INDEX(index, results[0].shape) {
        uint32_t bits = (uint32_t)element;
        RANDOM_HASH(bits, (uint32_t)key, (uint32_t)((key >> 32) + (element >> 32)));
        view_set(&results[0], index, (bits >> 8) * 0x1p-24);
        element++;
    }
}

const Op op_random = {"random",
                      OP_KERNEL,
                      sizeof(uint64_t),
                      ORDER_ROW_MAJOR,
                      .strided_inputs = 0x1,
                      .infer = random_infer,
                      .reference = random_reference};

Tensor k_random_like(Tensor x, Tensor counter, uint64_t stream) {
    return K_OP(op_random, &stream, x, counter);
}

Tensor k_uniform(Shape shape, Tensor counter, uint64_t stream) {
    return k_random_like(k_broadcast(k_scalar(counter->graph, 0), shape), counter, stream);
}

// By Box and Muller's transform.
Tensor k_normal(Shape shape, Tensor counter, uint64_t stream) {
    Tensor area = k_sub(k_scalar(counter->graph, 1), k_uniform(shape, counter, stream));
    Tensor angle = k_mul_scalar(k_uniform(shape, counter, ~stream), 2 * M_PI);
    return k_mul(k_sqrt(k_mul_scalar(k_log(area), -2)), k_cos(angle));
}
