// Transposes matrices, and lays them out for the micro-kernel.
#include "backends/cpu/vector/vector.h"

// In each square of 2h rows and lanes, swaps the two quarters off the diagonal.
#define UPPER(i, h) ((i) & (h) ? LANES + (i) - (h) : (i))
#define LOWER(i, h) ((i) & (h) ? LANES + (i) : (i) + (h))
#define SWAP_QUARTERS(x, h)                                                \
    UNROLL                                                                 \
    for (int i = 0; i < LANES; i++) {                                      \
        if (i & (h)) continue;                                             \
        Vec upper = SHUFFLE((x)[i], (x)[i + (h)], EACH_LANE(UPPER, h));    \
        (x)[i + (h)] = SHUFFLE((x)[i], (x)[i + (h)], EACH_LANE(LOWER, h)); \
        (x)[i] = upper;                                                    \
    }

INLINE void transpose_square(float *to, int64_t to_stride, const float *from, int64_t from_stride,
                             int64_t rows, int64_t columns) {
    Vec x[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++)
        x[i] = i < rows ? vec_load_some(from + i * from_stride, columns) : (Vec){0};
    SWAP_QUARTERS(x, 1)
    SWAP_QUARTERS(x, 2)
#if LANES > 4
    SWAP_QUARTERS(x, 4)
#endif
#if LANES > 8
    SWAP_QUARTERS(x, 8)
#endif
    UNROLL
    for (int i = 0; i < LANES; i++)
        if (i < columns) vec_store_some(to + i * to_stride, x[i], rows);
}

// As between the planes of a picture and its pixels.
static void transpose_few(float *to, int64_t to_stride, const float *from, int64_t from_stride,
                          int64_t rows, int64_t columns) {
    bool few_rows = rows < columns;
    int64_t to_step = few_rows ? to_stride : 1, from_step = few_rows ? 1 : from_stride;
    for (int64_t i = 0; i < min_i64(rows, columns); i++) {
        float *target = to + i * (few_rows ? 1 : to_stride);
        const float *source = from + i * (few_rows ? from_stride : 1);
        UNROLL_BY_4
        for (int64_t j = max_i64(rows, columns); j > 0; j--, target += to_step, source += from_step)
            memcpy(target, source, sizeof(float));
    }
}

// In bands of 16 rows, so that whole cache lines are written.
static void transpose(float *to, int64_t to_stride, const float *from, int64_t from_stride,
                      int64_t rows, int64_t columns) {
    if (min_i64(rows, columns) < 4) {
        transpose_few(to, to_stride, from, from_stride, rows, columns);
        return;
    }
    for (int64_t band = 0; band < rows; band += MOST_LANES) {
        for (int64_t j = 0; j < columns; j += LANES) {
            for (int64_t i = band; i < min_i64(band + MOST_LANES, rows); i += LANES) {
                float *square = to + j * to_stride + i;
                const float *source = from + i * from_stride + j;
                if (rows - i >= LANES && columns - j >= LANES)
                    transpose_square(square, to_stride, source, from_stride, LANES, LANES);
                else
                    transpose_square(square, to_stride, source, from_stride, rows - i, columns - j);
            }
        }
    }
}

static void pack_dense_rows(float *to, const Unpacked *from) {
    int64_t depth = from->depth, columns = from->columns, whole = columns / PANEL * PANEL;
    for (int64_t k = 0; k < depth; k++) {
        const float *row = from->data + from->rows[k];
        for (int64_t n = 0; n < whole; n += PANEL)
            memcpy(to + n * depth + k * PANEL, row + n, PANEL * sizeof(float));
        for (int64_t n = whole; n < columns; n += LANES)
            vec_store(to + whole * depth + k * PANEL + n - whole,
                      vec_load_some(row + n, columns - n));
    }
}

// Each run of rows that lie side by side is one transposition.
static void pack_strided_panel(float *to, const Unpacked *from, int64_t column) {
    int64_t columns = min_i64(from->columns - column, PANEL), stride = from->column_stride;
    if (columns < PANEL) memset(to, 0, (size_t)from->depth * PANEL * sizeof(float));
    for (int64_t k = 0, end = 0; k < from->depth; k = end) {
        do
            end++;
        while (end < from->depth && from->rows[end] == from->rows[end - 1] + 1);
        transpose(to + k * PANEL, PANEL, from->data + from->rows[k] + column * stride, stride,
                  columns, end - k);
    }
}

static void pack_b(float *to, const Unpacked *from) {
    if (from->column_stride == 1 || from->columns == 1) {
        pack_dense_rows(to, from);
        return;
    }
    for (int64_t column = 0; column < from->columns; column += PANEL)
        pack_strided_panel(to + column * from->depth, from, column);
}

#define LOW_HALVES(i, h) ((i) / 2 + (i) % 2 * LANES)
#define HIGH_HALVES(i, h) ((i) / 2 + (i) % 2 * LANES + LANES / 2)

// Takes turns from four vectors.
INLINE void interleave(Vec *x) {
    UNROLL
    for (int round = 0; round < 2; round++) {
        Vec y[4];
        UNROLL
        for (int i = 0; i < 2; i++) {
            y[2 * i] = SHUFFLE(x[i], x[i + 2], EACH_LANE(LOW_HALVES, 0));
            y[2 * i + 1] = SHUFFLE(x[i], x[i + 2], EACH_LANE(HIGH_HALVES, 0));
        }
        UNROLL
        for (int i = 0; i < 4; i++)
            x[i] = y[i];
    }
}

// Four steps of a vector of rows that lie side by side become four vectors of a few rows each.
INLINE void pack_fours(float *to, int64_t depth, const float *a, const int64_t *steps,
                       int64_t count, int64_t rows) {
    Vec x[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        x[i] = i < count ? vec_load_some(a + steps[i], rows) : (Vec){0};
    interleave(x);
    UNROLL
    for (int i = 0; i < 4; i++)
        vec_store(to + i * (LANES / 4) * depth, x[i]);
}

// A few steps at a time across all the rows, which share cache lines.
static void pack_a(float *to, int64_t depth, const Block *block) {
    enum { STEPS = 16, GROUP = LANES / 4 };
    const int64_t *steps = block->a_steps, *rows = block->a_rows;
    for (int64_t first = 0; first < block->depth; first += STEPS) {
        int64_t end = min_i64(first + STEPS, block->depth);
        for (int64_t m = 0; m < block->rows; m += LANES) {
            int64_t count = min_i64(LANES, block->rows - m), k = first;
            float *groups = to + m * depth;
            if (rows[m + count - 1] - rows[m] != count - 1) {
                for (int64_t i = 0; i < count; i++)
                    for (k = first; k < end; k++)
                        groups[i / GROUP * GROUP * depth + k / 4 * LANES + i % GROUP * 4 + k % 4] =
                            block->a[rows[m + i] + steps[k]];
                continue;
            }
            for (; k + 4 <= end && count == LANES; k += 4)
                pack_fours(groups + k * GROUP, depth, block->a + rows[m], steps + k, 4, LANES);
            for (; k < end; k += 4)
                pack_fours(groups + k * GROUP, depth, block->a + rows[m], steps + k, end - k,
                           count);
        }
    }
}

const PackLoops FOR_ISA(pack_loops) = {pack_b, pack_a, transpose};
