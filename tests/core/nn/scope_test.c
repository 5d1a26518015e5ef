// What a pass over a model declares, finds again and reports.
#include "tests/support/workbench.h"

static const char *const network = "sequential:\n"
                                   "  layers:\n"
                                   "    - flatten\n"
                                   "    - linear: {out_features: 5}\n"
                                   "    - residual:\n"
                                   "        layers: [layer_norm, relu]\n"
                                   "    - linear\n";

static Build *run(const char *model, Store *store, Shape input) {
    Build *build = new_build(store, false);
    build->output_size = 3;
    build_yaml(build, model, given(build->graph, DTYPE_F32, input, NULL));
    return build;
}

TEST(a_second_pass_finds_the_parameters_of_the_first) {
    Store *store = run(network, NULL, SHAPE(2, 2, 4))->store;
    ASSERT_OK(graph_check(run(network, store, SHAPE(7, 8))->graph, test_error));
    ck_assert_int_eq(store->variables.count, 6);
}

TEST(a_parameter_that_would_change_its_shape_is_named_with_its_line) {
    Store *store = run(network, NULL, SHAPE(2, 8))->store;
    Graph *graph = run(network, store, SHAPE(2, 9))->graph;
    ck_assert_int_eq(graph->error.line, 4);
    ASSERT_FAILS(graph_check(graph, test_error), ERROR_CONFIG,
                 "1.weight has the shape [5, 8], but this input needs [5, 9]");
}

TEST(only_the_last_layer_takes_its_size_from_the_data) {
    const char *model = "sequential:\n  layers:\n  - linear\n  - relu\n  - linear\n";
    Graph *graph = run(model, NULL, SHAPE(2, 8))->graph;
    ck_assert_int_eq(graph->error.line, 3);
    ASSERT_FAILS(graph_check(graph, test_error), ERROR_CONFIG, "give it out_features");
}

TEST(the_table_has_a_row_for_each_layer_with_nested_totals) {
    LayerTable table = run(network, NULL, SHAPE(2, 2, 4))->table;
    Text text = {.arena = test_arena};
    for (const LayerRow *row = table.items; row < table.items + table.count; row++) {
        text_printf(&text, "%d %s %s %s %d %d\n", row->depth, row->path, row->type,
                    shape_text(row->output).text, (int)row->parameters, (int)row->flops);
    }
    ck_assert_str_eq(text.data, "0  sequential [2, 3] 73 220\n"
                                "1 0 flatten [2, 8] 0 0\n"
                                "1 1 linear [2, 5] 45 160\n"
                                "1 2 residual [2, 5] 10 0\n"
                                "2 2.0 layer_norm [2, 5] 10 0\n"
                                "2 2.1 relu [2, 5] 0 0\n"
                                "1 3 linear [2, 3] 18 60\n");
}

static const struct {
    const char *model;
    bool training, mixes;
} mixing[] = {
    {"batch_norm", true, true},
    {"batch_norm", false, false},
    {"{batch_norm: {track_running_stats: false}}", false, true},
    {"{softmax: {dim: 0}}", false, true},
    {"softmax", true, false},
    {"layer_norm", true, false},
};

TEST_EACH(a_pass_tells_whether_samples_mix, mixing) {
    Build *build = new_build(NULL, mixing[_i].training);
    build_yaml(build, mixing[_i].model, given(build->graph, DTYPE_F32, SHAPE(4, 3), NULL));
    ck_assert_int_eq(build->mixing_layer != NULL, mixing[_i].mixes);
}
