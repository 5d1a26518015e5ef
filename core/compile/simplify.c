// Local rewrites that never change a value.
#include "core/compile/passes.h"
#include "core/graph/rewrite.h"

// A repeated op over more elements than this is left alone: fused into its reader, it costs less
// than keeping the first result in memory. Gradient rules count on that to recompute.
enum { LARGEST_SHARED = 64, BUCKETS = 1024 };

typedef struct {
    Arena *arena;
    TensorList seen[BUCKETS];
} Simplifier;

bool constant_value(Tensor x, double *value) {
    Tensor root = view_root(x);
    if (root->op != &op_constant) return false;
    *value = (float)ATTRIBUTES(root, double);
    return true;
}

static Tensor fold_constants(Graph *to, Tensor node, const Tensor *inputs) {
    double values[3] = {0};
    if (node->op->kind != OP_POINTWISE) return NULL;
    for (int i = 0; i < node->input_count; i++)
        if (!constant_value(inputs[i], &values[i])) return NULL;
    return k_broadcast(k_scalar(to, node->op->scalar(values)), node->shape);
}

static Tensor skip_identity(Tensor node, const Tensor *inputs) {
    static const struct {
        const Op *op;
        int side;
        double neutral;
    } identities[] = {{&op_mul, 0, 1}, {&op_mul, 1, 1}, {&op_div, 1, 1},
                      {&op_add, 0, 0}, {&op_add, 1, 0}, {&op_sub, 1, 0}};
    for (int i = 0; i < COUNT_OF(identities); i++) {
        double value;
        int side = identities[i].side;
        if (node->op == identities[i].op && constant_value(inputs[side], &value) &&
            value == identities[i].neutral)
            return k_broadcast(inputs[1 - side], node->shape);
    }
    if (node->op == &op_stop_gradient) return inputs[0];
    // A view between two elementwise ops would keep them from fusing.
    for (Tensor x = node->op == &op_reshape ? inputs[0] : NULL; x;) {
        if (shape_equal(x->shape, node->shape)) return x;
        x = x->op == &op_reshape ? x->inputs[0] : NULL;
    }
    return NULL;
}

// A pooled ReLU is positive where its winner is, so the ReLU's gradient can be masked while it is
// still small, and the ReLU's own result need not be kept.
static Tensor mask_before_unpooling(Tensor node, const Tensor *inputs) {
    double otherwise;
    if (node->op != &op_where || inputs[1]->op != &op_max_pool_grad ||
        !constant_value(inputs[2], &otherwise) || otherwise != 0)
        return NULL;
    Tensor seed = inputs[1]->inputs[0], winners = inputs[1]->inputs[1], pooled = winners->inputs[0];
    if (pooled->inputs[0] != inputs[0] || inputs[0]->op != &op_relu) return NULL;
    Tensor masked = k_where(pooled, seed, k_scalar(seed->graph, 0));
    graph_enter(seed->graph, inputs[1]->place);
    return K_OP(op_max_pool_grad, inputs[1]->attributes, masked, winners);
}

// The bfloat16 values that `x` is made of, if it is.
static Tensor narrow_form(Tensor x) {
    return x->op == &op_float && x->inputs[0]->dtype == DTYPE_BF16 ? x->inputs[0] : NULL;
}

// Weights that are kept in bfloat16 are widened as they are used, and never as a whole.
static Tensor widen_late(Tensor node, const Tensor *inputs) {
    if (node->op == &op_permute && narrow_form(inputs[0]))
        return k_float(K_OP(op_permute, node->attributes, narrow_form(inputs[0])));
    if (node->op == &op_gather && narrow_form(inputs[0]))
        return k_float(k_gather(narrow_form(inputs[0]), inputs[1]));
    if (node->op == &op_matmul && node->shape.rank == 2 && narrow_form(inputs[1]))
        return K_OP(op_matmul_half, NULL, inputs[0], narrow_form(inputs[1]), inputs[2]);
    return NULL;
}

static bool same_computation(Tensor earlier, Tensor node, const Tensor *inputs) {
    return earlier->op == node->op &&
           memcmp(earlier->attributes, node->attributes, node->op->attributes_size) == 0 &&
           memcmp(earlier->inputs, inputs, (size_t)node->input_count * sizeof(Tensor)) == 0;
}

// A maximum's gradient has one of its own, which must follow its input if that is recomputed.
static Tensor share(Simplifier *simplifier, Graph *to, Tensor node, const Tensor *inputs) {
    bool is_small = runs_in_map(node->op) && shape_count(node->shape) <= LARGEST_SHARED;
    if ((!is_small && node->op != &op_constant) || node->op == &op_max) return NULL;
    TensorList *bucket =
        &simplifier->seen[node->input_count ? 1 + inputs[0]->id % (BUCKETS - 1) : 0];
    for (int i = 0; i < bucket->count; i++)
        if (same_computation(bucket->items[i], node, inputs)) return bucket->items[i];
    Tensor copy;
    rewrite_copy(NULL, to, node, inputs, &copy);
    PUSH(simplifier->arena, bucket, copy);
    return copy;
}

static void simplify_node(void *context, Graph *to, Tensor node, const Tensor *inputs,
                          Tensor *results) {
    results[0] = fold_constants(to, node, inputs);
    if (!results[0]) results[0] = skip_identity(node, inputs);
    if (!results[0]) results[0] = mask_before_unpooling(node, inputs);
    if (!results[0]) results[0] = widen_late(node, inputs);
    if (!results[0]) results[0] = share(context, to, node, inputs);
    if (!results[0]) rewrite_copy(NULL, to, node, inputs, results);
}

Graph *pass_simplify(Arena *arena, const Graph *graph) {
    Simplifier *simplifier = NEW(arena, Simplifier);
    simplifier->arena = arena;
    return graph_rewrite(arena, graph, simplify_node, simplifier);
}
