// The register-blocked micro-kernel behind matmul, convolution and attention, and its packing.
#include "backends/cpu/vector/vector.h"

enum { PANEL = PANEL_VECTORS * LANES };

// The part of C whose sums stay in registers. All but `row` and `column` are constants once the
// micro-kernel is inlined. `rows` may exceed what the block has left by one; the last row is then
// computed twice and stored once.
typedef struct {
    int64_t row, column;
    int rows, vectors;
    bool depthwise;
} Tile;

INLINE int64_t columns_from(const Block *block, Tile tile, int vector) {
    return vector < tile.vectors - 1 ? LANES : block->columns - tile.column - vector * LANES;
}

INLINE void store_tile(const Block *block, Tile tile, float *const *c, Vec sums[][PANEL_VECTORS]) {
    bool accumulate = block->accumulate, has_last = tile.row + tile.rows <= block->rows;
    const float *bias = accumulate || !block->bias ? NULL : block->bias + tile.column;
    UNROLL
    for (int j = 0; j < tile.vectors; j++) {
        int64_t count = columns_from(block, tile, j);
        Vec start = bias ? vec_load_some(bias + j * LANES, count) : (Vec){0};
        UNROLL
        for (int i = 0; i < tile.rows; i++) {
            if (i == tile.rows - 1 && !has_last) break;
            if (accumulate) start = vec_load_some(c[i] + j * LANES, count);
            vec_store_some(c[i] + j * LANES, sums[i][j] + start, count);
        }
    }
}

INLINE void micro_kernel(const Block *block, Tile tile) {
    const float *a[SLIVER];
    float *c[SLIVER];
    Vec sums[SLIVER][PANEL_VECTORS];
    UNROLL
    for (int i = 0; i < tile.rows; i++) {
        int64_t m = i < tile.rows - 1 ? tile.row + i : min_i64(tile.row + i, block->rows - 1);
        a[i] = block->a + block->a_rows[m] + (tile.depthwise ? tile.column : 0);
        c[i] = block->c + block->c_rows[m] + tile.column;
        UNROLL
        for (int j = 0; j < tile.vectors; j++) {
            sums[i][j] = (Vec){0};
            __builtin_prefetch(c[i] + j * LANES + LANES - 1, 1);
        }
    }
    const float *b = block->b + tile.column / PANEL * block->b_panel;
    const int64_t *step = block->a_steps, *end = step + block->depth;
    UNROLL_BY_4
    for (; step < end; step++, b += PANEL) {
        UNROLL
        for (int i = 0; i < tile.rows; i++) {
            UNROLL
            for (int j = 0; j < tile.vectors; j++) {
                Vec left = tile.depthwise ? vec_load_some(a[i] + *step + j * LANES,
                                                          columns_from(block, tile, j))
                                          : vec_splat(a[i][*step]);
                sums[i][j] = vec_fma(left, vec_load(b + j * LANES), sums[i][j]);
            }
        }
    }
    store_tile(block, tile, c, sums);
}

// Each size of tile is a function of its own, which leaves the compiler every register for it.
typedef void MicroKernel(const Block *block, int64_t row, int64_t column);

#if PANEL_VECTORS == 4
#define EACH_WIDTH(X, ...) X(1, __VA_ARGS__) X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__)
#else
#define EACH_WIDTH(X, ...) X(1, __VA_ARGS__) X(2, __VA_ARGS__)
#endif
#define EACH_TILE(X)    \
    EACH_WIDTH(X, 2, 0) \
    EACH_WIDTH(X, 4, 0) EACH_WIDTH(X, 6, 0) EACH_WIDTH(X, 2, 1) EACH_WIDTH(X, 4, 1)

#define DEFINE_TILE(vectors, rows, depthwise)                                          \
    static void tile_##rows##x##vectors##_##depthwise(const Block *block, int64_t row, \
                                                      int64_t column) {                \
        micro_kernel(block, (Tile){row, column, rows, vectors, depthwise});            \
    }
#define LIST_TILE(vectors, rows, depthwise) \
    [depthwise][rows][vectors] = tile_##rows##x##vectors##_##depthwise,

EACH_TILE(DEFINE_TILE)
static MicroKernel *const tiles[2][SLIVER + 1][PANEL_VECTORS + 1] = {EACH_TILE(LIST_TILE)};

// A sliver of A stays in the first-level cache while the panels of B stream from the second.
static void multiply(const Block *block) {
    for (int64_t row = 0, rows; row < block->rows; row += rows) {
        // Two rows alone have too few sums to keep the multipliers busy, so 8 are cut into 4 and 4.
        int64_t left = round_up(block->rows - row, 2);
        rows = min_i64(left, block->depthwise || left == 8 ? 4 : SLIVER);
        MicroKernel *const *by_width = tiles[block->depthwise][rows];
        for (int64_t column = 0; column < block->columns; column += PANEL)
            by_width[ceil_div(min_i64(block->columns - column, PANEL), LANES)](block, row, column);
    }
}

typedef float Quad __attribute__((vector_size(16)));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int32_t QuadIndex __attribute__((vector_size(16)));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (QuadIndex){__VA_ARGS__})
#endif

INLINE void transpose_4x4(float *to, int64_t to_stride, const float *from, int64_t from_stride) {
    Quad x[4];
    UNROLL
    for (int i = 0; i < 4; i++)
        memcpy(&x[i], from + i * from_stride, sizeof(Quad));
    Quad low[] = {SHUFFLE(x[0], x[1], 0, 4, 1, 5), SHUFFLE(x[2], x[3], 0, 4, 1, 5)};
    Quad high[] = {SHUFFLE(x[0], x[1], 2, 6, 3, 7), SHUFFLE(x[2], x[3], 2, 6, 3, 7)};
    Quad y[] = {SHUFFLE(low[0], low[1], 0, 1, 4, 5), SHUFFLE(low[0], low[1], 2, 3, 6, 7),
                SHUFFLE(high[0], high[1], 0, 1, 4, 5), SHUFFLE(high[0], high[1], 2, 3, 6, 7)};
    UNROLL
    for (int i = 0; i < 4; i++)
        memcpy(to + i * to_stride, &y[i], sizeof(Quad));
}

// In bands of 16 rows, so that whole cache lines are written.
static void transpose(float *to, int64_t to_stride, const float *from, int64_t from_stride,
                      int64_t rows, int64_t columns) {
    int64_t whole_rows = rows & ~3, whole_columns = columns & ~3;
    for (int64_t band = 0; band < whole_rows; band += 16)
        for (int64_t j = 0, end = min_i64(band + 16, whole_rows); j < whole_columns; j += 4)
            for (int64_t i = band; i < end; i += 4)
                transpose_4x4(to + j * to_stride + i, to_stride, from + i * from_stride + j,
                              from_stride);
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = i < whole_rows ? whole_columns : 0; j < columns; j++)
            memcpy(to + j * to_stride + i, from + i * from_stride + j, sizeof(float));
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

static bool sliver_is_dense(const Block *block, int64_t row) {
    for (int i = 1; i < SLIVER; i++)
        if (row + i >= block->rows || block->a_rows[row + i] != block->a_rows[row] + i)
            return false;
    return true;
}

// A few steps at a time across all slivers, which share cache lines.
static void pack_a(float *to, const Block *block) {
    enum { STEPS = 16 };
    const int64_t *steps = block->a_steps;
    for (int64_t first = 0; first < block->depth; first += STEPS) {
        int64_t end = min_i64(first + STEPS, block->depth);
        for (int64_t row = 0; row < block->rows; row += SLIVER) {
            float *sliver = to + row * block->depth;
            if (sliver_is_dense(block, row)) {
                const float *a = block->a + block->a_rows[row];
                for (int64_t k = first; k < end; k++)
                    memcpy(sliver + k * SLIVER, a + steps[k], SLIVER * sizeof(float));
                continue;
            }
            for (int64_t i = 0; i < min_i64(SLIVER, block->rows - row); i++)
                for (int64_t k = first; k < end; k++)
                    sliver[k * SLIVER + i] = block->a[block->a_rows[row + i] + steps[k]];
        }
    }
}

static float spin(int64_t steps) {
    Vec sums[SLIVER * PANEL_VECTORS], factor = vec_splat(1 / (float)steps), total = {0};
    UNROLL
    for (int i = 0; i < COUNT_OF(sums); i++)
        sums[i] = vec_splat((float)i);
    for (int64_t step = 0; step < steps; step++) {
        UNROLL
        for (int i = 0; i < COUNT_OF(sums); i++)
            sums[i] = vec_fma(factor, sums[i], factor);
    }
    UNROLL
    for (int i = 0; i < COUNT_OF(sums); i++)
        total += sums[i];
    return vec_sum_lanes(total);
}

const MatrixLoops FOR_ISA(matrix_loops) = {PANEL, multiply, pack_b, pack_a, transpose, spin};
