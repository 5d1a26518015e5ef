// Most sizes are primes, so that every loop has a tail. The larger cases are there to be shared out
// among threads and cut into several blocks.
#include "tests/backends/op_cases.h"

#include "core/graph/image_ops.h"
#include "core/graph/recurrence.h"

#include <math.h>

static Tensor unary(const OpCase *c, const Tensor *x) {
    return c->unary(x[0]);
}
static Tensor binary(const OpCase *c, const Tensor *x) {
    return c->binary(x[0], x[1]);
}
static Tensor along(const OpCase *c, const Tensor *x) {
    return c->along(x[0], c->number);
}
static Tensor over(const OpCase *c, const Tensor *x) {
    return c->over(x[0], c->axes);
}
static Tensor clamp(Tensor x) {
    return k_clamp(x, -0.5, 1);
}

static Tensor leaky_relu(Tensor x) {
    return k_leaky_relu(x, 0.2);
}
static Tensor gelu_erf(Tensor x) {
    return k_gelu(x, false);
}
static Tensor gelu_tanh(Tensor x) {
    return k_gelu(x, true);
}

static Tensor where(const OpCase *c, const Tensor *x) {
    return k_where(k_less(x[0], k_scalar(x[0]->graph, 0)), x[1], x[2]);
}

static Tensor compare_indices(const OpCase *c, const Tensor *x) {
    return c->binary(k_float(x[0]), k_float(x[1]));
}

static Tensor products_and_sums(const OpCase *c, const Tensor *x) {
    Tensor sum = k_add(k_mul(x[0], x[1]), x[2]), difference = k_sub(k_mul(sum, x[1]), x[0]);
    return k_sub(x[2], k_mul(difference, x[0]));
}

static Tensor optimizer_like(const OpCase *c, const Tensor *x) {
    Tensor average = k_add(k_mul(x[0], x[2]), k_mul_scalar(x[1], 0.1));
    Tensor step = k_div(average, k_add(k_sqrt(x[1]), x[2]));
    return k_sub(k_mul_scalar(x[0], 0.9), k_mul(step, x[2]));
}

static Tensor sizes_and_counters(const OpCase *c, const Tensor *x) {
    Tensor literal =
        k_array(x[0]->graph, (Array){DTYPE_I32, SHAPE(3, 1, 1), (int32_t[]){4, -2, 7}});
    Tensor counted = k_div(k_broadcast_like(k_iota_like(x[0], 1), x[0]), k_size(x[0], AXES(0, -1)));
    return k_mul(k_add(counted, literal), x[0]);
}

static Tensor sum_of_a_constant(const OpCase *c, const Tensor *x) {
    return k_mul(x[0], k_sum(k_broadcast_like(k_scalar(x[0]->graph, 0.5), x[0]), AXES(0)));
}

static Tensor warp(const OpCase *c, const Tensor *x) {
    Warp options = {x[0]->dtype == DTYPE_F32, (PadMode)c->number, -3};
    return k_stop_gradient(k_float(k_warp(x[0], x[1], options)));
}

static Tensor frame(const OpCase *c, const Tensor *x) {
    return k_frame(x[0], &(Framing){2, {{FRAME_COVER, {9, 9}}, {FRAME_CENTER_CROP, {7, 8}}}});
}

static Tensor random_like(const OpCase *c, const Tensor *x) {
    return k_random_like(x[0], x[1], 77);
}

static Tensor whole_numbers(Tensor x) {
    return k_int(k_mul_scalar(k_sign(x), 70001));
}

static Tensor flatten(Tensor x) {
    return k_flatten(x, 1, -1);
}

static Tensor reshapes(Tensor x) {
    return k_squeeze(k_unsqueeze(k_unflatten(k_transpose(x, 0, 1), 0, SHAPE(-1, 3)), 2), 2);
}

static Tensor slices(const OpCase *c, const Tensor *x) {
    return k_slice_like(k_slice(k_slice(x[0], 1, 2, 9), -1, -5, 4), 0, x[1], 0);
}

static Tensor split_and_join(const OpCase *c, const Tensor *x) {
    Tensor parts[3];
    k_split(x[0], c->number, 3, parts);
    return k_concat((Tensor[]){parts[2], x[0], parts[0]}, 3, c->number);
}

static Tensor rows(const OpCase *c, const Tensor *x) {
    return k_rows(x[0], x[1], 5);
}

static Tensor matmul(const OpCase *c, const Tensor *x) {
    return k_matmul(c->number & 1 ? k_transpose(x[0], -1, -2) : x[0],
                    c->number & 2 ? k_transpose(x[1], -1, -2) : x[1], x[2]);
}

static Tensor matmul_with_one_bias(const OpCase *c, const Tensor *x) {
    return k_matmul(x[0], x[1], k_broadcast(x[2], SHAPE(k_dim(x[1], 1))));
}

static Tensor linear(const OpCase *c, const Tensor *x) {
    return k_linear(x[0], x[1], x[2]);
}
static Tensor conv(const OpCase *c, const Tensor *x) {
    return k_conv2d(x[0], x[1], x[2], c->convolution);
}
static Tensor deconv(const OpCase *c, const Tensor *x) {
    return k_conv_transpose2d(x[0], x[1], x[2], c->convolution);
}
static Tensor max_pool(const OpCase *c, const Tensor *x) {
    return k_max_pool2d(x[0], c->pooling);
}
static Tensor avg_pool(const OpCase *c, const Tensor *x) {
    return k_avg_pool2d(x[0], c->pooling);
}
static Tensor resize(const OpCase *c, const Tensor *x) {
    return k_resize(x[0], c->resizing);
}
static Tensor batch_norm(const OpCase *c, const Tensor *x) {
    return k_batch_norm(x[0], x[1], x[2], 1e-5);
}
static Tensor batch_norm_across_ranks(const OpCase *c, const Tensor *x) {
    return k_batch_norm_across_ranks(x[0], x[1], x[2], 1e-5);
}
static Tensor batch_norm_with(const OpCase *c, const Tensor *x) {
    return k_batch_norm_with(x[0], x[1], x[2], x[3], x[4], 1e-5);
}
static Tensor group_norm(const OpCase *c, const Tensor *x) {
    return k_group_norm(x[0], c->number, x[1], x[2], 1e-5);
}
static Tensor layer_norm(const OpCase *c, const Tensor *x) {
    return k_layer_norm(x[0], c->number, x[1], x[2], 1e-5);
}
static Tensor cross_entropy(const OpCase *c, const Tensor *x) {
    return k_cross_entropy(x[0], x[1], c->number);
}

static Tensor rotary(const OpCase *c, const Tensor *x) {
    Tensor angles = k_float(x[1]);
    return k_rotary(x[0], k_cos(angles), k_sin(angles), c->number);
}

static Tensor put(const OpCase *c, const Tensor *x) {
    return k_put(k_stop_gradient(k_neg(x[0])), k_stop_gradient(x[1]), x[2]);
}

static Tensor linear_by_halves(const OpCase *c, const Tensor *x) {
    Tensor weight = k_float(x[1]);
    Tensor y = k_linear(x[0], c->number ? k_transpose(weight, 0, 1) : weight, x[2]);
    return k_add(y, k_sum_all(k_gather(weight, x[3])));
}

static Tensor attention(const OpCase *c, const Tensor *x) {
    return k_attention(x[0], x[1], x[2], (Attention){c->number, 0, x[3], x[4], x[5]});
}

static Tensor packed_attention(const OpCase *c, const Tensor *x) {
    Tensor qkv[3];
    k_split(x[0], 2, 3, qkv);
    return k_attention(qkv[0], qkv[1], qkv[2], (Attention){.causal = true, .scale = 0.4});
}

static void fill_documents(const Init *init, uint64_t key, Array array) {
    for (int64_t i = 0; i < shape_count(array.shape); i++)
        ((int32_t *)array.data)[i] = (int32_t)i / 50;
}

// Each 50 tokens attend among themselves, so whole tiles are hidden.
static Tensor documents(const OpCase *c, const Tensor *x) {
    Variable *variable =
        store_add(store_new(x[0]->graph->arena, 0),
                  (Variable){"segments", DTYPE_I32, SHAPE(2, 229), .init = {fill_documents}});
    return k_attention(x[0], x[0], x[0], (Attention){.segments = k_read(x[0]->graph, variable)});
}

// Small weights keep the gates from saturating. The lowest bit of `number` is the cell, and the
// next reverses it.
static Tensor recurrence(const OpCase *c, const Tensor *x) {
    Tensor weight = k_mul_scalar(x[1], 1 / sqrt((double)k_dim(x[1], 1)));
    Tensor projected = x[3] ? k_linear(x[0], k_mul_scalar(x[3], 0.3), NULL) : x[0];
    return k_recurrence(projected, weight, x[2], (Recurrence){c->number & 1, c->number >> 1});
}

static Tensor recurrence_of_time_first(const OpCase *c, const Tensor *x) {
    return recurrence(c, (Tensor[]){k_transpose(x[0], 0, 1), x[1], x[2], NULL});
}

static Tensor convolutional_block(const OpCase *c, const Tensor *x) {
    Tensor y = k_conv2d(x[0], x[1], NULL, (Convolution){.pad_before = {1, 1}, .pad_after = {1, 1}});
    y = k_avg_pool2d(k_silu(k_batch_norm(y, x[2], x[3], 1e-5)), (Pooling){{2, 2}});
    return k_linear(k_flatten(y, 1, -1), x[4], NULL);
}

static Tensor frozen_block(const OpCase *c, const Tensor *x) {
    Tensor y = (c->number ? k_conv_transpose2d : k_conv2d)(x[0], x[1], c->number ? NULL : x[3],
                                                           (Convolution){0});
    Graph *graph = y->graph;
    Tensor counts = k_array(
        graph, (Array){DTYPE_I32, SHAPE(13), (int32_t[]){1, 2, 3, 4, 5, 6, 7, 8, 9, 8, 7, 6, 5}});
    return k_batch_norm_with(y, k_sqrt(counts), x[2], k_neg(counts), counts, 1e-5);
}

static Tensor transformer_block(const OpCase *c, const Tensor *x) {
    Tensor y = k_gather(x[0], x[1]), qkv[3];
    Tensor mixed = k_mul_scalar(k_linear(k_layer_norm(y, 1, x[3], NULL, 0.1), x[2], NULL), 0.2);
    k_split(k_unflatten(mixed, 2, SHAPE(6, 7)), 2, 3, qkv);
    Tensor seen = k_flatten(k_attention(qkv[0], qkv[1], qkv[2], (Attention){.causal = true}), 2, 3);
    y = k_add(y, k_mul(k_gelu(seen, true), k_random_like(seen, x[5], 3)));
    return k_cross_entropy(k_linear(y, x[0], NULL), x[4], -1);
}

static Tensor residual_block(const OpCase *c, const Tensor *x) {
    Tensor y = k_conv2d(k_tanh(x[0]), x[1], NULL, (Convolution){0});
    y = k_add(x[0], k_silu(k_batch_norm(y, x[2], x[3], 1e-5)));
    return k_conv2d(y, x[1], NULL, (Convolution){0});
}

static Tensor normed_layers(const OpCase *c, const Tensor *x) {
    Tensor y = x[0], weight = k_mul_scalar(x[1], 0.1);
    for (int layer = 0; layer < 2; layer++)
        y = k_add(y, k_linear(k_layer_norm(y, 1, x[2], x[3], 0.1), weight, x[3]));
    return y;
}

static Tensor sums_both_ways(Tensor x) {
    Tensor down = k_sum(x, AXES(0));
    return k_add(k_mul(k_tanh(x), k_sum(x, AXES(1))), k_exp(k_mul_scalar(down, 0.1)));
}

static Tensor last_projection(const OpCase *c, const Tensor *x) {
    return k_cross_entropy(k_linear(k_mul_scalar(x[0], 0.2), x[1], NULL), x[2], -1);
}

// clang-format off
#define DIMS(...) {sizeof((int[]){__VA_ARGS__}) / sizeof(int), {__VA_ARGS__}}
#define X(...) {NORMAL, DIMS(__VA_ARGS__)}
#define POS(...) {POSITIVE, DIMS(__VA_ARGS__)}
#define NHWC(...) {CHANNELS_LAST, DIMS(__VA_ARGS__)}
#define W(...) {FILTER, DIMS(__VA_ARGS__)}
#define INT(limit, ...) {INDICES, DIMS(__VA_ARGS__), limit}
#define NONE {ABSENT}
#define UNARY(function, input) {#function, unary, {input(7, 131)}, .unary = (function)}
#define BINARY(function) {#function, binary, {X(3, 5, 67), POS(5, 1)}, .binary = (function)}
#define PAD(height, width) .pad_before = {height, width}, .pad_after = {height, width}

const OpCase op_cases[] = {
    UNARY(k_neg, X), UNARY(k_abs, X), UNARY(k_sign, X), UNARY(k_square, X), UNARY(k_sqrt, POS),
    UNARY(k_rsqrt, POS), UNARY(k_exp, X), UNARY(k_log, POS), UNARY(k_erf, X), UNARY(k_floor, X), UNARY(k_sin, X), UNARY(k_cos, X), UNARY(k_relu, X),
    UNARY(k_sigmoid, X), UNARY(k_tanh, X), UNARY(k_silu, X), UNARY(k_softplus, X),
    UNARY(leaky_relu, X), UNARY(gelu_erf, X), UNARY(gelu_tanh, X), UNARY(k_is_finite, X),
    UNARY(clamp, X), UNARY(k_stop_gradient, X), UNARY(k_sum_all, X),
    BINARY(k_add), BINARY(k_sub), BINARY(k_mul), BINARY(k_div), BINARY(k_maximum), BINARY(k_minimum),
    {"less", compare_indices, {INT(3, 7, 37), INT(3, 37)}, .binary = k_less},
    {"less or equal", compare_indices, {INT(3, 7, 37), INT(3, 7, 1)}, .binary = k_less_equal},
    {"equal", compare_indices, {INT(3, 7, 37), INT(3, 1)}, .binary = k_equal},
    {"pixels to floats", unary, {{PIXELS, DIMS(3, 1031)}}, .unary = k_float},
    {"where", where, {X(5, 1, 19), X(7, 19), X(5, 7, 1)}},
    {"fused products", products_and_sums, {X(53, 1201), X(1201), X(53, 1)}},
    UNARY(sums_both_ways, X),
    {"fused roots", optimizer_like, {X(5003), POS(5003), {POSITIVE}}},
    {"mixed layouts", binary, {NHWC(5, 19, 23, 29), X(5, 19, 23, 29)}, .binary = k_mul},
    {"per channel", binary, {NHWC(5, 19, 23, 29), X(19, 1, 1)}, .binary = k_mul},
    {"scalars", binary, {{NORMAL}, {POSITIVE}}, .binary = k_div},
    {"sizes and counters", sizes_and_counters, {X(3, 11, 5)}},
    {"sum of a constant", sum_of_a_constant, {X(13, 71)}},
    {"random", random_like, {X(7, 5003), INT(1 << 30, 3)}},
    {"random, channels last", random_like, {NHWC(3, 19, 23, 29), INT(1 << 30, 3)}},

    {"sum of rows", over, {X(97, 601)}, .over = k_sum, .axes = {1, {1}}},
    {"sum of columns", over, {X(601, 97)}, .over = k_sum, .axes = {1, {0}}},
    {"sum over the batch", over, {X(3, 37, 41)}, .over = k_sum, .axes = {1, {0}}},
    {"mean per channel", over, {NHWC(5, 19, 23, 29)}, .over = k_mean, .axes = {3, {0, 2, 3}}},
    {"mean per image", over, {X(5, 19, 7, 3)}, .over = k_mean, .axes = {2, {-2, -1}}},
    {"sum over an axis of one", over, {X(5, 1, 7)}, .over = k_sum, .axes = {1, {1}}},
    {"long sum of columns", over, {X(4100, 12)}, .over = k_sum, .axes = {1, {0}}},
    {"max of long rows", over, {X(2, 40004)}, .over = k_max, .axes = {1, {1}}},
    {"max of rows", over, {X(61, 601)}, .over = k_max, .axes = {1, {1}}},
    {"max of a middle axis", over, {X(31, 13, 97)}, .over = k_max, .axes = {1, {1}}},
    {"argmax of rows", along, {X(131, 97)}, .along = k_argmax, .number = -1},
    {"argmax of channels", along, {NHWC(3, 7, 5, 11)}, .along = k_argmax, .number = 1},

    {"flatten", unary, {NHWC(5, 37, 13, 11)}, .unary = flatten},
    {"reshapes", unary, {X(7, 15, 11)}, .unary = reshapes},
    {"permute", over, {X(5, 19, 23, 7)}, .over = k_permute, .axes = {4, {2, 0, 3, 1}}},
    {"permute pixels", over, {{PIXELS, DIMS(2, 19, 23, 3)}}, .over = k_permute, .axes = {4, {0, 3, 1, 2}}},
    {"slices", slices, {X(7, 13, 11), X(3)}},
    {"split and join rows", split_and_join, {X(131, 3, 69)}, .number = -1},
    {"split and join channels", split_and_join, {NHWC(2, 15, 7, 5)}, .number = 1},
    {"rows", rows, {X(13, 7), {INDICES, {0}, 20}}},
    {"whole numbers as int32", unary, {NHWC(3, 7, 5, 11)}, .unary = whole_numbers},
    {"gather", binary, {X(53, 67), INT(53, 7, 89)}, .binary = k_gather},

    {"matmul", matmul, {X(67, 53), X(53, 83), X(83)}},
    {"matmul of one row", matmul, {X(1, 97), X(97, 1031)}},
    {"matmul of one column", matmul, {X(211, 1), X(1, 1)}},
    {"deep matmul", matmul, {X(13, 4099), X(4099, 17), X(17)}},
    {"wide matmul", matmul, {X(7, 797), X(547, 797), X(547)}, .number = 2},
    {"matmul by a large matrix", matmul, {X(3, 1031), X(1031, 1033), X(1033)}},
    {"tall matmul", matmul, {X(67, 211), X(67, 131)}, .number = 1},
    {"batched matmul", matmul, {X(3, 5, 19, 23), X(3, 5, 29, 19), X(29)}, .number = 3},
    {"matmul with a strided bias", matmul_with_one_bias, {X(5, 7), X(7, 19), X(1)}},
    {"linear of few rows", linear, {X(5, 83), X(211, 83), X(211)}},
    {"linear by bfloat16", linear_by_halves, {X(37, 83), {HALVES, SHAPE(71, 83)}, X(71), INT(71, 3)}},
    {"linear by transposed bfloat16", linear_by_halves, {X(3, 83), {HALVES, SHAPE(83, 211)}, X(211), INT(83, 3)}, .number = 1},
    {"rotary", rotary, {X(3, 67, 5, 38), INT(9000, 3, 67, 19)}},
    {"rotary backwards", rotary, {X(2, 5, 3, 2), INT(9, 2, 5, 1)}, .number = 1},
    {"put", put, {X(13, 7, 2, 3), X(13, 3, 2, 3), INT(7, 13)}},
    {"linear", linear, {X(3, 11, 37), X(41, 37), X(41)}},

    {"conv", conv, {NHWC(3, 7, 11, 13), W(19, 7, 3, 3), X(19)}, .convolution = {PAD(1, 1)}},
    {"first conv", conv, {X(2, 3, 19, 17), W(11, 3, 7, 7)}, .convolution = {{2, 2}, PAD(3, 3)}},
    {"grey conv", conv, {X(3, 1, 13, 11), W(37, 1, 3, 5), X(37)}},
    {"wide conv", conv, {NHWC(1, 89, 5, 3), W(67, 89, 3, 3)}, .convolution = {PAD(1, 1)}},
    {"conv in tiles of 4", conv, {NHWC(3, 37, 23, 19), W(67, 37, 3, 3), X(67)}, .convolution = {PAD(1, 1)}},
    {"conv in tiles of 2", conv, {NHWC(83, 67, 2, 2), W(61, 67, 3, 3)}, .convolution = {PAD(1, 1)}},
    {"transposed conv in tiles", deconv, {NHWC(2, 31, 17, 29), W(31, 61, 3, 3), X(61)},
     .convolution = {.pad_before = {0, 3}, .pad_after = {2, 1}}},
    {"5x5 conv in tiles", conv, {NHWC(3, 37, 13, 11), W(41, 37, 5, 5), X(41)}, .convolution = {PAD(2, 1)}},
    {"conv by a large filter in tiles", conv, {NHWC(2, 67, 7, 11), W(71, 67, 3, 3), X(71)}, .convolution = {PAD(1, 1)}},
    {"conv to three channels", conv, {NHWC(3, 29, 13, 17), W(3, 29, 5, 3), X(3)}, .convolution = {PAD(2, 1)}},
    {"transposed conv to one channel", deconv, {NHWC(2, 37, 7, 11), W(37, 1, 4, 4), X(1)}, .convolution = {{2, 2}, PAD(1, 1)}},
    {"transposed depthwise conv", deconv, {NHWC(3, 19, 7, 5), W(19, 1, 3, 4), X(19)},
     .convolution = {{2, 3}, {2, 1}, PAD(1, 2), {1, 2}, 19}},
    {"1x1 conv", conv, {NHWC(2, 67, 7, 5), W(71, 67, 1, 1), X(71)}},
    {"strided 1x1 conv", conv, {NHWC(2, 13, 8, 9), W(17, 13, 1, 1)}, .convolution = {{2, 3}}},
    {"grouped conv", conv, {NHWC(2, 15, 11, 7), W(21, 5, 2, 3), X(21)},
     .convolution = {{2, 1}, {1, 2}, {0, 2}, {1, 1}, .groups = 3}},
    {"depthwise conv", conv, {NHWC(3, 37, 11, 13), W(37, 1, 3, 3), X(37)}, .convolution = {PAD(1, 1), .groups = 37}},
    {"strided depthwise conv", conv, {X(2, 19, 13, 11), W(19, 1, 5, 3)}, .convolution = {{2, 3}, {1, 2}, PAD(2, 1), .groups = 19}},
    {"multiplied depthwise conv", conv, {NHWC(2, 7, 9, 5), W(14, 1, 3, 3)}, .convolution = {.groups = 7}},
    {"depthwise conv by a plain tensor", conv, {X(2, 19, 7, 9), X(19, 1, 3, 2)}, .convolution = {.groups = 19}},
    {"conv by a plain tensor", conv, {X(2, 5, 7, 7), X(11, 5, 3, 3)}, .convolution = {PAD(4, 0)}},
    {"transposed conv", deconv, {NHWC(2, 13, 7, 5), W(13, 11, 4, 4), X(11)}, .convolution = {{2, 2}, PAD(1, 1)}},
    {"sparse transposed conv", deconv, {X(2, 6, 5, 3), W(6, 5, 2, 3), X(10)},
     .convolution = {{3, 2}, {1, 4}, PAD(0, 3), {2, 3}, 2}},

    {"max pool", max_pool, {NHWC(5, 37, 14, 11)}, .pooling = {{2, 2}}},
    {"max pool that tiles its image", max_pool, {NHWC(3, 67, 6, 9)}, .pooling = {{2, 3}}},
    {"overlapping max pool", max_pool, {X(3, 19, 13, 11)}, .pooling = {{3, 3}, {2, 2}, {1, 1}}},
    {"max pool of even channels", max_pool, {NHWC(2, 16, 7, 9)}, .pooling = {{3, 3}, {2, 2}, {1, 1}}},
    {"dilated max pool", max_pool, {NHWC(2, 5, 12, 11)}, .pooling = {{3, 2}, {2, 3}, {1, 0}, {2, 3}, true}},
    {"average pool", avg_pool, {NHWC(5, 37, 14, 11)}, .pooling = {{2, 3}}},
    {"padded average pool", avg_pool, {X(2, 7, 12, 10)}, .pooling = {{3, 3}, {2, 2}, {1, 1}, .ceil_mode = true, true}},
    {"average pool without padding", avg_pool, {X(2, 7, 9, 10)}, .pooling = {{3, 4}, {1, 3}, {1, 2}}},
    {"nearest resize", resize, {NHWC(3, 37, 7, 5)}, .resizing = {.scale = {2, 2.7}}},
    {"bilinear resize", resize, {NHWC(3, 19, 7, 13)}, .resizing = {{17, 5}, .bilinear = true}},
    {"aligned resize", resize, {X(2, 3, 5, 7)}, .resizing = {.scale = {3, 1.5}, true, true}},
    {"bilinear warp", warp, {NHWC(5, 3, 13, 11), X(5, 6)}, .number = PAD_REFLECT},
    {"warp of labels", warp, {INT(9, 5, 1, 13, 11), X(5, 6)}},
    {"frame", frame, {{PIXELS, SHAPE(3, 17, 23, 3)}}},

    {"batch norm", batch_norm, {NHWC(5, 19, 23, 13), X(19), X(19)}},
    {"batch norm across ranks", batch_norm_across_ranks, {NHWC(3, 5, 6, 4), X(5), X(5)}},
    {"batch norm of vectors", batch_norm, {X(31, 67)}},
    {"batch norm of sequences", batch_norm, {X(7, 5, 37), X(5), X(5)}},
    {"batch norm by given statistics", batch_norm_with, {NHWC(3, 19, 7, 5), X(19), X(19), X(19), POS(19)}},
    {"group norm", group_norm, {NHWC(3, 21, 13, 11), X(21), X(21)}, .number = 3},
    {"group norm of vectors", group_norm, {X(7, 35)}, .number = 5},
    {"layer norm", layer_norm, {X(7, 23, 131), X(131), X(131)}, .number = 1},
    {"layer norm of even rows", layer_norm, {X(75, 132), X(132), X(132)}, .number = 1},
    {"layer norm of two axes", layer_norm, {NHWC(3, 5, 7, 11), X(7, 11)}, .number = 2},

    {"logsumexp", along, {X(37, 601)}, .along = k_logsumexp, .number = -1},
    {"softmax", along, {X(37, 67)}, .along = k_softmax, .number = -1},
    {"softmax of channels", along, {X(3, 7, 5, 11)}, .along = k_softmax, .number = 1},
    {"log softmax", along, {X(37, 67)}, .along = k_log_softmax, .number = 0},
    {"cross-entropy", cross_entropy, {X(5, 13, 601), INT(601, 5, 13)}, .number = -1},
    {"cross-entropy of long rows", cross_entropy, {X(3, 4093), INT(4093, 3)}, .number = -1},
    {"cross-entropy of pixels", cross_entropy, {NHWC(2, 5, 7, 11), INT(5, 2, 7, 11)}, .number = 1},

    {"attention", attention, {X(2, 29, 3, 19), X(2, 37, 3, 19), X(2, 37, 3, 19)}},
    {"causal attention", packed_attention, {X(2, 71, 9, 13)}},
    {"grouped attention", attention, {X(3, 31, 6, 7), X(3, 31, 2, 7), X(3, 31, 2, 7)}, .number = 1},
    {"attention that cuDNN fuses", attention, {X(2, 19, 3, 16), X(2, 37, 3, 16), X(2, 37, 3, 16)}},
    {"causal attention that cuDNN fuses", packed_attention, {X(2, 21, 6, 8)}},
    {"grouped attention that cuDNN fuses", attention, {X(1, 17, 4, 24), X(1, 17, 2, 24), X(1, 17, 2, 24)}, .number = 1},
    {"attention in segments", attention, {X(2, 53, 1, 67), X(2, 53, 1, 67), X(2, 53, 1, 67), INT(1, 2, 53)}, .number = 1},
    {"attention to a cache", attention,
     {X(11, 3, 2, 5), X(11, 17, 1, 5), X(11, 17, 1, 5), NONE, INT(17, 11), INT(9, 11)}, .number = 1},
    {"attention with every mask", attention,
     {X(7, 5, 2, 5), X(7, 7, 2, 5), X(7, 7, 2, 5), INT(1, 7, 7), INT(4, 7), INT(8, 7)}},
    {"long attention", attention, {X(1, 269, 2, 7), X(1, 269, 1, 7), X(1, 269, 1, 7)}, .number = 1},
    {"long attention with every mask", attention,
     {X(3, 83, 1, 5), X(3, 211, 1, 5), X(3, 211, 1, 5), INT(1, 3, 211), INT(150, 3), INT(250, 3)}, .number = 1},
    {"attention to packed documents", documents, {X(2, 229, 1, 5)}},

    {"lstm", recurrence, {X(7, 3, 4 * 19), X(4 * 19, 19), X(4 * 19)}},
    {"reversed lstm of many samples", recurrence, {X(101, 2, 7), X(4 * 5, 5), NONE, X(4 * 5, 7)}, .number = 2},
    {"wide gru", recurrence, {X(2, 2, 3 * 173), X(3 * 173, 173)}, .number = 1},
    {"reversed gru of time first", recurrence_of_time_first, {X(3, 7, 3 * 2), X(3 * 2, 2), X(3 * 2)}, .number = 3},

    {"convolutional block", convolutional_block, {X(7, 2, 14, 12), W(19, 2, 3, 3), X(19), X(19), X(5, 19 * 7 * 6)}},
    {"convolutional block of even sizes", convolutional_block, {X(4, 4, 8, 8), W(8, 4, 3, 3), X(8), X(8), X(4, 8 * 4 * 4)}},
    {"frozen block", frozen_block, {NHWC(5, 7, 9, 11), W(13, 7, 3, 3), X(13), X(13)}},
    {"frozen transposed block", frozen_block, {NHWC(5, 7, 9, 11), W(7, 13, 3, 3), X(13), X(13)}, .number = 1},
    {"transformer block", transformer_block, {X(31, 14), INT(30, 7, 23), X(42, 14), X(14), INT(31, 7, 23), INT(1 << 30, 3)}},
    {"residual block", residual_block, {NHWC(3, 16, 21, 23), W(16, 16, 1, 1), X(16), X(16)}},
    {"normed residual layers", normed_layers, {X(150, 48), X(48, 48), X(48), X(48)}},
    {"last projection", last_projection, {X(211, 37), X(53, 37), INT(53, 211)}},
};
// clang-format on

const int op_case_count = COUNT_OF(op_cases);
