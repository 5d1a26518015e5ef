// Max pooling, which remembers each window's winner for its gradient.
#include "core/graph/op_table.h"
#include "core/graph/ops/window.h"

#include <math.h>

// The pixel under tap `tap` of the window for `output`; false if that is padding.
static bool find_pixel(const Pooling *pooling, Shape image, Index output, int tap, Index *pixel) {
    int along[] = {tap / pooling->kernel[1], tap % pooling->kernel[1]};
    *pixel = output;
    for (int axis = 0; axis < 2; axis++) {
        int64_t at = output.at[2 + axis] * pooling->stride[axis] +
                     (int64_t)along[axis] * pooling->dilation[axis] - pooling->padding[axis];
        if (at < 0 || at >= image.dims[2 + axis]) return false;
        pixel->at[2 + axis] = at;
    }
    return true;
}

static int max_pool_infer(Tensor node, TensorType *results) {
    results[0].shape = pooled_shape(node, node->attributes);
    results[1] = (TensorType){DTYPE_I32, results[0].shape};
    return 2;
}

// A window of nothing but -inf has no winner, which is -1.
static void max_pool_reference(const void *attributes, const View *inputs, const View *results) {
    const Pooling *pooling = attributes;
    FOR_INDEX(output, results[0].shape) {
        double best = -INFINITY;
        int winner = -1;
        for (int tap = 0; tap < pooling->kernel[0] * pooling->kernel[1]; tap++) {
            Index pixel;
            if (!find_pixel(pooling, inputs[0].shape, output, tap, &pixel)) continue;
            double value = view_get(&inputs[0], pixel);
            if (value <= best || (isnan(best) && !isnan(value))) continue;
            best = value;
            winner = tap;
        }
        view_set(&results[0], output, best);
        view_set(&results[1], output, winner);
    }
}

static void max_pool_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    Tensor x = node->inputs[0];
    PoolGradient gradient = {ATTRIBUTES(node, Pooling), {(int)k_dim(x, 2), (int)k_dim(x, 3)}};
    grads[0] = K_OP(op_max_pool_grad, &gradient, seeds[0], k_result(node, 1));
}

const Op op_max_pool = {"max_pool2d",
                        OP_KERNEL,
                        sizeof(Pooling),
                        ORDER_CHANNELS_LAST,
                        ORDER_CHANNELS_LAST,
                        .infer = max_pool_infer,
                        .gradient = max_pool_gradient,
                        .reference = max_pool_reference};

Tensor k_max_pool2d(Tensor x, Pooling pooling) {
    pooling = pooling_with_defaults(pooling);
    return K_OP(op_max_pool, &pooling, x);
}

static int grad_infer(Tensor node, TensorType *results) {
    const PoolGradient *gradient = node->attributes;
    Tensor seed = node->inputs[0];
    results[0].shape = SHAPE(k_dim(seed, 0), k_dim(seed, 1), gradient->size[0], gradient->size[1]);
    return 1;
}

static void grad_reference(const void *attributes, const View *inputs, const View *results) {
    const PoolGradient *gradient = attributes;
    view_fill(&results[0], 0);
    FOR_INDEX(output, inputs[0].shape) {
        int winner = (int)view_get(&inputs[1], output);
        Index pixel;
        if (winner >= 0 && find_pixel(&gradient->pooling, results[0].shape, output, winner, &pixel))
            view_add(&results[0], pixel, view_get(&inputs[0], output));
    }
}

const Op op_max_pool_grad = {"max_pool2d_grad",          OP_KERNEL,           sizeof(PoolGradient),
                             ORDER_CHANNELS_LAST,        ORDER_CHANNELS_LAST, .infer = grad_infer,
                             .reference = grad_reference};
