// What attention does to one row of scores.
#include "backends/cpu/vector/functions.h"

static float softmax(float *x, int64_t count, float scale) {
    Vec tops = vec_splat(-INFINITY), sums = {0};
    for (int64_t i = 0; i < count; i += LANES)
        tops = vec_maximum(tops, vec_load_padded(x + i, count - i, -INFINITY));
    float top = vec_max_lanes(tops);
    if (top == -INFINITY) {
        memset(x, 0, (size_t)count * sizeof *x);
        return top;
    }
    for (int64_t i = 0; i < count; i += LANES) {
        Vec weight = vec_exp((vec_load_padded(x + i, count - i, -INFINITY) - top) * scale);
        vec_store_some(x + i, weight, count - i);
        sums += weight;
    }
    float sum = vec_sum_lanes(sums), share = 1 / sum;
    for (int64_t i = 0; i < count; i += LANES)
        vec_store_some(x + i, vec_load_some(x + i, count - i) * share, count - i);
    return top * scale + logf(sum);
}

static void softmax_grad(float *scores, float *gradient, int64_t count, float scale,
                         float logsumexp, float expected) {
    for (int64_t i = 0; i < count; i += LANES) {
        Vec p = vec_exp(
            vec_fma(vec_load_some(scores + i, count - i), vec_splat(scale), vec_splat(-logsumexp)));
        vec_store_some(scores + i, p, count - i);
        vec_store_some(gradient + i,
                       p * ((vec_load_some(gradient + i, count - i) - expected) * scale),
                       count - i);
    }
}

static float dot(const float *a, const float *b, int64_t count) {
    Vec sums = {0};
    for (int64_t i = 0; i < count; i += LANES)
        sums = vec_fma(vec_load_some(a + i, count - i), vec_load_some(b + i, count - i), sums);
    return vec_sum_lanes(sums);
}

const RowLoops FOR_ISA(row_loops) = {softmax, softmax_grad, dot};
