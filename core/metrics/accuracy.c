// The share of predictions that name the right class.
#include "core/metrics/classes.h"

typedef struct {
    int top_k;
} Accuracy;

static const Field fields[] = {
    FIELD_INT(Accuracy, top_k, 1, "a label is right if it is among so many highest logits",
              .min = 1),
    {0},
};

// Of equal scores, the first class ranks higher, as it does for argmax.
static Tensor is_among_top(Tally rows, int top_k) {
    Tensor scores = rows.guesses;
    Graph *graph = scores->graph;
    if (rows.yes_or_no) return graph_fail(graph, "top_k does not apply to yes-or-no targets");
    if (top_k > rows.classes)
        return graph_fail(graph, "top_k is %d, but there are only %lld classes", top_k,
                          (long long)rows.classes);
    Tensor classes = k_iota_like(scores, 1);
    Tensor own = k_sum(k_where(k_equal(classes, rows.labels), scores, k_scalar(graph, 0)), AXES(1));
    Tensor ahead =
        k_where(k_less(classes, rows.labels), k_less_equal(own, scores), k_less(own, scores));
    Tensor is_number = k_equal(own, own);
    return k_mul(k_less(k_sum(ahead, AXES(1)), k_scalar(graph, top_k)), is_number);
}

static Tally tally(const void *self, MetricInput input) {
    const Accuracy *metric = self;
    Tally rows = metric->top_k > 1 ? tally_scores(input) : tally_classes(input);
    Tensor right =
        metric->top_k > 1 ? is_among_top(rows, metric->top_k) : k_equal(rows.guesses, rows.labels);
    Tensor kept = k_less_equal(k_scalar(right->graph, 0), rows.labels);
    return (Tally){.sum = k_sum_all(k_mul(right, kept)), .count = k_sum_all(kept)};
}

const MetricType accuracy_metric = {
    COMPONENT("accuracy", Accuracy, fields,
              "the share of labels that the largest logit names; with one target per logit, the "
              "share with the right sign",
              .torch_name = "torchmetrics.Accuracy"),
    .higher_is_better = true,
    .tally = tally,
};
