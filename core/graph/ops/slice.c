// Cutting tensors along an axis, and joining them.
#include "core/graph/op_table.h"

#include <inttypes.h>

static Tensor zeros_along(Tensor like, int axis, int64_t length) {
    Shape shape = like->shape;
    shape.dims[axis] = length;
    return k_broadcast(k_scalar(like->graph, 0), shape);
}

static int64_t slice_start(Tensor node) {
    Slice slice = ATTRIBUTES(node, Slice);
    return slice.start < 0 ? slice.start + node->inputs[0]->shape.dims[slice.axis] : slice.start;
}

static int cut(Tensor node, int axis, int64_t start, int64_t length, TensorType *results) {
    Tensor x = node->inputs[0];
    if (start < 0 || length > x->shape.dims[axis] - start)
        graph_fail(node->graph,
                   "cannot take %" PRId64 " entries, from %" PRId64 ", of axis %d of %s", length,
                   start, axis, shape_text(x->shape).text);
    results[0] = type_of(x);
    results[0].shape.dims[axis] = length;
    return 1;
}

static int slice_infer(Tensor node, TensorType *results) {
    Slice slice = ATTRIBUTES(node, Slice);
    return cut(node, (int)slice.axis, slice_start(node), slice.length, results);
}

static bool slice_view(Tensor node, const int64_t *input_strides, int64_t *strides,
                       int64_t *offset) {
    memcpy(strides, input_strides, MAX_RANK * sizeof *strides);
    *offset += slice_start(node) * strides[ATTRIBUTES(node, Slice).axis];
    return true;
}

static void slice_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    int axis = (int)ATTRIBUTES(node, Slice).axis, count = 0;
    int64_t before = slice_start(node);
    int64_t after = node->inputs[0]->shape.dims[axis] - before - node->shape.dims[axis];
    Tensor parts[3];
    if (before) parts[count++] = zeros_along(node, axis, before);
    parts[count++] = seeds[0];
    if (after) parts[count++] = zeros_along(node, axis, after);
    grads[0] = k_concat(parts, count, axis);
}

const Op op_slice = {
    "slice",           OP_VIEW, sizeof(Slice), .infer = slice_infer, .gradient = slice_gradient,
    .view = slice_view};

Tensor k_slice(Tensor x, int axis, int64_t start, int64_t length) {
    Slice slice = {axis_of(x, axis), start, length};
    return K_OP(op_slice, &slice, x);
}

static int slice_like_infer(Tensor node, TensorType *results) {
    SliceLike slice = ATTRIBUTES(node, SliceLike);
    return cut(node, slice.axis, 0, node->inputs[1]->shape.dims[slice.like_axis], results);
}

static void slice_like_expand(Tensor node, Tensor *results) {
    int axis = ATTRIBUTES(node, SliceLike).axis;
    results[0] = k_slice(node->inputs[0], axis, 0, node->shape.dims[axis]);
}

const Op op_slice_like = {"slice_like", OP_KERNEL, sizeof(SliceLike), .infer = slice_like_infer,
                          .expand = slice_like_expand};

Tensor k_slice_like(Tensor x, int axis, Tensor like, int like_axis) {
    SliceLike slice = {axis_of(x, axis), axis_of(like, like_axis)};
    return K_OP(op_slice_like, &slice, x, like);
}

static int split_infer(Tensor node, TensorType *results) {
    Tensor x = node->inputs[0];
    EqualParts split = ATTRIBUTES(node, EqualParts);
    if (split.count < 1 || split.count > MAX_RESULTS || x->shape.dims[split.axis] % split.count) {
        graph_fail(node->graph, "cannot split axis %d of %s into %d equal parts", split.axis,
                   shape_text(x->shape).text, split.count);
        return 1;
    }
    for (int i = 0; i < split.count; i++)
        cut(node, split.axis, 0, x->shape.dims[split.axis] / split.count, &results[i]);
    return split.count;
}

static void split_expand(Tensor node, Tensor *results) {
    int axis = ATTRIBUTES(node, EqualParts).axis;
    int64_t length = node->shape.dims[axis];
    for (int i = 0; i < node->result_count; i++)
        results[i] = k_slice(node->inputs[0], axis, i * length, length);
}

// One pass over the data, where the gradients of separate slices would each be padded and added.
static void split_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    int axis = ATTRIBUTES(node, EqualParts).axis;
    Tensor parts[MAX_RESULTS] = {0};
    for (int i = 0; i < node->result_count; i++)
        parts[i] = seeds[i] ? seeds[i] : zeros_along(node, axis, node->shape.dims[axis]);
    grads[0] = k_concat(parts, node->result_count, axis);
}

const Op op_split = {"split",
                     OP_KERNEL,
                     sizeof(EqualParts),
                     .infer = split_infer,
                     .gradient = split_gradient,
                     .expand = split_expand};

void k_split(Tensor x, int axis, int count, Tensor *parts) {
    EqualParts split = {axis_of(x, axis), count};
    Tensor node = K_OP(op_split, &split, x);
    for (int i = 0; i < count; i++)
        parts[i] = k_result(node, i);
}

static int concat_infer(Tensor node, TensorType *results) {
    int axis = ATTRIBUTES(node, int);
    Tensor first = node->inputs[0];
    results[0] = type_of(first);
    for (int i = 1; i < node->input_count; i++) {
        Shape part = first->shape;
        part.dims[axis] = node->inputs[i]->shape.dims[axis];
        require_type(node, node->inputs[i], "next part", first->dtype, part);
        results[0].shape.dims[axis] += part.dims[axis];
    }
    return 1;
}

static void concat_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    int axis = ATTRIBUTES(node, int);
    int64_t start = 0;
    for (int i = 0; i < node->input_count; i++) {
        int64_t length = node->inputs[i]->shape.dims[axis];
        grads[i] = k_slice(seeds[0], axis, start, length);
        start += length;
    }
}

const Op op_concat = {"concat", OP_BUILT_IN, sizeof(int), .infer = concat_infer,
                      .gradient = concat_gradient};

Tensor k_concat(const Tensor *parts, int count, int axis) {
    axis = axis_of(parts[0], axis);
    return count == 1 ? parts[0] : graph_apply(&op_concat, &axis, parts, count);
}
