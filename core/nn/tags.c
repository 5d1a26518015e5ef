// The tensors that layers pass to one another by name.
#include "core/nn/flow/flow.h"

#include <ctype.h>

static Tag *find_tag(const Build *build, const char *name) {
    for (int i = 0; i < build->tags.count; i++)
        if (str_equal(build->tags.items[i].name, name)) return &build->tags.items[i];
    return NULL;
}

bool nn_is_tag_name(const char *name) {
    static const char *reserved[] = {"x",      "input", "target", "pred", "prob",
                                     "logits", "model", "state",  "step", "epoch"};
    for (const char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '_') return false;
    return *name && !isdigit((unsigned char)*name) &&
           !strings_contain((StringList){reserved, COUNT_OF(reserved)}, name);
}

static void refuse_claimed(Graph *graph, const char *name) {
    if (failed(&graph->error)) return;
    graph_fail(graph, "pred/%s is both a tag and a layer's own value", name);
    error_hint(&graph->error, "give the tag another name");
}

const char *nn_claim(Scope scope, const char *name) {
    Build *build = scope.build;
    if (find_tag(build, name)) refuse_claimed(build->graph, name);
    if (!strings_contain(build->published, name))
        PUSH(build->graph->arena, &build->published, name);
    return str_format(build->graph->arena, "pred/%s", name);
}

void nn_penalize(Scope scope, const char *name, Tensor items, double weight, double usual_weight) {
    Build *build = scope.build;
    nn_claim(scope, name);
    if (build->fold) items = k_unflatten(items, 0, SHAPE(-1, build->fold));
    if (build->container) container_penalize(build->container, name, items, weight, usual_weight);
}

void nn_tag(Scope scope, const char *name, Tensor value, const void *owner) {
    Build *build = scope.build;
    Graph *graph = build->graph;
    if (failed(&graph->error)) return;
    Tag *tag = find_tag(build, name);
    if (!nn_is_tag_name(name)) {
        graph_fail(graph, "`%s` cannot be a tag", name);
        error_hint(&graph->error, NN_TAG_RULE);
    } else if (strings_contain(build->published, name)) {
        refuse_claimed(graph, name);
    } else if (tag && tag->owner != owner) {
        graph_fail(graph, "an earlier layer has the tag %s too", name);
    }
    if (tag)
        tag->value = value;
    else
        PUSH(graph->arena, &build->tags, (Tag){name, value, owner});
    if (build->container)
        container_set(build->container, str_format(graph->arena, "pred/%s", name), value);
}

const char *key_without_pred(const char *key) {
    return str_starts_with(key, "pred/") ? key + strlen("pred/") : key;
}

Tensor nn_find(Scope scope, const char *key) {
    Build *build = scope.build;
    Arena *arena = build->graph->arena;
    if (str_equal(key, "input")) return build->input;
    if (str_equal(key, "state")) {
        if (build->carry) build->carry->is_read = true;
        return build->carry ? build->carry->open : NULL;
    }
    const char *name = key_without_pred(key);
    const Tag *tag = find_tag(build, name);
    if (tag || !build->container) return tag ? tag->value : NULL;
    if (!str_starts_with(key, "input/"))
        return container_find(build->container, str_format(arena, "pred/%s", name));
    if (!strings_contain(build->named_inputs, key)) PUSH(arena, &build->named_inputs, key);
    return container_find(build->container, key);
}

Tensor nn_lookup(Scope scope, const char *key) {
    const Build *build = scope.build;
    Graph *graph = build->graph;
    Tensor value = nn_find(scope, key);
    if (value && value->id < build->fold_start) {
        graph_fail(graph, "reads %s from outside its map, whose layers see one entry", key);
        error_hint(&graph->error, "use it after the map, or take a scan");
    }
    if (value || failed(&graph->error)) return value ? value : graph->poison;
    StringList known = {0};
    PUSH(graph->arena, &known, "input");
    for (int i = 0; i < build->tags.count; i++)
        PUSH(graph->arena, &known, build->tags.items[i].name);
    for (int i = 0; build->container && i < build->container->entries.count; i++)
        if (str_starts_with(build->container->entries.items[i].key, "input/"))
            PUSH(graph->arena, &known, build->container->entries.items[i].key);
    value = graph_fail(graph, "reads %s, which is no input and no tag of an earlier layer", key);
    if (str_starts_with(key, "target"))
        error_hint(&graph->error, "a model cannot see its targets; a loss can");
    hint_nearest(&graph->error, key, known);
    return value;
}

Tensor nn_lookup_all(Scope scope, StringList keys) {
    if (keys.count == 1) return nn_lookup(scope, keys.items[0]);
    Tensor *parts = NEW_ARRAY(scope.build->graph->arena, Tensor, keys.count);
    for (int i = 0; i < keys.count; i++)
        parts[i] = nn_lookup(scope, keys.items[i]);
    return flow_join(parts, keys.count);
}
