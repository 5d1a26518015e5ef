// Folds a batch norm by given statistics into the convolution before it, as in evaluation and in
// frozen layers. The scale goes into the filter and the shift into the bias.
#include "core/compile/passes.h"
#include "core/graph/rewrite.h"

enum { X, WEIGHT, BIAS, MEAN, VARIANCE };

// It costs a pass over the filter to save one over the result.
static bool is_foldable(Tensor conv, const int *readers) {
    bool is_conv = conv->op == &op_conv ||
                   (conv->op == &op_conv_transpose && ATTRIBUTES(conv, Convolution).groups == 1);
    return is_conv && readers[conv->id] == 1 &&
           shape_count(conv->inputs[WEIGHT]->shape) < shape_count(conv->shape);
}

static void fold_norm(void *context, Graph *to, Tensor node, const Tensor *inputs,
                      Tensor *results) {
    if (node->op != &op_batch_norm_with || !is_foldable(node->inputs[X], context)) {
        rewrite_copy(NULL, to, node, inputs, results);
        return;
    }
    Tensor conv = inputs[X], own_bias = conv->inputs[BIAS];
    Tensor scale = k_rsqrt(k_add_scalar(inputs[VARIANCE], ATTRIBUTES(node, double)));
    if (inputs[WEIGHT]) scale = k_mul(scale, inputs[WEIGHT]);
    Tensor bias = k_mul(own_bias ? k_sub(own_bias, inputs[MEAN]) : k_neg(inputs[MEAN]), scale);
    if (inputs[BIAS]) bias = k_add(bias, inputs[BIAS]);
    Shape by_output = conv->op == &op_conv ? SHAPE(-1, 1, 1, 1) : SHAPE(-1, 1, 1);
    Tensor filter = k_mul(conv->inputs[WEIGHT], k_reshape(scale, by_output));
    graph_enter(to, conv->place);
    results[0] = K_OP(*conv->op, conv->attributes, conv->inputs[X], filter, bias);
}

Graph *pass_fold_norms(Arena *arena, const Graph *graph) {
    Arena *scratch = arena_new();
    Graph *folded = graph_rewrite(arena, graph, fold_norm, graph_count_readers(scratch, graph));
    arena_free(scratch);
    return folded;
}
