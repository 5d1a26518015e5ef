// Turns a configured metric into graph code, and its totals into a value.
#include "core/metrics/metric.h"

#include "core/nn/layer.h"

typedef struct {
    const char *pred_key, *target_key;
} Common;

static const Field common_fields[] = {
    FIELD_STRING(Common, pred_key, "pred", "where the prediction is read"),
    FIELD_STRING(Common, target_key, "target", "where the target is read"),
    {0},
};

const Kind metric_kind = {"metric", "what validation reports", common_fields, sizeof(Common)};

static const LossTerm *term_with_labels(LossTermList terms, const char *target_key) {
    for (int i = 0; i < terms.count; i++) {
        const LossTerm *term = &terms.items[i];
        if (term->has_labels && str_equal(term->target_key, target_key)) return term;
    }
    return NULL;
}

Tally metric_tally(const Instance *metric, const Container *container, LossTermList terms) {
    const MetricType *type = metric->type;
    const Common *common = metric->common;
    Graph *graph = container->graph;
    Place outer = graph_enter_component(graph, metric);
    Tensor pred = k_float(container_get(container, common->pred_key));
    Tensor target = container_get(container, common->target_key);
    Tally tally =
        type->tally(metric->self, pred, target, term_with_labels(terms, common->target_key));
    graph_enter(graph, outer);
    return tally;
}

double metric_value(const Instance *metric, double sum, double count) {
    return count > 0 ? sum / count : NAN;
}
