// The inner loops of the CPU back end. They are written once, in vector/, and compiled for each
// instruction set; the kernels around them cut up the work and are compiled once.
#pragma once

#include "core/graph/op_table.h"

enum {
    SLIVER = 6,      // rows of the micro-kernel
    MOST_LANES = 16, // of any instruction set
    LOOP_BLOCK = 4 * MOST_LANES,
    MOST_ARGUMENTS = 4, // of an elementwise loop
};

// C(m, n) = bias[n] + sum over k of A(m, k) * B(k, n), where
//     A(m, k) = a[a_rows[m] + a_steps[k]]
//     B(k, n) = b[n / panel_width * b_panel + k * panel_width + n % panel_width]
//     C(m, n) = c[c_rows[m] + n]
// Since A is addressed through two tables, it can be a strided matrix, a transposed one, or the
// patches of an image.
typedef struct {
    int64_t rows, columns, depth;
    const float *a;
    const int64_t *a_rows, *a_steps;
    const float *b;
    int64_t b_panel;
    float *c;
    const int64_t *c_rows;
    const float *bias; // may be NULL
    bool accumulate;   // add to C instead
    bool depthwise;    // each column has an A of its own, which starts at a + n
} Block;

// X(k, n) = data[rows[k] + n * column_stride]
typedef struct {
    const float *data;
    const int64_t *rows;
    int64_t depth, columns, column_stride;
} Unpacked;

typedef struct {
    int panel_width;
    void (*multiply)(const Block *block);
    // Lays a matrix out as B, with b_panel = depth * panel_width. `to` is aligned.
    void (*pack_b)(float *to, const Unpacked *from);
    // Copies the block's A to to[m / SLIVER * SLIVER * depth + k * SLIVER + m % SLIVER].
    void (*pack_a)(float *to, const Block *block);
    // to[j * to_stride + i] = from[i * from_stride + j], for any elements of four bytes.
    void (*transpose)(float *to, int64_t to_stride, const float *from, int64_t from_stride,
                      int64_t rows, int64_t columns);
    // That many steps of a whole micro-kernel with no memory to read, for measuring the peak.
    float (*spin)(int64_t steps);
} MatrixLoops;

// An argument of an elementwise loop: an array, or one value repeated LOOP_BLOCK times.
typedef struct {
    const float *data;
    int64_t moves; // 1 for an array, 0 for a repeated value
} Stream;

// `out` may be one of the arguments.
typedef void ElementLoop(float *out, const Stream *x, int64_t count);

// Folds a dense tile into totals[row * row_stride + column * column_stride].
typedef void ReductionLoop(double *totals, int64_t row_stride, int64_t column_stride,
                           const float *tile, int64_t rows, int64_t columns);

typedef struct {
    // NULL for an op that the back end does not know.
    ElementLoop *(*element_loop)(const Op *op);
    ReductionLoop *(*reduction_loop)(const Op *op);
    // One loop that does what `outer` does with the result of `inner` as that argument, or NULL. It
    // takes the arguments of `inner`, and then the others of `outer`.
    ElementLoop *(*joined_loop)(ElementLoop *outer, int argument, ElementLoop *inner);
    // Fills a dense tile from an input of any type and strides.
    void (*load)(float *tile, const void *from, DType dtype, int64_t row_stride,
                 int64_t column_stride, int64_t rows, int64_t columns);
    // op_random's numbers for the elements first, first + step, ...
    void (*random)(float *out, int64_t count, uint64_t key, uint64_t first, uint64_t step);
} ElementLoops;

// Each computes row `row` of the N * H rows of its result. Views are an instruction's, in order.
typedef struct {
    void (*max_pool)(const Pooling *pooling, const View *views, int64_t row);
    void (*max_pool_grad)(const Pooling *pooling, const View *views, int64_t row);
    // `taps` has a table for the height and one for the width.
    void (*resample)(Taps *const *taps, const View *views, int64_t row);
    void (*resample_transposed)(Taps *const *taps, const View *views, int64_t row);
} ImageLoops;

typedef struct {
    // x = softmax(x * scale), for a positive scale; returns the logsumexp. All -inf gives zeros.
    float (*softmax)(float *x, int64_t count, float scale);
    // Turns scores into probabilities, and the gradient of those into that of the scores.
    void (*softmax_grad)(float *scores, float *gradient, int64_t count, float scale,
                         float logsumexp, float expected);
    float (*dot)(const float *a, const float *b, int64_t count);
} RowLoops;

// A square of vectors over channels, row by row, and the square that it is transformed into.
typedef struct {
    float *from[36], *to[36];
    int64_t channels;
    int64_t to_panel;  // if not 0, the channels of `to` are columns of a B with that b_panel
    const float *bias; // added by to_result; may be NULL
} Patches;

typedef struct {
    int64_t tile; // the side of a tile of the result; that of its points is 2 more
    void (*from_image)(const Patches *), (*from_filter)(const Patches *),
        (*to_result)(const Patches *);
    // The transposes of the last two, for the filter's gradient.
    void (*from_result)(const Patches *), (*to_filter)(const Patches *);
} WinogradLoops;

typedef struct {
    const char *name;
    bool (*available)(void);
    int64_t blas_from; // the size of B from which a matmul is faster on OpenBLAS
    const MatrixLoops *matrix;
    const ElementLoops *element;
    const ImageLoops *image;
    const RowLoops *row;
    const WinogradLoops *winograd; // for tiles of 2, and of 4
} Isa;

// Defines `const Isa isa_NAME` from the objects that were compiled with -DISA=NAME.
#define DEFINE_ISA(name, is_available, blas_from)         \
    extern const MatrixLoops matrix_loops_##name;         \
    extern const ElementLoops element_loops_##name;       \
    extern const ImageLoops image_loops_##name;           \
    extern const RowLoops row_loops_##name;               \
    extern const WinogradLoops winograd_loops_##name[2];  \
    static const Isa isa_##name = {#name,                 \
                                   is_available,          \
                                   blas_from,             \
                                   &matrix_loops_##name,  \
                                   &element_loops_##name, \
                                   &image_loops_##name,   \
                                   &row_loops_##name,     \
                                   winograd_loops_##name}

// The one that KILN_ISA names, else the best that this processor has.
const Isa *isa_choose(Error *error);
