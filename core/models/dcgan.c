// DCGAN's generator and discriminator (Radford et al., 2015), and pix2pix's PatchGAN (Isola et
// al., 2016). Each stage doubles or halves the picture's sides with a 4x4 filter.
#include "core/models/blocks.h"

enum { SMALLEST_SIDE = 4, WIDEST = 8 }; // no stage has more than WIDEST times the first's channels

typedef struct {
    int64_t channels;
    int stages;
    NormKind norm;
} Dcgan;

#define SIZE_FIELDS(stages_default, stages_help)                            \
    FIELD_INT(Dcgan, channels, 64,                                          \
              "of the stage next to the picture; each other has twice its " \
              "neighbour's, up to 8 times",                                 \
              .min = 1, .max = NN_MAX_SIZE),                                \
        FIELD_INT(Dcgan, stages, stages_default, stages_help, .min = 1, .max = 12)

static int stage_count(const Dcgan *model, int64_t height, int64_t width) {
    int stages = 1;
    while (min_i64(height, width) >> (stages + 1) >= SMALLEST_SIDE)
        stages++;
    return model->stages ? model->stages : stages;
}

// Stage 0 is next to the picture.
static int64_t channels_at(const Dcgan *model, int stage) {
    return model->channels * min_i64((int64_t)1 << stage, WIDEST);
}

// A norm that follows would take a bias out again.
static Conv2d filter(int64_t channels, int stride, NormKind next) {
    Conv2d conv = block_filter(channels, 4, stride);
    conv.weight_init = init_normal(0, 0.02);
    conv.no_bias = next == NORM_BATCH || next == NORM_INSTANCE;
    return conv;
}

static const Field generator_fields[] = {
    SIZE_FIELDS(auto, "auto starts from a side of 4 to 7 pixels"),
    FIELD_CHOICE(Dcgan, norm, "batch", "before each activation", WORDS(NORM_WORDS)),
    {0},
};

// x: [batch, latent_dim] -> pictures like the data's, from -1 to 1
static Tensor generator(const void *self, Scope scope, Tensor x) {
    const Dcgan *model = self;
    Shape picture = scope.build->output_shape;
    if (picture.rank != 3) return graph_fail(x->graph, "makes pictures, and the task needs none");
    if (!nn_require_rank(x, 2, 2, "[batch, latent_dim]")) return x;
    int stages = stage_count(model, picture.dims[1], picture.dims[2]);
    Shape start =
        SHAPE(channels_at(model, stages - 1), ceil_div(picture.dims[1], (int64_t)1 << stages),
              ceil_div(picture.dims[2], (int64_t)1 << stages));
    Linear stem = {shape_count(start), .weight_init = init_normal(0, 0.02),
                   .bias_init = init_constant(0)};
    x = k_unflatten(nn_linear(child(scope, "stem"), x, stem), 1, start);
    for (int i = 0; i < stages; i++) {
        bool is_last = i == stages - 1;
        x = k_relu(block_norm(child(child_at(scope, i), "norm"), x, model->norm));
        x = nn_conv_transpose2d(child(child_at(scope, i), "conv"), x,
                                is_last
                                    ? filter(picture.dims[0], 2, NORM_NONE)
                                    : filter(channels_at(model, stages - 2 - i), 2, model->norm));
    }
    return k_tanh(k_slice(k_slice(x, 2, 0, picture.dims[1]), 3, 0, picture.dims[2]));
}

const LayerType dcgan_generator_model = {
    COMPONENT("dcgan_generator", Dcgan, generator_fields,
              "makes pictures of the data's size from a latent vector"),
    .forward = generator,
};

// The first stage has no norm, so that it sees a picture's brightness and contrast.
static Tensor critic_stage(Scope scope, const Dcgan *model, Tensor x, int stage, int stride) {
    NormKind norm = stage ? model->norm : NORM_NONE;
    scope = child_at(scope, stage);
    x = nn_conv2d(child(scope, "conv"), x, filter(channels_at(model, stage), stride, norm));
    return k_leaky_relu(block_norm(child(scope, "norm"), x, norm), 0.2);
}

static Scope critic_scope(Scope scope, const Dcgan *model) {
    if (model->norm == NORM_SPECTRAL) scope.spectral_norm = &spectral_norm_defaults;
    return scope;
}

static const Field discriminator_fields[] = {
    SIZE_FIELDS(auto, "auto ends at a side of 4 to 7 pixels"),
    FIELD_CHOICE(Dcgan, norm, "batch", "of the stages", WORDS(NORM_WORDS, "spectral")),
    {0},
};

// pictures -> [batch, 1]
static Tensor discriminator(const void *self, Scope scope, Tensor x) {
    if (!block_require_images(x)) return x;
    scope = critic_scope(scope, self);
    for (int i = 0, stages = stage_count(self, k_dim(x, 2), k_dim(x, 3)); i < stages; i++)
        x = critic_stage(scope, self, x, i, 2);
    return nn_linear(child(scope, "head"), k_flatten(x, 1, -1), (Linear){1});
}

const LayerType dcgan_discriminator_model = {
    COMPONENT("dcgan_discriminator", Dcgan, discriminator_fields, "gives a picture one score"),
    .forward = discriminator,
};

static const Field patchgan_fields[] = {
    SIZE_FIELDS(3, "with 3, each score sees 70 x 70 pixels"),
    FIELD_CHOICE(Dcgan, norm, "instance", "of the stages", WORDS(NORM_WORDS, "spectral")),
    {0},
};

// pictures -> [batch, 1, rows, columns]
static Tensor patchgan(const void *self, Scope scope, Tensor x) {
    const Dcgan *model = self;
    if (!block_require_images(x)) return x;
    scope = critic_scope(scope, model);
    for (int i = 0; i <= model->stages; i++)
        x = critic_stage(scope, model, x, i, i < model->stages ? 2 : 1);
    return nn_conv2d(child(scope, "head"), x, filter(1, 1, NORM_NONE));
}

const LayerType patchgan_model = {
    COMPONENT("patchgan", Dcgan, patchgan_fields, "gives each patch of a picture a score"),
    .forward = patchgan,
};
