// The tensor functions of kiln.h, on those of the graph.
#include "core/plugin/adapter.h"

#include <stdio.h>

#define IN(x) ((Tensor)(x))
#define OUT(x) tensor_for_plugin(x)

#define UNARY(name, function)              \
    KilnTensor kiln_##name(KilnTensor x) { \
        return OUT(function(IN(x)));       \
    }
#define BINARY(name, function)                           \
    KilnTensor kiln_##name(KilnTensor a, KilnTensor b) { \
        return OUT(function(IN(a), IN(b)));              \
    }
#define WITH_NUMBER(name, function)                      \
    KilnTensor kiln_##name(KilnTensor x, double value) { \
        return OUT(function(IN(x), value));              \
    }
#define ALONG_AXIS(name, function, argument)         \
    KilnTensor kiln_##name(KilnTensor x, int axis) { \
        return OUT(function(IN(x), argument));       \
    }

UNARY(detach, k_stop_gradient)
UNARY(neg, k_neg)
UNARY(abs, k_abs)
UNARY(sign, k_sign)
UNARY(floor, k_floor)
UNARY(square, k_square)
UNARY(sqrt, k_sqrt)
UNARY(exp, k_exp)
UNARY(log, k_log)
UNARY(erf, k_erf)
UNARY(sin, k_sin)
UNARY(cos, k_cos)
UNARY(tanh, k_tanh)
UNARY(sigmoid, k_sigmoid)
UNARY(relu, k_relu)
UNARY(softplus, k_softplus)

BINARY(add, k_add)
BINARY(sub, k_sub)
BINARY(mul, k_mul)
BINARY(div, k_div)
BINARY(maximum, k_maximum)
BINARY(minimum, k_minimum)
BINARY(less, k_less)
BINARY(equal, k_equal)

WITH_NUMBER(add_scalar, k_add_scalar)
WITH_NUMBER(mul_scalar, k_mul_scalar)

ALONG_AXIS(size, k_size, AXES(axis))
ALONG_AXIS(sum, k_sum, AXES(axis))
ALONG_AXIS(mean, k_mean, AXES(axis))
ALONG_AXIS(max, k_max, AXES(axis))
ALONG_AXIS(arange, k_iota_like, axis)
ALONG_AXIS(logsumexp, k_logsumexp, axis)
ALONG_AXIS(softmax, k_softmax, axis)
ALONG_AXIS(log_softmax, k_log_softmax, axis)
ALONG_AXIS(squeeze, k_squeeze, axis)
ALONG_AXIS(unsqueeze, k_unsqueeze, axis)

KilnTensor kiln_refuse(KilnTensor x, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return OUT(graph_fail(IN(x)->graph, "%s", message));
}

KilnShape kiln_shape(KilnTensor x) {
    return shape_for_plugin(IN(x)->shape);
}

int64_t kiln_dim(KilnTensor x, int axis) {
    return k_dim(IN(x), axis);
}

KilnTensor kiln_scalar(KilnTensor x, double value) {
    return OUT(k_scalar(IN(x)->graph, value));
}

KilnTensor kiln_vector(KilnTensor x, KilnFloats values) {
    if (values.count < 1) return kiln_refuse(x, "kiln_vector needs at least one number");
    return OUT(
        k_array(IN(x)->graph, (Array){DTYPE_F64, SHAPE(values.count), (void *)values.items}));
}

// Whole powers are products of repeated squares, which also take negative numbers.
KilnTensor kiln_pow(KilnTensor x, double exponent) {
    Tensor base = IN(x), one = k_scalar(base->graph, 1), power = NULL;
    if (!isfinite(exponent) || exponent != floor(exponent)) return OUT(loss_power(base, exponent));
    if (exponent < 0) base = k_div(one, base);
    int bits;
    frexp(exponent, &bits);
    while (bits-- > 0) {
        if (power) power = k_square(power);
        if (fmod(trunc(ldexp(exponent, -bits)), 2) != 0) power = power ? k_mul(power, base) : base;
    }
    return OUT(power ? power : k_broadcast_like(one, base));
}

KilnTensor kiln_clamp(KilnTensor x, double low, double high) {
    return OUT(k_clamp(IN(x), low, high));
}

KilnTensor kiln_where(KilnTensor condition, KilnTensor a, KilnTensor b) {
    return OUT(k_where(IN(condition), IN(a), IN(b)));
}

KilnTensor kiln_matmul(KilnTensor a, KilnTensor b) {
    if (IN(a)->shape.rank > 2 && IN(b)->shape.rank == 2)
        return OUT(k_linear(IN(a), k_transpose(IN(b), 0, 1), NULL));
    return OUT(k_matmul(IN(a), IN(b), NULL));
}

KilnTensor kiln_flatten(KilnTensor x, int first, int last) {
    return OUT(k_flatten(IN(x), first, last));
}

KilnTensor kiln_unflatten(KilnTensor x, int axis, KilnShape sizes) {
    Shape shape;
    return shape_from_plugin(sizes, &shape) ? OUT(k_unflatten(IN(x), axis, shape))
                                            : kiln_refuse(x, "no shape has %d axes", sizes.rank);
}

KilnTensor kiln_transpose(KilnTensor x, int first, int second) {
    return OUT(k_transpose(IN(x), first, second));
}

KilnTensor kiln_narrow(KilnTensor x, int axis, int64_t start, int64_t length) {
    return OUT(k_slice(IN(x), axis, start, length));
}

KilnTensor kiln_cat(KilnTensor a, KilnTensor b, int axis) {
    return OUT(k_concat((Tensor[]){IN(a), IN(b)}, 2, axis));
}
