// Recognises softmax(q k^T * scale + mask) v, where the mask is causal or is one of keys.
#include "core/onnx/import/patterns.h"

#include <math.h>

// A score this far down has no weight left in float32.
static const double hidden = -1e4;

typedef struct {
    bool is_causal;
    Tensor key_bias; // broadcasts to [batch, heads, 1, keys]; may be NULL
} Masking;

// PyTorch zeroes the rows that see nothing, which are NaN.
static Tensor without_nan_guard(Tensor p) {
    if (p->op != &op_where || p->inputs[0]->op != &op_equal) return p;
    Tensor is_number = p->inputs[0]->inputs[0], x = p->inputs[2];
    return is_number->op == &op_equal && is_number->inputs[0] == x && is_number->inputs[1] == x ? x
                                                                                                : p;
}

// Whether a known bias hides exactly the later keys, or else nothing.
static bool is_triangle(const Array *bias, Shape scores, bool hides_later) {
    View whole = view_of_array(*bias);
    Shape visited = bias->shape;
    while (visited.rank < 2)
        visited = shape_prepend(1, visited);
    int key = visited.rank - 1;
    visited.dims[key] = scores.dims[scores.rank - 1];
    visited.dims[key - 1] = scores.dims[scores.rank - 2];
    whole = view_broadcast(whole, visited);
    FOR_INDEX(index, visited) {
        double value = view_get(&whole, index);
        if (hides_later && index.at[key] > index.at[key - 1] ? !(value <= hidden) : value != 0)
            return false;
    }
    return true;
}

static bool is_alike_for_queries(Knowledge *constants, Tensor x, int depth) {
    int axis = x->shape.rank - 2;
    if (axis < 0 || x->shape.dims[axis] == 1) return true;
    const Array *known = known_value(constants, x);
    int64_t row = k_dim(x, -1), rows = k_dim(x, axis);
    for (int64_t i = 0; known && i < shape_count(x->shape); i++)
        if (i / row % rows && array_get(*known, i) != array_get(*known, i - row)) return false;
    if (known) return true;
    bool is_alike = depth > 0 && (x->op->kind == OP_POINTWISE || x->op == &op_broadcast);
    for (int i = 0; is_alike && i < x->input_count; i++)
        is_alike = is_alike_for_queries(constants, x->inputs[i], depth - 1);
    return is_alike;
}

static bool take_bias(Knowledge *constants, Tensor bias, Shape scores, Masking *masking) {
    enum { DEEPEST = 12 };
    const Array *known = known_value(constants, bias);
    if (known && is_triangle(known, scores, false)) return true;
    if (known && is_triangle(known, scores, true)) return masking->is_causal = true;
    if (!is_alike_for_queries(constants, bias, DEEPEST)) return false;
    if (bias->shape.rank > 1) bias = k_slice(bias, -2, 0, 1);
    masking->key_bias = masking->key_bias ? k_add(masking->key_bias, bias) : bias;
    return true;
}

// Takes the scales and masks off scores, down to their product; NULL if something else is there.
static Tensor product_in(Knowledge *constants, Tensor scores, double *scale, Masking *masking) {
    Shape shape = scores->shape;
    for (;;) {
        scores = unscaled(constants, scores, scale);
        if (scores->op == &op_matmul) return scores;
        bool is_sum = scores->op == &op_add;
        if (*scale != 1 || (!is_sum && scores->op != &op_where)) return NULL;
        const Tensor *sides = scores->inputs + !is_sum;
        double fill;
        int own =
            is_sum ? !shape_equal(sides[0]->shape, shape) : is_constant(constants, sides[0], &fill);
        Tensor bias = sides[!own], zero = k_scalar(scores->graph, 0);
        if (!is_sum && !(is_constant(constants, bias, &fill) && fill <= hidden)) return NULL;
        if (!is_sum) bias = k_where(scores->inputs[0], own ? bias : zero, own ? zero : bias);
        if (!shape_equal(sides[own]->shape, shape) || !take_bias(constants, bias, shape, masking))
            return NULL;
        scores = sides[own];
    }
}

// [batch, heads, time, depth] or [batch, time, depth] -> [batch, time, heads, depth]
static Tensor by_time(Tensor x) {
    return x->shape.rank == 3 ? k_unsqueeze(x, 2) : k_transpose(x, 1, 2);
}

// The fused op has no mask of keys, but a bias is a product too: of ones in further features of the
// queries, and its shares in those of the keys. Eight of them keep the heads aligned.
static Tensor attend_with_bias(Tensor q, Tensor k, Tensor v, Tensor bias, Attention attention) {
    enum { ADDED = 8 };
    Graph *graph = q->graph;
    Shape of_queries = q->shape, of_keys = k->shape;
    of_queries.dims[3] = of_keys.dims[3] = ADDED;
    Tensor shares =
        k_mul_scalar(k_maximum(bias, k_scalar(graph, -1e30)), 1 / (ADDED * attention.scale));
    Tensor y = k_attention(
        k_concat((Tensor[]){q, k_broadcast(k_scalar(graph, 1), of_queries)}, 2, 3),
        k_concat((Tensor[]){k, k_broadcast(shares, of_keys)}, 2, 3),
        k_concat((Tensor[]){v, k_broadcast(k_scalar(graph, 0), of_keys)}, 2, 3), attention);
    return k_slice(y, 3, 0, k_dim(v, 3));
}

Tensor as_attention(Knowledge *constants, Tensor y) {
    int rank = y->shape.rank;
    if (y->op != &op_matmul || rank < 3 || rank > 4) return NULL;
    Tensor weights = without_nan_guard(y->inputs[0]), v = y->inputs[1];
    if (weights->op != &op_softmax || ATTRIBUTES(weights, int) != rank - 1) return NULL;
    Masking masking = {0};
    double scale = 1;
    Tensor product = product_in(constants, weights->inputs[0], &scale, &masking);
    if (!product) return NULL;
    Tensor q = unscaled(constants, product->inputs[0], &scale);
    Tensor k = k_transpose(unscaled(constants, product->inputs[1], &scale), -2, -1);
    if (!(scale > 1e-6 && scale < INFINITY) || !shape_equal(k->shape, v->shape)) return NULL;
    Attention attention = {masking.is_causal, scale};
    Tensor bias = masking.key_bias;
    while (bias && bias->shape.rank < rank)
        bias = k_unsqueeze(bias, 0);
    y = bias ? attend_with_bias(by_time(q), by_time(k), by_time(v),
                                by_time(k_transpose(bias, -2, -1)), attention)
             : k_attention(by_time(q), by_time(k), by_time(v), attention);
    return rank == 3 ? k_squeeze(y, 2) : k_transpose(y, 1, 2);
}
