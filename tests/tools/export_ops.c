// Exports one small model per op into a folder, with the reference back end's answers at several
// sizes: NAME.onnx, and NAME.0.safetensors and so on, which hold `input` and `pred`.
#include "backends/reference/reference.h"
#include "core/base/random.h"
#include "core/formats/safetensors.h"
#include "core/graph/ops.h"
#include "core/onnx/export.h"

#include <stdio.h>

typedef enum {
    TABLE,    // [batch, 12]
    SEQUENCE, // [batch, length, 12]
    TOKENS,   // int32 [batch, length], below 5
    IMAGE,    // [batch, 4, 7, 10]
    TALL,     // [batch, 4, length + 4, 10]
    PIXELS,   // uint8 [batch, length + 4, 10, 3]
} InputKind;

static Store *store;
static int weights_read; // in this build

// The same weights in every build, in the order in which they are asked for.
static Tensor weight(Tensor x, Shape shape) {
    const char *name = str_format(store->arena, "w%d", weights_read++);
    Variable *variable = store_find(store, name);
    if (!variable)
        variable = store_add(store, (Variable){name, DTYPE_F32, shape, VARIABLE_PARAMETER,
                                               init_normal(0, 0.5), .is_filter = shape.rank == 4});
    return k_read(x->graph, variable);
}

static Tensor split_and_mix(Tensor x) {
    Tensor parts[3];
    k_split(x, -1, 3, parts);
    return k_sub(parts[2], parts[0]);
}

// The position of the largest of the first `count` features at the first step: int32 [batch].
static Tensor winner(Tensor x, int count) {
    return k_flatten(k_argmax(k_slice(k_slice(x, 1, 0, 1), 2, 0, count), 2), 0, 2);
}

static Tensor rotate(Tensor x) {
    Tensor angles = k_slice(x, 2, 0, 2);
    return k_rotary(k_unflatten(x, 2, SHAPE(3, 4)), k_cos(angles), k_sin(angles), true);
}

static Tensor attend(Tensor x, int key_heads, Attention attention) {
    Tensor q = k_unflatten(x, 2, SHAPE(4, 3)), k = k_slice(k_tanh(q), 2, 0, key_heads);
    return k_attention(q, k, k_abs(k), attention);
}

#define W(...) weight(x, SHAPE(__VA_ARGS__))
#define CONV(...) ((Convolution){__VA_ARGS__})
#define POOL(...) ((Pooling){__VA_ARGS__})
#define RESIZE(...) k_resize(x, (Resizing){__VA_ARGS__})
#define CLASSES(x) k_squeeze(k_argmax(k_slice(x, 2, 4, 3), 2), 2)

// clang-format off
#define CASES(X) \
    X(identity, SEQUENCE, k_stop_gradient(x)) \
    X(unary, SEQUENCE, k_erf(k_neg(k_log(k_sqrt(k_exp(k_abs(x))))))) \
    X(waves, SEQUENCE, k_add(k_sin(x), k_cos(k_floor(k_mul_scalar(x, 3))))) \
    X(sign, SEQUENCE, k_sign(x)) \
    X(binary, SEQUENCE, k_div(k_sub(k_mul(x, W(12)), x), k_add_scalar(k_square(x), 1))) \
    X(extremes, SEQUENCE, k_minimum(k_maximum(x, W(12)), k_scalar(x->graph, 0.5))) \
    X(compare, SEQUENCE, k_add(k_less(x, W(12)), k_less_equal(k_relu(x), k_sign(x)))) \
    X(where, SEQUENCE, k_where(k_relu(x), k_is_finite(x), k_where(k_equal(x, x), x, k_neg(x)))) \
    X(relu, SEQUENCE, k_relu(x)) \
    X(leaky_relu, SEQUENCE, k_leaky_relu(x, 0.2)) \
    X(sigmoid, SEQUENCE, k_sigmoid(x)) \
    X(tanh, SEQUENCE, k_tanh(x)) \
    X(silu, SEQUENCE, k_silu(x)) \
    X(gelu, SEQUENCE, k_gelu(x, false)) \
    X(gelu_tanh, SEQUENCE, k_gelu(x, true)) \
    X(softplus, SEQUENCE, k_softplus(k_mul_scalar(x, 60))) \
    X(literal, TABLE, k_mul(x, k_array(x->graph, (Array){DTYPE_I32, SHAPE(1), &(int){7}}))) \
    X(size, SEQUENCE, k_mul(k_size(x, AXES(2)), k_size(x, AXES(0, 1, 2)))) \
    X(iota, SEQUENCE, k_add(k_iota_like(x, 1), k_mul(k_iota_like(x, 0), k_iota_like(x, 2)))) \
    X(sum, SEQUENCE, k_sum(x, AXES(0, 2))) \
    X(sum_all, SEQUENCE, k_sum_all(k_abs(x))) \
    X(mean, SEQUENCE, k_mean(x, AXES(1))) \
    X(max, SEQUENCE, k_max(x, AXES(1, 2))) \
    X(argmax, SEQUENCE, k_argmax(k_sign(x), 1)) \
    X(flatten, SEQUENCE, k_flatten(x, 0, 1)) \
    X(flatten_both, SEQUENCE, k_flatten(x, 1, 2)) \
    X(unflatten, SEQUENCE, k_unflatten(x, 2, SHAPE(-1, 4))) \
    X(shift_axes, SEQUENCE, k_unsqueeze(k_unsqueeze(x, 0), 0)) \
    X(permute, SEQUENCE, k_permute(x, AXES(2, 0, 1))) \
    X(broadcast, SEQUENCE, k_broadcast(x, shape_prepend(2, x->shape))) \
    X(broadcast_like, SEQUENCE, k_broadcast_like(W(12), x)) \
    X(slice, SEQUENCE, k_slice(k_slice(x, 2, 3, 5), 2, -3, 2)) \
    X(last_step, SEQUENCE, k_slice(x, 1, -1, 1)) \
    X(all_but_last, SEQUENCE, k_slice(x, 1, 0, k_dim(x, 1) - 1)) \
    X(all_but_first, SEQUENCE, k_slice(x, 1, 1, k_dim(x, 1) - 1)) \
    X(slice_like, SEQUENCE, k_add(x, k_slice_like(W(16, 12), 0, x, 1))) \
    X(rows, SEQUENCE, k_rows(W(6, 2), k_squeeze(k_slice(winner(x, 12), 0, 0, 1), 0), 3)) \
    X(split, SEQUENCE, split_and_mix(x)) \
    X(concat, SEQUENCE, k_concat((Tensor[]){x, k_neg(x), x}, 3, 1)) \
    X(rotary, SEQUENCE, rotate(x)) \
    X(gather, TOKENS, k_gather(W(5, 3), x)) \
    X(pixels, PIXELS, k_float(k_permute(x, AXES(0, 3, 1, 2)))) \
    X(matmul, SEQUENCE, k_matmul(k_transpose(x, 1, 2), x, W(12))) \
    X(linear, TABLE, k_linear(k_linear(x, W(5, 12), NULL), W(3, 5), W(3))) \
    X(linear_sequence, SEQUENCE, k_linear(k_linear(x, W(5, 12), NULL), W(3, 5), W(3))) \
    X(conv, TALL, k_conv2d(x, W(5, 4, 3, 3), W(5), CONV(0))) \
    X(conv_odd, TALL, k_conv2d(x, W(6, 2, 2, 3), NULL, CONV({2, 1}, {1, 2}, {0, 1}, {1, 2}, .groups = 2))) \
    X(side_file, IMAGE, k_conv2d(k_conv2d(x, W(9, 4, 3, 3), W(9), CONV(0)), W(5, 9, 3, 3), NULL, CONV(0))) \
    X(deconv, TALL, k_conv_transpose2d(x, W(4, 3, 2, 2), W(3), CONV({2, 2}))) \
    X(deconv_odd, TALL, k_conv_transpose2d(x, W(4, 3, 3, 2), W(6), CONV({2, 1}, {1, 3}, {1, 0}, {1, 0}, {1, 2}, 2))) \
    X(max_pool, TALL, k_max_pool2d(x, POOL({3, 2}, {1, 2}, {1, 0}, {1, 2}))) \
    X(max_pool_ceil, IMAGE, k_max_pool2d(x, POOL({2, 3}, .ceil_mode = true))) \
    X(max_pool_dropped, IMAGE, k_max_pool2d(x, POOL({2, 1}, {2, 2}, {1, 0}, .ceil_mode = true))) \
    X(avg_pool, TALL, k_avg_pool2d(x, POOL({3, 2}, {1, 2}, {1, 1}))) \
    X(avg_pool_padded, TALL, k_avg_pool2d(x, POOL({3, 2}, {1, 2}, {1, 1}, .count_include_pad = true))) \
    X(avg_pool_ceil, IMAGE, k_avg_pool2d(x, POOL({2, 4}, {2, 3}, {1, 1}, .ceil_mode = true, .count_include_pad = true))) \
    X(nearest, TALL, RESIZE(.scale = {3, 2})) \
    X(nearest_size, IMAGE, RESIZE(.size = {21, 10})) \
    X(nearest_odd, IMAGE, RESIZE(.size = {23, 6})) \
    X(nearest_fraction, IMAGE, RESIZE(.scale = {1.7, 0.7})) \
    X(bilinear, TALL, RESIZE(.scale = {2, 3}, .bilinear = true)) \
    X(bilinear_size, TALL, RESIZE(.size = {9, 1}, .bilinear = true)) \
    X(bilinear_corners, TALL, RESIZE(.scale = {2, 2}, .bilinear = true, .align_corners = true)) \
    X(bilinear_fraction, IMAGE, RESIZE(.scale = {1.1, 1.55}, .bilinear = true)) \
    X(batch_norm, IMAGE, k_batch_norm(x, W(4), W(4), 1e-3)) \
    X(batch_norm_with, TALL, k_batch_norm_with(x, W(4), W(4), W(4), k_abs(W(4)), 1e-3)) \
    X(batch_norm_bare, TABLE, k_batch_norm_with(x, NULL, NULL, W(12), k_abs(W(12)), 0.1)) \
    X(group_norm, TALL, k_group_norm(x, 2, W(4), W(4), 1e-3)) \
    X(layer_norm, SEQUENCE, k_layer_norm(x, 1, W(12), W(12), 0.1)) \
    X(layer_norm_wide, IMAGE, k_layer_norm(x, 2, W(7, 10), NULL, 1e-5)) \
    X(layer_norm_bare, SEQUENCE, k_layer_norm(x, 2, NULL, NULL, 1e-5)) \
    X(layer_norm_variance, SEQUENCE, k_result(k_layer_norm(x, 1, W(12), NULL, 1e-5), 2)) \
    X(logsumexp, SEQUENCE, k_logsumexp(k_mul_scalar(x, 100), 1)) \
    X(softmax, SEQUENCE, k_softmax(x, 1)) \
    X(log_softmax, SEQUENCE, k_log_softmax(x, -1)) \
    X(cross_entropy, SEQUENCE, k_cross_entropy(x, CLASSES(x), -1)) \
    X(attention, SEQUENCE, attend(x, 4, (Attention){0})) \
    X(attention_causal, SEQUENCE, attend(x, 2, (Attention){.causal = true, .scale = 0.3})) \
    X(attention_packed, SEQUENCE, attend(x, 1, (Attention){.causal = true, .segments = CLASSES(x)})) \
    X(attention_cached, SEQUENCE, attend(x, 4, (Attention){true, .query_offset = winner(x, 2), .key_length = winner(x, 4)}))
// clang-format on

#define DEFINE(name, kind, expression)     \
    static Tensor apply_##name(Tensor x) { \
        return expression;                 \
    }
CASES(DEFINE)

typedef struct {
    const char *name;
    InputKind kind;
    Tensor (*apply)(Tensor x);
} Case;

#define ROW(name, kind, expression) {#name, kind, apply_##name},
static const Case cases[] = {CASES(ROW)};

static void build(void *context, OnnxGraph *model, const int64_t *sizes) {
    const Case *example = context;
    int64_t batch = sizes[0], length = sizes[1];
    const Shape shapes[] = {
        [TABLE] = SHAPE(batch, 12),
        [SEQUENCE] = SHAPE(batch, length, 12),
        [TOKENS] = SHAPE(batch, length),
        [IMAGE] = SHAPE(batch, 4, 7, 10),
        [TALL] = SHAPE(batch, 4, length + 4, 10),
        [PIXELS] = SHAPE(batch, length + 4, 10, 3),
    };
    DType dtype = example->kind == TOKENS   ? DTYPE_I32
                  : example->kind == PIXELS ? DTYPE_U8
                                            : DTYPE_F32;
    weights_read = 0;
    onnx_output(
        model, "pred",
        example->apply(onnx_input(model, "input", dtype, shapes[example->kind], (Init){0})));
}

static bool write_answer(Arena *arena, const OnnxExport *export, const int64_t *sizes,
                         const char *path, Error *error) {
    OnnxGraph model = {graph_new(arena)};
    build(export->context, &model, sizes);
    Variable *in = model.graph->reads.items[0].variable;
    Variable *out = k_output(store_new(arena, 0), "pred", model.outputs.items[0].tensor);
    Array input = array_new(arena, in->dtype, in->shape), pred;
    for (int64_t i = 0; i < shape_count(in->shape); i++) {
        uint64_t key = (uint64_t)sizes[0], index = (uint64_t)i;
        array_set(input, i,
                  in->dtype == DTYPE_F32 ? random_normal(key, index)
                                         : (int)(5 * random_uniform(key, index)));
    }
    Plan *plan = plan_compile(arena, export->device, model.graph, error);
    if (!plan || !device_upload(export->device, in, input, error) || !plan_run(plan, error) ||
        !device_fetch(export->device, arena, out, &pred, error))
        return false;
    ArrayList arrays = {(NamedArray[]){{"input", input}, {"pred", pred}}, 2};
    return pieces_write(path, safetensors_encode(arena, arrays, NULL), error);
}

static bool write_case(Arena *arena, const Case *example, const char *folder, Error *error) {
    static const int64_t sizes[][2] = {{1, 2}, {3, 9}, {17, 4}};
    store = store_new(arena, 1);
    OnnxExport export = {build, (void *)example, .name = example->name};
    export.device = device_open(arena, &reference_backend, (DeviceOptions){.threads = 1}, error);
    PUSH(arena, &export.axes, (OnnxAxis){"batch", {2, 3}});
    PUSH(arena, &export.axes, (OnnxAxis){"sequence", {6, 5}});
    export.external_data = str_equal(example->name, "side_file");
    const char *stem = path_join(arena, folder, example->name);
    if (!export.device || !onnx_export(&export, str_format(arena, "%s.onnx", stem), error))
        return false;
    for (int i = 0; i < COUNT_OF(sizes); i++)
        if (!write_answer(arena, &export, sizes[i], str_format(arena, "%s.%d.safetensors", stem, i),
                          error))
            return false;
    return true;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: export_ops FOLDER\n", stderr);
        return 2;
    }
    int status = 0;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Arena *arena = arena_new();
        Error error = {0};
        if (!write_case(arena, &cases[i], argv[1], &error)) {
            fprintf(stderr, "%s: %s\n", cases[i].name, error.message);
            status = 1;
        }
        arena_free(arena);
    }
    return status;
}
