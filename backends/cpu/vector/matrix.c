// The register-blocked micro-kernel behind matmul, convolution and attention.
#include "backends/cpu/vector/vector.h"

// The part of C whose sums stay in registers. All but `row` and `column` are constants once the
// micro-kernel is inlined. `rows` may exceed what the block has left by one; the last row is then
// computed twice.
typedef struct {
    int64_t row, column;
    int rows, vectors;
    bool in_fours;
} Tile;

// Memory to bring into the second-level cache: `pace` bytes for every four steps.
typedef struct {
    const char *at;
    int64_t pace;
} Ahead;

#define FOR_TILE(tile, i, j)              \
    UNROLL                                \
    for (int i = 0; i < (tile).rows; i++) \
        UNROLL                            \
    for (int j = 0; j < (tile).vectors; j++)

INLINE int64_t row_of(const Block *block, Tile tile, int i) {
    return i < tile.rows - 1 ? tile.row + i : min_i64(tile.row + i, block->rows - 1);
}

// `last` columns are in the last vector.
INLINE Vec load_vector(Tile tile, const float *from, int j, int64_t last) {
    return j < tile.vectors - 1 ? vec_load(from + j * LANES)
                                : vec_load_some(from + j * LANES, last);
}

INLINE void store_tile(const Block *block, Tile tile, int64_t last, Vec sums[][PANEL_VECTORS]) {
    float *c[SLIVER];
    UNROLL
    for (int i = 0; i < tile.rows; i++)
        c[i] = block->c + tile.column + block->c_rows[row_of(block, tile, i)];
    if (block->accumulate) {
        FOR_TILE(tile, i, j) sums[i][j] += load_vector(tile, c[i], j, last);
    } else if (block->bias) {
        FOR_TILE(tile, i, j) sums[i][j] += load_vector(tile, block->bias + tile.column, j, last);
    }
    FOR_TILE(tile, i, j)
    vec_store_some(c[i] + j * LANES, sums[i][j], j < tile.vectors - 1 ? LANES : last);
}

INLINE void multiply_step(Tile tile, const float *const *a, int64_t step, const float *b,
                          Vec sums[][PANEL_VECTORS]) {
    FOR_TILE(tile, i, j)
    sums[i][j] = vec_accumulate(sums[i][j], vec_splat(a[i][step]), vec_load(b + j * LANES));
}

INLINE void micro_kernel(const Block *block, Tile tile, Ahead *ahead) {
    const float *a[SLIVER];
    Vec sums[SLIVER][PANEL_VECTORS];
    UNROLL
    for (int i = 0; i < tile.rows; i++)
        a[i] = block->a + block->a_rows[row_of(block, tile, i)];
    FOR_TILE(tile, i, j) sums[i][j] = (Vec){0};
    if (!block->c_is_cached) {
        FOR_TILE(tile, i, j)
        if (j * LANES % MOST_LANES == 0)
            __builtin_prefetch(block->c + tile.column + block->c_rows[row_of(block, tile, i)] +
                                   j * LANES + LANES - 1,
                               1);
    }
    const float *b = block->b + (uint64_t)tile.column / PANEL * block->b_panel;
    const int64_t *step = block->a_steps, *end = step + (block->depth & ~3);
    int64_t b_step = tile.in_fours ? PANEL : block->b_step;
    for (; step < end; step += 4) {
        __builtin_prefetch(ahead->at, 0, 2);
        ahead->at += ahead->pace;
        UNROLL
        for (int i = 0; i < 4; i++, b += b_step)
            multiply_step(tile, a, tile.in_fours ? step[0] + i : step[i], b, sums);
    }
    for (end += block->depth & 3; step < end; step++, b += b_step)
        multiply_step(tile, a, *step, b, sums);
    int64_t last = block->columns - tile.column - (tile.vectors - 1) * LANES;
    if (last >= LANES)
        store_tile(block, tile, LANES, sums);
    else
        store_tile(block, tile, last % LANES, sums);
}

// Each size of tile is a function of its own, which leaves the compiler every register for it. It
// does a range of tiles, in which a sliver of A stays in the first-level cache while the panels of
// B stream from the second.
typedef void MicroKernel(const Block *block, Range down, Range across, Ahead ahead);

#if PANEL_VECTORS == 4
#define EACH_WIDTH(X, ...) X(1, __VA_ARGS__) X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__)
#else
#define EACH_WIDTH(X, ...) X(1, __VA_ARGS__) X(2, __VA_ARGS__)
#endif
#define EACH_TILE(X) EACH_WIDTH(X, 2, 0) EACH_WIDTH(X, 4, 0) EACH_WIDTH(X, 6, 0) EACH_WIDTH(X, 6, 1)

#define DEFINE_TILE(vectors, rows, in_fours)                                                       \
    static void tile_##rows##x##vectors##_##in_fours(const Block *block, Range down, Range across, \
                                                     Ahead ahead) {                                \
        for (int64_t row = down.first; row < down.end; row += (rows))                              \
            for (int64_t column = across.first; column < across.end; column += PANEL)              \
                micro_kernel(block, (Tile){row, column, rows, vectors, in_fours}, &ahead);         \
    }
#define LIST_TILE(vectors, rows, in_fours) \
    [in_fours][rows][vectors] = tile_##rows##x##vectors##_##in_fours,

EACH_TILE(DEFINE_TILE)
static MicroKernel *const tiles[2][SLIVER + 1][PANEL_VECTORS + 1] = {EACH_TILE(LIST_TILE)};

static void multiply_columns(const Block *block, Range columns, int64_t vectors, Ahead ahead) {
    // Two rows alone have too few sums to keep the multipliers busy, so 8 become 4 and 4.
    int64_t rows = round_up(block->rows, 2), rest = rows % SLIVER;
    if (rest == 2 && rows > SLIVER) rest += SLIVER;
    bool in_fours = block->a_in_fours && block->b_step == PANEL;
    tiles[in_fours][SLIVER][vectors](block, (Range){0, rows - rest}, columns, ahead);
    if (rest)
        tiles[0][rest == 2 ? 2 : 4][vectors](block, (Range){rows - rest, rows}, columns, ahead);
}

static void multiply(const Block *block) {
    if (block->columns <= FEW_COLUMNS && FOR_ISA(multiply_narrow)(block)) return;
    Ahead ahead = {(const char *)block};
    if (block->wanted_next)
        ahead = (Ahead){(const char *)block->wanted_next,
                        min_i64(64, 16 * PANEL * SLIVER / block->rows)};
    int64_t vectors = ceil_div(block->columns, LANES), narrow = vectors % PANEL_VECTORS;
    int64_t wide = (vectors - narrow) * LANES;
    if (wide) multiply_columns(block, (Range){0, wide}, PANEL_VECTORS, ahead);
    if (narrow) multiply_columns(block, (Range){wide, block->columns}, narrow, ahead);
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

const MatrixLoops FOR_ISA(matrix_loops) = {LANES, PANEL, multiply, spin};
