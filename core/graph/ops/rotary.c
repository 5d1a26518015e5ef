// Rotary positions (Su et al. 2021): each pair of a head's features is turned by an angle.
#include "core/graph/op_table.h"

static int rotary_infer(Tensor node, TensorType *results) {
    Tensor x = node->inputs[0];
    if (!require_rank(node, x, 4, "[batch, time, heads, depth]")) return 1;
    if (k_dim(x, 3) % 2)
        graph_fail(node->graph, "rotary positions need heads of an even depth, not %s",
                   shape_text(x->shape).text);
    require_dtype(node, x, DTYPE_F32);
    for (int i = 1; i <= 2; i++)
        require_type(node, node->inputs[i], "angles", DTYPE_F32,
                     SHAPE(k_dim(x, 0), k_dim(x, 1), k_dim(x, 3) / 2));
    return infer_same(node, results);
}

static void rotary_expand(Tensor node, Tensor *results) {
    Tensor cos = k_unsqueeze(node->inputs[1], 2), sin = k_unsqueeze(node->inputs[2], 2), x[2];
    if (ATTRIBUTES(node, bool)) sin = k_neg(sin);
    k_split(node->inputs[0], 3, 2, x);
    Tensor halves[] = {k_sub(k_mul(x[0], cos), k_mul(x[1], sin)),
                       k_add(k_mul(x[1], cos), k_mul(x[0], sin))};
    results[0] = k_concat(halves, 2, 3);
}

static void rotary_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_rotary(seeds[0], node->inputs[1], node->inputs[2], !ATTRIBUTES(node, bool));
}

const Op op_rotary = {"rotary",
                      OP_KERNEL,
                      sizeof(bool),
                      ORDER_ROW_MAJOR,
                      ORDER_ROW_MAJOR,
                      .infer = rotary_infer,
                      .gradient = rotary_gradient,
                      .expand = rotary_expand};

Tensor k_rotary(Tensor x, Tensor cos, Tensor sin, bool backwards) {
    return K_OP(op_rotary, &backwards, x, cos, sin);
}
