// The tensors of one batch, by key.
#include "core/nn/container.h"

#include "core/graph/ops.h"

#include <math.h>

static const char model_prefix[] = "model/";

ContainerEntry *container_entry(const Container *container, const char *key) {
    for (int i = 0; i < container->entries.count; i++) {
        if (str_equal(container->entries.items[i].key, key)) return &container->entries.items[i];
    }
    return NULL;
}

void container_set(Container *container, const char *key, Tensor value) {
    Arena *arena = container->graph->arena;
    ContainerEntry *entry = container_entry(container, key);
    if (entry) {
        *entry = (ContainerEntry){entry->key, value};
    } else {
        PUSH(arena, &container->entries, (ContainerEntry){str_copy(arena, key), value});
    }
}

void container_restate(Container *container, const char *key, Tensor value, const char *from) {
    Scores scores = container_scores(container, from);
    container_set(container, key, value);
    container_entry(container, key)->scores = scores;
}

Tensor container_find(const Container *container, const char *key) {
    const ContainerEntry *entry = container_entry(container, key);
    if (entry) return entry->value;
    if (!container->model || !str_starts_with(key, model_prefix)) return NULL;
    Variable *variable = store_find(container->model, key + strlen(model_prefix));
    return variable ? k_read(container->graph, variable) : NULL;
}

Tensor container_get(const Container *container, const char *key) {
    Graph *graph = container->graph;
    Tensor value = container_find(container, key);
    if (value) return value;
    if (failed(&graph->error)) return graph->poison;

    StringList known = {0};
    for (int i = 0; i < container->entries.count; i++) {
        PUSH(graph->arena, &known, container->entries.items[i].key);
    }
    bool wants_parameter = container->model && str_starts_with(key, model_prefix);
    for (int i = 0; wants_parameter && i < container->model->variables.count; i++) {
        const char *name = container->model->variables.items[i]->name;
        PUSH(graph->arena, &known, str_format(graph->arena, "%s%s", model_prefix, name));
    }
    value = graph_fail(graph, "the batch has no key %s", key);
    hint_nearest(&graph->error, key, known);
    return value;
}

Scores container_scores(const Container *container, const char *key) {
    const ContainerEntry *entry = container_entry(container, key);
    if (!entry) return (Scores){0};
    bool is_settled = entry->scores.logits || str_starts_with(key, POST_PROCESSED);
    return is_settled ? entry->scores : (Scores){entry->value};
}

Tensor container_get_logits(const Container *container, const char *key) {
    Tensor logits = container_scores(container, key).logits;
    return logits ? logits : container_get(container, key);
}

Tensor container_first_input(const Container *container) {
    for (int i = 0; i < container->entries.count && !container_entry(container, "input"); i++)
        if (str_starts_with(container->entries.items[i].key, "input/"))
            return container->entries.items[i].value;
    return container_get(container, "input");
}

Tensor container_get_pixels(const Container *container, const char *key) {
    Graph *graph = container->graph;
    Tensor x = k_float(container_get(container, key));
    if (failed(&graph->error)) return x;
    if (container->pixel_scale.data && !str_starts_with(key, POST_PROCESSED))
        return k_add(k_mul(x, k_array(graph, container->pixel_scale)),
                     k_array(graph, container->pixel_shift));
    x = graph_fail(graph, "needs data_range, since the data does not tell the range of `%s`", key);
    error_hint(&graph->error, "give it data_range: 1 for values from 0 to 1, or 255 for bytes");
    return x;
}

static double weight_of(Penalty penalty) {
    return isnan(penalty.weight) ? penalty.usual_weight : penalty.weight;
}

void container_add_penalty(Container *container, Penalty penalty) {
    Graph *graph = container->graph;
    for (int i = 0; i < container->penalties.count; i++) {
        Penalty earlier = container->penalties.items[i];
        if (!str_equal(earlier.name, penalty.name)) continue;
        if (weight_of(earlier) != weight_of(penalty))
            graph_fail(graph, "gives the loss term %s the weight %g, and an earlier layer %g",
                       penalty.name, weight_of(penalty), weight_of(earlier));
        return;
    }
    penalty.origin = graph->place.origin;
    PUSH(graph->arena, &container->penalties, penalty);
}

void container_penalize(Container *container, const char *name, Tensor items, double weight,
                        double usual_weight) {
    Arena *arena = container->graph->arena;
    const char *key = str_format(arena, "pred/%s", name);
    if (items->shape.rank > 1) items = k_flatten(k_mean(items, k_axes_from(items, 1)), 0, -1);
    Tensor earlier = container_find(container, key);
    container_set(container, key, earlier ? k_add(earlier, items) : items);
    container_add_penalty(
        container,
        (Penalty){name, str_format(arena, "{mean: {pred_key: %s}}", key), weight, usual_weight});
}

bool container_has_data_units(const Container *container, const char *key) {
    const ContainerEntry *entry = container_entry(container, key);
    return entry && str_starts_with(key, POST_PROCESSED) && !entry->is_normalized;
}

Tensor container_in_data_units(const Container *container, const char *key, Tensor x) {
    if (!container->unit_scale.data || container_has_data_units(container, key)) return x;
    return k_add(k_mul(x, k_array(x->graph, container->unit_scale)),
                 k_array(x->graph, container->unit_shift));
}
