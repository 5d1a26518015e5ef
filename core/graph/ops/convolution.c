// Convolution in its three directions. Each relates an image [N, C, H, W], a filter
// [K, C / groups, R, S] and a response [N, K, P, Q], and computes one of them from the other two.
#include "core/graph/op_table.h"
#include "core/graph/ops/window.h"

enum { IMAGE, FILTER, RESPONSE };

// Visits each triple of elements that meet, and adds the product of two to the one computed.
static void convolve(const Convolution *conv, const View *tensors, int computed, const View *bias) {
    Shape image = tensors[IMAGE].shape, filter = tensors[FILTER].shape, taps = shape_tail(filter);
    int64_t group_outputs = filter.dims[0] / conv->groups;
    FOR_INDEX(index, tensors[computed].shape) {
        view_set(&tensors[computed], index,
                 bias && bias->data ? view_get(bias, AT(index.at[1])) : 0);
    }
    int a = (computed + 1) % 3, b = (computed + 2) % 3;
    FOR_INDEX(response, tensors[RESPONSE].shape) {
        int64_t n = response.at[0], k = response.at[1];
        FOR_INDEX(tap, taps) {
            int64_t c = k / group_outputs * filter.dims[1] + tap.at[0];
            int64_t h = response.at[2] * conv->stride[0] + tap.at[1] * conv->dilation[0] -
                        conv->pad_before[0];
            int64_t w = response.at[3] * conv->stride[1] + tap.at[2] * conv->dilation[1] -
                        conv->pad_before[1];
            if (h < 0 || h >= image.dims[2] || w < 0 || w >= image.dims[3]) continue;
            Index at[] = {AT(n, c, h, w), AT(k, tap.at[0], tap.at[1], tap.at[2]), response};
            view_add(&tensors[computed], at[computed],
                     view_get(&tensors[a], at[a]) * view_get(&tensors[b], at[b]));
        }
    }
}

static void conv_reference(const void *attributes, const View *inputs, const View *results) {
    convolve(attributes, (View[]){inputs[0], inputs[1], results[0]}, RESPONSE, &inputs[2]);
}

static void transpose_reference(const void *attributes, const View *inputs, const View *results) {
    convolve(attributes, (View[]){results[0], inputs[1], inputs[0]}, IMAGE, &inputs[2]);
}

static void filter_grad_reference(const void *attributes, const View *inputs, const View *results) {
    const FilterGradient *gradient = attributes;
    convolve(&gradient->convolution, (View[]){inputs[0], results[0], inputs[1]}, FILTER, NULL);
}

// The length of image that one window covers.
static int64_t span(const Convolution *conv, Tensor filter, int axis) {
    return (filter->shape.dims[2 + axis] - 1) * conv->dilation[axis] + 1;
}

static int64_t padding(const Convolution *conv, int axis) {
    return (int64_t)conv->pad_before[axis] + conv->pad_after[axis];
}

static bool check_operands(Tensor node, bool transposed) {
    const Convolution *conv = node->attributes;
    Tensor x = node->inputs[0], filter = node->inputs[1];
    if (!require_dtype(node, x, DTYPE_F32) || !require_dtype(node, filter, DTYPE_F32) ||
        !require_rank(node, x, 4, "[batch, channels, height, width]") ||
        !require_rank(node, filter, 4, "a weight with four axes"))
        return false;
    int64_t outputs = k_dim(filter, 0), inputs = k_dim(filter, 1) * conv->groups;
    if (outputs % conv->groups || k_dim(x, 1) != (transposed ? outputs : inputs))
        graph_fail(node->graph, "a weight of shape %s in %d groups does not fit the input %s",
                   shape_text(filter->shape).text, conv->groups, shape_text(x->shape).text);
    for (int axis = 0; axis < 2; axis++)
        if (conv->pad_before[axis] < 0 || conv->pad_after[axis] < 0 ||
            conv->output_padding[axis] < 0)
            graph_fail(node->graph, "padding cannot be negative");
    return require_type(node, node->inputs[2], "bias", DTYPE_F32,
                        SHAPE(transposed ? inputs : outputs));
}

static int conv_infer(Tensor node, TensorType *results) {
    if (!check_operands(node, false)) return 1;
    const Convolution *conv = node->attributes;
    Tensor x = node->inputs[0], filter = node->inputs[1];
    int64_t height = k_dim(x, 2) + padding(conv, 0), width = k_dim(x, 3) + padding(conv, 1);
    require_window_fits(node, SHAPE(span(conv, filter, 0), span(conv, filter, 1)),
                        SHAPE(height, width));
    results[0].shape =
        SHAPE(k_dim(x, 0), k_dim(filter, 0), (height - span(conv, filter, 0)) / conv->stride[0] + 1,
              (width - span(conv, filter, 1)) / conv->stride[1] + 1);
    return 1;
}

static int transpose_infer(Tensor node, TensorType *results) {
    if (!check_operands(node, true)) return 1;
    const Convolution *conv = node->attributes;
    Tensor x = node->inputs[0], filter = node->inputs[1];
    results[0].shape = SHAPE(k_dim(x, 0), k_dim(filter, 1) * conv->groups, 0, 0);
    for (int axis = 0; axis < 2; axis++) {
        if (conv->output_padding[axis] >= max_i64(conv->stride[axis], conv->dilation[axis]))
            graph_fail(node->graph,
                       "output_padding must be smaller than the stride or the dilation");
        int64_t size = (k_dim(x, 2 + axis) - 1) * conv->stride[axis] + span(conv, filter, axis) +
                       conv->output_padding[axis] - padding(conv, axis);
        if (size < 1)
            graph_fail(node->graph, "the padding leaves no output for an input of shape %s",
                       shape_text(x->shape).text);
        results[0].shape.dims[2 + axis] = size;
    }
    return 1;
}

static int filter_grad_infer(Tensor node, TensorType *results) {
    const FilterGradient *gradient = node->attributes;
    results[0].shape =
        SHAPE(k_dim(node->inputs[1], 1), k_dim(node->inputs[0], 1) / gradient->convolution.groups,
              gradient->kernel[0], gradient->kernel[1]);
    return 1;
}

static void parameter_gradients(Tensor node, Tensor seed, Tensor image, Tensor response,
                                Tensor *grads) {
    Tensor filter = node->inputs[1];
    FilterGradient gradient = {ATTRIBUTES(node, Convolution),
                               {(int)k_dim(filter, 2), (int)k_dim(filter, 3)}};
    if (node->inputs[2]) grads[2] = k_reshape(k_sum(seed, AXES(0, 2, 3)), SHAPE(-1));
    grads[1] = K_OP(op_conv_filter_grad, &gradient, image, response);
}

static void conv_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    Tensor x = node->inputs[0], filter = node->inputs[1];
    parameter_gradients(node, seeds[0], x, seeds[0], grads);
    Convolution back = ATTRIBUTES(node, Convolution);
    for (int axis = 0; axis < 2; axis++) {
        int64_t room = k_dim(x, 2 + axis) + padding(&back, axis) - span(&back, filter, axis);
        back.output_padding[axis] = (int)(room % back.stride[axis]);
    }
    grads[0] = k_conv_transpose2d(seeds[0], filter, NULL, back);
}

static void transpose_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    Tensor x = node->inputs[0];
    parameter_gradients(node, seeds[0], seeds[0], x, grads);
    Tensor back = k_conv2d(seeds[0], node->inputs[1], NULL, ATTRIBUTES(node, Convolution));
    // With dilation, the output padding can make room for more windows than the input had.
    grads[0] = k_slice_like(k_slice_like(back, 2, x, 2), 3, x, 3);
}

// Only of one that has a bias, which is added apart.
static void bias_expand(Tensor node, Tensor *results) {
    Tensor bare = K_OP(*node->op, node->attributes, node->inputs[0], node->inputs[1], NULL);
    results[0] = k_add(bare, k_reshape(node->inputs[2], SHAPE(-1, 1, 1)));
}

static int64_t flops(Tensor response, Tensor filter) {
    return 2 * shape_count(response->shape) * shape_count(shape_tail(filter->shape));
}

static int64_t conv_flops(Tensor node) {
    return flops(node, node->inputs[1]);
}

static int64_t transpose_flops(Tensor node) {
    return flops(node->inputs[0], node->inputs[1]);
}

static int64_t filter_grad_flops(Tensor node) {
    return flops(node->inputs[1], node);
}

const Op op_conv = {"conv2d",
                    OP_KERNEL,
                    sizeof(Convolution),
                    ORDER_CHANNELS_LAST,
                    ORDER_CHANNELS_LAST,
                    .strided_inputs = 1U << FILTER,
                    .infer = conv_infer,
                    .gradient = conv_gradient,
                    .expand = bias_expand,
                    .reference = conv_reference,
                    .flops = conv_flops};

const Op op_conv_transpose = {"conv_transpose2d",       OP_KERNEL,
                              sizeof(Convolution),      ORDER_CHANNELS_LAST,
                              ORDER_CHANNELS_LAST,      .strided_inputs = 1U << FILTER,
                              .infer = transpose_infer, .gradient = transpose_gradient,
                              .expand = bias_expand,    .reference = transpose_reference,
                              .flops = transpose_flops};

const Op op_conv_filter_grad = {"conv2d_filter_grad",
                                OP_KERNEL,
                                sizeof(FilterGradient),
                                ORDER_CHANNELS_LAST,
                                ORDER_FILTER,
                                .infer = filter_grad_infer,
                                .reference = filter_grad_reference,
                                .flops = filter_grad_flops};

static Tensor add_convolution(const Op *op, Tensor x, Tensor weight, Tensor bias,
                              Convolution conv) {
    for (int axis = 0; axis < 2; axis++) {
        if (conv.stride[axis] < 1) conv.stride[axis] = 1;
        if (conv.dilation[axis] < 1) conv.dilation[axis] = 1;
    }
    if (conv.groups < 1) conv.groups = 1;
    return K_OP(*op, &conv, x, weight, bias);
}

Tensor k_conv2d(Tensor x, Tensor weight, Tensor bias, Convolution convolution) {
    return add_convolution(&op_conv, x, weight, bias, convolution);
}

Tensor k_conv_transpose2d(Tensor x, Tensor weight, Tensor bias, Convolution convolution) {
    return add_convolution(&op_conv_transpose, x, weight, bias, convolution);
}
