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

Tally metric_tally(const Instance *metric, const Container *container, LossTermList terms) {
    const MetricType *type = metric->type;
    const Common *common = metric->common;
    Graph *graph = container->graph;
    Place outer = graph_enter_component(graph, metric);
    MetricInput input = {container, common->pred_key, common->target_key};
    input.pred = type->reads_freely ? NULL : container_get(container, common->pred_key);
    input.target = type->reads_freely ? NULL : container_get(container, common->target_key);
    input.labels = loss_label_term(terms, common->target_key);
    input.probabilities = loss_probability_term(terms, common->target_key);
    Tally tally = type->tally(metric->self, input);
    graph_enter(graph, outer);
    return tally;
}

bool metric_add(const Instance *metric, MetricTotal *total, Tally tally, const Array values[2],
                Error *error) {
    const MetricType *type = metric->type;
    total->tally = tally;
    if (type->add)
        return type->add(total, values[0], values[1], error) ||
               error_context(error, "the metric %s", metric->name);
    total->sum += array_get(values[0], 0);
    total->count += array_get(values[1], 0);
    return true;
}

bool metric_is_table(const Instance *metric) {
    const MetricType *type = metric->type;
    return type->table && (!type->is_table || type->is_table(metric->self));
}

double metric_value(const Instance *metric, const MetricTotal *total) {
    const MetricType *type = metric->type;
    if (total->count <= 0) return NAN;
    return type->value ? type->value(metric->self, total) : total->sum / total->count;
}

json_t *metric_table(const Instance *metric, const MetricTotal *total, StringList class_names) {
    const MetricType *type = metric->type;
    json_t *names = json_array(), *table = json_pack("{s:o}", "classes", names);
    // A lone yes-or-no question is whether the class is 1.
    bool lone = total->tally.yes_or_no && total->tally.classes == 1;
    // The no and the yes of a mask name none of its columns.
    if (total->tally.yes_or_no && !lone && class_names.count != total->tally.classes)
        class_names.count = 0;
    for (int c = lone; c < total->tally.classes + lone; c++)
        json_array_append_new(names, json_from_text(c < class_names.count
                                                        ? class_names.items[c]
                                                        : str_format(total->arena, "%d", c)));
    type->table(metric->self, total, table);
    return table;
}
