// Convolutional autoencoders: an `encoder`, a bottleneck, and a `decoder` that mirrors the first.
#include "core/models/blocks.h"
#include "core/models/transformer.h"

enum { MOST_LEVELS = 12 };

typedef struct {
    IntList channels;
    int blocks;
    NormKind norm;
    int64_t latent_dim, latent_channels;
} Body;

static const Field body_fields[] = {
    FIELD_INTS(Body, channels, "[32, 64]", "of each level; each halves the picture's sides",
               .min = 1, .max = NN_MAX_SIZE),
    FIELD_INT(Body, blocks, 0, "further 3x3 convolutions of each level, with shortcuts", .min = 0,
              .max = 64),
    FIELD_CHOICE(Body, norm, "group", "before each activation", WORDS(NORM_WORDS)),
    FIELD_INT(Body, latent_dim, null, "the latent is a vector of so many numbers", .min = 1),
    FIELD_INT(Body, latent_channels, null,
              "or a small picture of so many channels, which suits inputs of any size", .min = 1,
              .max = NN_MAX_SIZE),
    {0},
};

// Each model's struct begins with its Body.
static bool check_body(const Instance *instance, Error *error) {
    const Body *body = instance->self;
    if (body->channels.count < 1 || body->channels.count > MOST_LEVELS)
        return instance_fail(instance, "channels", error, "must have 1 to %d levels", MOST_LEVELS);
    return !body->latent_dim != !body->latent_channels ||
           instance_fail(instance, body->latent_dim ? "latent_dim" : NULL, error,
                         "needs one of latent_dim and latent_channels, with the other null");
}

static Tensor activate(Scope scope, const Body *body, Tensor x) {
    x = k_silu(block_norm(child(scope, "norm"), x, body->norm));
    for (int i = 0; i < body->blocks; i++) {
        Scope block = child_at(child(scope, "blocks"), i);
        Tensor y = nn_conv2d(child(block, "conv"), x, block_filter(k_dim(x, 1), 3, 1));
        x = k_add(x, k_silu(block_norm(child(block, "norm"), y, body->norm)));
    }
    return x;
}

// What the decoder takes its sizes from: the input, and then each level's output.
typedef struct {
    Tensor maps[MOST_LEVELS + 1];
} Sizes;

// The latent has `parts` numbers for each of its own. `mixer` may be NULL.
static Tensor encode(Scope scope, const Body *body, const Transformer *mixer, Tensor x, int parts,
                     Sizes *sizes) {
    OpenLayer layer = layer_begin(scope, "encoder");
    block_require_images(sizes->maps[0] = x);
    for (int i = 0; i < body->channels.count; i++) {
        x = nn_conv2d(child(child_at(scope, i), "conv"), x,
                      block_filter(body->channels.items[i], 3, 2));
        sizes->maps[i + 1] = x = activate(child_at(scope, i), body, x);
    }
    if (mixer) x = transformer_over_map(child(scope, "transformer"), mixer, x);
    Scope head = child(scope, "head");
    x = body->latent_dim ? nn_linear(head, k_flatten(x, 1, -1), (Linear){parts * body->latent_dim})
                         : nn_conv2d(head, x, block_filter(parts * body->latent_channels, 1, 1));
    return layer_end(layer, x);
}

static Tensor decode(Scope scope, const Body *body, const Transformer *mixer, Tensor x,
                     const Sizes *sizes) {
    OpenLayer layer = layer_begin(scope, "decoder");
    int levels = body->channels.count;
    Shape smallest = shape_tail(sizes->maps[levels]->shape);
    Scope stem = child(scope, "stem");
    x = body->latent_dim
            ? k_unflatten(nn_linear(stem, x, (Linear){shape_count(smallest)}), 1, smallest)
            : nn_conv2d(stem, x, block_filter(body->channels.items[levels - 1], 3, 1));
    if (mixer) x = transformer_over_map(child(scope, "transformer"), mixer, x);
    for (int i = levels - 1; i >= 0; i--) {
        Scope level = child_at(scope, levels - 1 - i);
        int64_t channels = i ? body->channels.items[i - 1] : 0;
        x = nn_conv_transpose2d(child(level, "conv"), activate(level, body, x),
                                block_filter(channels, 4, 2));
        x = block_crop_like(x, sizes->maps[i]);
    }
    return layer_end(layer, x);
}

typedef struct {
    Body body;
    const Instance *bottleneck;
} ConvAutoencoder;

static const Field plain_fields[] = {
    FIELD_INCLUDE(ConvAutoencoder, body, body_fields),
    FIELD_COMPONENT(ConvAutoencoder, bottleneck, &layer_kind, null,
                    "a layer for the latent to pass through, such as entropy_bottleneck"),
    {0},
};

static Tensor conv_autoencoder(const void *self, Scope scope, Tensor x) {
    const ConvAutoencoder *model = self;
    Sizes sizes = {0};
    x = encode(child(scope, "encoder"), &model->body, NULL, x, 1, &sizes);
    if (model->bottleneck) x = nn_apply(child(scope, "bottleneck"), model->bottleneck, x);
    return decode(child(scope, "decoder"), &model->body, NULL, x, &sizes);
}

const LayerType conv_autoencoder_model = {
    COMPONENT("conv_autoencoder", ConvAutoencoder, plain_fields, "a convolutional autoencoder",
              .check = check_body),
    .forward = conv_autoencoder,
};

typedef struct {
    Body body;
    GaussianLatent latent;
} Vae;

static const Field vae_fields[] = {
    FIELD_INCLUDE(Vae, body, body_fields),
    FIELD_INCLUDE(Vae, latent, gaussian_latent_fields),
    {0},
};

static Tensor vae(const void *self, Scope scope, Tensor x) {
    const Vae *model = self;
    Sizes sizes = {0};
    x = encode(child(scope, "encoder"), &model->body, NULL, x, 2, &sizes);
    x = nn_gaussian_latent(child(scope, "latent"), x, model->latent);
    return decode(child(scope, "decoder"), &model->body, NULL, x, &sizes);
}

const LayerType vae_model = {
    COMPONENT("vae", Vae, vae_fields, "a convolutional variational autoencoder",
              .check = check_body),
    .forward = vae,
};

typedef struct {
    Body body;
    VectorQuantizer quantizer;
    int transformer_layers, num_heads;
} VqVae;

static const Field vq_fields[] = {
    FIELD_INCLUDE(VqVae, body, body_fields),
    FIELD_INCLUDE(VqVae, quantizer, vector_quantizer_fields),
    FIELD_INT(VqVae, transformer_layers, 0,
              "blocks of a transformer over the positions, on each side of the quantizer", .min = 0,
              .max = NN_MAX_SIZE),
    FIELD_INT(VqVae, num_heads, 4, "of their attention", .min = 1, .max = NN_MAX_SIZE),
    {0},
};

static bool check_vq(const Instance *instance, Error *error) {
    const VqVae *model = instance->self;
    if (!check_body(instance, error)) return false;
    int64_t width = model->body.channels.items[model->body.channels.count - 1];
    return !model->transformer_layers || width % model->num_heads == 0 ||
           instance_fail(instance, "num_heads", error,
                         "must divide the last of the channels (%lld)", (long long)width);
}

static Tensor vq_vae(const void *self, Scope scope, Tensor x) {
    const VqVae *model = self;
    IntList channels = model->body.channels;
    Transformer transformer = {model->transformer_layers, model->num_heads,
                               (int)channels.items[channels.count - 1], .eps = 1e-6};
    const Transformer *mixer = model->transformer_layers ? &transformer : NULL;
    Sizes sizes = {0};
    x = encode(child(scope, "encoder"), &model->body, mixer, x, 1, &sizes);
    x = nn_vector_quantizer(child(scope, "quantizer"), x, model->quantizer);
    return decode(child(scope, "decoder"), &model->body, mixer, x, &sizes);
}

const LayerType vq_vae_model = {
    COMPONENT("vq_vae", VqVae, vq_fields,
              "an autoencoder whose latent is codes from a learned book", .check = check_vq),
    .forward = vq_vae,
};
