// Lists and weights the variables that the ranks sum.
#include "core/train/step/exchange.h"

void exchange_counts(const Updater *updater, Allotment allotment, VariableList *summed) {
    for (int i = 0; i < updater->update->terms.count && allotment.is_part; i++)
        PUSH(updater->arena, summed, updater->terms[i].count);
}

static void add_weighted(VariableList *summed, Graph *graph, Variable *variable, double weight) {
    PUSH(graph->arena, summed, variable);
    if (weight == 1) return;
    Tensor value = k_read(graph, variable);
    graph_enter(graph, value->place);
    k_write(variable, k_mul_scalar(value, weight));
}

// The backward pass comes to the last parameter first.
static void add_gradients(VariableList *summed, Graph *graph, const Updater *updater,
                          double weight) {
    for (int i = updater->reached.count - 1; i >= 0; i--) {
        Reached own = updater->reached.items[i];
        add_weighted(summed, graph, own.gradient, weight);
        for (int term = 0; own.by_term && term < updater->weighed; term++)
            if (own.by_term[term]) add_weighted(summed, graph, own.by_term[term], weight);
    }
}

// A counter, and what no sample has a part in, stay exact by coming from the leader alone.
static void add_statistics(VariableList *summed, Graph *graph, const Updater *updater,
                           double weight) {
    for (int i = 0; i < updater->statistics.count; i++) {
        Pending own = updater->statistics.items[i];
        bool is_exact = own.original->once_a_step || !own.original->shape.rank;
        add_weighted(summed, graph, own.pending, is_exact ? ranks_lead() : weight);
    }
}

VariableList exchange_results(const Updater *updater, Allotment allotment, Graph *graph) {
    VariableList summed = {0};
    if (ranks_count() == 1) return summed;
    double weight = allotment.is_part ? 1 : allotment.weight;
    if (!updater->task->settings->ranks.average_every_steps) {
        add_gradients(&summed, graph, updater, weight);
        add_statistics(&summed, graph, updater, allotment.weight);
    }
    add_weighted(&summed, graph, updater->loss, weight);
    for (int i = 0; i < updater->update->terms.count; i++)
        if (updater->update->terms.items[i].name)
            add_weighted(&summed, graph, updater->terms[i].share, weight);
    return summed;
}

void averaging_cover(Averaging *averaging, const Updater *updater, const Graph *commit) {
    for (int i = 0; i < commit->writes.count; i++) {
        Variable *variable = commit->writes.items[i].variable;
        bool is_new = variable != updater->report;
        for (int j = 0; j < averaging->variables.count; j++)
            is_new &= averaging->variables.items[j] != variable;
        if (is_new) PUSH(updater->arena, &averaging->variables, variable);
    }
}

// Dividing after the sum keeps whole numbers whole.
static bool compile(Averaging *averaging, Arena *arena, Device *device, Error *error) {
    Graph *graph = graph_new(arena);
    graph_enter(graph, (Place){.phase = PHASE_EXCHANGE});
    for (int i = 0; i < averaging->variables.count; i++) {
        Variable *variable = averaging->variables.items[i];
        k_write(variable, k_div(k_read(graph, variable), k_scalar(graph, ranks_count())));
    }
    averaging->add = plan_compile_with(arena, device, graph_new(arena),
                                       (PlanOptions){.summed = averaging->variables}, error);
    averaging->divide = averaging->add ? plan_compile(arena, device, graph, error) : NULL;
    return averaging->divide;
}

bool averaging_run(Averaging *averaging, Arena *arena, Device *device, Error *error) {
    return (averaging->divide || compile(averaging, arena, device, error)) &&
           plan_run(averaging->add, error) && plan_run(averaging->divide, error);
}
