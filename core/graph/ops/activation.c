// Activations that are made of other elementwise ops. Their gradients are recomputed from the
// input, so that nothing else has to be kept for the backward pass.
#include "core/graph/op_table.h"

#include <math.h>

static void leaky_relu_expand(Tensor node, Tensor *results) {
    Tensor x = node->inputs[0], positive = k_less(k_scalar(node->graph, 0), x);
    results[0] = k_where(positive, x, k_mul_scalar(x, ATTRIBUTES(node, double)));
}

const Op op_leaky_relu = {"leaky_relu", OP_KERNEL, sizeof(double), .infer = infer_pointwise,
                          .expand = leaky_relu_expand};

Tensor k_leaky_relu(Tensor x, double negative_slope) {
    return K_OP(op_leaky_relu, &negative_slope, x);
}

// The derivative of x * s, where s = sigmoid(u) and `slope` is x * du/dx.
static Tensor gated_derivative(Tensor s, Tensor slope) {
    return k_mul(s, k_add_scalar(k_mul(slope, k_sub(k_scalar(s->graph, 1), s)), 1));
}

static void silu_expand(Tensor node, Tensor *results) {
    results[0] = k_mul(node->inputs[0], k_sigmoid(node->inputs[0]));
}

static void silu_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    Tensor x = node->inputs[0];
    grads[0] = k_mul(seeds[0], gated_derivative(k_sigmoid(x), x));
}

const Op op_silu = {"silu", .infer = infer_pointwise, .gradient = silu_gradient,
                    .expand = silu_expand};

Tensor k_silu(Tensor x) {
    return K_OP(op_silu, NULL, x);
}

// sqrt(8 / pi) * (x + 0.044715 * cubic * x^3). The tanh form of GELU is x * sigmoid of this, with
// cubic = 1; with cubic = 3 it is x times its own derivative.
static Tensor gelu_polynomial(Tensor x, double cubic) {
    double scale = M_SQRT2 * M_2_SQRTPI;
    return k_mul(x, k_add_scalar(k_mul_scalar(k_square(x), scale * 0.044715 * cubic), scale));
}

static Tensor normal_cdf(Tensor x) {
    return k_add_scalar(k_mul_scalar(k_erf(k_mul_scalar(x, M_SQRT1_2)), 0.5), 0.5);
}

static void gelu_expand(Tensor node, Tensor *results) {
    Tensor x = node->inputs[0];
    results[0] =
        k_mul(x, ATTRIBUTES(node, bool) ? k_sigmoid(gelu_polynomial(x, 1)) : normal_cdf(x));
}

static void gelu_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    Tensor x = node->inputs[0];
    if (ATTRIBUTES(node, bool)) {
        Tensor s = k_sigmoid(gelu_polynomial(x, 1));
        grads[0] = k_mul(seeds[0], gated_derivative(s, gelu_polynomial(x, 3)));
    } else {
        Tensor exponent = k_add_scalar(k_mul_scalar(k_square(x), -0.5), -0.5 * log(2 * M_PI));
        grads[0] = k_mul(seeds[0], k_add(k_mul(x, k_exp(exponent)), normal_cdf(x)));
    }
}

const Op op_gelu = {"gelu",
                    OP_KERNEL,
                    sizeof(bool),
                    .infer = infer_pointwise,
                    .gradient = gelu_gradient,
                    .expand = gelu_expand};

Tensor k_gelu(Tensor x, bool tanh_approximation) {
    return K_OP(op_gelu, &tanh_approximation, x);
}

static void softplus_expand(Tensor node, Tensor *results) {
    Tensor x = node->inputs[0];
    results[0] = k_add(k_relu(x), k_log(k_add_scalar(k_exp(k_neg(k_abs(x))), 1)));
}

static void softplus_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    grads[0] = k_mul(seeds[0], k_sigmoid(node->inputs[0]));
}

const Op op_softplus = {"softplus", .infer = infer_pointwise, .gradient = softplus_gradient,
                        .expand = softplus_expand};

Tensor k_softplus(Tensor x) {
    return K_OP(op_softplus, NULL, x);
}
