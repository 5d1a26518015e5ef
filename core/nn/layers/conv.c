// Convolution of sequences and of images, and transposed convolution.
#include "core/nn/nn.h"

Tensor nn_pad_axis(Tensor x, int axis, int before, int after, PaddingMode mode) {
    int64_t size = k_dim(x, axis), widest = max_i64(before, after);
    if (widest == 0) return x;
    int64_t needed = mode == PADDING_REFLECT ? widest + 1 : mode == PADDING_CIRCULAR ? widest : 1;
    if (size < needed) {
        return graph_fail(x->graph,
                          "a padding of %lld in this padding_mode needs %lld pixels a side, but "
                          "the input is %s",
                          (long long)widest, (long long)needed, shape_text(x->shape).text);
    }
    Arena *arena = x->graph->arena;
    TensorList parts = {0};
    for (int distance = before; distance >= 1; distance--) {
        int source = mode == PADDING_REFLECT ? distance : mode == PADDING_CIRCULAR ? -distance : 0;
        PUSH(arena, &parts, k_slice(x, axis, source, 1));
    }
    PUSH(arena, &parts, x);
    for (int distance = 1; distance <= after; distance++) {
        int source = mode == PADDING_REFLECT    ? -1 - distance
                     : mode == PADDING_CIRCULAR ? distance - 1
                                                : -1;
        PUSH(arena, &parts, k_slice(x, axis, source, 1));
    }
    return k_concat(parts.items, parts.count, axis);
}

static bool fits(Tensor x, const Conv2d *conv, int groups) {
    Graph *graph = x->graph;
    if (!nn_require_rank(x, 4, 4, "[batch, channels, height, width]")) {
        if (x->shape.rank != 3) return false;
        return error_hint(&graph->error, "for images of one channel, add `unflatten: {dim: 1, "
                                         "unflattened_size: [1, -1]}` before it");
    }
    if (k_dim(x, 1) % groups != 0 || conv->out_channels % groups != 0) {
        graph_fail(graph, "%d groups do not divide both %lld input and %lld output channels",
                   groups, (long long)k_dim(x, 1), (long long)conv->out_channels);
    }
    return !failed(&graph->error);
}

// A sequence comes as an image of one row, and its filter is stored without that axis.
typedef enum { OF_IMAGES, TRANSPOSED, OF_SEQUENCES } Form;

static Tensor convolve(Scope scope, Tensor x, Conv2d conv, Form form) {
    bool transposed = form == TRANSPOSED;
    Convolution *convolution = &conv.convolution;
    int groups = convolution->groups ? convolution->groups : 1;
    conv.out_channels = nn_output_channels(scope, conv.out_channels);
    if (!fits(x, &conv, groups)) return x;

    int64_t in = k_dim(x, 1), out = conv.out_channels;
    Shape shape = transposed ? SHAPE(in, out / groups, conv.kernel[0], conv.kernel[1])
                             : SHAPE(out, in / groups, conv.kernel[0], conv.kernel[1]);
    // PyTorch takes the fan-in from axis 1 in both cases.
    double bound = 1 / sqrt((double)shape_count(shape_tail(shape)));
    Init usual = init_uniform(-bound, bound);
    nn_start_orthogonal(scope, &conv.weight_init, &conv.bias_init);
    Variable filter = {.shape =
                           form == OF_SEQUENCES ? SHAPE(out, in / groups, conv.kernel[1]) : shape,
                       .init = conv.weight_init.fill ? conv.weight_init : usual,
                       .is_filter = true};
    Tensor weight = nn_weight(scope, filter, transposed ? 1 : 0);
    if (form == OF_SEQUENCES) weight = k_unsqueeze(weight, 2);
    Init bias_init = conv.bias_init.fill ? conv.bias_init : usual;
    Tensor bias = conv.no_bias ? NULL : nn_parameter(scope, "bias", SHAPE(out), bias_init);
    if (transposed) return k_conv_transpose2d(x, weight, bias, *convolution);

    for (int i = 0; i < 2 && conv.padding_mode != PADDING_ZEROS; i++) {
        x = nn_pad_axis(x, 2 + i, convolution->pad_before[i], convolution->pad_after[i],
                        conv.padding_mode);
        convolution->pad_before[i] = convolution->pad_after[i] = 0;
    }
    return k_conv2d(x, weight, bias, *convolution);
}

Tensor nn_conv2d(Scope scope, Tensor x, Conv2d conv) {
    OpenLayer layer = layer_begin(scope, "conv2d");
    return layer_end(layer, convolve(scope, x, conv, OF_IMAGES));
}

Tensor nn_conv_transpose2d(Scope scope, Tensor x, Conv2d conv) {
    OpenLayer layer = layer_begin(scope, "conv_transpose2d");
    return layer_end(layer, convolve(scope, x, conv, TRANSPOSED));
}

Tensor nn_conv1d(Scope scope, Tensor x, Conv2d conv) {
    OpenLayer layer = layer_begin(scope, "conv1d");
    if (!nn_require_rank(x, 3, 3, "[batch, channels, time]")) return layer_end(layer, x);
    nn_note_time_mixing(scope);
    const Convolution *along = &conv.convolution;
    int64_t span = max_i64(along->dilation[1], 1) * (conv.kernel[1] - 1) + 1;
    if (span > k_dim(x, 2) + along->pad_before[1] + along->pad_after[1]) {
        graph_fail(x->graph, "its filter spans %lld positions, but the input %s has only %lld",
                   (long long)span, shape_text(x->shape).text, (long long)k_dim(x, 2));
        error_hint(&x->graph->error, "it takes [batch, channels, time]: give it padding, or if "
                                     "time comes first, put `permute: [0, 2, 1]` before it");
    }
    return layer_end(layer, k_squeeze(convolve(scope, k_unsqueeze(x, 2), conv, OF_SEQUENCES), 2));
}

typedef struct {
    int64_t out_channels;
    IntPair kernel_size, stride, padding, output_padding, dilation;
    int groups;
    bool bias;
    PaddingMode padding_mode;
} ConvLayer;

static bool is_same(IntPair padding) {
    return padding.word && str_equal(padding.word, "same");
}

static bool check_same(const Instance *instance, IntPair padding, bool unit_stride, Error *error) {
    if (!is_same(padding) || unit_stride) return true;
    instance_fail(instance, "padding", error, "`same` needs a stride of 1");
    return error_hint(error, "give the padding as a number");
}

static Conv2d options_of(const ConvLayer *layer) {
    Conv2d conv = {
        .out_channels = layer->out_channels,
        .kernel = NN_PAIR(layer->kernel_size),
        .convolution = {.stride = NN_PAIR(layer->stride),
                        .dilation = NN_PAIR(layer->dilation),
                        .pad_before = NN_PAIR(layer->padding),
                        .pad_after = NN_PAIR(layer->padding),
                        .output_padding = NN_PAIR(layer->output_padding),
                        .groups = layer->groups},
        .padding_mode = layer->padding_mode,
        .no_bias = !layer->bias,
    };
    for (int i = 0; i < 2 && is_same(layer->padding); i++) {
        int total = conv.convolution.dilation[i] * (conv.kernel[i] - 1);
        conv.convolution.pad_before[i] = total / 2;
        conv.convolution.pad_after[i] = total - total / 2;
    }
    return conv;
}

#define SHARED_FIELDS                                                                     \
    FIELD_INT(ConvLayer, out_channels, auto,                                              \
              "channels of the output; auto is what the data needs", .min = 1),           \
        FIELD_PAIR(ConvLayer, kernel_size, REQUIRED, "size of the filter", .min = 1,      \
                   .max = NN_MAX_SIZE),                                                   \
        FIELD_PAIR(ConvLayer, stride, 1, "step between the filter's positions", .min = 1, \
                   .max = NN_MAX_SIZE),                                                   \
        FIELD_PAIR(ConvLayer, dilation, 1, "step between the filter's taps", .min = 1,    \
                   .max = NN_MAX_SIZE),                                                   \
        FIELD_INT(ConvLayer, groups, 1, "independent blocks of channels", .min = 1,       \
                  .max = NN_MAX_SIZE),                                                    \
        FIELD_BOOL(ConvLayer, bias, true, "whether to add a learned bias")

static const Field conv_fields[] = {
    SHARED_FIELDS,
    FIELD_PAIR(ConvLayer, padding, 0, "pixels added on each side", .min = 0, .max = NN_MAX_SIZE,
               WORDS("same", "valid")),
    FIELD_CHOICE(ConvLayer, padding_mode, "zeros", "what the added pixels hold",
                 WORDS("zeros", "reflect", "replicate", "circular")),
    {0},
};

static bool check_conv(const Instance *instance, Error *error) {
    const ConvLayer *layer = instance->self;
    return check_same(instance, layer->padding, layer->stride.height * layer->stride.width == 1,
                      error);
}

static Tensor conv2d(const void *self, Scope scope, Tensor x) {
    return nn_conv2d(scope, x, options_of(self));
}

const LayerType conv2d_layer = {
    COMPONENT("conv2d", ConvLayer, conv_fields, "convolution of images",
              .torch_name = "torch.nn.Conv2d", .check = check_conv),
    .forward = conv2d,
};

static const Field transposed_fields[] = {
    SHARED_FIELDS,
    FIELD_PAIR(ConvLayer, padding, 0, "pixels cut from each side of the output", .min = 0,
               .max = NN_MAX_SIZE),
    FIELD_PAIR(ConvLayer, output_padding, 0, "pixels added at the bottom and right", .min = 0,
               .max = NN_MAX_SIZE),
    {0},
};

static bool check_transposed(const Instance *instance, Error *error) {
    const ConvLayer *layer = instance->self;
    if (layer->output_padding.height < max_i64(layer->stride.height, layer->dilation.height) &&
        layer->output_padding.width < max_i64(layer->stride.width, layer->dilation.width)) {
        return true;
    }
    return instance_fail(instance, "output_padding", error,
                         "must be smaller than the stride or the dilation");
}

static Tensor conv_transpose2d(const void *self, Scope scope, Tensor x) {
    return nn_conv_transpose2d(scope, x, options_of(self));
}

const LayerType conv_transpose2d_layer = {
    COMPONENT("conv_transpose2d", ConvLayer, transposed_fields,
              "transposed convolution, which enlarges images by its stride",
              .torch_name = "torch.nn.ConvTranspose2d", .check = check_transposed),
    .forward = conv_transpose2d,
};

typedef struct {
    int64_t out_channels;
    int kernel_size, stride, dilation, groups;
    IntPair padding;
    PaddingMode padding_mode;
    bool bias, causal;
} SequenceConv;

static const Field sequence_fields[] = {
    FIELD_INT(SequenceConv, out_channels, auto,
              "channels of the output; auto is what the data needs", .min = 1),
    FIELD_INT(SequenceConv, kernel_size, REQUIRED, "length of the filter", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_INT(SequenceConv, stride, 1, "step between the filter's positions", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_INT(SequenceConv, dilation, 1, "step between the filter's taps", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_INT(SequenceConv, groups, 1, "independent blocks of channels", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_BOOL(SequenceConv, bias, true, "whether to add a learned bias"),
    FIELD_PAIR(SequenceConv, padding, 0, "positions added at each end, or [before, after]",
               .min = 0, .max = NN_MAX_SIZE, WORDS("same", "valid")),
    FIELD_CHOICE(SequenceConv, padding_mode, "zeros", "what the added positions hold",
                 WORDS("zeros", "reflect", "replicate", "circular")),
    FIELD_BOOL(SequenceConv, causal, false,
               "pads the start alone, so that the length stays and no position sees a later one"),
    {0},
};

static bool check_sequence(const Instance *instance, Error *error) {
    const SequenceConv *layer = instance->self;
    if (!layer->causal) return check_same(instance, layer->padding, layer->stride == 1, error);
    if (layer->padding.word || layer->padding.height || layer->padding.width)
        return instance_fail(instance, "padding", error, "`causal` sets it already");
    if (layer->padding_mode == PADDING_ZEROS || layer->padding_mode == PADDING_REPLICATE)
        return true;
    instance_fail(instance, "padding_mode", error, "would show a causal filter later positions");
    return error_hint(error, "take zeros or replicate");
}

static Tensor conv1d(const void *self, Scope scope, Tensor x) {
    const SequenceConv *layer = self;
    int before = (int)layer->padding.height, after = (int)layer->padding.width;
    if (layer->causal || is_same(layer->padding)) {
        int total = layer->dilation * (layer->kernel_size - 1);
        before = layer->causal ? total : total / 2;
        after = total - before;
    }
    Convolution convolution = {.stride = {1, layer->stride},
                               .dilation = {1, layer->dilation},
                               .pad_before = {0, before},
                               .pad_after = {0, after},
                               .groups = layer->groups};
    return nn_conv1d(scope, x,
                     (Conv2d){layer->out_channels,
                              {1, layer->kernel_size},
                              convolution,
                              layer->padding_mode,
                              !layer->bias});
}

const LayerType conv1d_layer = {
    COMPONENT("conv1d", SequenceConv, sequence_fields, "convolution of [batch, channels, time]",
              .torch_name = "torch.nn.Conv1d", .check = check_sequence),
    .forward = conv1d,
};
