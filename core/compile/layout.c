// Decides how each tensor lies in memory. Shapes stay logical; only strides change. Convolutions
// and pooling give channels-last results, and elementwise ops keep the order of their inputs, so a
// convolutional net copies at its edges alone.
#include "core/compile/passes.h"
#include "core/graph/rewrite.h"

Tensor view_root(Tensor x) {
    while (x->op->kind == OP_VIEW)
        x = x->inputs[0];
    return x;
}

bool runs_in_map(const Op *op) {
    return op->kind == OP_POINTWISE || op->kind == OP_REDUCTION;
}

void variable_strides(const Backend *backend, const Variable *variable, int64_t *strides) {
    bool is_filter = variable->is_filter && variable->shape.rank == 4;
    strides_dense(variable->shape, is_filter ? backend->filter_order : NULL, strides);
}

static int64_t *strides_of(Tensor x) {
    return x->graph->nodes.items[x->id]->strides;
}

static void strides_in_order(const Backend *backend, Order order, Shape shape, int64_t *strides) {
    static const int channels_last[] = {0, 2, 3, 1};
    const int *axes = order == ORDER_CHANNELS_LAST ? channels_last
                      : order == ORDER_FILTER      ? backend->filter_order
                                                   : NULL;
    strides_dense(shape, shape.rank == 4 ? axes : NULL, strides);
}

static Tensor copy_with(Tensor x, const int64_t *strides) {
    Tensor copy = graph_apply(view_root(x)->op == &op_constant ? &op_float : &op_copy, NULL, &x, 1);
    memcpy(strides_of(copy), strides, MAX_RANK * sizeof *strides);
    return copy;
}

// `x`, or a copy of it, in memory and in that order.
static Tensor arranged(const Backend *backend, Tensor x, Order order) {
    int64_t wanted[MAX_RANK] = {0};
    strides_in_order(backend, order, x->shape, wanted);
    int last = x->shape.rank - 1;
    bool fits = order == ORDER_ANY || strides_equal(x->shape, x->strides, wanted) ||
                (order == ORDER_DENSE_ROWS && (x->strides[last] == 1 || x->shape.dims[last] == 1));
    return fits && view_root(x)->op != &op_constant ? x : copy_with(x, wanted);
}

static bool is_broadcast(Tensor x) {
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (x->shape.dims[axis] > 1 && x->strides[axis] == 0) return true;
    return false;
}

// Takes the order of a whole input. Row-major is only the default, so any other order wins over it.
static void follow_inputs(Tensor node, Tensor result) {
    int64_t row_major[MAX_RANK] = {0}, *strides = strides_of(result);
    strides_dense(result->shape, NULL, row_major);
    memcpy(strides, row_major, sizeof row_major);
    for (int i = 0; i < node->input_count; i++) {
        Tensor x = node->inputs[i];
        if (!x || x->shape.rank != result->shape.rank || is_broadcast(x)) continue;
        if (node->op->kind == OP_POINTWISE && !shape_equal(x->shape, result->shape)) continue;
        int order[MAX_RANK];
        strides_order(x->shape, x->strides, order);
        strides_dense(result->shape, order, strides);
        if (!strides_equal(result->shape, strides, row_major)) return;
    }
}

static void lay_out_view(const Backend *backend, Graph *to, Tensor node, Tensor x, Tensor *result) {
    int64_t strides[MAX_RANK] = {0}, offset = 0;
    if (!node->op->view(node, x->strides, strides, &offset)) {
        x = arranged(backend, x, ORDER_ROW_MAJOR);
        node->op->view(node, x->strides, strides, &offset);
    }
    rewrite_copy(NULL, to, node, &x, result);
    memcpy(strides_of(*result), strides, sizeof strides);
}

static Order input_order(const Op *op, int input) {
    return input < 32 && op->strided_inputs >> input & 1 ? ORDER_ANY : op->input_order;
}

static void lay_out_node(void *context, Graph *to, Tensor node, const Tensor *inputs,
                         Tensor *results) {
    const Backend *backend = context;
    const Op *op = node->op;
    if (op->kind == OP_VIEW) {
        lay_out_view(backend, to, node, inputs[0], results);
        return;
    }
    Tensor *fitted = arena_copy(to->arena, inputs, (size_t)node->input_count * sizeof(Tensor));
    for (int i = 0; i < node->input_count && !runs_in_map(op); i++)
        if (inputs[i]) fitted[i] = arranged(backend, inputs[i], input_order(op, i));
    rewrite_copy(NULL, to, node, fitted, results);
    for (int i = 0; i < node->result_count; i++) {
        if (op == &op_read)
            variable_strides(backend, ATTRIBUTES(node, Variable *), strides_of(results[i]));
        else if (op->result_order == ORDER_ANY)
            follow_inputs(results[0], results[i]);
        else
            strides_in_order(backend, op->result_order, results[i]->shape, strides_of(results[i]));
    }
}

static void lay_out_writes(Graph *graph, const Backend *backend) {
    bool *taken = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
    for (int i = 0; i < graph->writes.count; i++) {
        Binding *write = &graph->writes.items[i];
        Tensor value = write->value, root = view_root(value);
        int64_t strides[MAX_RANK] = {0};
        variable_strides(backend, write->variable, strides);
        graph_enter(graph, value->place);
        bool computed = root->op != &op_read && root->op != &op_constant;
        if (computed && !taken[root->id] && strides_equal(value->shape, value->strides, strides) &&
            shape_count(value->shape) == shape_count(root->shape))
            taken[root->id] = true;
        else
            write->value = copy_with(value, strides);
    }
}

Graph *pass_layout(Arena *arena, const Graph *graph, const Backend *backend) {
    Graph *laid_out = graph_rewrite(arena, graph, lay_out_node, (void *)backend);
    lay_out_writes(laid_out, backend);
    return laid_out;
}
