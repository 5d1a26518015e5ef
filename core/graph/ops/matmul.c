// Matrix products, and the linear layer on top of them.
#include "core/graph/op_table.h"

static int matmul_infer(Tensor node, TensorType *results) {
    Tensor a = node->inputs[0], b = node->inputs[1];
    require_dtype(node, a, DTYPE_F32);
    require_dtype(node, b, node->op == &op_matmul_half ? DTYPE_BF16 : DTYPE_F32);
    int rank = a->shape.rank;
    bool fits = rank >= 2 && b->shape.rank == rank && k_dim(a, -1) == k_dim(b, -2);
    for (int axis = 0; fits && axis < rank - 2; axis++)
        fits = a->shape.dims[axis] == b->shape.dims[axis];
    if (!fits) {
        graph_fail(node->graph, "cannot multiply the matrices %s and %s", shape_text(a->shape).text,
                   shape_text(b->shape).text);
        return 1;
    }
    require_type(node, node->inputs[2], "bias", DTYPE_F32, SHAPE(k_dim(b, -1)));
    results[0].shape = a->shape;
    results[0].shape.dims[rank - 1] = k_dim(b, -1);
    return 1;
}

static void matmul_reference(const void *attributes, const View *inputs, const View *results) {
    int last = results[0].shape.rank - 1;
    FOR_INDEX(index, results[0].shape) {
        double sum = inputs[2].data ? view_get(&inputs[2], AT(index.at[last])) : 0;
        Index in_a = index, in_b = index;
        for (int64_t k = 0; k < inputs[0].shape.dims[last]; k++) {
            in_a.at[last] = in_b.at[last - 1] = k;
            sum += view_get(&inputs[0], in_a) * view_get(&inputs[1], in_b);
        }
        view_set(&results[0], index, sum);
    }
}

static void matmul_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_matmul(seeds[0], k_transpose(node->inputs[1], -2, -1), NULL);
    grads[1] = k_matmul(k_transpose(node->inputs[0], -2, -1), seeds[0], NULL);
    grads[2] = seeds[0];
}

static int64_t product_flops(Tensor node) {
    return 2 * shape_count(node->shape) * k_dim(node->inputs[0], -1);
}

const Op op_matmul = {"matmul",
                      .input_order = ORDER_ROW_MAJOR,
                      .result_order = ORDER_ROW_MAJOR,
                      .strided_inputs = 0x3,
                      .infer = matmul_infer,
                      .gradient = matmul_gradient,
                      .reference = matmul_reference,
                      .flops = product_flops};

const Op op_matmul_half = {
    "matmul_half",         .input_order = ORDER_ROW_MAJOR, .result_order = ORDER_ROW_MAJOR,
    .strided_inputs = 0x2, .infer = matmul_infer,          .reference = matmul_reference,
    .flops = product_flops};

Tensor k_matmul(Tensor a, Tensor b, Tensor bias) {
    return K_OP(op_matmul, NULL, a, b, bias);
}

static int linear_infer(Tensor node, TensorType *results) {
    Tensor x = node->inputs[0], weight = node->inputs[1];
    int64_t outputs = k_dim(weight, 0);
    require_dtype(node, x, DTYPE_F32);
    require_type(node, weight, "weight", DTYPE_F32, SHAPE(outputs, k_dim(x, -1)));
    require_type(node, node->inputs[2], "bias", DTYPE_F32, SHAPE(outputs));
    results[0].shape = x->shape;
    results[0].shape.dims[axis_of(x, -1)] = outputs;
    return 1;
}

static Tensor as_matrix(Tensor x) {
    return k_reshape(x, SHAPE(-1, k_dim(x, -1)));
}

static void linear_expand(Tensor node, Tensor *results) {
    Tensor weight = k_transpose(node->inputs[1], 0, 1);
    results[0] =
        k_reshape(k_matmul(as_matrix(node->inputs[0]), weight, node->inputs[2]), node->shape);
}

// Unlike the expansion's, this weight gradient comes out in the weight's own layout.
static void linear_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    Tensor x = node->inputs[0], bias = node->inputs[2];
    if (bias) grads[2] = k_sum_to(seeds[0], bias->shape);
    Tensor seed = as_matrix(seeds[0]);
    grads[1] = k_matmul(k_transpose(seed, 0, 1), as_matrix(x), NULL);
    grads[0] = k_reshape(k_matmul(seed, node->inputs[1], NULL), x->shape);
}

const Op op_linear = {"linear", .infer = linear_infer, .gradient = linear_gradient,
                      .expand = linear_expand, .flops = product_flops};

Tensor k_linear(Tensor x, Tensor weight, Tensor bias) {
    return K_OP(op_linear, NULL, x, weight, bias);
}
