// Pre-norm transformer blocks, and the embeddings before them.
#include "core/models/transformer.h"

const Field transformer_fields[] = {
    FIELD_INT(Transformer, num_layers, REQUIRED, "transformer blocks", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_INT(Transformer, num_heads, REQUIRED, "heads of attention, which share hidden_dim",
              .min = 1, .max = NN_MAX_SIZE),
    FIELD_INT(Transformer, hidden_dim, REQUIRED, "width of a token", .min = 1, .max = NN_MAX_SIZE),
    FIELD_INT(Transformer, mlp_dim, auto, "width inside a block's MLP; auto is 4 * hidden_dim",
              .min = 1, .max = 4 * NN_MAX_SIZE),
    FIELD_FLOAT(Transformer, dropout, 0, "after the embeddings, attention and the MLPs' layers",
                .min = 0, .max = 1),
    FIELD_FLOAT(Transformer, stochastic_depth_prob, 0,
                "the chance that a sample skips a branch of the last block; it rises from 0",
                .min = 0, .max = 1),
    FIELD_FLOAT(Transformer, eps, 1e-6, "added to the variance in the layer norms", .above = 0),
    {0},
};

bool transformer_check(const Instance *instance, Error *error) {
    const Transformer *model = instance->self;
    return model->hidden_dim % model->num_heads == 0 ||
           instance_fail(instance, "num_heads", error, "must divide hidden_dim (%d)",
                         model->hidden_dim);
}

static Init xavier(int64_t in, int64_t out) {
    double bound = sqrt(6 / (double)(in + out));
    return init_uniform(-bound, bound);
}

Tensor transformer_norm(Scope scope, const Transformer *model, Tensor x) {
    LayerNorm options = layer_norm_defaults;
    options.eps = model->eps;
    return nn_layer_norm(scope, x, options);
}

// With the parameters of torch.nn.MultiheadAttention.
static Tensor attention(Scope scope, const Transformer *model, Tensor x) {
    OpenLayer layer = layer_begin(scope, "self_attention");
    int64_t width = model->hidden_dim;
    Variable matrix = {.shape = SHAPE(3 * width, width),
                       .role = VARIABLE_PARAMETER,
                       .init = xavier(width, 3 * width),
                       .is_hidden_matrix = true};
    Tensor weight = k_read(x->graph, nn_variable(scope, "in_proj_weight", matrix));
    Tensor bias = nn_parameter(scope, "in_proj_bias", SHAPE(3 * width), init_constant(0));
    Qkv qkv = nn_split_qkv(k_linear(x, weight, bias), model->num_heads);
    x = k_flatten(k_attention(qkv.q, qkv.k, qkv.v, (Attention){0}), 2, 3);
    x = nn_linear(child(scope, "out_proj"), x, (Linear){width, .bias_init = init_constant(0)});
    return layer_end(layer, x);
}

static Tensor mlp(Scope scope, const Transformer *model, Tensor x) {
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

Tensor transformer_block(Scope scope, const Transformer *model, Tensor x, double skip) {
    OpenLayer layer = layer_begin(scope, "encoder_block");
    Tensor y = attention(child(scope, "self_attention"), model,
                         transformer_norm(child(scope, "ln_1"), model, x));
    if (model->dropout > 0) y = nn_dropout(child(scope, "dropout"), y, model->dropout);
    if (skip > 0) y = nn_stochastic_depth(child(scope, "drop_path1"), y, skip);
    x = k_add(x, y);
    y = mlp(child(scope, "mlp"), model, transformer_norm(child(scope, "ln_2"), model, x));
    if (skip > 0) y = nn_stochastic_depth(child(scope, "drop_path2"), y, skip);
    return layer_end(layer, k_add(x, y));
}

Tensor transformer_embed_patches(Scope scope, const Transformer *model, Tensor x, int patch_size) {
    Tensor token =
        nn_parameter(scope, "class_token", SHAPE(1, 1, model->hidden_dim), init_constant(0));
    Conv2d embedding = {.out_channels = model->hidden_dim,
                        .kernel = {patch_size, patch_size},
                        .convolution = {.stride = {patch_size, patch_size}},
                        .weight_init = init_normal(0, 1 / (patch_size * sqrt((double)k_dim(x, 1)))),
                        .bias_init = init_constant(0)};
    x = nn_to_tokens(nn_conv2d(child(scope, "conv_proj"), x, embedding));
    return k_concat((Tensor[]){k_broadcast_like(token, k_slice(x, 1, 0, 1)), x}, 2, 1);
}

Tensor transformer_add_positions(Scope scope, Tensor x) {
    Shape positions = SHAPE(1, k_dim(x, 1), k_dim(x, 2));
    return k_add(x, nn_parameter(scope, "pos_embedding", positions, init_normal(0, 0.02)));
}

Tensor transformer_layers(Scope scope, const Transformer *model, Tensor x) {
    if (model->dropout > 0) x = nn_dropout(child(scope, "dropout"), x, model->dropout);
    for (int i = 0; i < model->num_layers && !failed(&x->graph->error); i++) {
        const char *name = str_format(x->graph->arena, "layers.encoder_layer_%d", i);
        double depth = (double)i / (double)max_i64(1, model->num_layers - 1);
        x = transformer_block(child(scope, name), model, x, model->stochastic_depth_prob * depth);
    }
    return transformer_norm(child(scope, "ln"), model, x);
}

int64_t transformer_fold(Scope scope, int64_t rows) {
    int64_t before = scope.build->fold;
    scope.build->fold = max_i64(before, 1) * rows;
    return before;
}

Tensor transformer_over_map(Scope scope, const Transformer *model, Tensor x) {
    OpenLayer layer = layer_begin(scope, "transformer");
    Tensor tokens =
        transformer_layers(scope, model, transformer_add_positions(scope, nn_to_tokens(x)));
    return layer_end(layer, nn_from_tokens(tokens, k_dim(x, 2)));
}
