// How often prediction intervals hold their targets, and how wide they are.
#include "core/metrics/metric.h"

static Tensor bound(MetricInput input, const char *name) {
    Graph *graph = input.container->graph;
    const char *key = str_format(graph->arena, "%s/%s", input.pred_key, name);
    Tensor found = container_find(input.container, key);
    if (found || failed(&graph->error)) return found ? found : graph->poison;
    graph_fail(graph, "needs an interval, and there is no `%s`", key);
    error_hint(&graph->error, "train a regression with the loss gaussian_nll, student_t_nll or "
                              "quantile");
    return graph->poison;
}

static Tally mean_of(Tensor items) {
    return (Tally){.sum = k_sum_all(items),
                   .count = k_scalar(items->graph, (double)shape_count(items->shape))};
}

static Tally coverage(const void *self, MetricInput input) {
    Tensor lower = bound(input, "lower"), upper = bound(input, "upper");
    Tensor target = k_float(match_target(input.target, lower->shape, lower));
    return mean_of(k_mul(k_less_equal(lower, target), k_less_equal(target, upper)));
}

const MetricType coverage_metric = {
    COMPONENT_WITHOUT_FIELDS("coverage", "the share of the targets from pred/lower to pred/upper"),
    .higher_is_better = true,
    .tally = coverage,
};

static Tally interval_width(const void *self, MetricInput input) {
    Tensor lower = bound(input, "lower"), width = k_sub(bound(input, "upper"), lower);
    Array scale = input.container->unit_scale;
    return mean_of(scale.data ? k_mul(width, k_array(width->graph, scale)) : width);
}

const MetricType interval_width_metric = {
    COMPONENT_WITHOUT_FIELDS("interval_width",
                             "the mean of pred/upper - pred/lower, in the units of mae"),
    .tally = interval_width,
};
