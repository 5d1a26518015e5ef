// The encoder of a vision transformer, with torchvision's parameter names and initialisation.
#pragma once

#include "core/nn/nn.h"

typedef struct {
    int num_layers, num_heads, hidden_dim;
    int mlp_dim; // 0 for four times hidden_dim
    double dropout, stochastic_depth_prob, eps;
} Transformer;

// For FIELD_INCLUDE.
extern const Field transformer_fields[];
// For the `.check` of a model whose struct begins with its Transformer.
bool transformer_check(const Instance *instance, Error *error);

// [batch, channels, height, width] -> [batch, 1 + patches, hidden_dim], with the class token first.
Tensor transformer_embed_patches(Scope scope, const Transformer *model, Tensor x, int patch_size);
// These take and give [batch, tokens, hidden_dim].
Tensor transformer_add_positions(Scope scope, Tensor x);
Tensor transformer_layers(Scope scope, const Transformer *model, Tensor x);
// The parts of the latter. `skip` is the chance of stochastic depth.
Tensor transformer_block(Scope scope, const Transformer *model, Tensor x, double skip);
Tensor transformer_norm(Scope scope, const Transformer *model, Tensor x);
// While a model runs on several rows for each sample, dropout has to know how many, so that its
// draws do not depend on the micro-batch. Returns what `scope.build->fold` must be set back to.
int64_t transformer_fold(Scope scope, int64_t rows);
// Positions and layers, over the positions of [batch, hidden_dim, height, width].
Tensor transformer_over_map(Scope scope, const Transformer *model, Tensor x);
