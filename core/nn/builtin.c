// The list of built-in layers.
#include "core/nn/layer.h"

// clang-format off
#define LAYERS(X) \
    X(linear) X(conv2d) X(conv_transpose2d) \
    X(embedding) X(position_embedding) X(self_attention) X(add_condition) X(gaussian_latent) \
    X(vector_quantizer) X(entropy_bottleneck) X(batch_norm) X(group_norm) X(layer_norm) \
    X(rms_norm) X(instance_norm) X(spectral_norm) X(dropout) X(stochastic_depth) X(max_pool2d) \
    X(avg_pool2d) X(global_avg_pool) X(upsample) X(pixel_shuffle) X(pixel_unshuffle) X(flatten) \
    X(unflatten) X(relu) X(leaky_relu) X(gelu) X(silu) X(tanh) X(sigmoid) X(softmax) \
    X(log_softmax) X(join_observation) X(conv1d) X(lstm) X(gru) X(reshape) X(permute) \
    X(cross_attention)
// clang-format on

#define DECLARE(name) extern const LayerType name##_layer;
#define ADDRESS(name) &name##_layer,

LAYERS(DECLARE)

const void *const builtin_layers[] = {LAYERS(ADDRESS) NULL};
