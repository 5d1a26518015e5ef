// The loops that maps are made of, one for each of the expressions in formulas.h.
#include "backends/cpu/vector/formulas.h"

enum { UNROLLED = 4 };

typedef Vec Formula(Vec a, Vec b, Vec c, Vec d, Vec e, Vec f, Vec g, Vec h);

// The first two are constants once a loop is inlined.
typedef struct {
    Formula *formula;
    int arity;
    Stream in[MOST_ARGUMENTS];
} Expression;

INLINE Expression expression_of(Formula *formula, int arity, const Stream *streams) {
    Expression x = {formula, arity};
    UNROLL
    for (int j = 0; j < arity; j++)
        x.in[j] = streams[j];
    return x;
}

// `offset` is below LOOP_BLOCK. Lanes from `count` on are garbage.
INLINE Vec evaluate(const Expression *x, int64_t offset, int64_t count) {
    Vec v[MOST_ARGUMENTS] = {0};
    UNROLL
    for (int j = 0; j < x->arity; j++)
        v[j] = vec_load_some(x->in[j].data + offset, count);
    return x->formula(v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]);
}

INLINE void advance(Expression *x, int64_t count) {
    UNROLL
    for (int j = 0; j < x->arity; j++)
        x->in[j].data += x->in[j].moves * count;
}

// All of a round's loads come before its stores, which the compiler must assume may overlap them.
INLINE void apply(Expression x, float *out, int64_t count) {
    for (; count >= UNROLLED * LANES; count -= UNROLLED * LANES, out += UNROLLED * LANES) {
        Vec y[UNROLLED];
        UNROLL
        for (int i = 0; i < UNROLLED; i++)
            y[i] = evaluate(&x, i * LANES, LANES);
        UNROLL
        for (int i = 0; i < UNROLLED; i++)
            vec_store(out + i * LANES, y[i]);
        advance(&x, UNROLLED * LANES);
    }
    for (int64_t i = 0; i < count; i += LANES)
        vec_store_some(out + i, evaluate(&x, i, count - i), count - i);
}

// `is_sum` is a constant in all of these; the other reduction is the maximum.
INLINE Vec combine(bool is_sum, Vec a, Vec b) {
    return is_sum ? a + b : vec_maximum(a, b);
}

INLINE void fold_into(bool is_sum, double *total, float x) {
    *total = is_sum ? *total + x : *total > x || isnan(*total) ? *total : x;
}

INLINE float fold_row(bool is_sum, Expression x, int64_t count) {
    Vec identity = vec_splat(is_sum ? 0 : -INFINITY), parts[] = {identity, identity};
    for (; count >= UNROLLED * LANES; count -= UNROLLED * LANES, advance(&x, UNROLLED * LANES)) {
        UNROLL
        for (int i = 0; i < 2; i++)
            parts[i] = combine(is_sum, parts[i],
                               combine(is_sum, evaluate(&x, i * LANES, LANES),
                                       evaluate(&x, (i + 2) * LANES, LANES)));
    }
    Vec all = combine(is_sum, parts[0], parts[1]);
    for (int64_t i = 0; i < count; i += LANES)
        all = combine(
            is_sum, all,
            vec_blend(vec_lanes() < (int)(count - i), evaluate(&x, i, count - i), identity));
    return is_sum ? vec_sum_lanes(all) : vec_max_lanes(all);
}

INLINE void fold_lanes(bool is_sum, double *restrict totals, int64_t stride, Vec x, int64_t count) {
    float lanes[LANES];
    vec_store(lanes, x);
    if (stride == 1 && count >= LANES) {
        for (int i = 0; i < LANES; i++) // a fixed count, so that the compiler vectorises it
            fold_into(is_sum, &totals[i], lanes[i]);
    } else {
        for (int64_t i = 0; i < min_i64(LANES, count); i++)
            fold_into(is_sum, &totals[i * stride], lanes[i]);
    }
}

// Two vectors of columns at a time, down all the rows.
INLINE void fold_columns(bool is_sum, double *totals, int64_t stride, Expression x, int64_t rows,
                         int64_t columns) {
    Vec identity = vec_splat(is_sum ? 0 : -INFINITY);
    for (int64_t n = 0; n < columns; n += 2 * LANES, advance(&x, 2 * LANES)) {
        Expression down = x;
        Vec left = identity, right = identity;
        int64_t count = columns - n;
        for (int64_t row = 0; row < rows && count >= 2 * LANES; row++, advance(&down, columns)) {
            left = combine(is_sum, left, evaluate(&down, 0, LANES));
            right = combine(is_sum, right, evaluate(&down, LANES, LANES));
        }
        for (int64_t row = 0; row < rows && count < 2 * LANES; row++, advance(&down, columns)) {
            left = combine(is_sum, left, evaluate(&down, 0, count));
            if (count > LANES)
                right = combine(is_sum, right, evaluate(&down, LANES, count - LANES));
        }
        fold_lanes(is_sum, totals + n * stride, stride, left, count);
        if (count > LANES)
            fold_lanes(is_sum, totals + (n + LANES) * stride, stride, right, count - LANES);
    }
}

INLINE void reduce(bool is_sum, Expression x, Totals totals, int64_t rows, int64_t columns) {
    int64_t together = totals.row_stride ? 1 : rows; // rows that share their totals
    for (int64_t row = 0; row < rows; row += together, advance(&x, columns)) {
        double *to = totals.data + row * totals.row_stride;
        if (totals.column_stride)
            fold_columns(is_sum, to, totals.column_stride, x, together, columns);
        else
            fold_into(is_sum, to, fold_row(is_sum, x, together * columns));
    }
}

#define DEFINE_FORMULA(name, formula)                                                   \
    INLINE Vec name##_formula(Vec a, Vec b, Vec c, Vec d, Vec e, Vec f, Vec g, Vec h) { \
        return formula;                                                                 \
    }

#define DEFINE_LOOP(name, arity, formula)                                       \
    DEFINE_FORMULA(name##_of, formula)                                          \
    static void name##_loop(float *out, const Stream *streams, int64_t count) { \
        apply(expression_of(name##_of_formula, arity, streams), out, count);    \
    }

#define DEFINE_SUM(name, arity, formula)                                                    \
    DEFINE_FORMULA(name, formula)                                                           \
    static void sum_of_##name(Totals totals, const Stream *streams, int64_t rows,           \
                              int64_t columns) {                                            \
        reduce(true, expression_of(name##_formula, arity, streams), totals, rows, columns); \
    }

EACH_ELEMENTWISE(DEFINE_LOOP)
EACH_SUM(DEFINE_SUM)

static void max_loop(Totals totals, const Stream *streams, int64_t rows, int64_t columns) {
    reduce(false, expression_of(plain_formula, 1, streams), totals, rows, columns);
}

#define LIST_LOOP(name, arity, formula) {#formula, arity, name##_loop},
#define LIST_SUM(name, arity, formula) {"sum(" #formula ")", arity, NULL, sum_of_##name},

static const Loop loops[] = {EACH_ELEMENTWISE(LIST_LOOP)
                                 EACH_SUM(LIST_SUM){"max(a)", 1, NULL, max_loop}};

const ElementLoops FOR_ISA(element_loops) = {add_loop, loops, COUNT_OF(loops)};
