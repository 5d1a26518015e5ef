// Layers that run on each entry of an axis: `map` on all at once, and `scan` in order, with the
// `state` that one entry leaves to the next.
#include "core/nn/flow/flow.h"

typedef struct {
    InstanceList layers;
    int dim;
    const char *reset;
} Along;

#define FIELD_DIM FIELD_INT(Along, dim, 1, "the axis", .min = -MAX_RANK, .max = MAX_RANK)

static bool check_along(const Instance *instance, Error *error) {
    return flow_check_names(((const Along *)instance->self)->layers, NULL, error);
}

// 0 after a failure.
static int axis_along(const Along *along, Tensor x) {
    int axis = along->dim + (along->dim < 0 ? x->shape.rank : 0);
    if (axis > 0 && axis < x->shape.rank) return axis;
    graph_fail(x->graph, "dim is %d, which is no axis of the samples in %s", along->dim,
               shape_text(x->shape).text);
    return 0;
}

static Tensor move_axis(Tensor x, int from, int to) {
    for (; from != to; from += from < to ? 1 : -1)
        x = k_transpose(x, from, from + (from < to ? 1 : -1));
    return x;
}

// [batch, entries, ...] -> with the entries at `axis`, or last if there is no such axis.
static Tensor put_back(Tensor x, int axis) {
    return failed(&x->graph->error) ? x : move_axis(x, 1, (int)min_i64(axis, x->shape.rank - 1));
}

// Whether the tag was given since the node with the id `first`.
static bool is_newer(const Tag *tag, int first) {
    return tag->value->id >= first;
}

static Tensor map(const void *self, Scope scope, Tensor x) {
    const Along *along = self;
    Build *build = scope.build, before = *build;
    int axis = axis_along(along, x), first = x->graph->nodes.count;
    if (!axis) return x;
    Shape entries = SHAPE(-1, k_dim(x, axis));
    build->fold = max_i64(before.fold, 1) * entries.dims[1];
    build->fold_start = first;
    x = nn_sequence(scope, along->layers, k_flatten(move_axis(x, axis, 1), 0, 1));
    build->fold = before.fold;
    build->fold_start = before.fold_start;
    for (const Tag *tag = build->tags.items; tag && tag < build->tags.items + build->tags.count;
         tag++)
        if (is_newer(tag, first))
            nn_tag(scope, tag->name, put_back(k_unflatten(tag->value, 0, entries), axis),
                   tag->owner);
    return put_back(k_unflatten(x, 0, entries), axis);
}

static const Field map_fields[] = {FIELD_LAYERS(Along, layers), FIELD_DIM, {0}};

const LayerType map_layer = {
    COMPONENT("map", Along, map_fields, "the same layers on each entry of an axis",
              .check = check_along),
    .forward = map,
    .takes_integers = true,
};

static Tensor resets_of(Scope scope, const Along *along, Tensor x, int axis) {
    Tensor resets = k_float(nn_lookup(scope, along->reset));
    Shape needed = SHAPE(k_dim(x, 0), k_dim(x, axis));
    if (shape_equal(resets->shape, needed)) return resets;
    return graph_fail(x->graph, "its reset, %s, is %s, and must be %s", along->reset,
                      shape_text(resets->shape).text, shape_text(needed).text);
}

static Tensor scan(const void *self, Scope scope, Tensor x) {
    const Along *along = self;
    Build *build = scope.build;
    Graph *graph = x->graph;
    int axis = axis_along(along, x), first = graph->nodes.count;
    if (!axis) return x;
    if (k_dim(x, axis) > MOST_CALLS)
        return graph_fail(graph,
                          "would take %lld steps, and the limit is %d; lstm and gru have none",
                          (long long)k_dim(x, axis), MOST_CALLS);
    int count = (int)k_dim(x, axis);
    Tensor resets = along->reset ? resets_of(scope, along, x, axis) : NULL;
    Carry carry = {.has_ports = !build->carry && !build->fold};
    TensorList outputs = {0}, *tagged = NULL;
    for (int i = 0; i < count && !failed(&graph->error); i++) {
        carry.reset = resets ? k_slice(resets, 1, i, 1) : NULL;
        Tensor y = flow_call(scope, &carry, along->layers, k_squeeze(k_slice(x, axis, i, 1), axis));
        PUSH(graph->arena, &outputs, k_unsqueeze(y, 1));
        if (!tagged) tagged = NEW_ARRAY(graph->arena, TensorList, build->tags.count + 1);
        for (int t = 0; t < build->tags.count; t++)
            if (is_newer(&build->tags.items[t], first))
                PUSH(graph->arena, &tagged[t], k_unsqueeze(build->tags.items[t].value, 1));
    }
    if (failed(&graph->error) || !tagged) return graph->poison;
    for (int t = 0; t < build->tags.count; t++)
        if (tagged[t].count)
            nn_tag(scope, build->tags.items[t].name,
                   put_back(k_concat(tagged[t].items, count, 1), axis), build->tags.items[t].owner);
    if (resets && !carry.values.count) return graph_fail(graph, "has no state inside to reset");
    build->carries_state |= carry.has_ports && carry.values.count;
    for (int i = 0; i < carry.values.count && carry.has_ports && build->states.first; i++)
        container_set(build->container,
                      str_format(graph->arena, STATE_PORT "%s", carry.values.items[i].key),
                      carry.values.items[i].value);
    return put_back(k_concat(outputs.items, count, 1), axis);
}

static const Field scan_fields[] = {
    FIELD_LAYERS(Along, layers),
    FIELD_DIM,
    FIELD_STRING(Along, reset, null,
                 "a tag or input, [batch, entries], that is not 0 where a new sequence begins"),
    {0},
};

const LayerType scan_layer = {
    COMPONENT("scan", Along, scan_fields,
              "as map, but in order, so that a `state` inside is carried along",
              .check = check_along),
    .forward = scan,
    .takes_integers = true,
};
