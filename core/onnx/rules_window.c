// ONNX forms of convolution, pooling and resizing.
#include "core/onnx/rules.h"

#include <math.h>

static Shape pair(const int *values) {
    return SHAPE(values[0], values[1]);
}

// ONNX Runtime computes wrong values where the output padding reaches the stride. Each whole stride
// of it becomes a row or column of zeros in the input instead.
static const char *padded_input(Builder *builder, const Convolution *conv) {
    const char *x = input_name(builder, 0);
    int rows = conv->output_padding[0] / conv->stride[0];
    int columns = conv->output_padding[1] / conv->stride[1];
    if (builder->node->op != &op_conv_transpose || (!rows && !columns)) return x;
    return EMIT(builder, "Pad", x, constant_ints(builder, SHAPE(0, 0, 0, 0, 0, 0, rows, columns)));
}

static const char *lower_convolution(Builder *builder, const char *type) {
    const Convolution *conv = builder->node->attributes;
    const int64_t *filter = builder->node->inputs[1]->shape.dims;
    const char *x = padded_input(builder, conv);
    const char *y = EMIT(builder, type, x, input_name(builder, 1), input_name(builder, 2));
    set_ints(builder, "kernel_shape", SHAPE(filter[2], filter[3]));
    set_ints(builder, "strides", pair(conv->stride));
    set_ints(builder, "dilations", pair(conv->dilation));
    set_ints(
        builder, "pads",
        SHAPE(conv->pad_before[0], conv->pad_before[1], conv->pad_after[0], conv->pad_after[1]));
    set_int(builder, "group", conv->groups);
    if (builder->node->op == &op_conv_transpose)
        set_ints(builder, "output_padding",
                 SHAPE(conv->output_padding[0] % conv->stride[0],
                       conv->output_padding[1] % conv->stride[1]));
    return y;
}

static bool image_varies(const Builder *builder) {
    Tensor x = builder->node->inputs[0];
    return dim_varies(builder, x, 2) || dim_varies(builder, x, 3);
}

static const char *emit_pool(Builder *builder, const char *type, const Pooling *pooling) {
    const int *padding = pooling->padding;
    const char *y = EMIT(builder, type, input_name(builder, 0));
    set_ints(builder, "kernel_shape", pair(pooling->kernel));
    set_ints(builder, "strides", pair(pooling->stride));
    set_ints(builder, "pads", SHAPE(padding[0], padding[1], padding[0], padding[1]));
    set_int(builder, "ceil_mode", pooling->ceil_mode);
    return y;
}

static const char *lower_max_pool(Builder *builder, const char *type) {
    const Pooling *pooling = builder->node->attributes;
    const char *y = emit_pool(builder, type, pooling);
    set_ints(builder, "dilations", pair(pooling->dilation));
    if (!pooling->ceil_mode) return y;
    // PyTorch drops a last window that starts beyond the image, and ONNX may keep it. Cutting that
    // off fixes the image's size.
    const int64_t *image = builder->node->inputs[0]->shape.dims, *size = builder->node->shape.dims;
    bool may_drop = false;
    for (int axis = 0; axis < 2; axis++) {
        int64_t span = (int64_t)(pooling->kernel[axis] - 1) * pooling->dilation[axis] + 1;
        may_drop |= image_varies(builder)
                        ? pooling->stride[axis] + pooling->padding[axis] > span
                        : (size[2 + axis] - 1) * pooling->stride[axis] + span <
                              image[2 + axis] + 2 * (int64_t)pooling->padding[axis];
    }
    if (!may_drop) return y;
    const char *starts = constant_ints(builder, SHAPE(0, 0));
    const char *ends = constant_ints(builder, SHAPE(size[2], size[3]));
    return EMIT(builder, "Slice", y, starts, ends, constant_ints(builder, SHAPE(2, 3)));
}

// The map along the height as a matrix [outputs, inputs], or along the width as its transpose.
static const char *resampling_matrix(Builder *builder, int axis) {
    Tensor y = builder->node;
    int64_t inputs = y->inputs[0]->shape.dims[2 + axis], outputs = y->shape.dims[2 + axis];
    Array matrix = array_new(builder->arena, DTYPE_F32,
                             axis ? SHAPE(inputs, outputs) : SHAPE(outputs, inputs));
    for (int64_t out = 0; out < outputs; out++) {
        Taps taps = resample_taps(y->attributes, axis, inputs, outputs, out);
        for (int64_t in = taps.first; in < taps.first + taps.count; in++)
            array_set(matrix, axis ? in * outputs + out : out * inputs + in,
                      in == taps.first ? taps.first_weight : taps.weight);
    }
    return constant_array(builder, matrix);
}

// How many times an axis grows; 0 unless that is a whole number that does not vary.
static double whole_scale(const Builder *builder, const Resizing *resizing, int axis) {
    Tensor y = builder->node, x = y->inputs[0];
    double scale = resizing->scale[axis];
    if (scale <= 0 && !image_varies(builder))
        scale = (double)y->shape.dims[2 + axis] / (double)x->shape.dims[2 + axis];
    return scale == floor(scale) ? scale : 0;
}

static const char *emit_resize(Builder *builder, const Resizing *resizing) {
    const char *x = input_name(builder, 0), *y;
    double height = whole_scale(builder, resizing, 0), width = whole_scale(builder, resizing, 1);
    if (height > 0 && width > 0) {
        Array scales = array_new(builder->arena, DTYPE_F32, SHAPE(4));
        double values[] = {1, 1, height, width};
        dtype_convert(scales.data, DTYPE_F32, values, DTYPE_F64, 4);
        y = EMIT(builder, "Resize", x, NULL, constant_array(builder, scales));
    } else {
        const char *kept = EMIT(builder, "Shape", x);
        set_int(builder, "end", 2);
        const char *sizes =
            EMIT(builder, "Concat", kept, constant_ints(builder, pair(resizing->size)));
        set_int(builder, "axis", 0);
        y = EMIT(builder, "Resize", x, NULL, NULL, sizes);
    }
    set_string(builder, "mode", resizing->bilinear ? "linear" : "nearest");
    set_string(builder, "coordinate_transformation_mode",
               !resizing->bilinear       ? "asymmetric"
               : resizing->align_corners ? "align_corners"
                                         : "half_pixel");
    if (!resizing->bilinear) set_string(builder, "nearest_mode", "floor");
    return y;
}

// Runtimes differ from PyTorch in a partial window's divisor, and in how they round positions.
// There the maps are written out, which fixes the image's size.
static bool runtimes_agree(const Builder *builder, const Resample *resample) {
    const Resizing *resizing = &resample->resizing;
    if (resample->is_pooling) return !resample->pooling.ceil_mode;
    if (resizing->bilinear && resizing->scale[0] <= 0) return true;
    return whole_scale(builder, resizing, 0) > 0 && whole_scale(builder, resizing, 1) > 0;
}

static const char *lower_resample(Builder *builder, const char *type) {
    const Resample *resample = builder->node->attributes;
    if (!runtimes_agree(builder, resample)) {
        const char *rows =
            EMIT(builder, "MatMul", resampling_matrix(builder, 0), input_name(builder, 0));
        return EMIT(builder, "MatMul", rows, resampling_matrix(builder, 1));
    }
    if (!resample->is_pooling) return emit_resize(builder, &resample->resizing);
    const char *y = emit_pool(builder, "AveragePool", &resample->pooling);
    set_int(builder, "count_include_pad", resample->pooling.count_include_pad);
    return y;
}

static bool is_forward(Tensor node) {
    return !ATTRIBUTES(node, Resample).transposed;
}

const Rule window_rules[] = {
    {&op_conv, lower_convolution, "Conv"},
    {&op_conv_transpose, lower_convolution, "ConvTranspose"},
    {&op_max_pool, lower_max_pool, "MaxPool"},
    {&op_resample, lower_resample, .applies = is_forward},
    {0},
};
