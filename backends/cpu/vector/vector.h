// A vector of LANES floats. Arithmetic and comparisons are the compiler's own vector operators; a
// comparison gives a Mask of 0 or -1 in each lane. Only what they lack differs by instruction set.
#pragma once

#include "backends/cpu/isa.h"

#include <math.h>

// PANEL_VECTORS is the micro-kernel's width: SLIVER rows of that many vectors, and one more row
// for B, must fit in the registers. Tests set both numbers, to run another machine's geometry.
#if defined(LANES)
#elif defined(__AVX512F__)
#define LANES 16
#define PANEL_VECTORS 4
#elif defined(__AVX2__)
#define LANES 8
#define PANEL_VECTORS 2
#elif defined(NEON)
#define LANES 4
#define PANEL_VECTORS 4
#else
#define LANES 4
#define PANEL_VECTORS 2
#endif

enum { PANEL = PANEL_VECTORS * LANES };

// FOR_ISA(matrix_loops) is matrix_loops_avx2 under -DISA=avx2.
#ifndef ISA
#define ISA baseline
#endif
#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define FOR_ISA(name) JOIN(name, ISA)

// Arrays of vectors live in registers only if every loop over them is unrolled. Builds for tests
// define ROLLED, and compile several times faster.
#ifdef ROLLED
#define INLINE static inline
#define UNROLL
#define UNROLL_BY_4
#else
#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
// Given a count, clang unrolls before inlining has made the bounds constant, and the arrays stay.
#pragma clang diagnostic ignored "-Wpass-failed"
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif
#define UNROLL_BY_4 _Pragma("GCC unroll 4")
#endif

typedef float Vec __attribute__((vector_size(4 * LANES)));
typedef int32_t Mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

INLINE Vec vec_splat(float x) {
    return x - (Vec){0};
}

INLINE Vec vec_load(const void *from) {
    Vec x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE void vec_store(void *to, Vec x) {
    memcpy(to, &x, sizeof x);
}

// 0, 1, 2, ...
INLINE Mask vec_lanes(void) {
    static const int32_t numbers[MOST_LANES] = {0, 1, 2,  3,  4,  5,  6,  7,
                                                8, 9, 10, 11, 12, 13, 14, 15};
    return (Mask)vec_load(numbers);
}

INLINE Vec vec_blend(Mask mask, Vec yes, Vec no) {
    return (Vec)((mask & (Mask)yes) | (~mask & (Mask)no));
}

// vec_fma(a, b, c) is a * b + c. vec_max and vec_min give their second argument if either is NaN.
// The partial load and store touch the first `count` floats alone; the other lanes load as 0.
#if defined(__AVX512F__) && LANES == 16
#include <immintrin.h>
#define vec_fma _mm512_fmadd_ps
#define vec_sqrt _mm512_sqrt_ps
#define vec_max _mm512_max_ps
#define vec_min _mm512_min_ps

INLINE Vec vec_load_partial(const void *from, int count) {
    return _mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from);
}

INLINE void vec_store_partial(void *to, Vec x, int count) {
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), x);
}
#else
#if defined(__AVX2__) && LANES == 8
#include <immintrin.h>
#define vec_fma _mm256_fmadd_ps
#define vec_sqrt _mm256_sqrt_ps
#define vec_max _mm256_max_ps
#define vec_min _mm256_min_ps

INLINE Vec vec_load_partial(const void *from, int count) {
    return _mm256_maskload_ps(from, (__m256i)(vec_lanes() < count));
}
#else
#ifdef NEON
#include <arm_neon.h>
#define vec_sqrt (Vec) vsqrtq_f32

INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
    return vfmaq_f32(c, a, b);
}

// A call of memcpy would cost its caller nearly every vector register.
INLINE Vec vec_load_partial(const void *from, int count) {
    Vec x = {0};
    UNROLL
    for (int i = 0; i < LANES; i++) {
        float lane = 0;
        if (i < count) memcpy(&lane, (const float *)from + i, sizeof lane);
        x[i] = lane;
    }
    return x;
}
#else
INLINE Vec vec_fma(Vec a, Vec b, Vec c) {
    return a * b + c;
}

static inline Vec vec_sqrt(Vec x) {
    for (int i = 0; i < LANES; i++)
        x[i] = sqrtf(x[i]);
    return x;
}

static inline Vec vec_load_partial(const void *from, int count) {
    Vec x = {0};
    memcpy(&x, from, (size_t)count * sizeof(float));
    return x;
}
#endif

// NEON's own max and min treat NaN otherwise, so it takes these too.
static inline Vec vec_max(Vec a, Vec b) {
    return vec_blend(a > b, a, b);
}

static inline Vec vec_min(Vec a, Vec b) {
    return vec_blend(a < b, a, b);
}
#endif

// In pieces of fixed sizes: AVX2's masked store is very slow on AMD processors.
INLINE void vec_store_partial(void *to, Vec x, int count) {
    float lanes[LANES], *target = to;
    vec_store(lanes, x);
    UNROLL
    for (int piece = LANES / 2; piece > 0; piece /= 2) {
        int start = count & ~(2 * piece - 1);
        if (count & piece) memcpy(target + start, lanes + start, (size_t)piece * sizeof(float));
    }
}
#endif

// sum += a * b, in the register that has the sum. Left to itself, gcc moves a micro-kernel's sums
// from register to register and to the stack, which costs a quarter of the speed.
INLINE Vec vec_accumulate(Vec sum, Vec a, Vec b) {
#if defined(__FMA__) && LANES >= 8
    __asm__ volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return vec_fma(a, b, sum);
#endif
}

// The next min(count, LANES) floats, for a positive count.
INLINE Vec vec_load_some(const void *from, int64_t count) {
    return count >= LANES ? vec_load(from) : vec_load_partial(from, (int)count);
}

INLINE void vec_store_some(void *to, Vec x, int64_t count) {
    if (count >= LANES)
        vec_store(to, x);
    else
        vec_store_partial(to, x, (int)count);
}

INLINE Vec vec_abs(Vec x) {
    return (Vec)((Mask)x & INT32_MAX);
}

// 1 where the mask is set, else 0.
INLINE Vec vec_from_mask(Mask mask) {
    return (Vec)(mask & (Mask)vec_splat(1));
}

INLINE Mask vec_is_nan(Vec x) {
    return (Mask)vec_abs(x) > (Mask)vec_splat(INFINITY);
}

// NaN if either is.
#ifdef NEON
#define vec_maximum (Vec) vmaxq_f32
#define vec_minimum (Vec) vminq_f32
#else
INLINE Vec vec_maximum(Vec a, Vec b) {
    return (Vec)((Mask)vec_max(a, b) | vec_is_nan(a));
}

INLINE Vec vec_minimum(Vec a, Vec b) {
    return (Vec)((Mask)vec_min(a, b) | vec_is_nan(a));
}
#endif

// SHUFFLE(a, b, EACH_LANE(F, h)) puts lane F(i, h) of a and b, counted as one, in each lane i.
#if LANES == 16
#define EACH_LANE(F, h)                                                                       \
    F(0, h), F(1, h), F(2, h), F(3, h), F(4, h), F(5, h), F(6, h), F(7, h), F(8, h), F(9, h), \
        F(10, h), F(11, h), F(12, h), F(13, h), F(14, h), F(15, h)
#elif LANES == 8
#define EACH_LANE(F, h) F(0, h), F(1, h), F(2, h), F(3, h), F(4, h), F(5, h), F(6, h), F(7, h)
#else
#define EACH_LANE(F, h) F(0, h), F(1, h), F(2, h), F(3, h)
#endif

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (Mask){__VA_ARGS__})
#endif

#define OPPOSITE(i, h) (((i) ^ (h)) % LANES)
#define FOLD_HALVES(x, combine, h) \
    if (LANES > (h)) (x) = combine(x, SHUFFLE(x, x, EACH_LANE(OPPOSITE, h)))

INLINE Vec vec_add(Vec a, Vec b) {
    return a + b;
}

INLINE float vec_sum_lanes(Vec x) {
    FOLD_HALVES(x, vec_add, 8);
    FOLD_HALVES(x, vec_add, 4);
    FOLD_HALVES(x, vec_add, 2);
    FOLD_HALVES(x, vec_add, 1);
    return x[0];
}

// NaN if any lane is.
INLINE float vec_max_lanes(Vec x) {
    FOLD_HALVES(x, vec_maximum, 8);
    FOLD_HALVES(x, vec_maximum, 4);
    FOLD_HALVES(x, vec_maximum, 2);
    FOLD_HALVES(x, vec_maximum, 1);
    return x[0];
}

// In narrow.c, for at most FEW_COLUMNS. Returns false, and does nothing, if that would not pay.
bool FOR_ISA(multiply_narrow)(const Block *block);
