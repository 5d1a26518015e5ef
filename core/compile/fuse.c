// Groups elementwise ops and reductions, so that each group is one pass over memory.
//
// A group stays open until something outside it needs one of its values. A node joins the open
// groups of its shape that compute or read its inputs, and a group runs where its last node stood.
// Since open groups have no readers yet, that order is always valid.
#include "core/compile/passes.h"

typedef struct Cluster Cluster;
struct Cluster {
    Cluster *merged_into;
    Shape shape;
    int size, last;
    int stage; // of a scalar: the most reductions that lead up to it; else 0
    bool open;
    TensorList nodes;
};

typedef struct {
    Arena *arena;
    bool fuse;
    Cluster **home;   // by node id
    int *stages;      // by node id
    Cluster **reader; // by node id: the latest map to read the whole node
} Fuser;

static Cluster *current(Cluster *cluster) {
    while (cluster && cluster->merged_into)
        cluster = cluster->merged_into;
    return cluster;
}

static bool computes(const Op *op) {
    return op->kind != OP_VIEW && op != &op_read && op != &op_constant && op != &op_result;
}

// Scalars of different stages stay apart: the scale of a loss's gradient would otherwise have to
// wait for the loss, and so would the whole backward pass.
static void absorb(Cluster *into, Cluster *other) {
    if (!other || other == into || !other->open || !shape_equal(other->shape, into->shape) ||
        other->stage != into->stage || other->size + into->size > MAX_MAP_NODES)
        return;
    other->merged_into = into;
    into->size += other->size;
}

static void close_producer(Fuser *fuser, Tensor input, const Cluster *except) {
    Cluster *producer = current(fuser->home[view_root(input)->id]);
    if (producer && producer != except) producer->open = false;
}

static void join_neighbours(Fuser *fuser, Tensor node, Cluster *cluster) {
    for (int i = 0; i < node->input_count; i++) {
        absorb(cluster, current(fuser->home[node->inputs[i]->id]));
        close_producer(fuser, node->inputs[i], cluster);
    }
    for (int i = 0; i < node->input_count; i++) {
        Tensor x = node->inputs[i];
        if (!shape_equal(x->shape, cluster->shape) || view_root(x)->op == &op_constant) continue;
        absorb(cluster, current(fuser->reader[x->id]));
        fuser->reader[x->id] = cluster;
    }
}

static void place_node(Fuser *fuser, Tensor node) {
    Cluster *cluster = fuser->home[node->id] = NEW(fuser->arena, Cluster);
    *cluster = (Cluster){
        .shape = node->op->kind == OP_REDUCTION ? node->inputs[0]->shape : node->shape,
        .size = 1,
        .last = node->id,
        .open = fuser->fuse && runs_in_map(node->op),
    };
    if (shape_count(cluster->shape) == 1) cluster->stage = fuser->stages[node->id];
    // A view or a reduction is complete only once its group has run.
    for (int i = 0; i < node->input_count; i++) {
        Tensor x = node->inputs[i];
        if (cluster->open ? x->op->kind != OP_POINTWISE : x != NULL) close_producer(fuser, x, NULL);
    }
    if (cluster->open) join_neighbours(fuser, node, cluster);
}

static int *count_stages(Arena *arena, const Graph *graph) {
    int *stages = NEW_ARRAY(arena, int, graph->nodes.count);
    for (int id = 0; id < graph->nodes.count; id++) {
        Tensor node = graph->nodes.items[id];
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i]) stages[id] = (int)max_i64(stages[id], stages[node->inputs[i]->id]);
        stages[id] += node->op->kind == OP_REDUCTION;
    }
    return stages;
}

GroupList pass_fuse(Arena *arena, const Graph *graph, bool fuse) {
    int count = graph->nodes.count;
    Arena *scratch = arena_new();
    Fuser fuser = {scratch, fuse, NEW_ARRAY(scratch, Cluster *, count),
                   count_stages(scratch, graph), NEW_ARRAY(scratch, Cluster *, count)};
    const bool *live = graph_live_nodes(scratch, graph);
    for (int id = 0; id < count; id++)
        if (live[id] && computes(graph->nodes.items[id]->op))
            place_node(&fuser, graph->nodes.items[id]);

    GroupList groups = {0};
    for (int id = 0; id < count; id++) {
        Cluster *cluster = current(fuser.home[id]);
        if (!cluster) continue;
        Tensor node = graph->nodes.items[id];
        PUSH(arena, &cluster->nodes, node);
        if (id == cluster->last)
            PUSH(arena, &groups, (Group){cluster->nodes, cluster->shape, runs_in_map(node->op)});
    }
    arena_free(scratch);
    return groups;
}
