// The share of predictions that name the right class.
#include "core/metrics/metric.h"

// Each logit is a yes or no of its own.
static Tally binary(Tensor logits, Tensor target) {
    Graph *graph = logits->graph;
    target = k_float(match_target(target, logits->shape, logits));
    Tensor right =
        k_equal(k_less(k_scalar(graph, 0), logits), k_less(k_scalar(graph, 0.5), target));
    return (Tally){k_sum_all(right), k_scalar(graph, (double)shape_count(target->shape))};
}

static Tally tally(const void *self, Tensor logits, Tensor target, const LossTerm *labels) {
    static const LossTerm usual_labels = {.ignore_index = -100};
    if (!labels && shape_count(logits->shape) == shape_count(target->shape)) {
        return binary(logits, target);
    }
    if (!labels) labels = &usual_labels;
    int axis = loss_class_axis(labels, logits);
    target = loss_labels_for(target, logits, axis);
    Tensor guess = k_float(k_squeeze(k_argmax(logits, axis), axis));
    Tensor kept = loss_kept_labels(labels, target);
    return (Tally){k_sum_all(k_mul(k_equal(guess, k_float(target)), kept)), k_sum_all(kept)};
}

const MetricType accuracy_metric = {
    COMPONENT_WITHOUT_FIELDS("accuracy", "the share of labels that the largest logit names; with "
                                         "one target per logit, the share with the right sign"),
    .higher_is_better = true,
    .tally = tally,
};
