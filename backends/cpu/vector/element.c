// The loops that maps are made of: one per elementwise op and reduction.
#include "backends/cpu/vector/functions.h"

enum { UNROLLED = 4 };

typedef Vec Formula(const Vec *x);

// All of a round's loads come before its stores, which the compiler must assume may overlap them.
INLINE void apply(Formula *formula, int arity, float *out, const Stream *streams, int64_t count) {
    Stream in[MOST_ARGUMENTS] = {0};
    UNROLL
    for (int j = 0; j < arity; j++)
        in[j] = streams[j];
    Vec x[MOST_ARGUMENTS] = {0};
    for (; count >= UNROLLED * LANES; count -= UNROLLED * LANES, out += UNROLLED * LANES) {
        Vec y[UNROLLED];
        UNROLL
        for (int i = 0; i < UNROLLED; i++) {
            UNROLL
            for (int j = 0; j < arity; j++)
                x[j] = vec_load(in[j].data + i * LANES);
            y[i] = formula(x);
        }
        UNROLL
        for (int i = 0; i < UNROLLED; i++)
            vec_store(out + i * LANES, y[i]);
        UNROLL
        for (int j = 0; j < arity; j++)
            in[j].data += in[j].moves * UNROLLED * LANES;
    }
    for (int64_t i = 0; i < count; i += LANES) {
        UNROLL
        for (int j = 0; j < arity; j++)
            x[j] = vec_load_some(in[j].data + i, count - i);
        vec_store_some(out + i, formula(x), count - i);
    }
}

#define EACH_OP(X)                                                \
    X(float, 1, x[0])                                             \
    X(neg, 1, -x[0])                                              \
    X(abs, 1, vec_abs(x[0]))                                      \
    X(sign, 1, vec_from_mask(x[0] > 0) - vec_from_mask(x[0] < 0)) \
    X(sqrt, 1, vec_sqrt(x[0]))                                    \
    X(exp, 1, vec_exp(x[0]))                                      \
    X(log, 1, vec_log(x[0]))                                      \
    X(erf, 1, vec_erf(x[0]))                                      \
    X(relu, 1, vec_max(vec_splat(0), x[0]))                       \
    X(sigmoid, 1, vec_sigmoid(x[0]))                              \
    X(tanh, 1, vec_tanh(x[0]))                                    \
    X(add, 2, x[0] + x[1])                                        \
    X(sub, 2, x[0] - x[1])                                        \
    X(mul, 2, x[0] * x[1])                                        \
    X(div, 2, x[0] / x[1])                                        \
    X(maximum, 2, vec_maximum(x[0], x[1]))                        \
    X(minimum, 2, vec_minimum(x[0], x[1]))                        \
    X(less, 2, vec_from_mask(x[0] < x[1]))                        \
    X(less_equal, 2, vec_from_mask(x[0] <= x[1]))                 \
    X(equal, 2, vec_from_mask(x[0] == x[1]))                      \
    X(where, 3, vec_blend(x[0] != 0, x[1], x[2]))

#define DEFINE_LOOP(name, arity, formula)                                       \
    INLINE Vec name##_formula(const Vec *x) {                                   \
        return formula;                                                         \
    }                                                                           \
    static void name##_loop(float *out, const Stream *streams, int64_t count) { \
        apply(name##_formula, arity, out, streams, count);                      \
    }

EACH_OP(DEFINE_LOOP)

static ElementLoop *element_loop(const Op *op) {
#define ENTRY(name, arity, formula) {&op_##name, name##_loop},
    static const struct {
        const Op *op;
        ElementLoop *loop;
    } loops[] = {EACH_OP(ENTRY)};
    for (int i = 0; i < COUNT_OF(loops); i++)
        if (loops[i].op == op) return loops[i].loop;
    return NULL;
}

// Short chains that norms, activations and optimizers are full of. Each saves a store and a load.
DEFINE_LOOP(mul_add, 3, vec_fma(x[0], x[1], x[2]))
DEFINE_LOOP(mul_sub, 3, vec_fma(x[0], x[1], -x[2]))
DEFINE_LOOP(sub_mul, 3, vec_fma(-x[0], x[1], x[2]))
DEFINE_LOOP(add_products, 4, vec_fma(x[2], x[3], x[0] * x[1]))
DEFINE_LOOP(sub_products, 4, vec_fma(x[2], x[3], -(x[0] * x[1])))
DEFINE_LOOP(scale_difference, 3, (x[0] - x[1]) * x[2])
DEFINE_LOOP(scale_difference_add, 4, vec_fma(x[0] - x[1], x[2], x[3]))
DEFINE_LOOP(root_add, 2, vec_sqrt(x[0]) + x[1])
DEFINE_LOOP(div_by_root_add, 3, x[2] / (vec_sqrt(x[0]) + x[1]))

static ElementLoop *joined_loop(ElementLoop *outer, int argument, ElementLoop *inner) {
    enum { EITHER = -1 };
    static const struct {
        ElementLoop *outer;
        int argument;
        ElementLoop *inner, *joined;
    } joins[] = {
        {add_loop, EITHER, mul_loop, mul_add_loop},
        {sub_loop, 0, mul_loop, mul_sub_loop},
        {sub_loop, 1, mul_loop, sub_mul_loop},
        {mul_add_loop, 2, mul_loop, add_products_loop},
        {mul_sub_loop, 2, mul_loop, sub_products_loop},
        {mul_loop, EITHER, sub_loop, scale_difference_loop},
        {add_loop, EITHER, scale_difference_loop, scale_difference_add_loop},
        {add_loop, EITHER, sqrt_loop, root_add_loop},
        {div_loop, 1, root_add_loop, div_by_root_add_loop},
    };
    for (int i = 0; i < COUNT_OF(joins); i++)
        if (joins[i].outer == outer && joins[i].inner == inner &&
            (joins[i].argument == argument || joins[i].argument == EITHER))
            return joins[i].joined;
    return NULL;
}

// `is_sum` is a constant in all of these; the other reduction is the maximum.
INLINE Vec combine(bool is_sum, Vec a, Vec b) {
    return is_sum ? a + b : vec_maximum(a, b);
}

INLINE void fold_into(bool is_sum, double *total, float x) {
    *total = is_sum ? *total + x : *total > x || isnan(*total) ? *total : x;
}

INLINE float fold_row(bool is_sum, const float *x, int64_t count) {
    float identity = is_sum ? 0 : -INFINITY;
    Vec parts[UNROLLED];
    UNROLL
    for (int j = 0; j < UNROLLED; j++)
        parts[j] = vec_splat(identity);
    for (; count >= UNROLLED * LANES; count -= UNROLLED * LANES, x += UNROLLED * LANES) {
        UNROLL
        for (int j = 0; j < UNROLLED; j++)
            parts[j] = combine(is_sum, parts[j], vec_load(x + j * LANES));
    }
    Vec all =
        combine(is_sum, combine(is_sum, parts[0], parts[1]), combine(is_sum, parts[2], parts[3]));
    for (int64_t i = 0; i < count; i += LANES)
        all = combine(is_sum, all, vec_load_padded(x + i, count - i, identity));
    return is_sum ? vec_sum_lanes(all) : vec_max_lanes(all);
}

INLINE void fold_columns(bool is_sum, double *restrict totals, int64_t stride, const float *tile,
                         int64_t rows, int64_t columns) {
    for (int64_t n = 0; n < columns; n += LANES) {
        Vec all = vec_load_some(tile + n, columns - n);
        for (int64_t row = 1; row < rows; row++)
            all = combine(is_sum, all, vec_load_some(tile + row * columns + n, columns - n));
        float lanes[LANES];
        vec_store(lanes, all);
        if (stride == 1 && columns - n >= LANES) {
            for (int i = 0; i < LANES; i++) // a fixed count, so that the compiler vectorises it
                fold_into(is_sum, &totals[n + i], lanes[i]);
        } else {
            for (int64_t i = 0; i < min_i64(LANES, columns - n); i++)
                fold_into(is_sum, &totals[(n + i) * stride], lanes[i]);
        }
    }
}

INLINE void reduce(bool is_sum, double *totals, int64_t row_stride, int64_t column_stride,
                   const float *tile, int64_t rows, int64_t columns) {
    int64_t together = row_stride ? 1 : rows; // rows that share their totals
    for (int64_t row = 0; row < rows; row += together, tile += columns, totals += row_stride) {
        if (column_stride)
            fold_columns(is_sum, totals, column_stride, tile, together, columns);
        else
            fold_into(is_sum, totals, fold_row(is_sum, tile, together * columns));
    }
}

static void sum_loop(double *totals, int64_t row_stride, int64_t column_stride, const float *tile,
                     int64_t rows, int64_t columns) {
    reduce(true, totals, row_stride, column_stride, tile, rows, columns);
}

static void max_loop(double *totals, int64_t row_stride, int64_t column_stride, const float *tile,
                     int64_t rows, int64_t columns) {
    reduce(false, totals, row_stride, column_stride, tile, rows, columns);
}

static ReductionLoop *reduction_loop(const Op *op) {
    return op == &op_sum ? sum_loop : op == &op_max ? max_loop : NULL;
}

INLINE float load_one(const void *from, DType dtype, int64_t index) {
    return dtype == DTYPE_F32   ? ((const float *)from)[index]
           : dtype == DTYPE_I32 ? (float)((const int32_t *)from)[index]
                                : (float)((const uint8_t *)from)[index];
}

// `dtype` is a constant. A tile has room for a vector past its end.
INLINE void load_rows(float *restrict tile, const void *restrict from, DType dtype,
                      int64_t row_stride, int64_t column_stride, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++, tile += columns) {
        int64_t start = row * row_stride, n = 0;
        if (column_stride == 0) {
            for (Vec value = vec_splat(load_one(from, dtype, start)); n < columns; n += LANES)
                vec_store(tile + n, value);
        }
        for (; column_stride == 1 && n + LANES <= columns; n += LANES)
            for (int i = 0; i < LANES; i++)
                tile[n + i] = load_one(from, dtype, start + n + i);
        for (; n < columns; n++)
            tile[n] = load_one(from, dtype, start + n * column_stride);
    }
}

static void load(float *tile, const void *from, DType dtype, int64_t row_stride,
                 int64_t column_stride, int64_t rows, int64_t columns) {
    if (dtype == DTYPE_F32)
        load_rows(tile, from, DTYPE_F32, row_stride, column_stride, rows, columns);
    else if (dtype == DTYPE_I32)
        load_rows(tile, from, DTYPE_I32, row_stride, column_stride, rows, columns);
    else
        load_rows(tile, from, DTYPE_U8, row_stride, column_stride, rows, columns);
}

static void random_loop(float *out, int64_t count, uint64_t key, uint64_t first, uint64_t step) {
    // The indices are 64 bits wide, and kept as two vectors of halves.
    Bits low = {0}, high = {0};
    for (int i = 0; i < LANES; i++) {
        low[i] = (uint32_t)(first + i * step);
        high[i] = (uint32_t)((key >> 32) + ((first + i * step) >> 32));
    }
    for (int64_t i = 0; i < count; i += LANES) {
        Bits bits = low;
        RANDOM_HASH(bits, (uint32_t)key, high);
        vec_store_some(out + i, __builtin_convertvector((Mask)(bits >> 8), Vec) * 0x1p-24F,
                       count - i);
        Bits next = low + (uint32_t)(LANES * step);
        high += (uint32_t)(LANES * step >> 32) - (Bits)(next < low);
        low = next;
    }
}

const ElementLoops FOR_ISA(element_loops) = {element_loop, reduction_loop, joined_loop, load,
                                             random_loop};
