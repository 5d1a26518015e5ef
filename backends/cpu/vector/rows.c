// Loops for a few rows at a time, as decoding has them: products that read each weight once, where
// it lies, and rotary positions.
#include "backends/cpu/vector/vector.h"

// Rows of B that are read side by side, and rows of A that share them.
enum { STREAMS = 4, GROUP = LANES == 16 ? 4 : 2, CACHE_LINE = 64 };

typedef uint16_t Halves __attribute__((vector_size(2 * LANES)));

INLINE Vec widen(Halves halves) {
#if defined(__AVX512F__) && LANES == 16
    return (Vec)_mm512_slli_epi32(_mm512_cvtepu16_epi32((__m256i)halves), 16);
#elif defined(__AVX2__) && LANES == 8
    return (Vec)_mm256_slli_epi32(_mm256_cvtepu16_epi32((__m128i)halves), 16);
#else
    return (Vec)(__builtin_convertvector(halves, Bits) << 16);
#endif
}

// `size`, the bytes of a weight, is a constant in all that follows.
INLINE Vec load_weights(const char *from, int size, int64_t count) {
    if (size == sizeof(float)) return vec_load_some(from, count);
    Halves halves = {0};
    memcpy(&halves, from, count >= LANES ? sizeof halves : (size_t)(count * size));
    return widen(halves);
}

INLINE void dot_step(Vec sums[GROUP][STREAMS], const float *a, const char *const *b, int64_t k,
                     int64_t count, int64_t depth, int rows, int size) {
    UNROLL
    for (int n = 0; n < STREAMS; n++) {
        Vec weights = load_weights(b[n] + k * size, size, count);
        UNROLL
        for (int m = 0; m < rows; m++)
            sums[m][n] = vec_fma(vec_load_some(a + m * depth + k, count), weights, sums[m][n]);
    }
}

// The processor's own prefetching stops at the end of each page.
INLINE void dot_tile(const FewRows *p, int64_t row, int rows, int64_t column, int size) {
    const char *b[STREAMS];
    UNROLL
    for (int n = 0; n < STREAMS; n++)
        b[n] = (const char *)p->b + min_i64(column + n, p->columns - 1) * p->b_stride * size;
    Vec sums[GROUP][STREAMS] = {0};
    int64_t k = 0, ahead = 2 * STREAMS * p->b_stride * size;
    for (; k + LANES <= p->depth; k += LANES) {
        UNROLL
        for (int n = 0; n < STREAMS; n++)
            if (!row && k * size % CACHE_LINE == 0)
                __builtin_prefetch(b[n] + ahead + k * size, 0, 2);
        dot_step(sums, p->a + row * p->depth, b, k, LANES, p->depth, rows, size);
    }
    if (k < p->depth)
        dot_step(sums, p->a + row * p->depth, b, k, p->depth - k, p->depth, rows, size);
    UNROLL
    for (int n = 0; n < STREAMS; n++) {
        UNROLL
        for (int m = 0; m < rows; m++)
            if (column + n < p->columns)
                p->c[(row + m) * p->c_stride + column + n] =
                    vec_sum_lanes(sums[m][n]) + (p->bias ? p->bias[column + n] : 0);
    }
}

INLINE void dot_all(const FewRows *p, int size) {
    for (int64_t column = 0; column < p->columns; column += STREAMS) {
        int64_t row = 0;
        for (; row + GROUP <= p->rows; row += GROUP)
            dot_tile(p, row, GROUP, column, size);
        for (; row < p->rows; row++)
            dot_tile(p, row, 1, column, size);
    }
}

static void dot(const FewRows *p) {
    if (p->is_half)
        dot_all(p, sizeof(uint16_t));
    else
        dot_all(p, sizeof(float));
}

INLINE void spread_step(const FewRows *p, int64_t k, int steps, int64_t n, int64_t count,
                        int size) {
    Vec weights[2 * STREAMS];
    UNROLL
    for (int i = 0; i < steps; i++) {
        const char *from = (const char *)p->b + ((k + i) * p->b_stride + n) * size;
        if (n * size % CACHE_LINE == 0) __builtin_prefetch(from + steps * p->b_stride * size, 0, 2);
        weights[i] = load_weights(from, size, count);
    }
    for (int64_t m = 0; m < p->rows; m++) {
        float *c = p->c + m * p->c_stride + n;
        Vec sum = vec_load_some(c, count);
        UNROLL
        for (int i = 0; i < steps; i++)
            sum = vec_fma(vec_splat(p->a[m * p->depth + k + i]), weights[i], sum);
        vec_store_some(c, sum, count);
    }
}

INLINE void spread_steps(const FewRows *p, int64_t k, int steps, int size) {
    int64_t n = 0;
    for (; n + LANES <= p->columns; n += LANES)
        spread_step(p, k, steps, n, LANES, size);
    if (n < p->columns) spread_step(p, k, steps, n, p->columns - n, size);
}

INLINE void spread_all(const FewRows *p, int size) {
    int64_t k = 0;
    for (; k + 2 * STREAMS <= p->depth; k += 2 * STREAMS)
        spread_steps(p, k, 2 * STREAMS, size);
    for (; k < p->depth; k++)
        spread_steps(p, k, 1, size);
}

static void spread(const FewRows *given) {
    FewRows p = *given; // which the stores to C then cannot change
    for (int64_t m = 0; m < p.rows; m++)
        for (int64_t n = 0; n < p.columns; n++)
            p.c[m * p.c_stride + n] = p.bias ? p.bias[n] : 0;
    if (p.is_half)
        spread_all(&p, sizeof(uint16_t));
    else
        spread_all(&p, sizeof(float));
}

static void rotate(float *to, const float *x, const float *cos, const float *sin, float sign,
                   int64_t heads, int64_t half) {
    for (int64_t i = 0; i < half; i += LANES) {
        int64_t left = half - i;
        Vec c = vec_load_some(cos + i, left), s = vec_load_some(sin + i, left) * sign;
        for (int64_t at = i; at < 2 * half * heads; at += 2 * half) {
            Vec first = vec_load_some(x + at, left), second = vec_load_some(x + at + half, left);
            vec_store_some(to + at, first * c - second * s, left);
            vec_store_some(to + at + half, second * c + first * s, left);
        }
    }
}

const RowLoops FOR_ISA(row_loops) = {dot, spread, rotate};
