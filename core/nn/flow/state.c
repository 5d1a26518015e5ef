// Layers that see their own output of the call before, in a loop or a scan.
#include "core/nn/flow/flow.h"

typedef struct {
    InstanceList layers;
    int64_t size;
    enum { JOIN_CONCAT, JOIN_ADD, JOIN_NONE } merge;
} Memory;

static const Field fields[] = {
    FIELD_LAYERS(Memory, layers),
    FIELD_INT(Memory, size, auto, "the features or channels of the output; auto is the input's",
              .min = 1, .max = 1 << 24),
    FIELD_CHOICE(
        Memory, merge, "concat",
        "how the input and the earlier output go in; a layer can also read that as `state`",
        WORDS("concat", "add", "none")),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    return flow_check_names(((const Memory *)instance->self)->layers, NULL, error);
}

static Tensor zeros(const Memory *memory, Tensor x) {
    int axis = nn_class_axis(x);
    Shape row = {x->shape.rank};
    for (int i = 0; i < row.rank; i++)
        row.dims[i] = i != axis ? 1 : memory->size ? memory->size : k_dim(x, axis);
    Tensor zero = k_scalar(x->graph, 0);
    return k_add(k_broadcast_like(zero, k_slice(x, axis, 0, 1)), k_broadcast(zero, row));
}

// The index of the layer's value in the carry.
static int slot_of(Scope scope, const Memory *memory, Tensor x) {
    Carry *carry = scope.build->carry;
    for (int i = 0; i < carry->values.count; i++)
        if (str_equal(carry->values.items[i].key, scope.path)) return i;
    Tensor first = zeros(memory, x);
    StatePort port = scope.build->states;
    if (carry->has_ports && port.first) first = port.first(port.context, scope.path, first->shape);
    PUSH(x->graph->arena, &carry->values, (ContainerEntry){scope.path, first});
    return carry->values.count - 1;
}

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const Memory *memory = self;
    Graph *graph = x->graph;
    Carry *carry = scope.build->carry;
    if (!nn_require_rank(x, 2, MAX_RANK, "[batch, features, ...]")) return x;
    if (!carry) {
        x = graph_fail(graph, "is called only once, so it would have nothing to carry");
        error_hint(&graph->error, "put it in a loop, or in a scan, which is a map in order");
        return x;
    }
    int slot = slot_of(scope, memory, x);
    Tensor earlier = carry->values.items[slot].value, outer = carry->open;
    if (carry->reset)
        earlier = k_where(flow_spread(carry->reset, earlier), k_scalar(graph, 0), earlier);
    if (memory->merge == JOIN_CONCAT) x = flow_join((Tensor[]){x, earlier}, 2);
    if (memory->merge == JOIN_ADD) x = k_add(x, earlier);
    bool outer_is_read = carry->is_read;
    carry->open = earlier;
    carry->is_read = memory->merge != JOIN_NONE;
    x = nn_sequence(scope, memory->layers, x);
    if (!carry->is_read)
        return graph_fail(graph, "has merge: none, and no layer in it reads `state`");
    carry->is_read = outer_is_read;
    carry->open = outer;
    carry->values.items[slot].value = x;
    if (failed(&graph->error) || shape_equal(x->shape, earlier->shape)) return x;
    x = graph_fail(graph, "its layers give %s, but it carries %s", shape_text(x->shape).text,
                   shape_text(earlier->shape).text);
    error_hint(&graph->error, "set `size` to the features of their output");
    return x;
}

const LayerType state_layer = {
    COMPONENT("state", Memory, fields,
              "layers that also see their last output, which is zeros at the start of a sequence",
              .check = check),
    .forward = forward,
};
