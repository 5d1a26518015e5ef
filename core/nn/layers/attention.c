// Multi-head attention: of a sequence to itself, and to another.
#include "core/nn/nn.h"

typedef struct {
    int num_heads;
    bool causal;
} SelfAttention;

static const Field fields[] = {
    FIELD_INT(SelfAttention, num_heads, REQUIRED, "heads, which share the width", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_BOOL(SelfAttention, causal, false, "whether later positions are hidden from each one"),
    {0},
};

static bool fits(Tensor x, int heads) {
    if (!nn_require_rank(x, 3, 3, "[batch, time, width]")) return false;
    if (k_dim(x, 2) % heads == 0) return true;
    graph_fail(x->graph, "%d heads do not divide the width of its input %s", heads,
               shape_text(x->shape).text);
    return false;
}

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const SelfAttention *layer = self;
    if (!fits(x, layer->num_heads)) return x;
    int64_t width = k_dim(x, 2);
    Qkv qkv =
        nn_split_qkv(nn_linear(child(scope, "qkv"), x, (Linear){3 * width}), layer->num_heads);
    Tensor mixed = nn_attend(scope, qkv.q, qkv.k, qkv.v, layer->causal);
    return nn_linear(child(scope, "proj"), k_flatten(mixed, 2, 3), (Linear){width});
}

const LayerType self_attention_layer = {
    COMPONENT("self_attention", SelfAttention, fields,
              "multi-head attention between the linear layers `qkv` and `proj`"),
    .forward = forward,
};

typedef struct {
    int num_heads;
    const char *context;
} CrossAttention;

static const Field cross_fields[] = {
    FIELD_INT(CrossAttention, num_heads, REQUIRED, "heads, which share the width", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_STRING(CrossAttention, context, REQUIRED,
                 "the tag or input that gives the keys and values: [batch, length, features] of "
                 "any length and features"),
    {0},
};

static Tensor cross(const void *self, Scope scope, Tensor x) {
    const CrossAttention *layer = self;
    Tensor context = k_float(nn_lookup(scope, layer->context));
    if (!fits(x, layer->num_heads)) return x;
    if (context->shape.rank != 3 || k_dim(context, 0) != k_dim(x, 0))
        return graph_fail(x->graph, "its context, %s, is %s, and must be [%lld, length, features]",
                          layer->context, shape_text(context->shape).text, (long long)k_dim(x, 0));
    nn_note_time_mixing(scope);
    int64_t width = k_dim(x, 2), depth = width / layer->num_heads;
    Tensor q = nn_linear(child(scope, "q"), x, (Linear){width}), kv[2];
    Tensor both = nn_linear(child(scope, "kv"), context, (Linear){2 * width});
    k_split(k_unflatten(both, 2, SHAPE(-1, depth)), 2, 2, kv);
    Tensor mixed = k_attention(k_unflatten(q, 2, SHAPE(-1, depth)), kv[0], kv[1], (Attention){0});
    return nn_linear(child(scope, "proj"), k_flatten(mixed, 2, 3), (Linear){width});
}

const LayerType cross_attention_layer = {
    COMPONENT(
        "cross_attention", CrossAttention, cross_fields,
        "multi-head attention to another sequence, by the linear layers `q`, `kv` and `proj`"),
    .forward = cross,
};
