// The layers and models for time series. tests/peers holds their numbers to PyTorch's.
#include "tests/support/workbench.h"

#define BLOCKS "num_layers: 1, num_heads: 2, hidden_dim: 4"

static Array run(const char *model, Shape shape, const double *values, bool training) {
    Build *build = new_build(NULL, training);
    return evaluate(build_yaml(build, model, given(build->graph, DTYPE_F32, shape, values)));
}

static const struct {
    const char *model, *output;
} shapes[] = {
    {"{conv1d: {out_channels: 4, kernel_size: 3, stride: 2}}", "[2, 4, 2]"},
    {"{conv1d: {out_channels: 4, kernel_size: 3, dilation: 9, causal: true}}", "[2, 4, 6]"},
    {"{_target_: torch.nn.LSTM, hidden_size: 3, batch_first: true}", "[2, 5, 3]"},
    {"{gru: {hidden_size: 4, bidirectional: true, return_sequences: false}}", "[2, 8]"},
    {"{sequential: {layers: [{linear: {out_features: 4}}, {cross_attention: {num_heads: 2, "
     "context: input}}]}}",
     "[2, 5, 4]"},
    {"{linear_forecaster: {horizon: 7, num_targets: 2}}", "[2, 7, 2]"},
    {"{patch_transformer: {horizon: 7, num_targets: 6, patch_length: 2, " BLOCKS "}}", "[2, 7, 6]"},
};

TEST_EACH(a_layer_of_sequences_has_its_output_shape, shapes) {
    Array output = run(shapes[_i].model, SHAPE(2, 5, 6), NULL, true);
    ck_assert_msg(str_equal(shape_text(output.shape).text, shapes[_i].output), "got %s",
                  shape_text(output.shape).text);
}

TEST_EACH(a_layer_of_sequences_keeps_an_earlier_failure, shapes) {
    Build *build = new_build(NULL, true);
    build_yaml(build, shapes[_i].model, graph_fail(build->graph, "an earlier failure"));
    ASSERT_FAILS(graph_check(build->graph, test_error), ERROR_CONFIG, "an earlier failure");
}

TEST(a_causal_convolution_sees_no_later_position) {
    const char *model = "{conv1d: {out_channels: 1, kernel_size: 2, dilation: 2, causal: true}}";
    Array a = run(model, SHAPE(1, 1, 5), NUMBERS(1, 2, 3, 4, 5), false);
    Array b = run(model, SHAPE(1, 1, 5), NUMBERS(1, 2, 9, 4, 5), false);
    for (int t = 0; t < 5; t++)
        ck_assert_int_eq(array_get(a, t) != array_get(b, t), t == 2 || t == 4);
}

// With all of the first layer's output dropped, the input can no longer show.
TEST_CASES(recurrent_dropout_acts_between_layers_in_training_alone, 2) {
    const char *model = "{lstm: {hidden_size: 1, num_layers: 2, dropout: 1}}";
    Array y = run(model, SHAPE(2, 1, 1), NUMBERS(-3, 3), _i);
    ck_assert_int_eq(array_get(y, 0) == array_get(y, 1), _i);
    ck_assert(array_get(y, 0) != 0);
}

static const struct {
    const char *model, *words;
} misfits[] = {
    {"{conv1d: {out_channels: 1, kernel_size: 4, dilation: 2}}", "spans 7 positions"},
    {"{sequential: {layers: [flatten, {gru: {hidden_size: 2}}]}}", "[batch, time, features]"},
    {"{cross_attention: {num_heads: 2, context: memory}}", "no input and no tag"},
    {"{sequential: {layers: [{flatten: {tag: flat}}, {cross_attention: {num_heads: 2, context: "
     "flat, input: input}}]}}",
     "must be [2, length, features]"},
    {"linear_forecaster", "needs horizon and num_targets"},
    {"{linear_forecaster: {horizon: 2, num_targets: 7}}", "has only 6"},
    {"{patch_transformer: {horizon: 2, num_targets: 1, " BLOCKS "}}", "shorter than patch_length"},
    {"{spatiotemporal_transformer: {" BLOCKS "}}", "dataset.site"},
};

TEST_EACH(a_sequence_that_does_not_fit_is_explained, misfits) {
    Build *build = new_build(NULL, true);
    build_yaml(build, misfits[_i].model, given(build->graph, DTYPE_F32, SHAPE(2, 5, 6), NULL));
    ASSERT_FAILS(graph_check(build->graph, test_error), ERROR_CONFIG, misfits[_i].words);
}

static const struct {
    const char *model, *words;
} senseless[] = {
    {"{conv1d: {kernel_size: 3, causal: true, padding: 1}}", "sets it already"},
    {"{conv1d: {kernel_size: 3, causal: true, padding_mode: circular}}", "later positions"},
    {"{conv1d: {kernel_size: 3, stride: 2, padding: same}}", "stride of 1"},
    {"{lstm: {hidden_size: 3, dropout: 0.1}}", "would do nothing"},
    {"{lstm: {hidden_size: 3, batch_first: false}}", "must be true"},
    {"{gru: {hidden_size: 3, input_size: 3}}", "leave it out"},
    {"{patch_transformer: {patch_length: 4, stride: 5, " BLOCKS "}}", "leave out steps"},
};

TEST_EACH(fields_of_sequence_layers_that_make_no_sense_are_refused, senseless) {
    ASSERT_FAILS(try_component(&layer_kind, senseless[_i].model), ERROR_CONFIG,
                 senseless[_i].words);
}
