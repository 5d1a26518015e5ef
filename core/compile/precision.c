// Mixed precision. Arithmetic stays in float32: what changes is that the operands and results of
// matmuls, convolutions and attention are rounded to a half type. So a back end with no half types
// gets the values that one with tensor cores does, and the latter stores them in half the space.
#include "core/compile/passes.h"
#include "core/graph/rewrite.h"

static bool is_convolution(const Op *op) {
    return op == &op_conv || op == &op_conv_transpose;
}

static bool is_product(const Op *op) {
    return op == &op_matmul || is_convolution(op) || op == &op_conv_filter_grad ||
           op == &op_attention || op == &op_attention_grad;
}

// These kernels move or average values, of any float type.
static bool is_mover(const Op *op) {
    return op == &op_max_pool || op == &op_max_pool_grad || op == &op_resample || op == &op_concat;
}

// Attention's other result and operand, the logsumexp, is a statistic.
static int half_results(const Op *op) {
    return op == &op_attention_grad ? 3 : 1;
}

static bool is_half_operand(Tensor node, int input) {
    Tensor x = node->inputs[input];
    return x && x->dtype == DTYPE_F32 &&
           !(node->op == &op_attention_grad && input == ATTENTION_LOGSUMEXP);
}

static bool is_in_half_layer(Precision precision, Tensor node) {
    if (precision.dtype == DTYPE_F32 || node->place.phase != PHASE_MODEL || !node->place.path)
        return false;
    for (int i = 0; i < precision.float32_layers.count; i++)
        if (str_picks_path(precision.float32_layers.items[i], node->place.path)) return false;
    return true;
}

static bool is_half_product(Precision precision, Tensor node) {
    return is_product(node->op) && is_in_half_layer(precision, node);
}

DType precision_of(Precision precision, Tensor node) {
    return is_half_product(precision, node) ? precision.dtype : DTYPE_F32;
}

bool precision_splits(Precision precision, Tensor node) {
    return is_convolution(node->op) && node->inputs[2] && is_half_product(precision, node);
}

typedef struct {
    Precision precision;
    // By id in the old graph. A value that some reader needs rounded is `shared`: every reader gets
    // it so, and one copy is kept. But if it must stay `exact`, that reader gets a copy of its own.
    bool *shared, *exact;
    bool *is_read;     // by a node; a weight's gradient that is only stored need not be rounded
    TensorList copies; // by id in the new graph
} Rounder;

static void mark(bool *marks, Tensor x) {
    if (x && x->dtype == DTYPE_F32) marks[view_root(x)->id] = true;
}

// Whether it is a sum that began with the gradient of earlier micro-batches.
static bool is_accumulated(Tensor x) {
    while (x->op == &op_add)
        x = x->inputs[0];
    return x->op == &op_read;
}

// As in a convolution's bias, or at either end of a residual block.
static bool adds_to_convolution(Precision precision, Tensor node) {
    bool adds = false;
    for (int i = 0; i < node->input_count && node->op == &op_add; i++)
        adds |= is_convolution(node->inputs[i]->op) && is_half_product(precision, node->inputs[i]);
    return adds && is_in_half_layer(precision, node) &&
           !(node->place.backward && is_accumulated(node));
}

// A maximum's gradient finds its winner by equality, which rounding one side would break.
static void find_marks(Rounder *rounder, const Graph *graph) {
    for (int id = graph->nodes.count - 1; id >= 0; id--) {
        Tensor node = graph->nodes.items[id];
        bool is_half = is_half_product(rounder->precision, node);
        rounder->exact[id] |= node->op == &op_read || node->op == &op_constant;
        for (int i = 0; i < node->input_count; i++) {
            if (node->op->kind != OP_VIEW) mark(rounder->is_read, node->inputs[i]);
            if (is_half ? is_half_operand(node, i) : is_mover(node->op) && rounder->shared[id])
                mark(rounder->shared, node->inputs[i]);
            else if (node->op == &op_equal || is_product(node->op))
                mark(rounder->exact, node->inputs[i]);
        }
        rounder->shared[id] |= adds_to_convolution(rounder->precision, node);
    }
    for (int i = 0; i < graph->writes.count; i++)
        mark(rounder->exact, graph->writes.items[i].value);
}

static bool is_rounded(Tensor x) {
    return x && rounded_type(view_root(x)->op) != DTYPE_F32;
}

// What a view is of is rounded, so that the view stays one.
static Tensor rounded(Rounder *rounder, Tensor x) {
    Graph *graph = x->graph;
    if (is_rounded(x)) return x;
    if (x->op->kind == OP_VIEW) {
        Tensor *inputs = arena_copy(graph->arena, x->inputs, (size_t)x->input_count * sizeof x);
        inputs[0] = rounded(rounder, inputs[0]);
        return graph_apply(x->op, x->attributes, inputs, x->input_count);
    }
    while (rounder->copies.count <= x->id)
        PUSH(graph->arena, &rounder->copies, NULL);
    Tensor *copy = &rounder->copies.items[x->id];
    if (!*copy) *copy = k_round(x, rounder->precision.dtype);
    return *copy;
}

// op_random reads only the shape of its input.
static bool takes_halves(const Op *op) {
    return op->kind == OP_VIEW || runs_in_map(op) || is_mover(op) || op == &op_random;
}

// As in a ReLU's gradient. Rounding it changes nothing, and lets it be stored in half the space.
static bool masks_halves(Tensor node, const Tensor *inputs) {
    double otherwise;
    return node->op == &op_where && node->place.backward && is_rounded(inputs[1]) &&
           constant_value(inputs[2], &otherwise) && otherwise == 0;
}

static void round_node(void *context, Graph *to, Tensor node, const Tensor *inputs,
                       Tensor *results) {
    Rounder *rounder = context;
    bool is_half = is_half_product(rounder->precision, node);
    Tensor *fitted = arena_copy(to->arena, inputs, (size_t)node->input_count * sizeof(Tensor));
    for (int i = 0; i < node->input_count; i++) {
        if (is_half && is_half_operand(node, i))
            fitted[i] = rounded(rounder, inputs[i]);
        else if (is_rounded(inputs[i]) && !takes_halves(node->op))
            fitted[i] = K_OP(op_float, NULL, inputs[i]);
    }
    rewrite_copy(NULL, to, node, fitted, results);
    bool moves_halves = is_mover(node->op) && node->op != &op_concat && is_rounded(inputs[0]);
    bool is_shared = (rounder->shared[node->id] || moves_halves) && !rounder->exact[node->id];
    is_shared |= masks_halves(node, inputs);
    if (node->op == &op_matmul && node->place.backward && !rounder->is_read[node->id]) return;
    for (int i = 0; (is_half || is_shared) && i < half_results(node->op); i++)
        results[i] = rounded(rounder, results[i]);
}

const Graph *pass_precision(Arena *arena, const Graph *graph, Precision precision) {
    Rounder rounder = {precision, NEW_ARRAY(arena, bool, graph->nodes.count),
                       NEW_ARRAY(arena, bool, graph->nodes.count),
                       NEW_ARRAY(arena, bool, graph->nodes.count)};
    find_marks(&rounder, graph);
    Graph *mixed = graph_rewrite(arena, graph, round_node, &rounder);
    for (Binding *write = mixed->writes.items; write < mixed->writes.items + mixed->writes.count;
         write++)
        if (is_rounded(write->value)) write->value = K_OP(op_float, NULL, write->value);
    return mixed;
}

// A kernel that stores a half type has done the rounding, which is left as a view.
static void narrow_rounding(Node *node, Node *input, int readers) {
    node->dtype = rounded_type(node->op);
    if (is_mover(input->op) && readers == 1) input->dtype = node->dtype;
    if (input->dtype != node->dtype) return;
    node->op = &op_stop_gradient;
    memcpy(node->strides, input->strides, sizeof node->strides);
}

void pass_narrow(Graph *graph) {
    const int *readers = graph_count_readers(graph->arena, graph);
    Node **nodes = graph->nodes.items;
    bool *is_rounded_later = NEW_ARRAY(graph->arena, bool, graph->nodes.count);
    for (int id = 0; id < graph->nodes.count; id++)
        if (rounded_type(nodes[id]->op) != DTYPE_F32) mark(is_rounded_later, nodes[id]->inputs[0]);
    for (int id = 0; id < graph->nodes.count; id++) {
        Node *node = nodes[id], *input = node->input_count ? nodes[node->inputs[0]->id] : NULL;
        if (!input) continue;
        if (rounded_type(node->op) != DTYPE_F32) narrow_rounding(node, input, readers[input->id]);
        if (node->op->kind == OP_VIEW || node->op == &op_copy) node->dtype = input->dtype;
        bool is_narrow = is_product(node->op) && (node->op != &op_matmul || is_rounded_later[id]);
        for (int i = 0; is_narrow && i < half_results(node->op); i++)
            nodes[id + i]->dtype = input->dtype;
    }
}
