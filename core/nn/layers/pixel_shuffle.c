// Layers that trade channels for pixels, and back.
#include "core/nn/nn.h"

Tensor nn_pixel_shuffle(Tensor x, int64_t factor) {
    if (!nn_require_rank(x, 4, 4, "[batch, channels, height, width]")) return x;
    int64_t area = factor * factor;
    if (k_dim(x, 1) % area != 0) {
        return graph_fail(x->graph, "needs a multiple of %lld channels, but its input is %s",
                          (long long)area, shape_text(x->shape).text);
    }
    x = k_unflatten(x, 1, SHAPE(k_dim(x, 1) / area, factor, factor));
    x = k_permute(x, AXES(0, 1, 4, 2, 5, 3)); // [batch, channels, height, factor, width, factor]
    return k_flatten(k_flatten(x, 4, 5), 2, 3);
}

Tensor nn_pixel_unshuffle(Tensor x, int64_t factor) {
    if (!nn_require_rank(x, 4, 4, "[batch, channels, height, width]")) return x;
    if (k_dim(x, 2) % factor != 0 || k_dim(x, 3) % factor != 0) {
        return graph_fail(x->graph, "needs sides that are multiples of %lld, but its input is %s",
                          (long long)factor, shape_text(x->shape).text);
    }
    x = k_unflatten(k_unflatten(x, 3, SHAPE(-1, factor)), 2, SHAPE(-1, factor));
    return k_flatten(k_permute(x, AXES(0, 1, 3, 5, 2, 4)), 1, 3);
}

typedef struct {
    int64_t factor;
} Shuffle;

static const Field shuffle_fields[] = {
    FIELD_INT(Shuffle, factor, REQUIRED, "by which each side grows", .name = "upscale_factor",
              .min = 1, .max = NN_MAX_SIZE),
    {0},
};

static Tensor shuffle(const void *self, Scope scope, Tensor x) {
    return nn_pixel_shuffle(x, ((const Shuffle *)self)->factor);
}

const LayerType pixel_shuffle_layer = {
    COMPONENT("pixel_shuffle", Shuffle, shuffle_fields, "enlarges images by spreading out channels",
              .torch_name = "torch.nn.PixelShuffle"),
    .forward = shuffle,
};

static const Field unshuffle_fields[] = {
    FIELD_INT(Shuffle, factor, REQUIRED, "by which each side shrinks", .name = "downscale_factor",
              .min = 1, .max = NN_MAX_SIZE),
    {0},
};

static Tensor unshuffle(const void *self, Scope scope, Tensor x) {
    return nn_pixel_unshuffle(x, ((const Shuffle *)self)->factor);
}

const LayerType pixel_unshuffle_layer = {
    COMPONENT("pixel_unshuffle", Shuffle, unshuffle_fields,
              "shrinks images by stacking neighbouring pixels as channels",
              .torch_name = "torch.nn.PixelUnshuffle"),
    .forward = unshuffle,
};
