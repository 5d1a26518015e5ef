// Metrics of classes, added up on the host.
#include "core/metrics/metric.h"
#include "tests/support/workbench.h"

// The guesses are 0, 0, 1, 0 and 2; class 3 never occurs.
static const double logits[5][4] = {
    {3, 1, 0, -9}, {2, 1, 0, -9}, {1, 2, 0, -9}, {2, 1, 0, -9}, {0, 1, 2, -9}};
static const double labels[5] = {0, 1, 1, 0, -100};

static Tally tally_rows(const Instance *metric, const char *loss, int first, int count) {
    Graph *graph = graph_new(test_arena);
    Container batch = {graph};
    container_set(&batch, "pred",
                  given(graph, DTYPE_F32, SHAPE(count, 4), (const double *)logits + 4 * first));
    container_set(&batch, "target", given(graph, DTYPE_I32, SHAPE(count), labels + first));
    return metric_tally(metric, &batch, loss_terms(test_arena, make_component(&loss_kind, loss)));
}

static MetricTotal total_of(const Instance *metric, int batch_size) {
    MetricTotal total = {test_arena};
    for (int first = 0; first < 5; first += batch_size) {
        Tally tally =
            tally_rows(metric, "cross_entropy", first, (int)min_i64(batch_size, 5 - first));
        Array values[] = {evaluate(tally.sum), evaluate(tally.count)};
        ASSERT_OK(metric_add(metric, &total, tally, values, test_error));
    }
    return total;
}

static const struct {
    const char *metric;
    double value;
} numbers[] = {
    {"{accuracy: {top_k: 2}}", 1},
    {"precision", (2.0 / 3 + 1) / 2},
    {"recall", 0.75},
    {"f1", (0.8 + 2.0 / 3) / 2},
    {"iou", (2.0 / 3 + 0.5) / 2},
    {"{iou: {average: micro}}", 0.6},
    {"auroc", 0.875},
};

TEST_EACH(a_metric_has_its_value_whatever_the_batch_size, numbers) {
    const Instance *metric = make_component(&metric_kind, numbers[_i].metric);
    for (int size = 1; size <= 5; size += 2) {
        MetricTotal total = total_of(metric, size);
        ck_assert_double_eq_tol(metric_value(metric, &total), numbers[_i].value, 1e-12);
    }
}

static const struct {
    const char *metric, *table;
} tables[] = {
    {"confusion_matrix", "{\"classes\": [\"ant\", \"1\", \"2\", \"3\"], \"counts\": [[2, 0, 0, 0], "
                         "[1, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]}"},
    {"{recall: {average: none}}",
     "{\"classes\": [\"ant\", \"1\", \"2\", \"3\"], \"values\": [1.0, 0.5, null, null]}"},
};

TEST_EACH(a_table_has_a_row_for_each_class, tables) {
    const Instance *metric = make_component(&metric_kind, tables[_i].metric);
    ck_assert(metric_is_table(metric));
    MetricTotal total = total_of(metric, 2);
    json_t *got = json_own(test_arena,
                           metric_table(metric, &total, (StringList){(const char *[]){"ant"}, 1}));
    ck_assert(json_equal(got, json_own(test_arena, json_loads(tables[_i].table, 0, NULL))));
}

TEST(top_k_cannot_exceed_the_classes) {
    Tally tally = tally_rows(make_component(&metric_kind, "{accuracy: {top_k: 5}}"), "focal", 0, 2);
    ASSERT_FAILS(graph_check(tally.sum->graph, test_error), ERROR_CONFIG, "only 4 classes");
}
