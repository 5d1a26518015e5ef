// Walks a graph backwards and applies each op's gradient rule.
#include "core/graph/autodiff.h"

#include "core/graph/op_table.h"

typedef struct {
    bool varies; // with the sources
    Tensor gradient;
} Adjoint;

typedef struct {
    Arena *arena;
    Graph *graph;
    LIST(Adjoint) adjoints; // by node id
} Tape;

static bool varies(const Tape *tape, Tensor node) {
    const Op *op = node->op;
    if (node->dtype != DTYPE_F32 || !(op->gradient || op->expand || op == &op_result)) return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && tape->adjoints.items[node->inputs[i]->id].varies) return true;
    return false;
}

// Gives an adjoint to each node up to `end`.
static void extend(Tape *tape, int end) {
    for (int id = tape->adjoints.count; id < end; id++)
        PUSH(tape->arena, &tape->adjoints, (Adjoint){varies(tape, tape->graph->nodes.items[id])});
}

// Broadcast gradients are summed here, once, so that no rule has to.
static void accumulate(Tape *tape, Tensor node, Tensor gradient) {
    if (!node || !gradient || failed(&tape->graph->error)) return;
    Adjoint *adjoint = &tape->adjoints.items[node->id];
    if (!adjoint->varies) return;
    gradient = k_sum_to(gradient, node->shape);
    adjoint->gradient = adjoint->gradient ? k_add(adjoint->gradient, gradient) : gradient;
}

static void propagate(Tape *tape, int first, int end);

static void through_expansion(Tape *tape, Tensor node, const Tensor *seeds) {
    int first = tape->graph->nodes.count;
    Tensor results[MAX_RESULTS] = {0};
    node->op->expand(node, results);
    int end = tape->graph->nodes.count;
    extend(tape, end);
    for (int i = 0; i < node->result_count; i++)
        accumulate(tape, results[i], seeds[i]);
    propagate(tape, first, end);
}

static void through_node(Tape *tape, Tensor node) {
    Tensor seeds[MAX_RESULTS] = {0};
    bool seeded = false;
    for (int i = 0; i < node->result_count; i++) {
        seeds[i] = tape->adjoints.items[node->id + i].gradient;
        seeded |= seeds[i] != NULL;
    }
    if (!seeded || node->op == &op_result || !varies(tape, node)) return;
    Place place = node->place;
    place.backward = true;
    place = graph_enter(tape->graph, place);
    if (node->op->gradient) {
        Tensor *grads = NEW_ARRAY(tape->arena, Tensor, node->input_count);
        node->op->gradient(node, seeds, grads);
        for (int i = 0; i < node->input_count; i++)
            accumulate(tape, node->inputs[i], grads[i]);
    } else {
        through_expansion(tape, node, seeds);
    }
    graph_enter(tape->graph, place);
}

static void propagate(Tape *tape, int first, int end) {
    for (int id = end - 1; id >= first && !failed(&tape->graph->error); id--)
        through_node(tape, tape->graph->nodes.items[id]);
}

static void differentiate(Tensor loss, const Tensor *sources, int count, Tensor *totals) {
    Graph *graph = loss->graph;
    Arena *arena = arena_new();
    int end = graph->nodes.count;
    Tape tape = {arena, graph, {NEW_ARRAY(arena, Adjoint, end), end, end}};
    for (int i = 0; i < count; i++)
        tape.adjoints.items[sources[i]->id] = (Adjoint){true, totals[i]};
    for (int id = 0; id < end; id++)
        tape.adjoints.items[id].varies |= varies(&tape, graph->nodes.items[id]);
    accumulate(&tape, loss, k_broadcast(k_scalar(graph, 1), loss->shape));
    propagate(&tape, 0, end);
    for (int i = 0; i < count; i++)
        totals[i] = tape.adjoints.items[sources[i]->id].gradient;
    arena_free(arena);
}

void k_add_gradients(Tensor loss, const Tensor *sources, int count, Tensor *totals) {
    if (!failed(&loss->graph->error)) differentiate(loss, sources, count, totals);
    for (int i = 0; i < count && failed(&loss->graph->error); i++)
        totals[i] = loss->graph->poison;
}

void k_gradients(Tensor loss, const Tensor *sources, int count, Tensor *gradients) {
    for (int i = 0; i < count; i++)
        gradients[i] = NULL;
    k_add_gradients(loss, sources, count, gradients);
}
