// A U-Net of residual blocks, for masks, pictures and diffusion. It takes pictures of any size.
#include "core/models/blocks.h"

enum { MOST_LEVELS = 12 };

typedef struct {
    IntList channels, attention;
    int blocks, num_heads, patch_size;
    NormKind norm;
    double dropout;
    int64_t out_channels;
    const Instance *bottleneck;
} Unet;

static const Field fields[] = {
    FIELD_INTS(Unet, channels, "[32, 64, 128]",
               "of each level; each has half the sides of the last", .min = 1, .max = NN_MAX_SIZE),
    FIELD_INT(Unet, blocks, 1, "residual blocks of a level, on the way down and again up", .min = 1,
              .max = 64),
    FIELD_CHOICE(Unet, norm, "group", "before each activation", WORDS(NORM_WORDS)),
    FIELD_INTS(Unet, attention, "[]", "the levels, from 0, with self-attention after each block",
               .min = 0),
    FIELD_INT(Unet, num_heads, 4, "of that attention", .min = 1, .max = NN_MAX_SIZE),
    FIELD_FLOAT(Unet, dropout, 0, "inside each block", .min = 0, .max = 1),
    FIELD_INT(Unet, patch_size, 1, "the first level works on squares of this side", .min = 1,
              .max = 64),
    FIELD_INT(Unet, out_channels, auto, "auto is what the data needs", .min = 1),
    FIELD_COMPONENT(Unet, bottleneck, &layer_kind, null,
                    "a layer, of which each level's output passes through a copy on its way up"),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Unet *model = instance->self;
    if (model->channels.count < 1 || model->channels.count > MOST_LEVELS)
        return instance_fail(instance, "channels", error, "must have 1 to %d levels", MOST_LEVELS);
    for (int i = 0; i < model->attention.count; i++) {
        int64_t level = model->attention.items[i];
        if (level >= model->channels.count)
            return instance_fail(instance, "attention", error, "the levels are 0 to %d",
                                 model->channels.count - 1);
        if (model->channels.items[level] % model->num_heads)
            return instance_fail(instance, "num_heads", error,
                                 "must divide the %lld channels of level %lld",
                                 (long long)model->channels.items[level], (long long)level);
    }
    return model->attention.count || instance_refuse(instance, (const char *[]){"num_heads", NULL},
                                                     "no level has attention", error);
}

static Tensor conv(Scope scope, Tensor x, int64_t channels, int kernel, int stride) {
    return nn_conv2d(scope, x, block_filter(channels, kernel, stride));
}

// `condition` may be NULL.
static Tensor block(Scope scope, const Unet *model, Tensor x, int64_t channels, Tensor condition) {
    OpenLayer layer = layer_begin(scope, "residual_block");
    Tensor y = k_silu(block_norm(child(scope, "norm1"), x, model->norm));
    y = conv(child(scope, "conv1"), y, channels, 3, 1);
    // After the norm, which would otherwise take most of a shift out again.
    y = block_norm(child(scope, "norm2"), y, model->norm);
    y = k_silu(condition ? nn_add_condition(child(scope, "shift"), y, condition) : y);
    if (model->dropout > 0) y = nn_dropout(child(scope, "dropout"), y, model->dropout);
    y = conv(child(scope, "conv2"), y, channels, 3, 1);
    if (k_dim(x, 1) != channels) x = conv(child(scope, "shortcut"), x, channels, 1, 1);
    return layer_end(layer, k_add(x, y));
}

static Tensor attention(Scope scope, const Unet *model, Tensor x) {
    OpenLayer layer = layer_begin(scope, "self_attention");
    int64_t width = k_dim(x, 1);
    Tensor y = nn_to_tokens(block_norm(child(scope, "norm"), x, model->norm));
    Qkv qkv =
        nn_split_qkv(nn_linear(child(scope, "qkv"), y, (Linear){3 * width}), model->num_heads);
    y = k_flatten(k_attention(qkv.q, qkv.k, qkv.v, (Attention){0}), 2, 3);
    y = nn_linear(child(scope, "out"), y, (Linear){width});
    return layer_end(layer, k_add(x, nn_from_tokens(y, k_dim(x, 2))));
}

static Tensor stage(Scope scope, const Unet *model, Tensor x, int level, Tensor condition) {
    bool attends = false;
    for (int i = 0; i < model->attention.count; i++)
        attends |= model->attention.items[i] == level;
    for (int i = 0; i < model->blocks; i++) {
        x = block(child_at(child(scope, "blocks"), i), model, x, model->channels.items[level],
                  condition);
        if (attends) x = attention(child_at(child(scope, "attention"), i), model, x);
    }
    return x;
}

// x: [batch, channels, height, width] -> [batch, out_channels, height, width]
static Tensor forward(const void *self, Scope scope, Tensor input) {
    const Unet *model = self;
    const int64_t *channels = model->channels.items;
    int last = model->channels.count - 1, patch = model->patch_size;
    if (!block_require_images(input)) return input;
    Tensor condition = nn_condition(child(scope, "condition"), 4 * channels[0]);
    Tensor x = input, skips[MOST_LEVELS] = {0};
    for (int level = 0; level <= last; level++) {
        Scope down = child_at(child(scope, "down"), level);
        int stride = level ? 2 : patch;
        x = conv(child(down, "conv"), x, channels[level], level ? 3 : 2 * patch + 1, stride);
        skips[level] = x = stage(down, model, x, level, condition);
        if (model->bottleneck)
            skips[level] = nn_apply(child(down, "bottleneck"), model->bottleneck, x);
    }
    x = skips[last];
    for (int level = last - 1; level >= 0; level--) {
        Scope up = child_at(child(scope, "up"), level);
        // Without this norm, the lowest levels' values grow until they drown the skips.
        x = k_silu(block_norm(child(up, "norm"), x, model->norm));
        x = k_resize(conv(child(up, "conv"), x, channels[level], 3, 1),
                     (Resizing){.scale = {2, 2}});
        x = k_concat((Tensor[]){block_crop_like(x, skips[level]), skips[level]}, 2, 1);
        x = stage(up, model, x, level, condition);
    }
    x = k_silu(block_norm(child(scope, "norm"), x, model->norm));
    int64_t out = model->out_channels ? model->out_channels : nn_needed_channels(scope);
    x = conv(child(scope, "head"), x, out * patch * patch, 3, 1);
    return patch > 1 ? block_crop_like(nn_pixel_shuffle(x, patch), input) : x;
}

const LayerType unet_model = {
    COMPONENT("unet", Unet, fields, "a U-Net, which also takes a diffusion's time and class",
              .check = check),
    .forward = forward,
};
