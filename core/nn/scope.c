// Names, variables and the layer table of one pass over a model.
#include "core/nn/scope.h"

// Limits that turn a slip such as an extra digit into an error, long before memory runs out.
enum { MAX_LAYERS = 20000 };
static const int64_t max_variable_elements = (int64_t)1 << 40;

Scope child(Scope scope, const char *name) {
    Arena *arena = scope.build->graph->arena;
    scope.path = str_format(arena, "%s%s%s", scope.path, *scope.path ? "." : "", name);
    return scope;
}

Scope child_at(Scope scope, int64_t index) {
    return child(scope, str_format(scope.build->graph->arena, "%lld", (long long)index));
}

static bool asked_to_freeze(const Build *build, const char *path) {
    return build->is_frozen && build->is_frozen(build->context, path);
}

Variable *nn_variable(Scope scope, const char *name, Variable declaration) {
    Build *build = scope.build;
    Graph *graph = build->graph;
    declaration.name = child(scope, name).path;
    Variable *variable = store_find(build->store, declaration.name);
    int64_t count = shape_count(declaration.shape);
    if (variable && !shape_equal(variable->shape, declaration.shape)) {
        graph_fail(graph, "%s has the shape %s, but this input needs %s", declaration.name,
                   shape_text(variable->shape).text, shape_text(declaration.shape).text);
        error_hint(&graph->error, "give the model inputs of the size that it was made for");
    } else if (count < 1 || count > max_variable_elements) {
        graph_fail(graph, "%s would have the shape %s, but must have from 1 to 2^40 elements",
                   declaration.name, shape_text(declaration.shape).text);
    }
    // Sizes mean nothing after a failure, so they stay out of the store.
    if (failed(&graph->error)) return arena_copy(graph->arena, &declaration, sizeof declaration);

    if (declaration.role == VARIABLE_PARAMETER) {
        build->parameters += count;
        if (!variable) declaration.frozen = asked_to_freeze(build, declaration.name);
    }
    return variable ? variable : store_add(build->store, declaration);
}

Tensor nn_parameter(Scope scope, const char *name, Shape shape, Init init) {
    Variable parameter = {.shape = shape, .role = VARIABLE_PARAMETER, .init = init};
    return k_float(k_read(scope.build->graph, nn_variable(scope, name, parameter)));
}

Variable *nn_buffer(Scope scope, const char *name, Shape shape, double initial) {
    Variable buffer = {.shape = shape, .role = VARIABLE_BUFFER, .init = init_constant(initial)};
    return nn_variable(scope, name, buffer);
}

bool nn_is_frozen(Scope scope, const char *name) {
    const char *path = child(scope, name).path;
    const Variable *variable = store_find(scope.build->store, path);
    return (variable && variable->frozen) || asked_to_freeze(scope.build, path);
}

static Tensor counter_of(Scope scope) {
    if (scope.build->random_counter) return scope.build->random_counter;
    return graph_fail(scope.build->graph, "needs random numbers, but the task supplies none");
}

static uint64_t stream_of(Scope scope) {
    return str_hash(scope.path) + scope.build->run;
}

// The counter goes by samples, so rows that are parts of one are drawn together.
static Tensor draw(Scope scope, Shape shape, Tensor (*source)(Shape, Tensor, uint64_t)) {
    int64_t samples = ceil_div(shape.dims[0], max_i64(scope.build->fold, 1));
    Shape by_sample = scope.build->fold ? SHAPE(samples, shape_count(shape) / samples) : shape;
    Tensor drawn = source(by_sample, counter_of(scope), stream_of(scope));
    return scope.build->fold ? k_reshape(drawn, shape) : drawn;
}

Tensor nn_random_like(Scope scope, Tensor x) {
    if (scope.build->fold) return draw(scope, x->shape, k_uniform);
    return k_random_like(x, counter_of(scope), stream_of(scope));
}

Tensor nn_normal(Scope scope, Shape shape) {
    return draw(scope, shape, k_normal);
}

Tensor nn_random_scalar(Scope scope) {
    Tensor counter = counter_of(scope);
    Tensor one = k_unsqueeze(k_scalar(scope.build->graph, 1), 0);
    Tensor first_row = k_argmax(one, 0); // 0, as an int32
    counter = k_concat((Tensor[]){k_slice(counter, 0, 0, 2), first_row}, 2, 0);
    return k_squeeze(k_random_like(one, counter, stream_of(scope)), 0);
}

static int64_t settle_size(Scope scope, int64_t given, int64_t needed, const char *field) {
    Build *build = scope.build;
    Graph *graph = build->graph;
    if (failed(&graph->error)) return max_i64(given, 1);
    if (build->sized_by_data.path) {
        Place here = graph_enter(graph, build->sized_by_data);
        graph_fail(graph, "has no size, and only the last layer takes its size from the data");
        error_hint(&graph->error, "give it %s", build->unset_field);
        graph_enter(graph, here);
    }
    if (given > 0) return given;
    if (needed <= 0) {
        graph_fail(graph, "needs %s, which the data does not tell", field);
        error_hint(&graph->error, "give it %s", field);
        return 1;
    }
    build->sized_by_data = graph->place;
    build->unset_field = field;
    return needed;
}

int64_t nn_output_size(Scope scope, int64_t given, const char *field) {
    Shape shape = scope.build->output_shape;
    return settle_size(scope, given, shape.rank == 1 ? shape.dims[0] : scope.build->output_size,
                       field);
}

int64_t nn_needed_channels(Scope scope) {
    Shape shape = scope.build->output_shape;
    return shape.rank == 3 ? shape.dims[0] : scope.build->output_size;
}

int64_t nn_output_channels(Scope scope, int64_t given) {
    return settle_size(scope, given, nn_needed_channels(scope), "out_channels");
}

OpenLayer layer_begin(Scope scope, const char *type) {
    Build *build = scope.build;
    Graph *graph = build->graph;
    OpenLayer layer = {build, graph->place,       build->open_path,
                       -1,    graph->nodes.count, build->parameters};
    if (build->open_path == scope.path && build->depth > 0) return layer;

    const char *path = build->open_path = scope.path;
    if (build->title) path = *path ? child((Scope){build, build->title}, path).path : build->title;
    graph_enter(graph, (Place){path, type, graph->place.origin});
    if (build->table.count == MAX_LAYERS) {
        graph_fail(graph, "the model has more than %d layers", MAX_LAYERS);
    }
    layer.row = build->table.count;
    PUSH(graph->arena, &build->table, (LayerRow){path, type, build->depth++});
    return layer;
}

Tensor layer_end(OpenLayer layer, Tensor output) {
    if (layer.row < 0) return output;
    Build *build = layer.build;
    Graph *graph = build->graph;
    LayerRow *row = &build->table.items[layer.row];
    row->output = output->shape;
    row->value = output;
    row->parameters = build->parameters - layer.parameters;
    for (int i = layer.first_node; i < graph->nodes.count; i++) {
        int64_t flops = node_flops(graph->nodes.items[i]);
        if (__builtin_add_overflow(row->flops, flops, &row->flops)) row->flops = INT64_MAX;
    }
    build->depth--;
    build->open_path = layer.outer_path;
    graph_enter(graph, layer.outer);
    return output;
}
