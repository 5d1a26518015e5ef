// The built-in ops, with their attributes and inputs, for back ends and exporters. Axes in
// attributes count from the front, and defaults are filled in. A `?` marks an input that may be
// NULL.
#pragma once

#include "core/graph/image_ops.h"
#include "core/graph/op.h"

// Known to the compiler.
extern const Op op_read;     // Variable *
extern const Op op_result;   // int, the index; (node)
extern const Op op_constant; // double; a scalar
extern const Op op_concat;   // int, the axis; (parts...)

// ops/pointwise.c and ops/activation.c. Those of the last line have only an expansion.
extern const Op op_float, op_neg, op_abs, op_sign, op_sqrt, op_exp, op_log, op_erf;
extern const Op op_floor, op_sin, op_cos;
extern const Op op_add, op_sub, op_mul, op_div, op_maximum, op_minimum;
extern const Op op_less, op_less_equal, op_equal, op_where;
extern const Op op_relu, op_sigmoid, op_tanh;
extern const Op op_leaky_relu /* double */, op_silu, op_gelu /* bool, tanh */, op_softplus;

// ops/rounding.c
extern const Op op_round_bfloat16, op_round_float16;

// The type that the op rounds to; float32 for any other op.
DType rounded_type(const Op *op);

// ops/source.c
extern const Op op_size;      // unsigned, a mask of axes; (x)
extern const Op op_iota_like; // int, the axis; (x)
extern const Op op_iota;      // int64_t, the length; ()
extern const Op op_random;    // uint64_t, the stream; (x, counter)

// The key of one layer's random numbers for one step.
uint64_t random_stream_key(const int32_t *counter, uint64_t stream);

// op_random's number for the element at `index` in the whole batch is the top 24 bits of
// RANDOM_HASH(low half of index, low half of key, high half of key + high half of index), over
// 2^24. It is a macro so that it serves uint32_t and vectors of them alike.
#define RANDOM_MIX(x) \
    ((x) ^= (x) >> 16, (x) *= 0x21f0aaadU, (x) ^= (x) >> 15, (x) *= 0x735a2d97U, (x) ^= (x) >> 15)
#define RANDOM_HASH(x, first, second) \
    ((x) += (first), RANDOM_MIX(x), (x) ^= (second), RANDOM_MIX(x))

// ops/reduce.c
extern const Op op_sum, op_max; // unsigned, a mask of axes
extern const Op op_argmax;      // int, the axis

// ops/all_reduce.c. Unless it waits, its results are ready only after the next one that does.
extern const Op op_all_reduce; // bool, whether it waits; (values...) -> their sums

// ops/reshape.c, ops/slice.c and ops/indexing.c
typedef struct {
    int axis, count;
    Shape sizes; // may hold one -1
} Reshape;

typedef struct {
    int64_t axis, start, length; // `start` may be negative
} Slice;

typedef struct {
    int axis, like_axis;
} SliceLike;

typedef struct {
    int axis, count;
} EqualParts;

extern const Op op_stop_gradient;
extern const Op op_copy;           // the same values in another layout
extern const Op op_reshape;        // Reshape
extern const Op op_permute;        // Axes
extern const Op op_broadcast;      // Shape
extern const Op op_broadcast_like; // (x, like)
extern const Op op_slice;          // Slice
extern const Op op_slice_like;     // SliceLike; (x, like)
extern const Op op_split;          // EqualParts; one result per part
extern const Op op_rows;           // int64_t, the count; (x, start)
extern const Op op_int;            // (x)
extern const Op op_gather;         // (table, indices)
extern const Op op_put;            // (table, rows, starts)
extern const Op op_scatter_add;    // int64_t, the table's rows; (values, indices)

// ops/matmul.c and ops/convolution.c
typedef struct {
    Convolution convolution;
    int kernel[2];
} FilterGradient;

extern const Op op_matmul;           // (a, b, bias?)
extern const Op op_matmul_half;      // the same for matrices, of which b is bfloat16
extern const Op op_linear;           // (x, weight, bias?)
extern const Op op_conv;             // Convolution; (x, weight, bias?)
extern const Op op_conv_transpose;   // Convolution; (x, weight, bias?); also conv's data gradient
extern const Op op_conv_filter_grad; // FilterGradient; (x, gradient of the output)

// ops/max_pool.c
typedef struct {
    Pooling pooling;
    int size[2]; // of the pooled input
} PoolGradient;

extern const Op op_max_pool;      // Pooling; result 1 is each winner's int32 index in its window
extern const Op op_max_pool_grad; // PoolGradient; (gradient, winners)

// ops/resample.c. Average pooling and resizing are both a linear map along the height and another
// along the width, and their gradients are the transposed maps.
typedef struct {
    bool is_pooling;
    Pooling pooling;
    Resizing resizing;
    bool transposed;
    int source_size[2]; // if transposed: the result's height and width
} Resample;

extern const Op op_resample; // Resample

// Along one axis (0 or 1) of the untransposed map, entry `index` of the `outputs` is a sum of
// `count` neighbours among the `inputs`, from `first` on. The first has the weight `first_weight`
// and each other one `weight`.
typedef struct {
    int64_t first, count;
    double first_weight, weight;
} Taps;

Taps resample_taps(const Resample *resample, int axis, int64_t inputs, int64_t outputs,
                   int64_t index);

// ops/picture.c
extern const Op op_warp;  // Warp; (x, maps)
extern const Op op_frame; // Framing

// ops/norm.c
typedef enum { NORM_BATCH, NORM_GROUP, NORM_LAYER } NormKind;

typedef struct {
    NormKind kind;
    int count; // of groups, or of a layer norm's axes
    double eps;
    bool across_ranks; // a batch norm, whose last result is then the count of values per channel
} Norm;

extern const Op op_norm;            // Norm; (x, weight?, bias?) -> y, mean, variance
extern const Op op_batch_norm_with; // double, eps; (x, weight?, bias?, mean, variance)

// ops/softmax.c
extern const Op op_logsumexp, op_softmax, op_log_softmax; // int, the axis
extern const Op op_cross_entropy; // int, the axis; (logits, target) -> loss, logsumexp

// ops/rotary.c
extern const Op op_rotary; // bool, backwards; (x, cos, sin)

// ops/attention.c
typedef struct {
    double scale;
    bool causal;
} AttentionRule;

enum {
    ATTENTION_Q,
    ATTENTION_K,
    ATTENTION_V,
    ATTENTION_SEGMENTS,     // ?
    ATTENTION_QUERY_OFFSET, // ?
    ATTENTION_KEY_LENGTH,   // ?
    ATTENTION_Y,            // these three are inputs of the gradient alone
    ATTENTION_LOGSUMEXP,
    ATTENTION_SEED,
};

extern const Op op_attention;      // AttentionRule; -> y, logsumexp [batch, heads, queries]
extern const Op op_attention_grad; // AttentionRule; -> the gradients of q, k and v
