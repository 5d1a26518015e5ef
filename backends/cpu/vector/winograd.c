// The transforms of Winograd's minimal filtering (Lavin and Gray 2016): with d a patch of the image
// and g a 3x3 filter, a tile of the result is A' ((G g G') * (B' d B)) A.
#include "backends/cpu/vector/vector.h"

enum { WIDEST = 6 };

typedef struct {
    int rows, columns;
    float at[WIDEST][WIDEST];
} Matrix;

// F(2, 3) interpolates at 0, 1, -1 and infinity.
static const Matrix image_2 = {4, 4, {{-1, 0, 1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, -1, 0, 1}}};
static const Matrix filter_2 = {
    4, 3, {{-1, 0, 0}, {0.5F, 0.5F, 0.5F}, {0.5F, -0.5F, 0.5F}, {0, 0, 1}}};
static const Matrix result_2 = {2, 4, {{1, 1, 1, 0}, {0, 1, -1, 1}}};

// F(4, 3) interpolates at 0, P, -P, Q, -Q and infinity. These round less than the usual 1 and 2.
#define P 0.625F
#define Q 1.5F
#define PP (P * P)
#define QQ (Q * Q)
// The rows for the point x, where y is the other size of point.
#define IMAGE_ROW(x, yy) \
    { 0, -(x) * (yy), -(yy), x, 1, 0 }
#define WEIGHT(x, yy) (1 / (2 * (x) * (x) * ((x) * (x) - (yy))))
#define FILTER_ROW(x, yy) \
    { WEIGHT(x, yy), WEIGHT(x, yy) * (x), WEIGHT(x, yy) * (x) * (x) }

// clang-format off
static const Matrix image_4 = {6, 6, {
    {PP * QQ, 0, -PP - QQ, 0, 1, 0},
    IMAGE_ROW(P, QQ), IMAGE_ROW(-P, QQ), IMAGE_ROW(Q, PP), IMAGE_ROW(-Q, PP),
    {0, PP * QQ, 0, -PP - QQ, 0, 1},
}};
static const Matrix filter_4 = {6, 3, {
    {1 / (PP * QQ), 0, 0},
    FILTER_ROW(P, QQ), FILTER_ROW(-P, QQ), FILTER_ROW(Q, PP), FILTER_ROW(-Q, PP),
    {0, 0, 1},
}};
static const Matrix result_4 = {4, 6, {
    {1, 1,      1,       1,      1,       0},
    {0, P,      -P,      Q,      -Q,      0},
    {0, PP,     PP,      QQ,     QQ,      0},
    {0, PP * P, -PP * P, QQ * Q, -QQ * Q, 1},
}};
// clang-format on

// One row of the matrix, or of its transpose, times x. The tests on constants fold away.
INLINE Vec row_times(const Matrix *matrix, bool transposed, int row, const Vec *x) {
    Vec sum = {0};
    bool started = false;
    UNROLL
    for (int i = (transposed ? matrix->rows : matrix->columns) - 1; i >= 0; i--) {
        float factor = transposed ? matrix->at[i][row] : matrix->at[row][i];
        if (factor == 0) continue;
        sum = started ? (Vec)vec_fma(vec_splat(factor), x[i], sum) : factor * x[i];
        started = true;
    }
    return sum;
}

INLINE void transform_vector(const Matrix *matrix, bool transposed, const Patches *patches,
                             int64_t c, int64_t count) {
    enum { PANEL = PANEL_VECTORS * LANES };
    int inputs = transposed ? matrix->rows : matrix->columns;
    int outputs = transposed ? matrix->columns : matrix->rows;
    float *const *from = patches->from, *const *to = patches->to;
    int64_t target = patches->to_panel ? c / PANEL * patches->to_panel + c % PANEL : c;
    Vec half[WIDEST][WIDEST], column[WIDEST];
    UNROLL
    for (int j = 0; j < inputs; j++) {
        UNROLL
        for (int i = 0; i < inputs; i++)
            column[i] = vec_load_some(from[i * inputs + j] + c, count);
        UNROLL
        for (int i = 0; i < outputs; i++)
            half[i][j] = row_times(matrix, transposed, i, column);
    }
    bool takes_bias = !transposed && outputs < inputs;
    Vec bias = takes_bias && patches->bias ? vec_load_some(patches->bias + c, count) : (Vec){0};
    UNROLL
    for (int i = 0; i < outputs; i++) {
        UNROLL
        for (int j = 0; j < outputs; j++) {
            Vec y = row_times(matrix, transposed, j, half[i]);
            vec_store_some(to[i * outputs + j] + target, takes_bias ? y + bias : y, count);
        }
    }
}

#define DEFINE_TRANSFORM(name, matrix, transposed)                                      \
    static void name(const Patches *patches) {                                          \
        for (int64_t c = 0, end = patches->channels; c < end; c += LANES) {             \
            if (end - c >= LANES)                                                       \
                transform_vector(&(matrix), transposed, patches, c, LANES);             \
            else                                                                        \
                transform_vector(&(matrix), transposed, patches, c, (end - c) % LANES); \
        }                                                                               \
    }

#define DEFINE_TRANSFORMS(size)                                \
    DEFINE_TRANSFORM(from_image_##size, image_##size, false)   \
    DEFINE_TRANSFORM(from_filter_##size, filter_##size, false) \
    DEFINE_TRANSFORM(to_result_##size, result_##size, false)   \
    DEFINE_TRANSFORM(from_result_##size, result_##size, true)  \
    DEFINE_TRANSFORM(to_filter_##size, filter_##size, true)

DEFINE_TRANSFORMS(2)
DEFINE_TRANSFORMS(4)

const WinogradLoops FOR_ISA(winograd_loops)[2] = {
    {2, from_image_2, from_filter_2, to_result_2, from_result_2, to_filter_2},
    {4, from_image_4, from_filter_4, to_result_4, from_result_4, to_filter_4},
};
