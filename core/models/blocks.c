// Norms by name, and the usual filters.
#include "core/models/blocks.h"

Tensor block_norm(Scope scope, Tensor x, NormKind kind) {
    int groups = 8;
    while (k_dim(x, 1) % groups)
        groups--;
    switch (kind) {
    case NORM_BATCH: return nn_batch_norm(scope, x, batch_norm_defaults);
    case NORM_GROUP: return nn_group_norm(scope, x, (GroupNorm){groups, 1e-5, true});
    case NORM_INSTANCE: return nn_instance_norm(scope, x, (InstanceNorm){1e-5, true});
    default: return x;
    }
}

Conv2d block_filter(int64_t channels, int kernel, int stride) {
    int pad = (kernel - 1) / 2;
    return (Conv2d){
        channels,
        {kernel, kernel},
        {.stride = {stride, stride}, .pad_before = {pad, pad}, .pad_after = {pad, pad}},
    };
}

Tensor block_crop_like(Tensor x, Tensor like) {
    return k_slice_like(k_slice_like(x, 2, like, 2), 3, like, 3);
}

bool block_require_images(Tensor x) {
    return nn_require_rank(x, 4, 4, "[batch, channels, height, width]");
}
