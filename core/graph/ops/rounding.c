// Rounding to the half types, of which mixed precision is made.
#include "core/graph/op_table.h"

static double through(DType dtype, double x) {
    Array half = {dtype, .data = &(uint16_t){0}};
    array_set(half, 0, x);
    return array_get(half, 0);
}

static double bfloat16_scalar(const double *x) {
    return through(DTYPE_BF16, x[0]);
}

static double float16_scalar(const double *x) {
    return through(DTYPE_F16, x[0]);
}

static void pass_on(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = seeds[0];
}

const Op op_round_bfloat16 = {"round_bfloat16", OP_POINTWISE, .infer = infer_pointwise,
                              .gradient = pass_on, .scalar = bfloat16_scalar};
const Op op_round_float16 = {"round_float16", OP_POINTWISE, .infer = infer_pointwise,
                             .gradient = pass_on, .scalar = float16_scalar};

DType rounded_type(const Op *op) {
    return op == &op_round_bfloat16 ? DTYPE_BF16 : op == &op_round_float16 ? DTYPE_F16 : DTYPE_F32;
}

Tensor k_round(Tensor x, DType dtype) {
    return K_OP(*(dtype == DTYPE_BF16 ? &op_round_bfloat16 : &op_round_float16), NULL, x);
}
