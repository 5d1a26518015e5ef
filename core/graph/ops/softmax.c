// Softmax and its relatives, all shifted by the maximum so that nothing overflows.
#include "core/graph/op_table.h"

static Axes axis_alone(Tensor node) {
    return AXES(ATTRIBUTES(node, int));
}

// The maximum, or 0 where that is infinite, since inf - inf would be NaN.
static Tensor safe_shift(Tensor x, Axes axes) {
    Tensor top = k_max(x, axes);
    return k_where(k_is_finite(top), top, k_scalar(x->graph, 0));
}

static int logsumexp_infer(Tensor node, TensorType *results) {
    infer_pointwise(node, results);
    results[0].shape.dims[ATTRIBUTES(node, int)] = 1;
    return 1;
}

static void logsumexp_expand(Tensor node, Tensor *results) {
    Tensor x = node->inputs[0], shift = safe_shift(x, axis_alone(node));
    results[0] = k_add(k_log(k_sum(k_exp(k_sub(x, shift)), axis_alone(node))), shift);
}

static void logsumexp_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_mul(seeds[0], k_exp(k_sub(node->inputs[0], node)));
}

static void softmax_expand(Tensor node, Tensor *results) {
    Tensor x = node->inputs[0], weights = k_exp(k_sub(x, k_max(x, axis_alone(node))));
    results[0] = k_div(weights, k_sum(weights, axis_alone(node)));
}

static void softmax_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_mul(node, k_sub(seeds[0], k_sum(k_mul(seeds[0], node), axis_alone(node))));
}

static void log_softmax_expand(Tensor node, Tensor *results) {
    Tensor x = node->inputs[0], shifted = k_sub(x, k_max(x, axis_alone(node)));
    results[0] = k_sub(shifted, k_log(k_sum(k_exp(shifted), axis_alone(node))));
}

static void log_softmax_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    Tensor total = k_sum(seeds[0], axis_alone(node));
    grads[0] = k_sub(seeds[0], k_mul(k_exp(node), total));
}

const Op op_logsumexp = {"logsumexp",
                         OP_KERNEL,
                         sizeof(int),
                         .infer = logsumexp_infer,
                         .gradient = logsumexp_gradient,
                         .expand = logsumexp_expand};
const Op op_softmax = {"softmax",
                       OP_KERNEL,
                       sizeof(int),
                       .infer = infer_pointwise,
                       .gradient = softmax_gradient,
                       .expand = softmax_expand};
const Op op_log_softmax = {"log_softmax",
                           OP_KERNEL,
                           sizeof(int),
                           .infer = infer_pointwise,
                           .gradient = log_softmax_gradient,
                           .expand = log_softmax_expand};

Tensor k_logsumexp(Tensor x, int axis) {
    return K_OP(op_logsumexp, &(int){axis_of(x, axis)}, x);
}

Tensor k_softmax(Tensor x, int axis) {
    return K_OP(op_softmax, &(int){axis_of(x, axis)}, x);
}

Tensor k_log_softmax(Tensor x, int axis) {
    return K_OP(op_log_softmax, &(int){axis_of(x, axis)}, x);
}

static int cross_entropy_infer(Tensor node, TensorType *results) {
    Tensor logits = node->inputs[0];
    int class_axis = ATTRIBUTES(node, int);
    Shape *items = &results[0].shape;
    for (int axis = 0; axis < logits->shape.rank; axis++)
        if (axis != class_axis) items->dims[items->rank++] = logits->shape.dims[axis];
    require_dtype(node, logits, DTYPE_F32);
    require_type(node, node->inputs[1], "target", DTYPE_I32, *items);
    results[1].shape = logits->shape;
    results[1].shape.dims[class_axis] = 1;
    return 2;
}

// The target as floats, with the class axis put back.
static Tensor class_index(Tensor node) {
    return k_float(k_unsqueeze(node->inputs[1], ATTRIBUTES(node, int)));
}

static Tensor where_in_range(Tensor node, Tensor index, Tensor value) {
    Tensor zero = k_scalar(node->graph, 0), classes = k_size(node->inputs[0], axis_alone(node));
    return k_where(k_mul(k_less_equal(zero, index), k_less(index, classes)), value, zero);
}

static void cross_entropy_expand(Tensor node, Tensor *results) {
    int axis = ATTRIBUTES(node, int);
    Tensor logits = node->inputs[0], index = class_index(node), zero = k_scalar(node->graph, 0);
    Tensor chosen = k_equal(k_iota_like(logits, axis), index);
    Tensor picked = k_sum(k_where(chosen, logits, zero), AXES(axis));
    results[1] = k_logsumexp(logits, axis);
    results[0] = k_squeeze(where_in_range(node, index, k_sub(results[1], picked)), axis);
}

static void cross_entropy_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    if (!seeds[0]) return;
    int axis = ATTRIBUTES(node, int);
    Tensor logits = node->inputs[0], index = class_index(node), classes = k_iota_like(logits, axis);
    Tensor seed = where_in_range(node, index, k_unsqueeze(seeds[0], axis));
    Tensor probabilities = k_exp(k_sub(logits, k_result(node, 1)));
    grads[0] = k_mul(k_sub(probabilities, k_equal(classes, index)), seed);
}

const Op op_cross_entropy = {"cross_entropy",
                             OP_KERNEL,
                             sizeof(int),
                             .infer = cross_entropy_infer,
                             .gradient = cross_entropy_gradient,
                             .expand = cross_entropy_expand};

Tensor k_cross_entropy(Tensor logits, Tensor target, int axis) {
    return K_OP(op_cross_entropy, &(int){axis_of(logits, axis)}, logits, target);
}
