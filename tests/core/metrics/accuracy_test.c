// What accuracy counts.
#include "core/metrics/metric.h"
#include "tests/support/workbench.h"

static const struct {
    const char *loss;
    Shape pred_shape, target_shape;
    double pred[6], target[6], sum, count;
} cases[] = {
    {"cross_entropy", {2, {3, 2}}, {1, {3}}, {1, 0, 1, 0, 0, 1}, {0, 1, 1}, 2, 3},
    {"cross_entropy", {3, {1, 3, 2}}, {2, {1, 3}}, {1, 0, 1, 0, 0, 1}, {-100, 1, 1}, 1, 2},
    {"{cross_entropy: {ignore_index: 0}}",
     {2, {3, 2}},
     {1, {3}},
     {1, 0, 1, 0, 0, 1},
     {0, 1, 1},
     1,
     2},
    {"cross_entropy", {4, {1, 2, 1, 3}}, {3, {1, 1, 3}}, {1, 0, 1, 0, 1, 0}, {0, 1, 0}, 3, 3},
    {"bce_with_logits", {2, {3, 1}}, {1, {3}}, {2, -1, -1}, {1, 0, 1}, 2, 3},
    {"bce_with_logits", {2, {2, 2}}, {2, {2, 2}}, {2, -1, -1, 3}, {1, 0, 1, 1}, 3, 4},
};

TEST_EACH(accuracy_counts_the_targets_that_the_loss_does, cases) {
    Graph *graph = graph_new(test_arena);
    Container batch = {graph};
    container_set(&batch, "pred", given(graph, DTYPE_F32, cases[_i].pred_shape, cases[_i].pred));
    container_set(&batch, "target",
                  given(graph, DTYPE_I32, cases[_i].target_shape, cases[_i].target));
    LossTermList terms = loss_terms(test_arena, make_component(&loss_kind, cases[_i].loss));
    Tally tally = metric_tally(make_component(&metric_kind, "accuracy"), &batch, terms);
    expect_values(evaluate(tally.sum), &cases[_i].sum);
    expect_values(evaluate(tally.count), &cases[_i].count);
}

TEST(a_metric_of_nothing_is_not_a_number) {
    const Instance *accuracy = make_component(&metric_kind, "accuracy");
    ck_assert_double_eq(metric_value(accuracy, &(MetricTotal){.sum = 3, .count = 4}), 0.75);
    ck_assert_double_nan(metric_value(accuracy, &(MetricTotal){0}));
}
