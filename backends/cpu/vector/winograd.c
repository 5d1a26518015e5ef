// The transforms of Winograd's minimal filtering (Lavin and Gray 2016): with d a patch of the image
// and g a filter, a tile of the result is A' ((G g G') * (B' d B)) A.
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
#define FILTER_ROW(x, yy)                                                          \
    {                                                                              \
        WEIGHT(x, yy), WEIGHT(x, yy) * (x), WEIGHT(x, yy) * (x) * (x),             \
            WEIGHT(x, yy) * (x) * (x) * (x), WEIGHT(x, yy) * (x) * (x) * (x) * (x) \
    }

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
// F(2, 5) has the same points, and so the same transform of the image.
static const Matrix filter_5x5 = {6, 5, {
    {1 / (PP * QQ), 0, 0, 0, 0},
    FILTER_ROW(P, QQ), FILTER_ROW(-P, QQ), FILTER_ROW(Q, PP), FILTER_ROW(-Q, PP),
    {0, 0, 0, 0, 1},
}};
static const Matrix result_5x5 = {2, 6, {{1, 1, 1, 1, 1, 0}, {0, P, -P, Q, -Q, 1}}};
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

// Points are whole vectors, so only the pixels need `count`.
INLINE void transform_vector(const Matrix *matrix, bool transposed, float *const *pixels, int64_t c,
                             int64_t count, float *points, int64_t plane, const float *bias) {
    int inputs = transposed ? matrix->rows : matrix->columns;
    int outputs = transposed ? matrix->columns : matrix->rows;
    bool to_points = outputs >= inputs;
    Vec half[WIDEST][WIDEST], row[WIDEST];
    UNROLL
    for (int i = 0; i < inputs; i++) {
        UNROLL
        for (int j = 0; j < inputs; j++)
            row[j] = to_points ? vec_load_some(pixels[i * inputs + j] + c, count)
                               : vec_load(points + (i * inputs + j) * plane);
        UNROLL
        for (int j = 0; j < outputs; j++)
            half[j][i] = row_times(matrix, transposed, j, row);
    }
    bool takes_bias = !transposed && !to_points;
    Vec start = takes_bias && bias ? vec_load_some(bias + c, count) : (Vec){0};
    UNROLL
    for (int j = 0; j < outputs; j++) {
        UNROLL
        for (int i = 0; i < outputs; i++) {
            Vec y = row_times(matrix, transposed, i, half[j]);
            if (to_points)
                vec_store(points + (i * outputs + j) * plane, y);
            else
                vec_store_some(pixels[i * outputs + j] + c, takes_bias ? y + start : y, count);
        }
    }
}

INLINE void transform(const Matrix *matrix, bool transposed, float *const *pixels, int64_t channels,
                      Points points, const float *bias) {
    for (int64_t c = 0; c < channels; c += LANES, points.data += LANES) {
        if (c && !(c & (points.group - 1))) points.data += points.group_stride - points.group;
        if (channels - c >= LANES)
            transform_vector(matrix, transposed, pixels, c, LANES, points.data, points.plane, bias);
        else
            transform_vector(matrix, transposed, pixels, c, (channels - c) % LANES, points.data,
                             points.plane, bias);
    }
}

#define DEFINE_TRANSFORM(name, matrix, transposed)                                 \
    static void name(float *const *pixels, int64_t channels, const Points *points, \
                     const float *bias) {                                          \
        transform(&(matrix), transposed, pixels, channels, *points, bias);         \
    }

#define DEFINE_TRANSFORMS(form)                                \
    DEFINE_TRANSFORM(from_filter_##form, filter_##form, false) \
    DEFINE_TRANSFORM(to_result_##form, result_##form, false)   \
    DEFINE_TRANSFORM(from_result_##form, result_##form, true)  \
    DEFINE_TRANSFORM(to_filter_##form, filter_##form, true)

DEFINE_TRANSFORM(from_image_2, image_2, false)
DEFINE_TRANSFORM(from_image_4, image_4, false)
DEFINE_TRANSFORMS(2)
DEFINE_TRANSFORMS(4)
DEFINE_TRANSFORMS(5x5)

const WinogradLoops FOR_ISA(winograd_loops)[WINOGRAD_FORMS] = {
    {2, 3, from_image_2, from_filter_2, to_result_2, from_result_2, to_filter_2},
    {4, 3, from_image_4, from_filter_4, to_result_4, from_result_4, to_filter_4},
    {2, 5, from_image_4, from_filter_5x5, to_result_5x5, from_result_5x5, to_filter_5x5},
};
