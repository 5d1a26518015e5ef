// Runs the configured post-processors.
#include "core/infer/postprocessor.h"

#include "core/nn/layer.h"

typedef struct {
    const char *key;
} Common;

static const Field common_fields[] = {
    FIELD_STRING(Common, key, "pred", "what it reads, such as target or post_processed/NAME"),
    {0},
};

const Kind postprocessor_kind = {"postprocessor",
                                 "makes post_processed/NAME, for metrics and predictions",
                                 common_fields, sizeof(Common)};

void postprocessors_apply(InstanceList postprocessors, Container *container, DataUnits units,
                          bool skip_missing) {
    Graph *graph = container->graph;
    for (int i = 0; i < postprocessors.count; i++) {
        const Instance *instance = postprocessors.items[i];
        const PostprocessorType *type = instance->type;
        const char *key = ((const Common *)instance->common)->key;
        if (skip_missing && !container_find(container, key)) continue;
        Place outer = graph_enter_component(graph, instance);
        PostprocessorInput input = {key, container_get(container, key), units,
                                    container_scores(container, key)};
        if (type->takes_logits) input.x = container_get_logits(container, key);
        input.is_standardized =
            container->unit_scale.data && (str_equal(key, "pred") || str_equal(key, "target"));
        if (input.x->shape.rank == 0 || str_starts_with(key, "model/"))
            input.x = graph_fail(graph, "needs a value for each sample, which `%s` is not", key);
        const char *own = str_format(graph->arena, POST_PROCESSED "%s", instance->name);
        bool is_normalized = type->keeps_units && !container_has_data_units(container, key);
        container_set(container, own,
                      failed(&graph->error) ? graph->poison : type->apply(instance->self, input));
        container_entry(container, own)->is_normalized = is_normalized;
        if (type->restates && input.scores.logits_key)
            container_entry(container, own)->scores = input.scores;
        graph_enter(graph, outer);
    }
}
