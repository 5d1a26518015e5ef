// Appends nodes to graphs, and keeps their reads, writes and first error.
#include "core/graph/op_table.h"

// Far beyond any memory, and far enough below INT64_MAX that sizes can be added without checks.
#define MOST_ELEMENTS (INT64_C(1) << 46)

static const Op op_poison = {.name = "poison", .kind = OP_BUILT_IN};

static int infer_read(Tensor node, TensorType *results) {
    const Variable *variable = ATTRIBUTES(node, Variable *);
    results[0] = (TensorType){variable->dtype, variable->shape};
    return 1;
}

const Op op_read = {"read", OP_BUILT_IN, sizeof(Variable *), .infer = infer_read};
const Op op_result = {"result", OP_BUILT_IN, sizeof(int)};

static Node *append(Graph *graph, const Op *op, const Tensor *inputs, int input_count,
                    const void *attributes) {
    Node *node = NEW(graph->arena, Node);
    *node = (Node){
        .graph = graph,
        .id = graph->nodes.count,
        .op = op,
        .attributes = arena_copy(graph->arena, attributes, op->attributes_size),
        .input_count = input_count,
        .inputs = arena_copy(graph->arena, inputs, (size_t)input_count * sizeof(Tensor)),
        .result_count = 1,
        .place = graph->place,
    };
    PUSH(graph->arena, &graph->nodes, node);
    return node;
}

Graph *graph_new(Arena *arena) {
    Graph *graph = NEW(arena, Graph);
    graph->arena = graph->read_indices.arena = graph->write_indices.arena = arena;
    Node *poison = NEW(arena, Node);
    *poison = (Node){.graph = graph, .op = &op_poison, .result_count = 1};
    for (int axis = 0; axis < MAX_RANK; axis++)
        poison->shape.dims[axis] = 1;
    graph->poison = poison;
    return graph;
}

Place graph_enter(Graph *graph, Place place) {
    Place previous = graph->place;
    graph->place = place;
    return previous;
}

Tensor graph_fail(Graph *graph, const char *format, ...) {
    if (failed(&graph->error)) return graph->poison;
    Place place = graph->place;
    va_list arguments;
    va_start(arguments, format);
    fail_va(&graph->error, ERROR_CONFIG, place.origin, format, arguments);
    va_end(arguments);
    if (place.path && place.path[0])
        error_context(&graph->error, "layer %s (%s)", place.path, place.type ? place.type : "?");
    else if (place.type)
        error_context(&graph->error, "%s", place.type);
    return graph->poison;
}

bool graph_check(const Graph *graph, Error *error) {
    if (failed(&graph->error) && !failed(error)) *error = graph->error;
    return !failed(&graph->error);
}

static void check_size(Tensor node, Shape shape) {
    bool empty = false;
    for (int axis = 0; axis < shape.rank; axis++)
        empty |= shape.dims[axis] < 1;
    if (empty || shape_count(shape) > MOST_ELEMENTS)
        graph_fail(node->graph, "a tensor of shape %s is %s", shape_text(shape).text,
                   empty ? "empty" : "too large for any machine's memory");
}

Tensor graph_add(Graph *graph, const Op *op, const Tensor *inputs, int input_count,
                 const void *attributes) {
    if (failed(&graph->error)) return graph->poison;
    Node *node = append(graph, op, inputs, input_count, attributes);
    TensorType results[MAX_RESULTS] = {0};
    int result_count = op->infer(node, results);
    for (int i = 0; i < result_count; i++)
        check_size(node, results[i].shape);
    if (failed(&graph->error)) return graph->poison;
    node->result_count = result_count;
    for (int i = 0; i < result_count; i++) {
        Node *result = i ? append(graph, &op_result, (Tensor[]){node}, 1, &i) : node;
        result->dtype = results[i].dtype;
        result->shape = results[i].shape;
    }
    return node;
}

Tensor graph_apply(const Op *op, const void *attributes, const Tensor *inputs, int input_count) {
    return graph_add(inputs[0]->graph, op, inputs, input_count, attributes);
}

Tensor k_result(Tensor node, int index) {
    if (failed(&node->graph->error)) return node->graph->poison;
    if (index < 0 || index >= node->result_count)
        return graph_fail(node->graph, "%s has no result %d", node->op->name, index);
    return node->graph->nodes.items[node->id + index];
}

int64_t k_dim(Tensor x, int axis) {
    return max_i64(x->shape.dims[axis_of(x, axis)], 1);
}

static Bytes key_of(const Variable *const *variable) {
    return (Bytes){(const uint8_t *)variable, sizeof(const Variable *)};
}

// An index is out of date once its binding has been dropped or redirected.
static Binding *find(BindingList bindings, const ByteMap *indices, const Variable *variable) {
    const MapEntry *entry = byte_map_find(indices, key_of(&variable));
    if (!entry || entry->value >= bindings.count) return NULL;
    Binding *binding = &bindings.items[entry->value];
    return binding->variable == variable ? binding : NULL;
}

// Call it whenever a binding gets its variable, or moves.
static void note_index(BindingList bindings, ByteMap *indices, const Binding *binding) {
    const Variable *variable = binding->variable;
    byte_map_add(indices, key_of(&variable), 0)->value = binding - bindings.items;
}

static void add_binding(BindingList *bindings, ByteMap *indices, Binding binding) {
    PUSH(indices->arena, bindings, binding);
    note_index(*bindings, indices, &bindings->items[bindings->count - 1]);
}

Tensor graph_find_read(const Graph *graph, const Variable *variable) {
    const Binding *read = find(graph->reads, &graph->read_indices, variable);
    return read ? read->value : NULL;
}

Tensor k_read(Graph *graph, Variable *variable) {
    const Binding *write = find(graph->writes, &graph->write_indices, variable);
    Tensor value = write ? write->value : graph_find_read(graph, variable);
    if (value) return value;
    value = graph_add(graph, &op_read, NULL, 0, &variable);
    add_binding(&graph->reads, &graph->read_indices, (Binding){variable, value});
    return value;
}

void k_write(Variable *variable, Tensor value) {
    Graph *graph = value->graph;
    if (value->dtype != variable->dtype || !shape_equal(value->shape, variable->shape)) {
        graph_fail(graph, "cannot write %s %s to %s, which is %s %s", dtype_name(value->dtype),
                   shape_text(value->shape).text, variable->name, dtype_name(variable->dtype),
                   shape_text(variable->shape).text);
        return;
    }
    Binding *earlier = find(graph->writes, &graph->write_indices, variable);
    if (earlier)
        earlier->value = value;
    else
        add_binding(&graph->writes, &graph->write_indices, (Binding){variable, value});
}

Variable *k_output(Store *store, const char *name, Tensor value) {
    Variable *variable = store_find(store, name);
    if (!variable) variable = store_add(store, (Variable){name, value->dtype, value->shape});
    k_write(variable, value);
    return variable;
}

void graph_redirect_reads(Graph *graph, const Variable *from, Variable *to) {
    Binding *read = find(graph->reads, &graph->read_indices, from);
    if (!read || failed(&graph->error)) return;
    read->variable = to;
    note_index(graph->reads, &graph->read_indices, read);
    graph->nodes.items[read->value->id]->attributes =
        arena_copy(graph->arena, &to, sizeof(Variable *));
}

void graph_redirect_writes(Graph *graph, const Variable *from, Variable *to) {
    Binding *write = find(graph->writes, &graph->write_indices, from);
    if (!write) return;
    write->variable = to;
    note_index(graph->writes, &graph->write_indices, write);
}

int64_t node_flops(Tensor node) {
    return node->op->flops && !failed(&node->graph->error) ? node->op->flops(node) : 0;
}

int64_t graph_flops(const Graph *graph) {
    Arena *arena = arena_new();
    const bool *live = graph_live_nodes(arena, graph);
    int64_t total = 0;
    for (int id = 0; id < graph->nodes.count; id++)
        if (live[id] && __builtin_add_overflow(total, node_flops(graph->nodes.items[id]), &total))
            total = INT64_MAX;
    arena_free(arena);
    return total;
}

static bool *nodes_needed(Arena *arena, const Graph *graph, TensorList kept) {
    bool *live = NEW_ARRAY(arena, bool, graph->nodes.count + 1);
    for (int i = 0; i < kept.count; i++)
        live[kept.items[i]->id] = true;
    for (int i = 0; i < graph->writes.count; i++)
        live[graph->writes.items[i].value->id] = true;
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        Tensor node = graph->nodes.items[id];
        for (int i = 0; live[id] && i < node->input_count; i++)
            if (node->inputs[i]) live[node->inputs[i]->id] = true;
    }
    return live;
}

bool *graph_live_nodes(Arena *arena, const Graph *graph) {
    return nodes_needed(arena, graph, (TensorList){0});
}

int *graph_count_readers(Arena *arena, const Graph *graph) {
    const bool *live = graph_live_nodes(arena, graph);
    int *readers = NEW_ARRAY(arena, int, graph->nodes.count);
    for (int id = 0; id < graph->nodes.count; id++) {
        Tensor node = graph->nodes.items[id];
        for (int i = 0; live[id] && node->op != &op_result && i < node->input_count; i++)
            if (node->inputs[i]) readers[node->inputs[i]->id]++;
    }
    for (int i = 0; i < graph->writes.count; i++)
        readers[graph->writes.items[i].value->id]++;
    return readers;
}

void graph_drop_unused(Graph *graph, int first, TensorList kept) {
    Arena *arena = arena_new();
    bool *live = nodes_needed(arena, graph, kept);
    int reads = 0, count = first;
    for (int i = 0; i < graph->reads.count; i++) {
        Binding read = graph->reads.items[i];
        if (read.value->id >= first && !live[read.value->id]) continue;
        graph->reads.items[reads] = read;
        if (reads != i) note_index(graph->reads, &graph->read_indices, &graph->reads.items[reads]);
        reads++;
    }
    for (int id = first; id < graph->nodes.count; id++) {
        Node *node = graph->nodes.items[id];
        if (!live[id]) continue;
        for (int i = 1; i < node->result_count; i++)
            live[id + i] = true;
        graph->nodes.items[node->id = count++] = node;
    }
    graph->reads.count = reads;
    graph->nodes.count = count;
    arena_free(arena);
}

static void append_node_text(Text *text, Tensor node) {
    text_printf(text, "%%%d = %s", node->id, node->op->name);
    if (node->op == &op_read) text_printf(text, " %s", ATTRIBUTES(node, Variable *)->name);
    if (node->op == &op_constant) text_printf(text, " %g", ATTRIBUTES(node, double));
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i])
            text_printf(text, " %%%d", node->inputs[i]->id);
        else
            text_append(text, " -");
    }
    text_printf(text, " : %s %s", dtype_name(node->dtype), shape_text(node->shape).text);
    if (node->place.path)
        text_printf(text, "  # %s%s", node->place.path, node->place.backward ? " backward" : "");
    text_append(text, "\n");
}

const char *graph_text(Arena *arena, const Graph *graph) {
    Text text = {.arena = arena};
    for (int id = 0; id < graph->nodes.count; id++)
        append_node_text(&text, graph->nodes.items[id]);
    for (int i = 0; i < graph->writes.count; i++) {
        Binding write = graph->writes.items[i];
        text_printf(&text, "%s <- %%%d\n", write.variable->name, write.value->id);
    }
    return text_string(&text);
}
