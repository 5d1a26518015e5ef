// Computes a cheap value again where reading it back would cost more.
//
// A reduction over a large tensor ends a pass over memory, so a value from before it has to be
// stored for a reader after it. Two kinds are made anew instead: plain arithmetic on one large
// tensor that is kept anyway, such as a norm's result, and an unpooled gradient, which is several
// times the size of what it is made from.
#include "core/compile/passes.h"
#include "core/graph/rewrite.h"

enum { MOST_STEPS = 6, LARGE = 4096 };

typedef struct {
    int last_reader;    // by id
    Tensor copy, again; // in the new graph: where it stood, and where it was last repeated
    int pass;           // in which the later of those was made
} Value;

typedef struct {
    Value *values; // by id
    int pass;
} Repeater;

static bool is_cheap(const Op *op) {
    return op == &op_add || op == &op_sub || op == &op_mul || op == &op_relu;
}

// Windows that overlap take several passes over the result.
static bool is_plain_unpooling(Tensor x) {
    const Pooling *pooling = x->attributes; // a PoolGradient begins with one
    return x->op == &op_max_pool_grad && pooling->kernel[0] == pooling->stride[0] &&
           pooling->kernel[1] == pooling->stride[1];
}

static bool is_as_large(Tensor x, Tensor whole) {
    return shape_count(view_root(x)->shape) * 4 > shape_count(whole->shape);
}

// The input from which a cheap op takes its size, if it has just one.
static Tensor sole_large_input(Tensor x) {
    Tensor found = NULL;
    for (int i = 0; i < x->input_count && is_cheap(x->op); i++) {
        if (!is_as_large(x->inputs[i], x)) continue;
        if (found) return NULL;
        found = x->inputs[i];
    }
    return found;
}

// The number of ops that lead to `x` from a tensor that is in memory at `reader`; 0 if none do.
static int steps_from_kept(const Repeater *repeater, Tensor x, Tensor reader) {
    for (int steps = 1; steps <= MOST_STEPS && (x = sole_large_input(x)); steps++)
        if (repeater->values[x->id].last_reader >= reader->id) return steps;
    return 0;
}

static Tensor repeat(Repeater *repeater, Graph *to, Tensor x, int steps) {
    Tensor inputs[2] = {0};
    for (int i = 0; i < x->input_count; i++) {
        Tensor input = x->inputs[i];
        bool is_repeated = steps > 1 && is_as_large(input, x);
        inputs[i] =
            is_repeated ? repeat(repeater, to, input, steps - 1) : repeater->values[input->id].copy;
    }
    // Arithmetic fuses into its reader, but a kernel still counts for its own layer.
    Place place = graph_enter(to, runs_in_map(x->op) ? to->place : x->place);
    Tensor again = graph_add(to, x->op, inputs, x->input_count, x->attributes);
    graph_enter(to, place);
    return again;
}

// One that leaves the samples apart can be done piece by piece, inside a chain.
static bool ends_a_pass(Tensor x) {
    enum { SAMPLE_AXIS = 1 << 0 };
    return x->op->kind == OP_REDUCTION && ATTRIBUTES(x, unsigned) & SAMPLE_AXIS &&
           shape_count(x->inputs[0]->shape) >= LARGE;
}

static void repeat_inputs(void *context, Graph *to, Tensor node, const Tensor *inputs,
                          Tensor *results) {
    Repeater *repeater = context;
    Tensor *fresh = arena_copy(to->arena, inputs, (size_t)node->input_count * sizeof(Tensor));
    for (int i = 0; i < node->input_count && runs_in_map(node->op); i++) {
        Tensor x = node->inputs[i];
        Value *value = &repeater->values[x->id];
        if (shape_count(x->shape) < LARGE) continue;
        int steps = is_plain_unpooling(x) ? 1 : steps_from_kept(repeater, x, node);
        if (steps && value->pass != repeater->pass) {
            value->again = repeat(repeater, to, x, steps);
            value->pass = repeater->pass;
        }
        if (value->again) fresh[i] = value->again;
    }
    rewrite_copy(NULL, to, node, fresh, results);
    for (int i = 0; i < node->result_count; i++) {
        repeater->values[node->id + i].copy = results[i];
        repeater->values[node->id + i].pass = repeater->pass;
    }
    // The pass ends where something needs the reduction.
    for (int i = 0; i < node->input_count; i++) {
        Tensor x = node->inputs[i] ? view_root(node->inputs[i]) : node;
        if (x != node && ends_a_pass(x) && repeater->values[x->id].pass == repeater->pass)
            repeater->pass++;
    }
}

Graph *pass_repeat(Arena *arena, const Graph *graph) {
    Arena *scratch = arena_new();
    Repeater repeater = {NEW_ARRAY(scratch, Value, graph->nodes.count)};
    const bool *live = graph_live_nodes(scratch, graph);
    for (int id = 0; id < graph->nodes.count; id++) {
        Tensor node = graph->nodes.items[id];
        for (int i = 0; live[id] && i < node->input_count; i++)
            if (node->inputs[i]) repeater.values[node->inputs[i]->id].last_reader = id;
    }
    Graph *repeated = graph_rewrite(arena, graph, repeat_inputs, &repeater);
    arena_free(scratch);
    return repeated;
}
