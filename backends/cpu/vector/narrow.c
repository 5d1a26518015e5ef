// Products with a few columns, such as a last layer's three colours, which would leave most lanes
// of the micro-kernel empty. Here the lanes run along A, where it is dense.
#include "backends/cpu/vector/vector.h"

enum { HEIGHT = PANEL_VECTORS == 4 ? 6 : 3 };

// The length of the run of neighbours that starts at `first`.
static int64_t run_length(const int64_t *offsets, int64_t first, int64_t count) {
    int64_t end = first + 1;
    while (end < count && offsets[end] == offsets[end - 1] + 1)
        end++;
    return end - first;
}

INLINE void store_sum(const Block *block, int64_t row, int column, float sum) {
    float *c = block->c + block->c_rows[row] + column;
    *c = sum + (block->accumulate ? *c : block->bias ? block->bias[column] : 0);
}

// B's columns, one after another, and the vectors that the depth is cut into.
typedef struct {
    float b[FEW_COLUMNS][MOST_BLOCK_DEPTH + LANES];
    struct {
        int32_t step, lanes;
    } vectors[MOST_BLOCK_DEPTH];
    int count;
} Columns;

INLINE void dot_products(const Block *block, const Columns *by, int64_t row, int columns) {
    const float *a[HEIGHT];
    Vec sums[HEIGHT][FEW_COLUMNS] = {0}, b[FEW_COLUMNS];
    UNROLL
    for (int i = 0; i < HEIGHT; i++)
        a[i] = block->a + block->a_rows[min_i64(row + i, block->rows - 1)];
    for (int v = 0; v < by->count; v++) {
        int64_t k = by->vectors[v].step, lanes = by->vectors[v].lanes, step = block->a_steps[k];
        UNROLL
        for (int j = 0; j < columns; j++)
            b[j] = vec_load_some(by->b[j] + k, lanes);
        UNROLL
        for (int i = 0; i < HEIGHT; i++) {
            Vec x = vec_load_some(a[i] + step, lanes);
            UNROLL
            for (int j = 0; j < columns; j++)
                sums[i][j] = vec_accumulate(sums[i][j], x, b[j]);
        }
    }
    UNROLL
    for (int i = 0; i < HEIGHT; i++) {
        UNROLL
        for (int j = 0; j < columns; j++)
            if (row + i < block->rows) store_sum(block, row + i, j, vec_sum_lanes(sums[i][j]));
    }
}

INLINE void along_depth(const Block *block, int columns) {
    Columns by;
    by.count = 0;
    for (int64_t k = 0; k < block->depth; by.count++) {
        by.vectors[by.count].step = (int32_t)k;
        k += by.vectors[by.count].lanes =
            (int32_t)run_length(block->a_steps, k, min_i64(k + LANES, block->depth));
    }
    for (int64_t k = 0; k < block->depth; k++)
        for (int j = 0; j < columns; j++)
            by.b[j][k] = block->b[k * block->b_step + j];
    for (int64_t row = 0; row < block->rows; row += HEIGHT)
        dot_products(block, &by, row, columns);
}

// Takes HEIGHT vectors of rows at a time; those past the end repeat the last.
INLINE void along_rows(const Block *block, int columns) {
    for (int64_t row = 0; row < block->rows;) {
        int64_t first[HEIGHT], lanes[HEIGHT], used = 0;
        const float *a[HEIGHT];
        bool whole = true;
        UNROLL
        for (int i = 0; i < HEIGHT; i++) {
            first[i] = row < block->rows ? row : first[0];
            lanes[i] = run_length(block->a_rows, first[i], min_i64(first[i] + LANES, block->rows));
            a[i] = block->a + block->a_rows[first[i]];
            whole &= lanes[i] == LANES;
            used += row < block->rows;
            row += lanes[i];
        }
        Vec sums[HEIGHT][FEW_COLUMNS] = {0};
        for (int64_t k = 0; k < block->depth; k++) {
            UNROLL
            for (int i = 0; i < HEIGHT; i++) {
                Vec x = vec_load_some(a[i] + block->a_steps[k], whole ? LANES : lanes[i]);
                UNROLL
                for (int j = 0; j < columns; j++)
                    sums[i][j] =
                        vec_accumulate(sums[i][j], x, vec_splat(block->b[k * block->b_step + j]));
            }
        }
        float values[HEIGHT][FEW_COLUMNS][LANES];
        UNROLL
        for (int i = 0; i < HEIGHT * columns; i++)
            vec_store(values[i / columns][i % columns], sums[i / columns][i % columns]);
        for (int64_t i = 0; i < used; i++)
            for (int64_t lane = 0; lane < lanes[i]; lane++)
                for (int j = 0; j < columns; j++)
                    store_sum(block, first[i] + lane, j, values[i][j][lane]);
    }
}

#define DEFINE_WIDTH(columns)                               \
    static void along_depth_##columns(const Block *block) { \
        along_depth(block, columns);                        \
    }                                                       \
    static void along_rows_##columns(const Block *block) {  \
        along_rows(block, columns);                         \
    }

DEFINE_WIDTH(1)
DEFINE_WIDTH(2)
DEFINE_WIDTH(3)
DEFINE_WIDTH(4)

bool FOR_ISA(multiply_narrow)(const Block *block) {
    static void (*const by_width[][2])(const Block *) = {{along_depth_1, along_rows_1},
                                                         {along_depth_2, along_rows_2},
                                                         {along_depth_3, along_rows_3},
                                                         {along_depth_4, along_rows_4}};
    if (block->columns * 2 > LANES || block->depth < 2 * LANES || block->depth > MOST_BLOCK_DEPTH)
        return false;
    bool deep = run_length(block->a_steps, 0, LANES) == LANES ||
                run_length(block->a_steps, LANES, 2 * LANES) == LANES;
    int64_t middle = block->rows / 2, end = min_i64(middle + LANES, block->rows);
    bool tall = run_length(block->a_rows, 0, min_i64(LANES, block->rows)) == LANES ||
                run_length(block->a_rows, middle, end) == LANES;
    if (deep || tall) by_width[block->columns - 1][!deep](block);
    return deep || tall;
}
