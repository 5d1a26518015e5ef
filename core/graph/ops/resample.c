// Average pooling and resizing, as one separable linear map.
#include "core/graph/op_table.h"
#include "core/graph/ops/window.h"

#include <math.h>

static Taps pooling_taps(const Pooling *pooling, int axis, int64_t inputs, int64_t index) {
    int64_t start = index * pooling->stride[axis] - pooling->padding[axis];
    int64_t end = min_i64(start + pooling->kernel[axis], inputs + pooling->padding[axis]);
    int64_t first = max_i64(start, 0), count = min_i64(end, inputs) - first;
    double weight = 1 / (double)(pooling->count_include_pad ? end - start : count);
    return (Taps){first, count, weight, weight};
}

// Positions are worked out in float32, as PyTorch does, since rounding decides which pixel is
// nearest.
static Taps resizing_taps(const Resizing *resizing, int axis, int64_t inputs, int64_t outputs,
                          int64_t index) {
    float step = resizing->scale[axis] > 0 ? (float)(1 / resizing->scale[axis])
                                           : (float)inputs / (float)outputs;
    if (inputs == outputs) return (Taps){index, 1, 1, 0};
    if (!resizing->bilinear) {
        int64_t nearest = outputs == 2 * inputs ? index / 2 : (int64_t)((float)index * step);
        return (Taps){min_i64(nearest, inputs - 1), 1, 1, 0};
    }
    float position = resizing->align_corners
                         ? (float)(inputs - 1) / (float)max_i64(outputs - 1, 1) * (float)index
                         : fmaxf(step * ((float)index + 0.5F) - 0.5F, 0);
    int64_t first = (int64_t)position;
    if (first >= inputs - 1) return (Taps){inputs - 1, 1, 1, 0};
    double fraction = position - (float)first;
    return (Taps){first, 2, 1 - fraction, fraction};
}

Taps resample_taps(const Resample *resample, int axis, int64_t inputs, int64_t outputs,
                   int64_t index) {
    return resample->is_pooling ? pooling_taps(&resample->pooling, axis, inputs, index)
                                : resizing_taps(&resample->resizing, axis, inputs, outputs, index);
}

static int resample_infer(Tensor node, TensorType *results) {
    const Resample *resample = node->attributes;
    Tensor x = node->inputs[0];
    if (resample->is_pooling && !resample->transposed) {
        results[0].shape = pooled_shape(node, &resample->pooling);
        return 1;
    }
    require_dtype(node, x, DTYPE_F32);
    require_rank(node, x, 4, "[batch, channels, height, width]");
    results[0].shape = x->shape;
    for (int axis = 0; axis < 2; axis++) {
        double scale = resample->resizing.scale[axis];
        int64_t *size = &results[0].shape.dims[2 + axis];
        *size = resample->transposed ? resample->source_size[axis]
                : scale > 0          ? (int64_t)fmin((double)*size * scale, INT32_MAX)
                                     : resample->resizing.size[axis];
    }
    return 1;
}

static void resample_reference(const void *attributes, const View *inputs, const View *results) {
    const Resample *resample = attributes;
    const View *source = resample->transposed ? results : inputs;
    const View *mapped = resample->transposed ? inputs : results;
    view_fill(results, 0);
    FOR_INDEX(output, mapped->shape) {
        Taps taps[2];
        for (int axis = 0; axis < 2; axis++)
            taps[axis] = resample_taps(resample, axis, source->shape.dims[2 + axis],
                                       mapped->shape.dims[2 + axis], output.at[2 + axis]);
        FOR_INDEX(tap, SHAPE(taps[0].count, taps[1].count)) {
            Index pixel = output;
            double weight = 1;
            for (int axis = 0; axis < 2; axis++) {
                pixel.at[2 + axis] = taps[axis].first + tap.at[axis];
                weight *= tap.at[axis] ? taps[axis].weight : taps[axis].first_weight;
            }
            if (resample->transposed)
                view_add(source, pixel, weight * view_get(mapped, output));
            else
                view_add(mapped, output, weight * view_get(source, pixel));
        }
    }
}

static void resample_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    Resample back = ATTRIBUTES(node, Resample);
    back.transposed = !back.transposed;
    for (int axis = 0; axis < 2; axis++)
        back.source_size[axis] = (int)k_dim(node->inputs[0], 2 + axis);
    grads[0] = K_OP(op_resample, &back, seeds[0]);
}

const Op op_resample = {"resample",
                        OP_KERNEL,
                        sizeof(Resample),
                        ORDER_CHANNELS_LAST,
                        ORDER_CHANNELS_LAST,
                        .infer = resample_infer,
                        .gradient = resample_gradient,
                        .reference = resample_reference};

Tensor k_avg_pool2d(Tensor x, Pooling pooling) {
    Resample resample = {.is_pooling = true, .pooling = pooling_with_defaults(pooling)};
    return K_OP(op_resample, &resample, x);
}

Tensor k_resize(Tensor x, Resizing resizing) {
    Resample resample = {.resizing = resizing};
    return K_OP(op_resample, &resample, x);
}
