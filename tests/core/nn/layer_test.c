// Shapes, parameter names and errors of every layer. tests/peers holds their numbers to PyTorch's.
#include "tests/support/workbench.h"

static const char *describe_store(const Store *store) {
    Text text = {.arena = test_arena};
    for (int i = 0; i < store->variables.count; i++) {
        const Variable *variable = store->variables.items[i];
        text_printf(&text, "%s%s%s", i ? " " : "", variable->name,
                    shape_text(variable->shape).text);
    }
    return text_string(&text);
}

#define IMAGES         \
    {                  \
        4, {           \
            2, 4, 9, 7 \
        }              \
    }
#define SEQUENCES   \
    {               \
        3, {        \
            2, 5, 6 \
        }           \
    }

static const struct {
    const char *model;
    Shape input;
    const char *output, *variables;
} fitting[] = {
    {"identity", SEQUENCES, "[2, 5, 6]", ""},
    {"{linear: {out_features: 3}}", SEQUENCES, "[2, 5, 3]", "weight[3, 6] bias[3]"},
    {"{_target_: torch.nn.Linear, bias: false}", SEQUENCES, "[2, 5, 10]", "weight[10, 6]"},
    {"{conv2d: {out_channels: 6, kernel_size: [3, 2], stride: 2, groups: 2}}", IMAGES,
     "[2, 6, 4, 3]", "weight[6, 2, 3, 2] bias[6]"},
    {"{conv2d: {out_channels: 1, kernel_size: 4, padding: same, bias: false}}", IMAGES,
     "[2, 1, 9, 7]", "weight[1, 4, 4, 4]"},
    {"{conv_transpose2d: {out_channels: 6, kernel_size: 3, stride: 2, output_padding: 1}}", IMAGES,
     "[2, 6, 20, 16]", "weight[4, 6, 3, 3] bias[6]"},
    {"batch_norm", IMAGES, "[2, 4, 9, 7]",
     "weight[4] bias[4] running_mean[4] running_var[4] num_batches_tracked[]"},
    {"{batch_norm: {affine: false, track_running_stats: false}}", IMAGES, "[2, 4, 9, 7]", ""},
    {"{_target_: torch.nn.BatchNorm1d, track_running_stats: false}", SEQUENCES, "[2, 5, 6]",
     "weight[5] bias[5]"},
    {"{_target_: torch.nn.BatchNorm2d, track_running_stats: false}", IMAGES, "[2, 4, 9, 7]",
     "weight[4] bias[4]"},
    {"{group_norm: {num_groups: 2}}", IMAGES, "[2, 4, 9, 7]", "weight[4] bias[4]"},
    {"{layer_norm: {normalized_shape: [9, 7], bias: false}}", IMAGES, "[2, 4, 9, 7]",
     "weight[9, 7]"},
    {"{max_pool2d: {kernel_size: 2, ceil_mode: true}}", IMAGES, "[2, 4, 5, 4]", ""},
    {"{avg_pool2d: {kernel_size: 3, stride: 1}}", IMAGES, "[2, 4, 7, 5]", ""},
    {"global_avg_pool", IMAGES, "[2, 4]", ""},
    {"{upsample: {scale_factor: [2, 1.5]}}", IMAGES, "[2, 4, 18, 10]", ""},
    {"{upsample: {size: 5, mode: bilinear}}", IMAGES, "[2, 4, 5, 5]", ""},
    {"{flatten: {start_dim: 2}}", IMAGES, "[2, 4, 63]", ""},
    {"{unflatten: {dim: -1, unflattened_size: [-1, 2]}}", SEQUENCES, "[2, 5, 3, 2]", ""},
    {"{position_embedding: {max_length: 8}}", SEQUENCES, "[2, 5, 6]", "weight[8, 6]"},
    {"{self_attention: {num_heads: 3}}", SEQUENCES, "[2, 5, 6]",
     "qkv.weight[18, 6] qkv.bias[18] proj.weight[6, 6] proj.bias[6]"},
    {"{sequential: {layers: {norm: layer_norm, head: {linear: {bias: false}}, out: softmax}}}",
     SEQUENCES, "[2, 5, 10]", "norm.weight[6] norm.bias[6] head.weight[10, 6]"},
    {"{repeat: {times: 2, layers: [gelu, {layer_norm: {bias: false}}]}}", SEQUENCES, "[2, 5, 6]",
     "0.1.weight[6] 1.1.weight[6]"},
    {"{residual: {layers: [layer_norm], shortcut: [{layer_norm: {bias: false}}]}}", SEQUENCES,
     "[2, 5, 6]", "0.weight[6] 0.bias[6] shortcut.0.weight[6]"},
};

TEST_EACH(a_layer_has_the_output_shape_and_variables_of_pytorch, fitting) {
    Build *build = new_build(NULL, true);
    build->output_size = 10;
    Tensor input = given(build->graph, DTYPE_F32, fitting[_i].input, NULL);
    Array output = evaluate(build_yaml(build, fitting[_i].model, input));
    ck_assert_msg(str_equal(shape_text(output.shape).text, fitting[_i].output), "got %s",
                  shape_text(output.shape).text);
    ck_assert_str_eq(describe_store(build->store), fitting[_i].variables);
}

static const struct {
    const char *model;
    Shape input;
    const char *words;
} misfits[] = {
    {"linear", SEQUENCES, "needs out_features"},
    {"{linear: {out_features: 9223372036854775807}}", SEQUENCES, "2^40 elements"},
    {"{conv2d: {out_channels: 4, kernel_size: 3}}", SEQUENCES, "[batch, channels, height, width]"},
    {"{conv2d: {out_channels: 4, kernel_size: 8}}", IMAGES, "kernel"},
    {"{conv2d: {out_channels: 6, kernel_size: 1, groups: 3}}", IMAGES, "3 groups do not divide"},
    {"{conv2d: {out_channels: 1, kernel_size: 1, padding: 7, padding_mode: reflect}}", IMAGES,
     "needs 8 pixels"},
    {"batch_norm", {2, {1, 4}}, "drop_last"},
    {"{group_norm: {num_groups: 3}}", IMAGES, "groups"},
    {"{layer_norm: {normalized_shape: [7, 9]}}", IMAGES, "does not end in"},
    {"{embedding: {num_embeddings: 4, embedding_dim: 2}}", SEQUENCES, "needs token ids"},
    {"{position_embedding: {max_length: 4}}", SEQUENCES, "5 positions, but max_length is 4"},
    {"{self_attention: {num_heads: 4}}", SEQUENCES, "4 heads do not divide"},
    {"global_avg_pool", SEQUENCES, "[2, 5, 6]"},
    {"{residual: {layers: [{linear: {out_features: 1}}]}}", SEQUENCES, "[2, 5, 1] to its input"},
    {"{repeat: {times: 30000, layers: [{repeat: {times: 30000, layers: []}}]}}", SEQUENCES,
     "more than 20000 layers"},
};

TEST_EACH(an_input_that_does_not_fit_is_explained, misfits) {
    Build *build = new_build(NULL, true);
    build_yaml(build, misfits[_i].model, given(build->graph, DTYPE_F32, misfits[_i].input, NULL));
    ASSERT_FAILS(graph_check(build->graph, test_error), ERROR_CONFIG, misfits[_i].words);
}

TEST_EACH(a_layer_after_a_failure_declares_nothing_and_keeps_the_error, fitting) {
    Build *build = new_build(NULL, true);
    build_yaml(build, fitting[_i].model, graph_fail(build->graph, "an earlier failure"));
    ASSERT_FAILS(graph_check(build->graph, test_error), ERROR_CONFIG, "an earlier failure");
    ck_assert_int_eq(build->store->variables.count, 0);
}

static const struct {
    const char *model, *words;
} senseless[] = {
    {"{conv2d: {out_channels: 1, kernel_size: 3, stride: 2, padding: same}}", "stride of 1"},
    {"{conv_transpose2d: {out_channels: 1, kernel_size: 3, output_padding: 1}}", "smaller than"},
    {"{max_pool2d: {kernel_size: 3, padding: 2}}", "half of kernel_size"},
    {"{linear: {in_features: 3}}", "leave it out"},
    {"upsample", "either size or scale_factor"},
    {"{upsample: {size: 4, scale_factor: 2}}", "either size or scale_factor"},
    {"{upsample: {size: 4, align_corners: true}}", "bilinear"},
    {"{unflatten: {dim: 1, unflattened_size: [-1, -1]}}", "one may be -1"},
    {"{residual: {layers: {shortcut: relu}}}", "belongs to the shortcut"},
    {"{sequential: {layers: {a.b: relu}}}", "without dots"},
};

TEST_EACH(fields_that_make_no_sense_are_refused, senseless) {
    ASSERT_FAILS(try_component(&layer_kind, senseless[_i].model), ERROR_CONFIG,
                 senseless[_i].words);
}

TEST(integer_features_become_floats) {
    Build *build = new_build(NULL, false);
    Tensor input = given(build->graph, DTYPE_I32, SHAPE(1, 2), NUMBERS(-3, 4));
    expect_values(evaluate(build_yaml(build, "leaky_relu", input)), NUMBERS(-0.03, 4));
}
