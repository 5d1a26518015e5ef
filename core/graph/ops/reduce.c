// Sums and maxima over axes.
#include "core/graph/op_table.h"

#include <math.h>

static Shape reduced_shape(Shape shape, unsigned mask) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (mask >> axis & 1) shape.dims[axis] = 1;
    return shape;
}

static int reduction_infer(Tensor node, TensorType *results) {
    require_dtype(node, node->inputs[0], DTYPE_F32);
    results[0].shape = reduced_shape(node->inputs[0]->shape, ATTRIBUTES(node, unsigned));
    return 1;
}

static Tensor reduce(const Op *op, Tensor x, Axes axes) {
    unsigned mask = axes_mask(x, axes);
    return mask ? K_OP(*op, &mask, x) : x;
}

static double sum_scalar(const double *x) {
    return x[0] + x[1];
}

static void sum_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_broadcast(seeds[0], node->inputs[0]->shape);
}

const Op op_sum = {"sum",
                   OP_REDUCTION,
                   sizeof(unsigned),
                   .infer = reduction_infer,
                   .gradient = sum_gradient,
                   .scalar = sum_scalar,
                   .identity = 0};

Tensor k_sum(Tensor x, Axes axes) {
    return reduce(&op_sum, x, axes);
}

Tensor k_mean(Tensor x, Axes axes) {
    return axes.count ? k_div(k_sum(x, axes), k_size(x, axes)) : x;
}

Tensor k_sum_all(Tensor x) {
    return k_reshape(k_sum(x, k_axes_from(x, 0)), (Shape){0});
}

Tensor k_sum_to(Tensor x, Shape shape) {
    if (shape_equal(x->shape, shape)) return x;
    int added = x->shape.rank - shape.rank;
    unsigned mask = 0;
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.dims[axis] > 1 && (axis < added || shape.dims[axis - added] == 1))
            mask |= 1U << axis;
    return k_reshape(k_sum(x, axes_of_mask(mask)), shape);
}

static double max_scalar(const double *x) {
    return op_maximum.scalar(x);
}

// It finds the maximum anew: an input that is recomputed may round otherwise, and have no winner.
static void max_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    Axes axes = axes_of_mask(ATTRIBUTES(node, unsigned));
    Tensor x = node->inputs[0], winners = k_equal(x, k_max(x, axes));
    grads[0] = k_mul(winners, k_div(seeds[0], k_sum(winners, axes)));
}

const Op op_max = {"max",
                   OP_REDUCTION,
                   sizeof(unsigned),
                   .infer = reduction_infer,
                   .gradient = max_gradient,
                   .scalar = max_scalar,
                   .identity = -INFINITY};

Tensor k_max(Tensor x, Axes axes) {
    return reduce(&op_max, x, axes);
}

static int argmax_infer(Tensor node, TensorType *results) {
    Tensor x = node->inputs[0];
    require_dtype(node, x, DTYPE_F32);
    results[0] = (TensorType){DTYPE_I32, reduced_shape(x->shape, 1U << ATTRIBUTES(node, int))};
    return 1;
}

static void argmax_reference(const void *attributes, const View *inputs, const View *results) {
    int axis = *(const int *)attributes;
    FOR_INDEX(index, results[0].shape) {
        Index best = index, next = index;
        while (++next.at[axis] < inputs[0].shape.dims[axis])
            if (view_get(&inputs[0], next) > view_get(&inputs[0], best)) best = next;
        view_set(&results[0], index, (double)best.at[axis]);
    }
}

const Op op_argmax = {"argmax",
                      OP_KERNEL,
                      sizeof(int),
                      ORDER_ROW_MAJOR,
                      ORDER_ROW_MAJOR,
                      .infer = argmax_infer,
                      .reference = argmax_reference};

Tensor k_argmax(Tensor x, int axis) {
    axis = axis_of(x, axis);
    return K_OP(op_argmax, &axis, x);
}
