// The expressions that have a loop. Each is both the C code of its loop and, as text, the pattern
// that map_match.c looks for in a map: ops by their names, and arguments from a to h.
//
// Any map runs on the single ops alone. The longer expressions are what norms, activations, losses
// and optimizers are made of, and save their stores and loads. They round as their ops would one by
// one, so which loops a map gets never changes a value.
#pragma once

#include "backends/cpu/vector/functions.h"

#define float(x) (x)
#define neg(x) (-(x))
#define abs(x) vec_abs(x)
#define sign(x) (vec_from_mask((x) > 0) - vec_from_mask((x) < 0))
#define sqrt(x) vec_sqrt(x)
#define exp(x) vec_exp(x)
#define log(x) vec_log(x)
#define erf(x) vec_erf(x)
#define floor(x) vec_floor(x)
#define round_bfloat16(x) vec_round_bfloat16(x)
#define round_float16(x) vec_round_float16(x)
#define sin(x) vec_wave(x, 0)
#define cos(x) vec_wave(x, 0.5F)
#define relu(x) vec_max(vec_splat(0), x)
#define sigmoid(x) vec_sigmoid(x)
#define tanh(x) vec_tanh(x)
#define add(x, y) ((x) + (y))
#define sub(x, y) ((x) - (y))
#define mul(x, y) ((x) * (y))
#define div(x, y) ((x) / (y))
#define maximum(x, y) vec_maximum(x, y)
#define minimum(x, y) vec_minimum(x, y)
#define less(x, y) vec_from_mask((x) < (y))
#define less_equal(x, y) vec_from_mask((x) <= (y))
#define equal(x, y) vec_from_mask((x) == (y))
#define where(x, y, z) vec_blend((x) != 0, y, z)

// clang-format off
#define EACH_ELEMENTWISE(X) \
    X(copy, 1, float(a)) X(neg, 1, neg(a)) X(abs, 1, abs(a)) X(sign, 1, sign(a)) \
    X(sqrt, 1, sqrt(a)) X(exp, 1, exp(a)) X(log, 1, log(a)) X(erf, 1, erf(a)) \
    X(floor, 1, floor(a)) X(sin, 1, sin(a)) X(cos, 1, cos(a)) \
    X(relu, 1, relu(a)) X(sigmoid, 1, sigmoid(a)) X(tanh, 1, tanh(a)) \
    X(add, 2, add(a, b)) X(sub, 2, sub(a, b)) X(mul, 2, mul(a, b)) X(div, 2, div(a, b)) \
    X(maximum, 2, maximum(a, b)) X(minimum, 2, minimum(a, b)) \
    X(less, 2, less(a, b)) X(less_equal, 2, less_equal(a, b)) X(equal, 2, equal(a, b)) \
    X(where, 3, where(a, b, c)) \
    X(to_bfloat16, 1, round_bfloat16(a)) X(to_float16, 1, round_float16(a)) \
    \
    X(mul_add, 3, add(mul(a, b), c)) \
    X(mix, 4, add(mul(a, b), mul(c, d))) \
    X(add_relu, 2, relu(add(a, b))) \
    X(add_where, 4, where(a, add(b, c), d)) \
    X(leaky, 4, where(less(a, b), c, mul(c, d))) \
    X(scale, 3, mul(sub(a, b), c)) \
    X(norm, 4, add(mul(sub(a, b), c), d)) \
    X(norm_relu, 4, relu(add(mul(sub(a, b), c), d))) \
    X(norm_relu_gradient, 6, where(relu(add(mul(sub(a, b), c), d)), e, f)) \
    X(layer_norm, 5, add(mul(mul(sub(a, b), c), d), e)) \
    X(norm_gradient, 7, mul(sub(mul(a, b), add(mul(sub(c, d), e), f)), g)) \
    X(silu, 1, mul(a, sigmoid(a))) \
    X(silu_gradient, 3, mul(a, mul(sigmoid(b), add(mul(b, sub(c, sigmoid(b))), c)))) \
    X(gelu, 3, mul(a, add(mul(erf(mul(a, b)), c), c))) \
    X(gelu_gradient, 6, \
      mul(a, add(mul(b, exp(add(mul(mul(b, b), c), d))), add(mul(erf(mul(b, e)), f), f)))) \
    X(gelu_tanh, 3, mul(a, sigmoid(mul(a, add(mul(mul(a, a), b), c))))) \
    X(gelu_tanh_gradient, 6, \
      mul(a, mul(sigmoid(mul(b, add(mul(mul(b, b), c), d))), \
                 add(mul(mul(b, add(mul(mul(b, b), e), d)), \
                         sub(f, sigmoid(mul(b, add(mul(mul(b, b), c), d))))), f)))) \
    X(cross_entropy_gradient, 5, mul(sub(exp(sub(a, b)), equal(c, d)), e)) \
    X(mix_square, 4, add(mul(a, b), mul(mul(c, c), d))) \
    X(adam, 5, sub(a, mul(div(b, add(sqrt(c), d)), e))) \
    X(adamw, 6, sub(mul(a, b), mul(div(c, add(sqrt(d), e)), f)))

// What is summed. The only other reduction is the maximum of an argument.
#define EACH_SUM(X) \
    X(plain, 1, a) \
    X(products, 2, mul(a, b)) \
    X(centred_products, 3, mul(a, sub(b, c))) \
    X(scaled_products, 4, mul(mul(a, sub(b, c)), d)) \
    X(deviations, 2, mul(sub(a, b), sub(a, b))) \
    X(exponentials, 2, exp(sub(a, b))) \
    X(chosen, 4, where(equal(a, b), c, d))
// clang-format on
