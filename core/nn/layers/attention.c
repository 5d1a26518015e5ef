// Multi-head self-attention.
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

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const SelfAttention *layer = self;
    if (!nn_require_rank(x, 3, 3, "[batch, time, width]")) return x;
    int64_t width = k_dim(x, 2), heads = layer->num_heads;
    if (width % heads != 0) {
        return graph_fail(x->graph, "%d heads do not divide the width of its input %s",
                          layer->num_heads, shape_text(x->shape).text);
    }
    Tensor all = nn_linear(child(scope, "qkv"), x, (Linear){3 * width});
    Tensor qkv[3]; // each [batch, time, heads, depth]
    k_split(k_unflatten(all, 2, SHAPE(3 * heads, width / heads)), 2, 3, qkv);
    Tensor mixed = nn_attend(scope, qkv[0], qkv[1], qkv[2], layer->causal);
    return nn_linear(child(scope, "proj"), k_flatten(mixed, 2, 3), (Linear){width});
}

const LayerType self_attention_layer = {
    COMPONENT("self_attention", SelfAttention, fields,
              "multi-head attention between the linear layers `qkv` and `proj`"),
    .forward = forward,
};
