// Scaled dot-product attention. The expansions spell out the whole score matrix, which back ends
// need never store.
#include "core/graph/op_table.h"

#include <math.h>

static int attention_infer(Tensor node, TensorType *results) {
    const Tensor *in = node->inputs;
    Tensor q = in[ATTENTION_Q], k = in[ATTENTION_K];
    const char *layout = "[batch, time, heads, depth]";
    if (!require_rank(node, q, 4, layout) || !require_rank(node, k, 4, layout)) return 1;
    int64_t batch = k_dim(q, 0), keys = k_dim(k, 1);
    Shape key_shape = SHAPE(batch, keys, k_dim(k, 2), k_dim(q, 3));
    require_dtype(node, q, DTYPE_F32);
    require_type(node, k, "keys", DTYPE_F32, key_shape);
    require_type(node, in[ATTENTION_V], "values", DTYPE_F32, key_shape);
    require_type(node, in[ATTENTION_SEGMENTS], "segments", DTYPE_I32, SHAPE(batch, keys));
    require_type(node, in[ATTENTION_QUERY_OFFSET], "query offset", DTYPE_I32, SHAPE(batch));
    require_type(node, in[ATTENTION_KEY_LENGTH], "key length", DTYPE_I32, SHAPE(batch));
    if (k_dim(q, 2) % k_dim(k, 2))
        graph_fail(node->graph,
                   "the heads of the queries %s are no multiple of those of the keys %s",
                   shape_text(q->shape).text, shape_text(k->shape).text);
    results[0].shape = q->shape;
    results[1].shape = SHAPE(batch, k_dim(q, 2), k_dim(q, 1));
    return 2;
}

static int64_t heads_per_key(Tensor node) {
    return k_dim(node->inputs[ATTENTION_Q], 2) / k_dim(node->inputs[ATTENTION_K], 2);
}

// An input as [batch, heads, time, depth], with key heads repeated for their queries.
static Tensor by_head(Tensor node, int input) {
    Tensor x = k_transpose(node->inputs[input], 1, 2);
    int repeats = (int)(k_dim(node->inputs[ATTENTION_Q], 2) / k_dim(x, 1));
    if (repeats == 1) return x;
    Tensor *copies = NEW_ARRAY(node->graph->arena, Tensor, repeats);
    for (int i = 0; i < repeats; i++)
        copies[i] = i ? copies[0] : k_unsqueeze(x, 2);
    return k_flatten(k_concat(copies, repeats, 2), 1, 2);
}

// [batch] -> [batch, 1, 1, 1]; [batch, keys] -> [batch, 1, 1, keys].
static Tensor per_sample(Tensor x) {
    return k_reshape_axes(k_float(x), 1, 0, x->shape.rank == 1 ? SHAPE(1, 1, 1) : SHAPE(1, 1));
}

static Tensor both(Tensor so_far, Tensor condition) {
    return so_far ? k_mul(so_far, condition) : condition;
}

// Which scores count; NULL if all do.
static Tensor visible(Tensor node, Tensor scores) {
    const Tensor *in = node->inputs;
    Tensor query = k_iota_like(scores, 2), key = k_iota_like(scores, 3), mask = NULL;
    if (in[ATTENTION_QUERY_OFFSET]) query = k_add(query, per_sample(in[ATTENTION_QUERY_OFFSET]));
    if (ATTRIBUTES(node, AttentionRule).causal) mask = k_less_equal(key, query);
    if (in[ATTENTION_KEY_LENGTH])
        mask = both(mask, k_less(key, per_sample(in[ATTENTION_KEY_LENGTH])));
    if (in[ATTENTION_SEGMENTS]) {
        Tensor segments = per_sample(in[ATTENTION_SEGMENTS]);
        Tensor own = k_sum(k_mul(k_equal(key, query), segments), AXES(3));
        mask = both(mask, k_equal(segments, own));
    }
    return mask;
}

// [batch, heads, queries, keys]
static Tensor probabilities(Tensor node, Tensor *logsumexp) {
    const Tensor *in = node->inputs;
    Tensor q = by_head(node, ATTENTION_Q), k = by_head(node, ATTENTION_K);
    Tensor scores = k_mul_scalar(k_matmul(q, k_transpose(k, 2, 3), NULL),
                                 ATTRIBUTES(node, AttentionRule).scale);
    Tensor mask = visible(node, scores);
    if (mask) scores = k_where(mask, scores, k_scalar(node->graph, -INFINITY));
    if (logsumexp) *logsumexp = k_squeeze(k_logsumexp(scores, 3), 3);
    Tensor weights = k_softmax(scores, 3);
    bool may_see_nothing =
        in[ATTENTION_SEGMENTS] || in[ATTENTION_QUERY_OFFSET] || in[ATTENTION_KEY_LENGTH];
    return mask && may_see_nothing ? k_where(mask, weights, k_scalar(node->graph, 0)) : weights;
}

static void attention_expand(Tensor node, Tensor *results) {
    Tensor weights = probabilities(node, &results[1]);
    results[0] = k_transpose(k_matmul(weights, by_head(node, ATTENTION_V), NULL), 1, 2);
}

static void attention_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    if (!seeds[0]) return;
    Tensor inputs[] = {[ATTENTION_Y] = node, k_result(node, 1), seeds[0]};
    memcpy(inputs, node->inputs, ATTENTION_Y * sizeof(Tensor));
    Tensor gradient = graph_apply(&op_attention_grad, node->attributes, inputs, COUNT_OF(inputs));
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        grads[i] = k_result(gradient, i);
}

// Of one product over the score matrix; a causal mask leaves about half of it.
static int64_t product_flops(Tensor node) {
    int64_t full = 2 * shape_count(node->shape) * k_dim(node->inputs[ATTENTION_K], 1);
    return ATTRIBUTES(node, AttentionRule).causal ? full / 2 : full;
}

static int64_t attention_flops(Tensor node) {
    return 2 * product_flops(node);
}

const Op op_attention = {"attention",
                         OP_KERNEL,
                         sizeof(AttentionRule),
                         ORDER_DENSE_ROWS,
                         ORDER_ROW_MAJOR,
                         .infer = attention_infer,
                         .gradient = attention_gradient,
                         .expand = attention_expand,
                         .flops = attention_flops};

Tensor k_attention(Tensor q, Tensor k, Tensor v, Attention attention) {
    double scale = attention.scale > 0 ? attention.scale : 1 / sqrt((double)k_dim(q, -1));
    AttentionRule rule = {scale, attention.causal};
    return K_OP(op_attention, &rule, q, k, v, attention.segments, attention.query_offset,
                attention.key_length);
}

static int grad_infer(Tensor node, TensorType *results) {
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        results[i] = type_of(node->inputs[i]);
    return 3;
}

// The gradient of keys or values from the product of `weights`, transposed, and an input.
static Tensor key_gradient(Tensor node, Tensor weights, int input) {
    Tensor per_head = k_matmul(k_transpose(weights, 2, 3), by_head(node, input), NULL);
    Tensor grouped = k_unflatten(per_head, 1, SHAPE(-1, heads_per_key(node)));
    return k_transpose(k_squeeze(k_sum(grouped, AXES(2)), 2), 1, 2);
}

static void grad_expand(Tensor node, Tensor *results) {
    Tensor weights = probabilities(node, NULL), seed = by_head(node, ATTENTION_SEED);
    Tensor of_weights = k_matmul(seed, k_transpose(by_head(node, ATTENTION_V), 2, 3), NULL);
    Tensor expected = k_sum(k_mul(seed, by_head(node, ATTENTION_Y)), AXES(3));
    Tensor of_scores = k_mul_scalar(k_mul(weights, k_sub(of_weights, expected)),
                                    ATTRIBUTES(node, AttentionRule).scale);
    results[ATTENTION_Q] = k_transpose(k_matmul(of_scores, by_head(node, ATTENTION_K), NULL), 1, 2);
    results[ATTENTION_K] = key_gradient(node, of_scores, ATTENTION_Q);
    results[ATTENTION_V] = key_gradient(node, weights, ATTENTION_SEED);
}

static int64_t grad_flops(Tensor node) {
    return 4 * product_flops(node);
}

const Op op_attention_grad = {"attention_grad",      OP_KERNEL,          sizeof(AttentionRule),
                              ORDER_DENSE_ROWS,      ORDER_ROW_MAJOR,    .infer = grad_infer,
                              .expand = grad_expand, .flops = grad_flops};
