// Trades time for memory. The forward pass is cut into segments, and only what crosses a cut is
// kept. The backward pass computes a segment again when it gets there, so it holds one at a time.
//
// Every op is a function of its inputs, random ones too, so the copies have the same values, but
// for the rounding of a product that is cut up in another way. Writes keep the original nodes, so a
// layer's statistics move once.
#include "core/compile/passes.h"
#include "core/graph/rewrite.h"

// A value this many times smaller than the largest is not worth computing twice.
enum { SMALL_RATIO = 1024 };

// A value of the forward pass that takes real memory. These are numbered in their order.
typedef struct {
    int id;
    int64_t bytes;
    int last_reader; // the last activation that is computed from it
    bool saved;      // the backward pass reads it
} Activation;

typedef LIST(Activation) ActivationList;

static int64_t bytes_of(Tensor x) {
    return array_bytes((Array){x->dtype, x->shape});
}

// The id at which the backward pass begins.
static int find_turn(const Graph *graph) {
    int id = 0;
    while (id < graph->nodes.count && !graph->nodes.items[id]->place.backward)
        id++;
    return id;
}

static bool takes_memory(Tensor node) {
    return node->op->kind != OP_VIEW && node->op != &op_read && node->op != &op_constant;
}

// Reductions are kept whatever their size: that spares a norm the passes that find its statistics.
// Nor can one rank repeat a sum over all of them.
static bool is_reduced(Tensor node) {
    if (node->op == &op_result) node = node->inputs[0];
    return node->op->kind == OP_REDUCTION || node->op == &op_all_reduce;
}

static ActivationList find_activations(Arena *arena, const Graph *graph, int turn) {
    const bool *live = graph_live_nodes(arena, graph);
    int64_t largest = 0;
    for (int id = 0; id < turn; id++)
        if (live[id] && takes_memory(graph->nodes.items[id]))
            largest = max_i64(largest, bytes_of(graph->nodes.items[id]));

    ActivationList all = {0};
    int *number = NEW_ARRAY(arena, int, graph->nodes.count); // by id, from 1
    for (int id = 0; id < graph->nodes.count; id++) {
        Tensor node = graph->nodes.items[id];
        if (!live[id] || !takes_memory(node)) continue;
        bool is_activation =
            id < turn && !is_reduced(node) && bytes_of(node) > largest / SMALL_RATIO;
        for (int i = 0; i < node->input_count && node->op != &op_result; i++) {
            int input = node->inputs[i] ? number[view_root(node->inputs[i])->id] : 0;
            if (input && is_activation) all.items[input - 1].last_reader = all.count;
            if (input && id >= turn) all.items[input - 1].saved = true;
        }
        if (!is_activation) continue;
        PUSH(arena, &all, (Activation){id, bytes_of(node)});
        number[id] = all.count;
    }
    return all;
}

// The best way to have a cut just before an activation.
typedef struct {
    int64_t kept; // bytes that cross this cut or an earlier one; -1 if there is no way
    int previous; // the cut before
} Cut;

// While the backward pass is in a segment, it holds what the cuts before that keep, what the
// segment saves, and a gradient like its largest value. Finds cuts that hold this within `budget`,
// and keep the least. The last segment runs only once, so it is made as long as can be.
static bool find_cuts(ActivationList all, int64_t budget, Cut *cuts) {
    for (int end = 1; end <= all.count; end++) {
        Cut *best = &cuts[end];
        *best = (Cut){.kept = -1};
        int64_t saved = 0, largest = 0, crossing = 0;
        for (int start = end - 1; start >= 0 && saved + largest <= budget; start--) {
            const Activation *first = &all.items[start];
            saved += first->saved ? first->bytes : 0;
            crossing += first->last_reader >= end ? first->bytes : 0;
            largest = max_i64(largest, first->bytes);
            int64_t before = cuts[start].kept;
            if (before < 0 || before + saved + largest > budget) continue;
            if (best->kept < 0 || before + crossing <= best->kept || end == all.count)
                *best = (Cut){before + crossing, start};
        }
    }
    return cuts[all.count].kept >= 0;
}

// The cuts of the smallest budget, to within a sixty-fourth. For n equal layers there are about
// sqrt(2n) of them.
static const Cut *choose_cuts(Arena *arena, ActivationList all) {
    Cut *cuts = NEW_ARRAY(arena, Cut, all.count + 1);
    int64_t too_small = 0, enough = 1;
    for (; !find_cuts(all, enough, cuts); enough *= 2)
        too_small = enough;
    while (enough - too_small > 1 + enough / 64) {
        int64_t budget = too_small + (enough - too_small) / 2;
        *(find_cuts(all, budget, cuts) ? &enough : &too_small) = budget;
    }
    find_cuts(all, enough, cuts);
    return cuts;
}

// By id: whether the backward pass is to use a copy of the node.
static bool *choose_dropped(Arena *arena, const Graph *graph, int turn) {
    ActivationList all = find_activations(arena, graph, turn);
    bool *dropped = NEW_ARRAY(arena, bool, graph->nodes.count);
    if (!all.items) return dropped;
    const Cut *cuts = choose_cuts(arena, all);
    for (int end = cuts[all.count].previous; end > 0; end = cuts[end].previous)
        for (int i = cuts[end].previous; i < end; i++)
            dropped[all.items[i].id] = all.items[i].last_reader < end;
    for (int id = 0; id < turn; id++) {
        Tensor node = graph->nodes.items[id];
        if (node->op->kind == OP_VIEW) dropped[id] = dropped[node->inputs[0]->id];
    }
    return dropped;
}

typedef struct {
    Arena *arena;
    const Graph *from;
    int turn;
    bool *dropped;  // by id, until the node has been copied
    bool *wanted;   // by id: dropped, and about to be copied
    Tensor *latest; // by id: what stands for the node in the new graph
} Recomputer;

static void copy_node(Recomputer *pass, Graph *to, Tensor node, Tensor *results) {
    Tensor *inputs = NEW_ARRAY(pass->arena, Tensor, node->input_count);
    for (int i = 0; i < node->input_count; i++)
        inputs[i] = node->inputs[i] ? pass->latest[node->inputs[i]->id] : NULL;
    rewrite_copy(NULL, to, node, inputs, results);
}

// Marks the nodes that make the dropped inputs of `node`, and returns the lowest of their ids and
// `lowest`.
static int want_inputs(Recomputer *pass, Tensor node, int lowest) {
    for (int i = 0; i < node->input_count; i++) {
        Tensor x = node->inputs[i];
        if (!x || !pass->dropped[x->id]) continue;
        if (x->op == &op_result) x = x->inputs[0];
        pass->wanted[x->id] = true;
        if (x->id < lowest) lowest = x->id;
    }
    return lowest;
}

// The copies come in the order of their originals, so that they fuse as those do.
static void restore_inputs(Recomputer *pass, Graph *to, Tensor reader) {
    Node *const *nodes = pass->from->nodes.items;
    int lowest = want_inputs(pass, reader, pass->turn);
    for (int id = pass->turn - 1; id >= lowest; id--)
        if (pass->wanted[id]) lowest = want_inputs(pass, nodes[id], lowest);
    for (int id = lowest; id < pass->turn; id++) {
        if (!pass->wanted[id]) continue;
        Place place = nodes[id]->place;
        place.backward = true;
        place = graph_enter(to, place);
        copy_node(pass, to, nodes[id], &pass->latest[id]);
        graph_enter(to, place);
        pass->wanted[id] = false;
        memset(&pass->dropped[id], 0, (size_t)nodes[id]->result_count * sizeof(bool));
    }
}

static void rewrite_node(void *context, Graph *to, Tensor node, const Tensor *inputs,
                         Tensor *results) {
    Recomputer *pass = context;
    if (node->id >= pass->turn) restore_inputs(pass, to, node);
    copy_node(pass, to, node, results);
    memcpy(&pass->latest[node->id], results, (size_t)node->result_count * sizeof(Tensor));
}

const Graph *pass_recompute(Arena *arena, const Graph *graph) {
    int turn = find_turn(graph), count = graph->nodes.count;
    if (turn == count || failed(&graph->error)) return graph;
    Arena *scratch = arena_new();
    Recomputer pass = {scratch,
                       graph,
                       turn,
                       choose_dropped(scratch, graph, turn),
                       NEW_ARRAY(scratch, bool, count),
                       NEW_ARRAY(scratch, Tensor, count)};
    graph = graph_rewrite(arena, graph, rewrite_node, &pass);
    arena_free(scratch);
    return graph;
}
