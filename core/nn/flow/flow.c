// The list of the layers that arrange others, and their common tools.
#include "core/nn/flow/flow.h"

#include "core/base/random.h"

// clang-format off
#define FLOWS(X) \
    X(sequential) X(repeat) X(residual) X(identity) X(split) X(heads) X(switch) X(gate) X(loop) \
    X(map) X(scan) X(state) X(expression)
// clang-format on

#define DECLARE(name) extern const LayerType name##_layer;
#define ADDRESS(name) &name##_layer,

FLOWS(DECLARE)

const void *const builtin_flows[] = {FLOWS(ADDRESS) NULL};

// Two layers with one path would silently share their parameters.
bool flow_check_names(InstanceList layers, const char *taken, Error *error) {
    for (int i = 0; i < layers.count; i++) {
        const Instance *layer = layers.items[i];
        if (!*layer->name || strchr(layer->name, '.'))
            return instance_fail(layer, NULL, error, "a layer needs a name without dots");
        if (taken && str_equal(layer->name, taken)) {
            instance_fail(layer, NULL, error, "this name belongs to the %s of the layer around it",
                          taken);
            return error_hint(error, "put `%s` beside `layers`, or rename the layer", taken);
        }
    }
    return true;
}

bool flow_check_branches(const Instance *instance, const char *field, InstanceList branches,
                         Error *error) {
    if (!branches.count) return instance_fail(instance, field, error, "needs at least one layer");
    return flow_check_names(branches, NULL, error);
}

Tensor *flow_branches(Scope scope, InstanceList branches, Tensor x) {
    Build *build = scope.build;
    Tensor *outputs = NEW_ARRAY(x->graph->arena, Tensor, branches.count);
    Place before = build->sized_by_data, after = before;
    for (int i = 0; i < branches.count; i++) {
        build->sized_by_data = before;
        outputs[i] = nn_apply(child(scope, branches.items[i]->name), branches.items[i], x);
        if (build->sized_by_data.path) after = build->sized_by_data;
    }
    build->sized_by_data = after;
    return outputs;
}

bool flow_require_alike(InstanceList branches, const Tensor *outputs) {
    Graph *graph = outputs[0]->graph;
    for (int i = 1; i < branches.count && !failed(&graph->error); i++) {
        if (shape_equal(outputs[0]->shape, outputs[i]->shape)) continue;
        graph_fail(graph, "its branch %s gives %s, and its branch %s gives %s",
                   branches.items[0]->name, shape_text(outputs[0]->shape).text,
                   branches.items[i]->name, shape_text(outputs[i]->shape).text);
        error_hint(&graph->error, "end them all in one shape");
    }
    return !failed(&graph->error);
}

Tensor flow_join(Tensor *parts, int count) {
    for (int i = 0; i < count; i++)
        parts[i] = k_float(parts[i]->shape.rank == 1 ? k_unsqueeze(parts[i], 1) : parts[i]);
    return k_concat(parts, count, nn_class_axis(parts[0]));
}

Tensor flow_summary(Tensor x) {
    return x->shape.rank > 3 ? k_flatten(k_mean(k_float(x), k_axes_from(x, 2)), 1, -1) : k_float(x);
}

Tensor flow_spread(Tensor choice, Tensor like) {
    Shape given = choice->shape;
    bool leads = given.rank <= like->shape.rank + 1;
    for (int axis = 0; leads && axis < given.rank - 1; axis++)
        leads = given.dims[axis] == like->shape.dims[axis];
    if (!leads) {
        graph_fail(like->graph, "its choices, %s, do not fit the output %s", shape_text(given).text,
                   shape_text(like->shape).text);
        error_hint(&like->graph->error,
                   "three axes are taken as [batch, time, features]; a router that "
                   "begins with flatten chooses for a whole sample");
        return like->graph->poison;
    }
    Shape ones = {like->shape.rank - (given.rank - 1)};
    for (int axis = 0; axis < ones.rank; axis++)
        ones.dims[axis] = 1;
    return k_unflatten(choice, -1, ones);
}

void flow_uncount(Build *build, const Build *before) {
    build->table.count = before->table.count;
    build->parameters = before->parameters;
}

Tensor flow_call(Scope scope, Carry *carry, InstanceList layers, Tensor x) {
    Build *build = scope.build, before = *build;
    enum { MOST_NODES = 200000 };
    if (x->graph->nodes.count > MOST_NODES)
        return graph_fail(x->graph, "its passes take the graph past the limit of %d operations",
                          MOST_NODES);
    int call = carry->calls++;
    build->carry = carry;
    if (call) build->sized_by_data = carry->sized_by_data;
    carry->sized_by_data = build->sized_by_data;
    if (call) build->run = random_derive(build->run, (uint64_t)call) + (uint64_t)build->depth;
    x = nn_sequence(scope, layers, x);
    build->carry = before.carry;
    build->run = before.run;
    if (call) flow_uncount(build, &before);
    return x;
}
