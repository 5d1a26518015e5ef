// The attention and the head of the language models.
#include "core/models/decoder.h"

Tensor decoder_linear(Scope scope, const char *name, Tensor x, Linear like, int64_t size) {
    like.out_features = size;
    return nn_linear(child(scope, name), x, like);
}

// [batch, time, heads, depth]
static Tensor project(Scope scope, const char *name, Tensor x, const RotaryAttention *attention,
                      int heads) {
    x = decoder_linear(scope, name, x, attention->inputs, heads * attention->depth);
    return k_unflatten(x, 2, SHAPE(heads, attention->depth));
}

static Tensor place(Tensor x, const RotaryAttention *attention) {
    x = k_rotary(x, attention->rotation.cos, attention->rotation.sin, attention->turns_backwards);
    return attention->norm_eps ? nn_unit_rms(x, attention->norm_eps) : x;
}

Tensor decoder_attention(Scope scope, Tensor x, const RotaryAttention *attention) {
    OpenLayer layer = layer_begin(scope, "attention");
    Tensor q = place(project(scope, "q_proj", x, attention, attention->heads), attention);
    Tensor k = place(project(scope, "k_proj", x, attention, attention->key_heads), attention);
    Tensor v = project(scope, "v_proj", x, attention, attention->key_heads);
    Tensor mixed = k_flatten(nn_attend(scope, q, k, v, true), 2, 3);
    return layer_end(layer, decoder_linear(scope, "o_proj", mixed, attention->output, k_dim(x, 2)));
}

Tensor decoder_head(Scope scope, Tensor x, const Scope *tied, Init init) {
    Build *build = scope.build;
    if (!tied)
        return nn_linear(
            scope, x,
            (Linear){max_i64(build->token_count, 1), true, .weight_init = init, .is_head = true});
    OpenLayer layer = layer_begin(scope, "linear");
    Variable *table = store_find(build->store, child(*tied, "weight").path);
    return layer_end(layer, table ? k_linear(x, k_float(k_read(x->graph, table)), NULL) : x);
}
