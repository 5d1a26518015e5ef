// Elementwise arithmetic and comparisons.
#include "core/graph/op_table.h"

#include <math.h>

static bool broadcast_into(Shape *shape, Shape other) {
    while (shape->rank < other.rank)
        *shape = shape_prepend(1, *shape);
    int64_t *dims = shape->dims + shape->rank - other.rank;
    for (int axis = 0; axis < other.rank; axis++) {
        if (dims[axis] == 1) dims[axis] = other.dims[axis];
        if (other.dims[axis] != 1 && other.dims[axis] != dims[axis]) return false;
    }
    return true;
}

int infer_pointwise(Tensor node, TensorType *results) {
    for (int i = 0; i < node->input_count; i++) {
        Tensor input = node->inputs[i];
        Shape so_far = results[0].shape;
        if (node->op != &op_float) require_dtype(node, input, DTYPE_F32);
        if (!broadcast_into(&results[0].shape, input->shape))
            graph_fail(node->graph, "%s: the shapes %s and %s do not match", node->op->name,
                       shape_text(so_far).text, shape_text(input->shape).text);
    }
    return 1;
}

// Defines the op and its builder from its formula over x[0], x[1], ... and its gradient rule.
#define POINTWISE(name, formula, rule)                                                       \
    static double name##_scalar(const double *x) {                                           \
        return formula;                                                                      \
    }                                                                                        \
    const Op op_##name = {#name, OP_POINTWISE, .infer = infer_pointwise, .gradient = (rule), \
                          .scalar = name##_scalar};

#define UNARY(name, formula, rule)       \
    POINTWISE(name, formula, rule)       \
    Tensor k_##name(Tensor x) {          \
        return K_OP(op_##name, NULL, x); \
    }

#define BINARY(name, formula, rule)         \
    POINTWISE(name, formula, rule)          \
    Tensor k_##name(Tensor a, Tensor b) {   \
        return K_OP(op_##name, NULL, a, b); \
    }

static void pass_on(Tensor node, const Tensor *seeds, Tensor *grads) {
    for (int i = 0; i < node->input_count; i++)
        grads[i] = seeds[0];
}

static void neg_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_neg(seeds[0]);
}

static void abs_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_mul(seeds[0], k_sign(node->inputs[0]));
}

static void sqrt_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_div(k_mul_scalar(seeds[0], 0.5), node);
}

static void exp_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_mul(seeds[0], node);
}

static void log_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_div(seeds[0], node->inputs[0]);
}

static void erf_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    Tensor bell = k_exp(k_neg(k_square(node->inputs[0])));
    grads[0] = k_mul(seeds[0], k_mul_scalar(bell, M_2_SQRTPI));
}

static void sin_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_mul(seeds[0], k_cos(node->inputs[0]));
}

static void cos_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_neg(k_mul(seeds[0], k_sin(node->inputs[0])));
}

// The output is 0 exactly where the gradient is, and the next layer keeps it anyway.
static void relu_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_where(node, seeds[0], k_scalar(node->graph, 0));
}

static void sigmoid_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_mul(seeds[0], k_mul(node, k_sub(k_scalar(node->graph, 1), node)));
}

static void tanh_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_mul(seeds[0], k_sub(k_scalar(node->graph, 1), k_square(node)));
}

static void sub_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = seeds[0];
    grads[1] = k_neg(seeds[0]);
}

static void mul_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_mul(seeds[0], node->inputs[1]);
    grads[1] = k_mul(seeds[0], node->inputs[0]);
}

static void div_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_div(seeds[0], node->inputs[1]);
    grads[1] = k_neg(k_mul(grads[0], node));
}

// It compares the inputs, since one that is recomputed may no longer equal the result.
static void extremum_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    const Tensor *x = node->inputs;
    Tensor share = k_where(k_equal(x[0], x[1]), k_mul_scalar(seeds[0], 0.5), seeds[0]);
    for (int i = 0; i < 2; i++) {
        int lower = node->op == &op_maximum ? 1 - i : i;
        grads[i] = k_where(k_less_equal(x[lower], x[1 - lower]), share, k_scalar(node->graph, 0));
    }
}

static void where_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    Tensor zero = k_scalar(node->graph, 0);
    grads[1] = k_where(node->inputs[0], seeds[0], zero);
    grads[2] = k_where(node->inputs[0], zero, seeds[0]);
}

UNARY(neg, -x[0], neg_gradient)
UNARY(abs, fabs(x[0]), abs_gradient)
UNARY(sign, (x[0] > 0) - (x[0] < 0), NULL)
UNARY(sqrt, sqrt(x[0]), sqrt_gradient)
UNARY(exp, exp(x[0]), exp_gradient)
UNARY(log, log(x[0]), log_gradient)
UNARY(erf, erf(x[0]), erf_gradient)
UNARY(floor, floor(x[0]), NULL)
UNARY(sin, sin(x[0]), sin_gradient)
UNARY(cos, cos(x[0]), cos_gradient)
UNARY(relu, x[0] < 0 ? 0 : x[0], relu_gradient)
UNARY(sigmoid, 1 / (1 + exp(-x[0])), sigmoid_gradient)
UNARY(tanh, tanh(x[0]), tanh_gradient)
BINARY(add, x[0] + x[1], pass_on)
BINARY(sub, x[0] - x[1], sub_gradient)
BINARY(mul, x[0] * x[1], mul_gradient)
BINARY(div, x[0] / x[1], div_gradient)
BINARY(maximum, x[0] > x[1] || isnan(x[0]) ? x[0] : x[1], extremum_gradient)
BINARY(minimum, x[0] < x[1] || isnan(x[0]) ? x[0] : x[1], extremum_gradient)
BINARY(less, x[0] < x[1], NULL)
BINARY(less_equal, x[0] <= x[1], NULL)
BINARY(equal, x[0] == x[1], NULL)
POINTWISE(float, x[0], pass_on)
POINTWISE(where, x[0] != 0 ? x[1] : x[2], where_gradient)

Tensor k_float(Tensor x) {
    return x->dtype == DTYPE_F32 ? x : K_OP(op_float, NULL, x);
}

Tensor k_where(Tensor condition, Tensor a, Tensor b) {
    return K_OP(op_where, NULL, condition, a, b);
}

Tensor k_square(Tensor x) {
    return k_mul(x, x);
}

Tensor k_rsqrt(Tensor x) {
    return k_div(k_scalar(x->graph, 1), k_sqrt(x));
}

Tensor k_add_scalar(Tensor x, double value) {
    return k_add(x, k_scalar(x->graph, value));
}

Tensor k_mul_scalar(Tensor x, double value) {
    return k_mul(x, k_scalar(x->graph, value));
}

Tensor k_is_finite(Tensor x) {
    return k_less(k_abs(x), k_scalar(x->graph, INFINITY));
}

typedef struct {
    double low, high;
} Bounds;

static void clamp_expand(Tensor node, Tensor *results) {
    Bounds bounds = ATTRIBUTES(node, Bounds);
    Tensor raised = k_maximum(node->inputs[0], k_scalar(node->graph, bounds.low));
    results[0] = k_minimum(raised, k_scalar(node->graph, bounds.high));
}

// At a bound, the expansion's own gradient would be a tie's half.
static void clamp_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    Bounds bounds = ATTRIBUTES(node, Bounds);
    Tensor x = node->inputs[0], inside = k_mul(k_less_equal(k_scalar(node->graph, bounds.low), x),
                                               k_less_equal(x, k_scalar(node->graph, bounds.high)));
    grads[0] = k_where(inside, seeds[0], k_scalar(node->graph, 0));
}

static const Op op_clamp = {"clamp",
                            OP_KERNEL,
                            sizeof(Bounds),
                            .infer = infer_pointwise,
                            .gradient = clamp_gradient,
                            .expand = clamp_expand};

Tensor k_clamp(Tensor x, double low, double high) {
    return K_OP(op_clamp, (&(Bounds){low, high}), x);
}
