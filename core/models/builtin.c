// The list of built-in models.
#include "core/models/models.h"

// clang-format off
#define MODELS(X) \
    X(resnet) X(vgg) X(vit) X(unet) X(conv_autoencoder) X(vae) X(vq_vae) X(linear_forecaster) \
    X(patch_transformer) X(site_time_attention) X(spatiotemporal_transformer) X(mae) \
    X(dcgan_generator) X(dcgan_discriminator) X(patchgan) X(vla_encoder) X(diffusion_policy) \
    X(onnx_file) X(gpt2) X(llama) X(nanochat)
// clang-format on

#define DECLARE(name) extern const LayerType name##_model;
#define ADDRESS(name) &name##_model,

MODELS(DECLARE)

const void *const builtin_models[] = {MODELS(ADDRESS) NULL};
