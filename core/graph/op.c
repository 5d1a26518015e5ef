// The checks and conversions that shape rules share.
#include "core/graph/op.h"

int axis_of(Tensor x, int axis) {
    int rank = x->shape.rank;
    if (axis >= -rank && axis < rank) return axis < 0 ? axis + rank : axis;
    graph_fail(x->graph, "a tensor of shape %s has no axis %d", shape_text(x->shape).text, axis);
    return 0;
}

unsigned axes_mask(Tensor x, Axes axes) {
    unsigned mask = 0;
    for (int i = 0; i < axes.count; i++)
        mask |= 1U << axis_of(x, axes.items[i]);
    return mask;
}

Axes axes_of_mask(unsigned mask) {
    Axes axes = {0};
    for (int axis = 0; axis < MAX_RANK; axis++)
        if (mask >> axis & 1) axes.items[axes.count++] = axis;
    return axes;
}

Axes k_axes_from(Tensor x, int first) {
    Axes axes = {0};
    for (int axis = first < 0 ? axis_of(x, first) : first; axis < x->shape.rank; axis++)
        axes.items[axes.count++] = axis;
    return axes;
}

bool require_dtype(Tensor node, Tensor x, DType dtype) {
    if (x->dtype == dtype) return true;
    graph_fail(node->graph, "%s takes %s, but got %s %s", node->op->name, dtype_name(dtype),
               dtype_name(x->dtype), shape_text(x->shape).text);
    return false;
}

bool require_rank(Tensor node, Tensor x, int rank, const char *layout) {
    if (x->shape.rank == rank) return true;
    graph_fail(node->graph, "%s takes %s, but got %s", node->op->name, layout,
               shape_text(x->shape).text);
    return false;
}

bool require_type(Tensor node, Tensor x, const char *role, DType dtype, Shape shape) {
    if (!x || (x->dtype == dtype && shape_equal(x->shape, shape))) return true;
    graph_fail(node->graph, "the %s of %s must be %s %s, but is %s %s", role, node->op->name,
               dtype_name(dtype), shape_text(shape).text, dtype_name(x->dtype),
               shape_text(x->shape).text);
    return false;
}

TensorType type_of(Tensor x) {
    return (TensorType){x->dtype, x->shape};
}

int infer_same(Tensor node, TensorType *results) {
    results[0] = type_of(node->inputs[0]);
    return 1;
}
