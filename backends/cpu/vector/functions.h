// Transcendental functions of vectors. erf is within 2e-7 of the true value, as are sin and cos up
// to 30,000, and the others within a few units in the last place. Results too small for a normal
// float are 0.
#pragma once

#include "backends/cpu/vector/vector.h"

// Horner's rule; the highest power comes first.
INLINE Vec polynomial(Vec x, const float *coefficients, int count) {
    Vec sum = vec_splat(coefficients[0]);
    UNROLL
    for (int i = 1; i < count; i++)
        sum = vec_fma(sum, x, vec_splat(coefficients[i]));
    return sum;
}

INLINE Vec with_sign_of(Vec size, Vec x) {
    return (Vec)((Mask)size | ((Mask)x & INT32_MIN));
}

// exp(x) = 2^(n - 1) * 2 exp(r), where x = n ln 2 + r. With n - 1, the scale is a finite float even
// when the result overflows, and is 0 at the lower limit.
INLINE Vec vec_exp(Vec x) {
    static const float twice_exp[] = {
        0.002762914F, 0.01673747674F, 0.0833367798F, 0.33333041F, 0.999999868F, 2, 2};
    const float rounder = 0x1.8p23F + 126; // adding it leaves n - 1, biased, in the lowest bits
    x = vec_min(vec_splat(89), vec_max(vec_splat(-87.3F), x));
    Vec biased = vec_fma(x, vec_splat((float)M_LOG2E), vec_splat(rounder)), n = biased - rounder;
    Vec r = vec_fma(n, vec_splat(-0.693359375F), x); // ln 2 in two parts, the first of them short
    r = vec_fma(n, vec_splat(2.12194440e-4F), r);
    return polynomial(r, twice_exp, COUNT_OF(twice_exp)) * (Vec)((Bits)biased << 23);
}

// log(2^e m) = e ln 2 + 2 atanh((m - 1) / (m + 1)), with m between sqrt(1/2) and sqrt(2).
INLINE Vec vec_log(Vec x) {
    static const float twice_atanh[] = {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2};
    Mask exponent = (Mask)((Bits)x - (Bits)vec_splat((float)M_SQRT1_2)) >> 23;
    Vec m = (Vec)((Bits)x - ((Bits)exponent << 23)), s = (m - 1) / (m + 1);
    Vec y = vec_fma(__builtin_convertvector(exponent, Vec), vec_splat((float)M_LN2),
                    s * polynomial(s * s, twice_atanh, COUNT_OF(twice_atanh)));
    y = vec_blend(x < INFINITY, y, x);
    return vec_blend(x == 0, vec_splat(-INFINITY), vec_blend(x < 0, vec_splat(NAN), y));
}

INLINE Vec vec_sigmoid(Vec x) {
    return 1 / (1 + vec_exp(-x));
}

// Near 0, where the closed form cancels, Taylor's series takes over.
INLINE Vec vec_tanh(Vec x) {
    static const float series[] = {62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1};
    Vec size = vec_abs(x), far = with_sign_of(1 - 2 / (vec_exp(size + size) + 1), x);
    return vec_blend(size < 0.3F, x * polynomial(x * x, series, COUNT_OF(series)), far);
}

// erf(x) = 1 - 2^(-x P(x)) on [0, 4], with P a minimax fit.
INLINE Vec vec_erf(Vec x) {
    static const float fit[] = {-0.000100221152F, 0.000461574646F, 0.0023022312F, -0.0294525038F,
                                0.148963661F,     0.918328647F,    1.62791373F};
    Vec size = vec_min(vec_splat(4), vec_abs(x));
    return with_sign_of(1 - vec_exp(size * (float)-M_LN2 * polynomial(size, fit, COUNT_OF(fit))),
                        x);
}

// From 2^23 on, every float is whole.
INLINE Vec vec_floor(Vec x) {
    Vec size = vec_abs(x), nearest = with_sign_of((size + 0x1p23F) - 0x1p23F, x);
    return vec_blend(size < 0x1p23F, nearest - vec_from_mask(nearest > x), x);
}

// Ties go to the even neighbour.
INLINE Vec vec_round_bfloat16(Vec x) {
    Bits nearest = ((Bits)x + 0x7fffU + ((Bits)x >> 16 & 1U)) & 0xffff0000U;
    return vec_blend(vec_abs(x) < INFINITY, (Vec)nearest, x);
}

// Adding a number 2^13 times as large pushes out the bits that float16 lacks.
INLINE Vec vec_round_float16(Vec x) {
    Vec size = vec_abs(x), power = (Vec)((Bits)size & 0x7f800000U);
    Vec pusher = vec_max(vec_splat(0x1p-14F), power) * 0x1p13F;
    return with_sign_of(vec_blend(size >= 65520, vec_splat(INFINITY), (size + pusher) - pusher), x);
}

// sin(x + turn pi) = (-1)^n sin(r), where x + turn pi = n pi + r. The first parts of pi are short,
// so that their products with n are exact.
INLINE Vec vec_wave(Vec x, float turn) {
    static const float pi[] = {3.140625F, 0x1.fbp-11F, 0x1.51p-21F, 0x1.0b4612p-33F};
    static const float series[] = {-1.0F / 39916800, 1.0F / 362880, -1.0F / 5040,
                                   1.0F / 120,       -1.0F / 6,     1};
    const float rounder = 0x1.8p23F; // adding it leaves n in the lowest bits
    Vec biased = (x * (float)M_1_PI + turn) + rounder, multiple = (biased - rounder) - turn;
    UNROLL
    for (int i = 0; i < COUNT_OF(pi); i++)
        x = vec_fma(multiple, vec_splat(-pi[i]), x);
    x = vec_min(vec_splat(2), vec_max(vec_splat(-2), x));
    return (Vec)((Bits)(x * polynomial(x * x, series, COUNT_OF(series))) ^ (Bits)biased << 31);
}
