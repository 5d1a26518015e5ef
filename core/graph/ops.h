// The functions that build nodes. Arithmetic is in float32 and broadcasts as NumPy does; int32
// holds indices and uint8 raw pixels. Negative axes count from the end. Images are [N, C, H, W].
//
// Name axes, not sizes. Code that takes the batch size or a length from k_dim exports with that
// size fixed; k_size and the *_like ops keep it dynamic.
#pragma once

#include "core/graph/graph.h"

typedef struct {
    int count;
    int items[MAX_RANK];
} Axes;

#define AXES(...) ((Axes){(int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int)), {__VA_ARGS__}})

// The axes of `x` from `first` to the last.
Axes k_axes_from(Tensor x, int first);

// Sources.

Tensor k_scalar(Graph *graph, double value);
// A copy of a host array, as float32.
Tensor k_array(Graph *graph, Array array);
// The product of the sizes of `axes`, as a scalar.
Tensor k_size(Tensor x, Axes axes);
// 0, 1, 2, ... along `axis`; the other axes have size 1.
Tensor k_iota_like(Tensor x, int axis);
// Uniform in [0, 1), in the shape of `x`. `counter` is int32 [3]: the low and high halves of a key
// for this seed and step, and the index of x[0] in the whole batch. `stream` tells layers apart.
// An element's number depends on these and its logical index alone.
Tensor k_random_like(Tensor x, Tensor counter, uint64_t stream);
// The same for a shape, and standard normal numbers likewise.
Tensor k_uniform(Shape shape, Tensor counter, uint64_t stream);
Tensor k_normal(Shape shape, Tensor counter, uint64_t stream);

// Elementwise. NaN passes through all but the comparisons, k_sign, and the branch of k_where that
// is not taken.

Tensor k_float(Tensor x); // from any type
Tensor k_int(Tensor x);   // int32, from whole numbers
// To the nearest value that float16 or bfloat16 has. The gradient passes as it is.
Tensor k_round(Tensor x, DType dtype);
Tensor k_stop_gradient(Tensor x);
Tensor k_neg(Tensor x);
Tensor k_abs(Tensor x);
Tensor k_sign(Tensor x);
Tensor k_square(Tensor x);
Tensor k_sqrt(Tensor x);
Tensor k_rsqrt(Tensor x);
Tensor k_exp(Tensor x);
Tensor k_log(Tensor x);
Tensor k_erf(Tensor x);
Tensor k_floor(Tensor x); // no gradient
Tensor k_sin(Tensor x);
Tensor k_cos(Tensor x);
Tensor k_add(Tensor a, Tensor b);
Tensor k_sub(Tensor a, Tensor b);
Tensor k_mul(Tensor a, Tensor b);
Tensor k_div(Tensor a, Tensor b);
Tensor k_add_scalar(Tensor x, double value);
Tensor k_mul_scalar(Tensor x, double value);
// A tie shares the gradient evenly.
Tensor k_maximum(Tensor a, Tensor b);
Tensor k_minimum(Tensor a, Tensor b);
Tensor k_clamp(Tensor x, double low, double high); // at a bound, all of the gradient passes
// Comparisons give 1 or 0, and no gradient.
Tensor k_less(Tensor a, Tensor b);
Tensor k_less_equal(Tensor a, Tensor b);
Tensor k_equal(Tensor a, Tensor b);
Tensor k_is_finite(Tensor x);
// `a` where the condition is not 0, else `b`.
Tensor k_where(Tensor condition, Tensor a, Tensor b);

// Activations.

Tensor k_relu(Tensor x);
Tensor k_leaky_relu(Tensor x, double negative_slope);
Tensor k_sigmoid(Tensor x);
Tensor k_tanh(Tensor x);
Tensor k_silu(Tensor x);
Tensor k_gelu(Tensor x, bool tanh_approximation);
Tensor k_softplus(Tensor x); // log(1 + exp(x)), without overflow

// Reductions keep their axes, with size 1.

Tensor k_sum(Tensor x, Axes axes);
Tensor k_mean(Tensor x, Axes axes);
Tensor k_max(Tensor x, Axes axes);
Tensor k_argmax(Tensor x, int axis); // int32; the first of equals
Tensor k_sum_all(Tensor x);          // a scalar
// Sums away the axes along which `shape` would be broadcast to the shape of `x`.
Tensor k_sum_to(Tensor x, Shape shape);

// Structure, for any type.

// Replaces `count` axes, from `axis` on, by `sizes`, of which one may be -1.
Tensor k_reshape_axes(Tensor x, int axis, int count, Shape sizes);
Tensor k_reshape(Tensor x, Shape shape);
Tensor k_flatten(Tensor x, int first, int last);
Tensor k_unflatten(Tensor x, int axis, Shape sizes);
Tensor k_squeeze(Tensor x, int axis);
Tensor k_unsqueeze(Tensor x, int axis);
Tensor k_permute(Tensor x, Axes order);
Tensor k_transpose(Tensor x, int a, int b);
Tensor k_broadcast(Tensor x, Shape shape);
Tensor k_broadcast_like(Tensor x, Tensor like);
// `length` entries of `axis` from `start`, which counts from the end if negative.
Tensor k_slice(Tensor x, int axis, int64_t start, int64_t length);
// The first entries of `axis`, as many as `like` has along `like_axis`.
Tensor k_slice_like(Tensor x, int axis, Tensor like, int like_axis);
// `count` entries of axis 0 from `start`, an int32 scalar that is clamped to fit. No gradient.
Tensor k_rows(Tensor x, Tensor start, int64_t count);
// Cuts `axis` into `count` equal parts.
void k_split(Tensor x, int axis, int count, Tensor *parts);
Tensor k_concat(const Tensor *parts, int count, int axis);
// table: [rows, ...]; indices: int32 -> [indices..., ...]. An index out of range gives zeros.
Tensor k_gather(Tensor table, Tensor indices);
// table: [batch, capacity, ...], with `rows` in place of each sample's from `starts`, int32
// [batch], on, as far as they fit. Written back to its variable, the table is not copied. No
// gradient.
Tensor k_put(Tensor table, Tensor rows, Tensor starts);

// Heavy ops. Every `bias` may be NULL.

// a: [..., M, K]; b: [..., K, N], with equal leading axes; bias: [N].
Tensor k_matmul(Tensor a, Tensor b, Tensor bias);
// x: [..., in]; weight: [out, in]; bias: [out].
Tensor k_linear(Tensor x, Tensor weight, Tensor bias);

// Pairs are {height, width}. A stride, dilation or group count of 0 means 1.
typedef struct {
    int stride[2], dilation[2];
    int pad_before[2], pad_after[2];
    int output_padding[2]; // transposed only
    int groups;
} Convolution;

// weight: [out, in / groups, height, width].
Tensor k_conv2d(Tensor x, Tensor weight, Tensor bias, Convolution convolution);
// weight: [in, out / groups, height, width].
Tensor k_conv_transpose2d(Tensor x, Tensor weight, Tensor bias, Convolution convolution);

// A stride of 0 means the kernel's size, and a dilation of 0 means 1.
typedef struct {
    int kernel[2], stride[2], padding[2];
    int dilation[2]; // max only
    bool ceil_mode;
    bool count_include_pad; // average only
} Pooling;

Tensor k_max_pool2d(Tensor x, Pooling pooling);
Tensor k_avg_pool2d(Tensor x, Pooling pooling);

// As torch.nn.functional.interpolate: give either `size` or `scale`.
typedef struct {
    int size[2];
    double scale[2];
    bool bilinear; // else nearest
    bool align_corners;
} Resizing;

Tensor k_resize(Tensor x, Resizing resizing);

// Fused ops. The `weight` and `bias` of a norm may be NULL.

// x: [N, C, ...], by its own statistics. Results 1 and 2 are the mean and the biased variance, in
// the shape [1, C, 1, ...]; they carry no gradient.
Tensor k_batch_norm(Tensor x, Tensor weight, Tensor bias, double eps);
// The same by the statistics of all ranks' samples. Result 3 counts their values per channel.
Tensor k_batch_norm_across_ranks(Tensor x, Tensor weight, Tensor bias, double eps);
// Replaces each value by its sum over the ranks, which must all do so. It carries no gradient.
void k_all_reduce(Tensor *values, int count);
// A batch norm by given statistics, of shape [C].
Tensor k_batch_norm_with(Tensor x, Tensor weight, Tensor bias, Tensor mean, Tensor variance,
                         double eps);
Tensor k_group_norm(Tensor x, int groups, Tensor weight, Tensor bias, double eps);
// Over the last `rank` axes, whose shape the weight and bias have.
Tensor k_layer_norm(Tensor x, int rank, Tensor weight, Tensor bias, double eps);

Tensor k_logsumexp(Tensor x, int axis); // keeps the axis
Tensor k_softmax(Tensor x, int axis);
Tensor k_log_softmax(Tensor x, int axis);
// -log_softmax(logits)[target] per item. `target` is int32, in the shape of the logits without
// `axis`, as is the result. A target out of range gives 0 and no gradient.
Tensor k_cross_entropy(Tensor logits, Tensor target, int axis);

// x: [batch, time, heads, depth]. Turns features i and i + depth / 2 of each head by an angle,
// whose `cos` and `sin` are [batch, time, depth / 2] and get no gradient.
Tensor k_rotary(Tensor x, Tensor cos, Tensor sin, bool backwards);

// The tensors are optional and int32. A query that sees no key gives zeros.
typedef struct {
    bool causal;         // query i sees the keys up to query_offset + i
    double scale;        // positive, or 0 for 1 / sqrt(depth)
    Tensor segments;     // [batch, keys]; query i sees the segment of key query_offset + i alone
    Tensor query_offset; // [batch]
    Tensor key_length;   // [batch]; later keys are not seen
} Attention;

// q: [batch, queries, heads, depth] -> the same; k, v: [batch, keys, key heads, depth]. Each key
// head serves heads / key heads neighbouring query heads.
Tensor k_attention(Tensor q, Tensor k, Tensor v, Attention attention);
