// Keeps the gradients of a loss's terms apart, and joins them by MGDA's weights.
#include "core/train/step/pareto.h"

#include "core/graph/autodiff.h"
#include "core/losses/weighting.h"

static Variable *gradient_of(Updater *updater, Reached *own, int term) {
    if (!own->by_term) own->by_term = NEW_ARRAY(updater->arena, Variable *, updater->weighed);
    if (own->by_term[term]) return own->by_term[term];
    const char *name = str_format(updater->arena, "%s.%s (term %d)", own->owner->model->name,
                                  own->parameter->name, term);
    return own->by_term[term] = store_add_like(updater->scratch, name, own->parameter);
}

void pareto_accumulate(Updater *updater, const Tensor *terms, const Tensor *sources, Tensor *sums,
                       bool first) {
    Graph *graph = terms[0]->graph;
    int count = updater->reached.count;
    Tensor *gradients = NEW_ARRAY(graph->arena, Tensor, updater->weighed * count);
    for (int t = 0; t < updater->weighed; t++)
        k_gradients(terms[t], sources, count, gradients + t * count);
    for (int i = 0; i < count; i++) {
        int reaching = 0;
        for (int t = 0; t < updater->weighed; t++)
            reaching += gradients[t * count + i] != NULL;
        for (int t = 0; t < updater->weighed; t++) {
            Tensor gradient = gradients[t * count + i];
            if (gradient && reaching == 1) sums[i] = sums[i] ? k_add(sums[i], gradient) : gradient;
            if (!gradient || reaching == 1) continue;
            Variable *total = gradient_of(updater, &updater->reached.items[i], t);
            k_write(total, first ? gradient : k_add(k_read(graph, total), gradient));
        }
        if (reaching && !sums[i]) sums[i] = k_broadcast(k_scalar(graph, 0), sources[i]->shape);
    }
}

static Tensor product(const Updater *updater, Graph *graph, int a, int b) {
    Tensor sum = k_scalar(graph, 0);
    for (int i = 0; i < updater->reached.count; i++) {
        Variable **own = updater->reached.items[i].by_term;
        if (own && own[a] && own[b])
            sum = k_add(sum, k_sum_all(k_mul(k_read(graph, own[a]), k_read(graph, own[b]))));
    }
    return k_reshape(sum, SHAPE(1));
}

// Row by row: a term's loss, and its products with itself and those before it.
Variable *pareto_measure(const Updater *updater, Graph *graph) {
    graph_enter(graph, (Place){.phase = PHASE_GRAD_NORM});
    if (updater->weighed > MOST_WEIGHED_TERMS)
        instance_fail(updater->task->settings->loss_weighting, NULL, &graph->error,
                      "takes at most %d terms", MOST_WEIGHED_TERMS);
    TensorList parts = {0};
    for (int a = 0; a < updater->weighed; a++) {
        PUSH(graph->arena, &parts, k_reshape(k_read(graph, updater->terms[a].share), SHAPE(1)));
        for (int b = 0; b <= a; b++)
            PUSH(graph->arena, &parts, product(updater, graph, a, b));
    }
    return k_output(updater->scratch, "products", k_concat(parts.items, parts.count, 0));
}

bool pareto_set_factors(const Updater *updater, Device *device, Variable *measured, Error *error) {
    enum { MOST = MOST_WEIGHED_TERMS };
    float values[MOST * (MOST + 3) / 2], *next = values;
    double gram[MOST * MOST], losses[MOST], shares[MOST];
    int count = updater->weighed;
    if (!device_download(device, measured, values, error)) return false;
    for (int a = 0; a < count; a++) {
        losses[a] = *next++;
        for (int b = 0; b <= a; b++)
            gram[a * count + b] = gram[b * count + a] = *next++;
    }
    weighting_solve(updater->task->settings->loss_weighting, count, gram, losses, shares);
    for (int t = 0; t < count; t++)
        if (!scalar_set(device, updater->terms[t].factor, shares[t], error)) return false;
    return true;
}

void pareto_combine(const Updater *updater, Graph *graph) {
    for (int i = 0; i < updater->reached.count; i++) {
        Reached own = updater->reached.items[i];
        if (!own.by_term) continue;
        Tensor sum = k_read(graph, own.gradient);
        for (int t = 0; t < updater->weighed; t++)
            if (own.by_term[t])
                sum = k_add(sum, k_mul(k_read(graph, own.by_term[t]),
                                       k_read(graph, updater->terms[t].factor)));
        k_write(own.gradient, sum);
    }
}
