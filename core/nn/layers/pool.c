// Pooling of images.
#include "core/nn/nn.h"

typedef struct {
    IntPair kernel_size, stride, padding, dilation;
    bool ceil_mode, count_include_pad;
} Pool;

#define SHARED_FIELDS                                                                            \
    FIELD_PAIR(Pool, kernel_size, REQUIRED, "size of the window", .min = 1, .max = NN_MAX_SIZE), \
        FIELD_PAIR(Pool, stride, null, "step between windows; null is their size", .min = 1,     \
                   .max = NN_MAX_SIZE),                                                          \
        FIELD_PAIR(Pool, padding, 0, "pixels added on each side", .min = 0, .max = NN_MAX_SIZE), \
        FIELD_BOOL(Pool, ceil_mode, false, "whether to keep windows that overhang the edge")

static Pooling pooling_of(const Pool *pool) {
    return (Pooling){.kernel = NN_PAIR(pool->kernel_size),
                     .stride = NN_PAIR(pool->stride),
                     .padding = NN_PAIR(pool->padding),
                     .dilation = NN_PAIR(pool->dilation),
                     .ceil_mode = pool->ceil_mode,
                     .count_include_pad = pool->count_include_pad};
}

static bool check_padding(const Instance *instance, Error *error) {
    const Pool *pool = instance->self;
    if (2 * pool->padding.height <= pool->kernel_size.height &&
        2 * pool->padding.width <= pool->kernel_size.width) {
        return true;
    }
    return instance_fail(instance, "padding", error, "must be at most half of kernel_size");
}

static const Field max_fields[] = {
    SHARED_FIELDS,
    FIELD_PAIR(Pool, dilation, 1, "step within a window", .min = 1, .max = NN_MAX_SIZE),
    {0},
};

static Tensor max_pool2d(const void *self, Scope scope, Tensor x) {
    return k_max_pool2d(x, pooling_of(self));
}

const LayerType max_pool2d_layer = {
    COMPONENT("max_pool2d", Pool, max_fields, "the largest value in each window",
              .torch_name = "torch.nn.MaxPool2d", .check = check_padding),
    .forward = max_pool2d,
};

static const Field average_fields[] = {
    SHARED_FIELDS,
    FIELD_BOOL(Pool, count_include_pad, true, "whether the padding counts towards the mean"),
    {0},
};

static Tensor avg_pool2d(const void *self, Scope scope, Tensor x) {
    return k_avg_pool2d(x, pooling_of(self));
}

const LayerType avg_pool2d_layer = {
    COMPONENT("avg_pool2d", Pool, average_fields, "the mean of each window",
              .torch_name = "torch.nn.AvgPool2d", .check = check_padding),
    .forward = avg_pool2d,
};

Tensor nn_global_avg_pool(Tensor x) {
    nn_require_rank(x, 4, 4, "[batch, channels, height, width]");
    return k_flatten(k_mean(x, AXES(2, 3)), 1, 3);
}

static Tensor global_avg_pool(const void *self, Scope scope, Tensor x) {
    return nn_global_avg_pool(x);
}

const LayerType global_avg_pool_layer = {
    COMPONENT_WITHOUT_FIELDS("global_avg_pool", "the mean of each channel, as [batch, channels]"),
    .forward = global_avg_pool,
};
