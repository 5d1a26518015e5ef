// Adds ordinary losses as penalties, so that a config's own can stand in for them.
#include "core/rl/surrogate.h"

#include "core/nn/layer.h"

static void add(TaskPass *pass, Penalty penalty) {
    Graph *graph = pass->container.graph;
    if (container_find(&pass->container, MASK_KEY))
        penalty.loss =
            str_format(graph->arena, "{masked: {loss: %s, mask_key: " MASK_KEY "}}", penalty.loss);
    Place outer = graph_enter(
        graph, (Place){.origin = instance_origin(pass->task->settings->task, penalty.setting)});
    container_add_penalty(&pass->container, penalty);
    graph_enter(graph, outer);
}

void surrogate_add_term(TaskPass *pass, const char *name, const char *loss, const char *setting,
                        double weight) {
    bool is_stated = instance_has(pass->task->settings->task, setting);
    add(pass, (Penalty){name, loss, is_stated ? weight : NAN, weight, .setting = setting});
}

static void add_measure(TaskPass *pass, const char *name, Tensor items) {
    Arena *arena = items->graph->arena;
    const char *key = str_format(arena, "pred/%s", name);
    container_set(&pass->container, key, items);
    add(pass, (Penalty){name, str_format(arena, "{mean: {pred_key: %s}}", key),
                        .counted_like = ADVANTAGE_KEY});
}

void surrogate_add_policy(TaskPass *pass, double low, double high) {
    Container *container = &pass->container;
    Graph *graph = container->graph;
    Tensor log_ratio =
        k_sub(container_get(container, "pred/log_prob"), container_get(container, LOG_PROB_KEY));
    container_set(container, "pred/log_ratio", log_ratio);
    const char *loss =
        str_format(graph->arena, "{clipped_policy: {clip_range: %.17e, clip_range_high: %.17e}}",
                   low, high ? high : low);
    surrogate_add_term(pass, "policy", loss, high ? "clip_range_high" : "clip_range", 1);
    Tensor change = k_add_scalar(k_exp(log_ratio), -1);
    add_measure(pass, "approx_kl", k_sub(change, log_ratio));
    add_measure(pass, "clip_fraction",
                k_add(k_less(change, k_scalar(graph, -low)),
                      k_less(k_scalar(graph, high ? high : low), change)));
}

bool surrogate_refuse_metrics(const Task *task, Error *error) {
    InstanceList all = task->metrics;
    return !all.count || instance_fail(all.items[0], NULL, error,
                                       "would do nothing, since %s is measured by its rewards",
                                       task->type->component.name);
}
