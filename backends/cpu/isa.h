// The inner loops of the CPU back end. They are written once, in vector/, and compiled for each
// instruction set; the kernels around them cut up the work and are compiled once.
#pragma once

#include "backends/cpu/pool.h"
#include "core/graph/op_table.h"

enum {
    SLIVER = 6,      // rows of the micro-kernel
    MOST_LANES = 16, // of any instruction set
    LOOP_BLOCK = 4 * MOST_LANES,
    MOST_BLOCK_DEPTH = 512, // that a contraction gives the micro-kernel at once
    FEW_COLUMNS = 4,        // a product of no more has loops of its own
    MOST_ARGUMENTS = 8,     // of an elementwise loop
};

// C(m, n) = bias[n] + sum over k of A(m, k) * B(k, n), where
//     A(m, k) = a[a_rows[m] + a_steps[k]]
//     B(k, n) = b[n / panel_width * b_panel + k * b_step + n % panel_width]
//     C(m, n) = c[c_rows[m] + n]
// Since A is addressed through two tables, it can be a strided matrix, a transposed one, or the
// patches of an image. B is read in whole vectors, also past its last column.
typedef struct {
    int64_t rows, columns, depth;
    const float *a;
    const int64_t *a_rows, *a_steps;
    const float *b;
    int64_t b_step, b_panel;
    float *c;
    const int64_t *c_rows;
    const float *bias; // may be NULL
    bool accumulate;   // add to C instead
    // What makes it faster, where it is so.
    bool a_in_fours; // each four steps of A, from the first on, lie side by side
    bool c_is_cached;
    const float *wanted_next; // if not NULL, about as much memory as B has, which is wanted next
} Block;

// X(k, n) = data[rows[k] + n * column_stride]
typedef struct {
    const float *data;
    const int64_t *rows;
    int64_t depth, columns, column_stride;
} Unpacked;

typedef struct {
    int lanes, panel_width;
    void (*multiply)(const Block *block);
    // That many steps of a whole micro-kernel with no memory to read, for measuring the peak.
    float (*spin)(int64_t steps);
} MatrixLoops;

typedef struct {
    // Lays a matrix out as B, with b_step = panel_width and b_panel = depth * panel_width.
    void (*pack_b)(float *to, const Unpacked *from);
    // Copies the block's A, whose rows must ascend, so that its steps lie in fours: with g = lanes
    // / 4, to to[m / g * g * depth + m % g * 4 + k / 4 * lanes + k % 4]. `depth` is a multiple of
    // 4, and `to` has room for whole vectors of rows.
    void (*pack_a)(float *to, int64_t depth, const Block *block);
    // to[j * to_stride + i] = from[i * from_stride + j], for any elements of four bytes.
    void (*transpose)(float *to, int64_t to_stride, const float *from, int64_t from_stride,
                      int64_t rows, int64_t columns);
} PackLoops;

// C[m * c_stride + n] = bias[n] + sum over k of a[m * depth + k] * B(k, n)
typedef struct {
    int64_t rows, columns, depth;
    const float *a;
    const void *b;
    int64_t b_stride;
    bool is_half;      // B is bfloat16
    const float *bias; // may be NULL
    float *c;
    int64_t c_stride;
} FewRows;

typedef struct {
    void (*dot)(const FewRows *product);    // B(k, n) = b[n * b_stride + k]
    void (*spread)(const FewRows *product); // B(k, n) = b[k * b_stride + n]
    // op_rotary on one token's heads, each of twice `half` floats. `sign` multiplies the sines.
    void (*rotate)(float *to, const float *x, const float *cos, const float *sin, float sign,
                   int64_t heads, int64_t half);
} RowLoops;

// An argument of an elementwise loop: an array, or one value repeated LOOP_BLOCK times.
typedef struct {
    const float *data;
    int64_t moves; // 1 for an array, 0 for a repeated value
} Stream;

// `out` may be one of the arguments.
typedef void ElementLoop(float *out, const Stream *x, int64_t count);

// An element of a tile is folded into data[row * row_stride + column * column_stride].
typedef struct {
    double *data;
    int64_t row_stride, column_stride;
} Totals;

typedef void ReductionLoop(Totals totals, const Stream *x, int64_t rows, int64_t columns);

typedef struct {
    const char *formula; // "add(mul(a, b), c)"
    int arity;
    ElementLoop *element; // or else
    ReductionLoop *reduction;
} Loop;

typedef struct {
    ElementLoop *add;
    const Loop *loops;
    int count;
} ElementLoops;

typedef struct {
    // Fills a dense tile from an input of any type and strides.
    void (*load)(float *tile, const void *from, DType dtype, int64_t row_stride,
                 int64_t column_stride, int64_t rows, int64_t columns);
    // op_random's numbers for the elements first, first + step, ...
    void (*random)(float *out, int64_t count, uint64_t key, uint64_t first, uint64_t step);
} SourceLoops;

// Each computes row `y` of one sample of its result. Views are an instruction's, in order.
typedef struct {
    void (*max_pool)(const Pooling *pooling, const View *views, int64_t sample, int64_t y);
    void (*max_pool_grad)(const Pooling *pooling, const View *views, int64_t sample, int64_t y);
    // `taps` has a table for the height and one for the width.
    void (*resample)(Taps *const *taps, const View *views, int64_t sample, int64_t y);
    void (*resample_transposed)(Taps *const *taps, const View *views, int64_t sample, int64_t y);
} ImageLoops;

enum { PIXEL_GROUP = 8 };

// One vector of channels of one image, and of a depthwise filter. Offsets are in floats.
typedef struct {
    float *values;           // [padded height, padded width, lanes]
    float *filter;           // [taps, lanes]
    int64_t channels, lanes; // of an image, and those of them that are in the plane
    int64_t height, width, row_length, origin; // where the image lies in the plane
    // Where the window of each of the response's pixels starts, for whole groups of them, and where
    // each tap lies in a window.
    int64_t pixels, tap_count;
    const int64_t *windows, *taps;
} Plane;

// Images and responses are channels last, and start at the plane's first channel.
typedef struct {
    void (*fill)(const Plane *plane, const float *image);
    void (*empty)(const Plane *plane, float *image, const float *bias);
    void (*gather)(const Plane *plane, float *response, const float *bias); // the convolution
    void (*scatter)(const Plane *plane, const float *response);   // adds its transpose to the plane
    void (*correlate)(const Plane *plane, const float *response); // adds its gradient to the filter
} DepthwiseLoops;

enum { QUERY_BLOCK = 4 * MOST_LANES };

// Query i sees the keys before limits[i] that are in segments[i].
typedef struct {
    int64_t count;
    int32_t limits[QUERY_BLOCK], segments[QUERY_BLOCK];
    // Going forward, the greatest score so far and the sum of the weights. Going back, the
    // logsumexp and the mean of the weights' gradient.
    float tops[QUERY_BLOCK], sums[QUERY_BLOCK];
} Queries;

// Of some keys, for a block of queries. Matrices have QUERY_BLOCK columns.
typedef struct {
    float *scores; // [keys], not yet scaled
    float *other;  // going forward, the results so far: [depth]; going back, a gradient: [keys]
    Queries *queries;
    int64_t first_query; // earlier ones see none of the keys
    int64_t first_key, keys, depth;
    const int32_t *segments; // of the keys; may be NULL
    bool masked;             // some query does not see some key
    float scale;
} Scores;

typedef struct {
    // Turns scores into weights, and scales the results so far down to match.
    void (*weigh)(const Scores *tile);
    // Divides the results by their weights, and leaves the logsumexp in `tops`.
    void (*normalise)(Queries *queries, float *results, int64_t depth);
    // Sets `sums` for the way back.
    void (*expect)(Queries *queries, const float *results, const float *seeds, int64_t depth);
    // Turns scores into probabilities, and the gradient of those into that of the scores.
    void (*differentiate)(const Scores *tile);
} AttentionLoops;

// One sample in one step of a recurrence. core/graph/recurrence.h has the layouts.
typedef struct {
    int64_t width;
    const float *given;  // going forward, the input's share of the gates; going back, the seed
    const float *passed; // likewise the state's share, and the state's gradient from the next step
    const float *y_before, *saved_before; // zeros in the first step
    float *y, *saved;
    // Going back: an LSTM cell's gradient, or what a GRU's state gets past the gates; the results.
    float *carried, *of_input, *of_state;
} CellStep;

typedef void CellLoop(const CellStep *step);

typedef struct {
    CellLoop *forward[2], *backward[2]; // by Cell
} CellLoops;

enum { WINOGRAD_FORMS = 3, MOST_POINTS = 36, MOST_TAPS = 25 };

// Channel c of point p is data[p * plane + c / group * group_stride + c % group]. `group` is a
// power of two, or 0 if the channels are all together.
typedef struct {
    float *data;
    int64_t plane, group, group_stride;
} Points;

// Between a square of pixels or taps, row by row, and its points. Only to_result takes a bias.
typedef void Transform(float *const *pixels, int64_t channels, const Points *points,
                       const float *bias);

typedef struct {
    int64_t tile, kernel; // the sides of a tile of the result and of the filter
    Transform *from_image, *from_filter, *to_result;
    Transform *from_result, *to_filter; // the transposes of the last two, for the filter's gradient
} WinogradLoops;

typedef struct {
    const char *name;
    bool (*available)(void);
    int64_t blas_from; // the size of B from which a matmul is faster on OpenBLAS
    const MatrixLoops *matrix;
    const PackLoops *pack;
    const RowLoops *rows;
    const ElementLoops *element;
    const SourceLoops *source;
    const ImageLoops *image;
    const DepthwiseLoops *depthwise;
    const AttentionLoops *attention;
    const CellLoops *cell;
    const WinogradLoops *winograd;
} Isa;

// Defines `const Isa isa_NAME` from the objects that were compiled with -DISA=NAME.
#define DEFINE_ISA(name, is_available, blas_from)                     \
    extern const MatrixLoops matrix_loops_##name;                     \
    extern const PackLoops pack_loops_##name;                         \
    extern const RowLoops row_loops_##name;                           \
    extern const ElementLoops element_loops_##name;                   \
    extern const SourceLoops source_loops_##name;                     \
    extern const ImageLoops image_loops_##name;                       \
    extern const DepthwiseLoops depthwise_loops_##name;               \
    extern const AttentionLoops attention_loops_##name;               \
    extern const CellLoops cell_loops_##name;                         \
    extern const WinogradLoops winograd_loops_##name[WINOGRAD_FORMS]; \
    static const Isa isa_##name = {#name,                             \
                                   is_available,                      \
                                   blas_from,                         \
                                   &matrix_loops_##name,              \
                                   &pack_loops_##name,                \
                                   &row_loops_##name,                 \
                                   &element_loops_##name,             \
                                   &source_loops_##name,              \
                                   &image_loops_##name,               \
                                   &depthwise_loops_##name,           \
                                   &attention_loops_##name,           \
                                   &cell_loops_##name,                \
                                   winograd_loops_##name}

// The one that KILN_ISA names, else the best that this processor has.
const Isa *isa_choose(Error *error);
