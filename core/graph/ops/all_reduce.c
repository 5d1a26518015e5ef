// Sums over the ranks.
#include "core/graph/op_table.h"

static int infer(Tensor node, TensorType *results) {
    for (int i = 0; i < node->input_count; i++) {
        require_dtype(node, node->inputs[i], DTYPE_F32);
        results[i] = type_of(node->inputs[i]);
    }
    return node->input_count;
}

// That of a rank that is alone. Back ends that serve several know the op by its address.
static void reference(const void *attributes, const View *inputs, const View *results) {
    for (const View *input = inputs; input < results; input++)
        view_copy(&results[input - inputs], input);
}

const Op op_all_reduce = {"all_reduce",    OP_KERNEL,      sizeof(bool),          ORDER_ROW_MAJOR,
                          ORDER_ROW_MAJOR, .infer = infer, .reference = reference};

void k_all_reduce(Tensor *values, int count) {
    Tensor node = graph_apply(&op_all_reduce, &(bool){true}, values, count);
    for (int i = 0; i < count; i++)
        values[i] = k_result(node, i);
}
