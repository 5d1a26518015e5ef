// The vision transformer, with torchvision's parameter names and initialisation.
#include "core/nn/nn.h"

typedef struct {
    int patch_size, num_layers, num_heads, hidden_dim, mlp_dim;
    int64_t num_classes;
    double dropout, stochastic_depth_prob, eps;
} Vit;

static const Field fields[] = {
    FIELD_INT(Vit, patch_size, REQUIRED, "side of the squares that become tokens", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_INT(Vit, num_layers, REQUIRED, "transformer blocks", .min = 1, .max = NN_MAX_SIZE),
    FIELD_INT(Vit, num_heads, REQUIRED, "heads of attention, which share hidden_dim", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_INT(Vit, hidden_dim, REQUIRED, "width of a token", .min = 1, .max = NN_MAX_SIZE),
    FIELD_INT(Vit, mlp_dim, auto, "width inside a block's MLP; auto is 4 * hidden_dim", .min = 1,
              .max = 4 * NN_MAX_SIZE),
    FIELD_INT(Vit, num_classes, auto, "size of the output; auto is what the data needs", .min = 1),
    FIELD_FLOAT(Vit, dropout, 0, "after the embeddings, attention and the MLPs' layers", .min = 0,
                .max = 1),
    FIELD_FLOAT(Vit, stochastic_depth_prob, 0,
                "the chance that a sample skips a branch of the last block; it rises from 0",
                .min = 0, .max = 1),
    FIELD_FLOAT(Vit, eps, 1e-6, "added to the variance in the layer norms", .above = 0),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Vit *model = instance->self;
    return model->hidden_dim % model->num_heads == 0 ||
           instance_fail(instance, "num_heads", error, "must divide hidden_dim (%d)",
                         model->hidden_dim);
}

static Init xavier(int64_t in, int64_t out) {
    double bound = sqrt(6 / (double)(in + out));
    return init_uniform(-bound, bound);
}

static Tensor norm(Scope scope, const Vit *model, Tensor x) {
    LayerNorm options = layer_norm_defaults;
    options.eps = model->eps;
    return nn_layer_norm(scope, x, options);
}

// With the parameters of torch.nn.MultiheadAttention.
static Tensor attention(Scope scope, const Vit *model, Tensor x) {
    OpenLayer layer = layer_begin(scope, "self_attention");
    int64_t width = model->hidden_dim, heads = model->num_heads;
    Tensor weight =
        nn_parameter(scope, "in_proj_weight", SHAPE(3 * width, width), xavier(width, 3 * width));
    Tensor bias = nn_parameter(scope, "in_proj_bias", SHAPE(3 * width), init_constant(0));
    Tensor qkv[3]; // each [batch, tokens, heads, depth]
    k_split(k_unflatten(k_linear(x, weight, bias), 2, SHAPE(3 * heads, width / heads)), 2, 3, qkv);
    x = k_flatten(k_attention(qkv[0], qkv[1], qkv[2], (Attention){0}), 2, 3);
    x = nn_linear(child(scope, "out_proj"), x, (Linear){width, .bias_init = nn_zeros()});
    return layer_end(layer, x);
}

static Tensor mlp(Scope scope, const Vit *model, Tensor x) {
    OpenLayer layer = layer_begin(scope, "sequential");
    int64_t width = model->hidden_dim, inner = model->mlp_dim ? model->mlp_dim : 4 * width;
    Linear linear = {inner, .weight_init = xavier(width, inner), .bias_init = init_normal(0, 1e-6)};
    x = k_gelu(nn_linear(child_at(scope, 0), x, linear), false);
    if (model->dropout > 0) x = nn_dropout(child_at(scope, 2), x, model->dropout);
    linear.out_features = width;
    x = nn_linear(child_at(scope, 3), x, linear);
    if (model->dropout > 0) x = nn_dropout(child_at(scope, 4), x, model->dropout);
    return layer_end(layer, x);
}

// x: [batch, tokens, width]
static Tensor block(Scope scope, const Vit *model, Tensor x, double skip) {
    OpenLayer layer = layer_begin(scope, "encoder_block");
    Tensor y =
        attention(child(scope, "self_attention"), model, norm(child(scope, "ln_1"), model, x));
    if (model->dropout > 0) y = nn_dropout(child(scope, "dropout"), y, model->dropout);
    if (skip > 0) y = nn_stochastic_depth(child(scope, "drop_path1"), y, skip);
    x = k_add(x, y);
    y = mlp(child(scope, "mlp"), model, norm(child(scope, "ln_2"), model, x));
    if (skip > 0) y = nn_stochastic_depth(child(scope, "drop_path2"), y, skip);
    return layer_end(layer, k_add(x, y));
}

static Tensor encoder(Scope scope, const Vit *model, Tensor x) {
    OpenLayer layer = layer_begin(scope, "encoder");
    Shape positions = SHAPE(1, k_dim(x, 1), model->hidden_dim);
    x = k_add(x, nn_parameter(scope, "pos_embedding", positions, init_normal(0, 0.02)));
    if (model->dropout > 0) x = nn_dropout(child(scope, "dropout"), x, model->dropout);
    for (int i = 0; i < model->num_layers && !failed(&x->graph->error); i++) {
        const char *name = str_format(x->graph->arena, "layers.encoder_layer_%d", i);
        double depth = (double)i / (double)max_i64(1, model->num_layers - 1);
        x = block(child(scope, name), model, x, model->stochastic_depth_prob * depth);
    }
    return layer_end(layer, norm(child(scope, "ln"), model, x));
}

// x: [batch, channels, height, width] -> [batch, num_classes]
static Tensor forward(const void *self, Scope scope, Tensor x) {
    const Vit *model = self;
    int patch = model->patch_size;
    if (!nn_require_rank(x, 4, 4, "[batch, channels, height, width]")) return x;
    if (k_dim(x, 2) % patch != 0 || k_dim(x, 3) % patch != 0) {
        graph_fail(x->graph, "patches of %d pixels do not tile its input %s", patch,
                   shape_text(x->shape).text);
        error_hint(&x->graph->error, "make the images' sides multiples of patch_size");
        return x;
    }
    Tensor token =
        nn_parameter(scope, "class_token", SHAPE(1, 1, model->hidden_dim), init_constant(0));
    Conv2d embedding = {.out_channels = model->hidden_dim,
                        .kernel = {patch, patch},
                        .convolution = {.stride = {patch, patch}},
                        .weight_init = init_normal(0, 1 / (patch * sqrt((double)k_dim(x, 1)))),
                        .bias_init = nn_zeros()};
    x = k_transpose(k_flatten(nn_conv2d(child(scope, "conv_proj"), x, embedding), 2, 3), 1, 2);
    x = k_concat((Tensor[]){k_broadcast_like(token, k_slice(x, 1, 0, 1)), x}, 2, 1);
    x = encoder(child(scope, "encoder"), model, x);
    Linear head = {model->num_classes, .size_field = "num_classes", .weight_init = nn_zeros(),
                   .bias_init = nn_zeros()};
    return nn_linear(child(scope, "heads.head"), k_squeeze(k_slice(x, 1, 0, 1), 1), head);
}

const LayerType vit_model = {
    COMPONENT("vit", Vit, fields, "a vision transformer, as in torchvision", .check = check,
              .torch_name = "torchvision.models.VisionTransformer"),
    .forward = forward,
};
