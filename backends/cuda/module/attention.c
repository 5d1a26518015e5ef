// Attention on cuDNN, which never stores the scores. It finds its fused kernels by matching these
// graphs as patterns, so their operations and the order of their operands must stay as they are.
#include "backends/cuda/module/dnn.h"
#include "core/base/log.h"

#include <math.h>
#include <stdio.h>

enum { DEPTH_STEP = 8, ALIGNMENT = 16 };

// Before this, a backward pass could fault when a CUDA graph replayed it.
enum { FIRST_SOUND_VERSION = 91501 };

// The operands of the graphs, as [batch, heads, time, depth]; _T swaps the last two.
enum { Q, K_T, V, Y, STATISTICS };
enum { V_T = V, SEED = STATISTICS + 1, Q_GRADIENT, K_GRADIENT, V_GRADIENT, EXPECTED, Q_SUMS };

typedef struct {
    DnnGraph *graph;
    AttentionRule rule;
    cudnnDataType_t half;
    bool any_order;
} Builder;

static View dense(Shape shape) {
    View view = {.shape = shape};
    strides_dense(shape, NULL, view.strides);
    return view;
}

static View swapped(View view, int a, int b) {
    View result = view;
    result.shape.dims[a] = view.shape.dims[b];
    result.shape.dims[b] = view.shape.dims[a];
    result.strides[a] = view.strides[b];
    result.strides[b] = view.strides[a];
    return result;
}

static DnnTensor like(const Builder *b, DnnTensor x, cudnnDataType_t type) {
    return dnn_virtual(b->graph, type, dense(x.view.shape));
}

// `other` and `choice` may be NULL. `axis` is that of an index.
static DnnTensor pointwise_into(const Builder *b, DnnTensor result, cudnnPointwiseMode_t mode,
                                DnnTensor x, Descriptor other, Descriptor choice, int axis) {
    Attribute formula[] = {ATTRIBUTE(POINTWISE_MODE, POINTWISE_MODE, cudnnPointwiseMode_t, mode),
                           DATA_TYPE(POINTWISE_MATH_PREC, mode == CUDNN_POINTWISE_CMP_GE
                                                              ? CUDNN_DATA_BOOLEAN
                                                              : CUDNN_DATA_FLOAT),
                           {CUDNN_ATTR_POINTWISE_AXIS, CUDNN_TYPE_INT64,
                            mode == CUDNN_POINTWISE_GEN_INDEX, &(int64_t){axis}},
                           {0}};
    Descriptor described = dnn_describe(b->graph, CUDNN_BACKEND_POINTWISE_DESCRIPTOR, formula);
    dnn_add_operation(b->graph, DESCRIBE(b->graph, OPERATION_POINTWISE,
                                         DESCRIPTOR(OPERATION_POINTWISE_PW_DESCRIPTOR, described),
                                         DESCRIPTOR(OPERATION_POINTWISE_XDESC, x.descriptor),
                                         DESCRIPTOR(OPERATION_POINTWISE_YDESC, result.descriptor),
                                         {CUDNN_ATTR_OPERATION_POINTWISE_BDESC,
                                          CUDNN_TYPE_BACKEND_DESCRIPTOR, other != NULL, &other},
                                         {CUDNN_ATTR_OPERATION_POINTWISE_TDESC,
                                          CUDNN_TYPE_BACKEND_DESCRIPTOR, choice != NULL, &choice}));
    return result;
}

static DnnTensor binary_into(const Builder *b, DnnTensor result, cudnnPointwiseMode_t mode,
                             DnnTensor x, DnnTensor y) {
    return pointwise_into(b, result, mode, x, y.descriptor, NULL, 0);
}

static DnnTensor binary(const Builder *b, cudnnPointwiseMode_t mode, DnnTensor x, DnnTensor y) {
    return binary_into(b, like(b, x, CUDNN_DATA_FLOAT), mode, x, y);
}

static DnnTensor unary(const Builder *b, cudnnPointwiseMode_t mode, DnnTensor x) {
    return binary(b, mode, x, (DnnTensor){0});
}

static DnnTensor scaled(const Builder *b, DnnTensor x) {
    return binary(b, CUDNN_POINTWISE_MUL, x, dnn_scalar(b->graph, (float)b->rule.scale));
}

static DnnTensor matmul_into(const Builder *b, DnnTensor result, DnnTensor x, DnnTensor y) {
    Descriptor product = DESCRIBE(b->graph, MATMUL, DATA_TYPE(MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT));
    dnn_add_operation(b->graph, DESCRIBE(b->graph, OPERATION_MATMUL,
                                         DESCRIPTOR(OPERATION_MATMUL_ADESC, x.descriptor),
                                         DESCRIPTOR(OPERATION_MATMUL_BDESC, y.descriptor),
                                         DESCRIPTOR(OPERATION_MATMUL_CDESC, result.descriptor),
                                         DESCRIPTOR(OPERATION_MATMUL_DESC, product)));
    return result;
}

static DnnTensor matmul(const Builder *b, cudnnDataType_t type, DnnTensor x, DnnTensor y) {
    Shape shape = x.view.shape;
    shape.dims[3] = y.view.shape.dims[3];
    return matmul_into(b, dnn_virtual(b->graph, type, dense(shape)), x, y);
}

static DnnTensor reduce_into(const Builder *b, DnnTensor result, int kind, DnnTensor x) {
    Descriptor reduction =
        DESCRIBE(b->graph, REDUCTION, DATA_TYPE(REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT),
                 ATTRIBUTE(REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, int, kind));
    dnn_add_operation(b->graph, DESCRIBE(b->graph, OPERATION_REDUCTION,
                                         DESCRIPTOR(OPERATION_REDUCTION_DESC, reduction),
                                         DESCRIPTOR(OPERATION_REDUCTION_XDESC, x.descriptor),
                                         DESCRIPTOR(OPERATION_REDUCTION_YDESC, result.descriptor)));
    return result;
}

static DnnTensor reduce_rows(const Builder *b, int kind, DnnTensor x) {
    Shape shape = x.view.shape;
    shape.dims[3] = 1;
    return reduce_into(b, dnn_virtual(b->graph, CUDNN_DATA_FLOAT, dense(shape)), kind, x);
}

static DnnTensor transposed(const Builder *b, DnnTensor x) {
    DnnTensor result = dnn_virtual(b->graph, b->half, swapped(x.view, 2, 3));
    dnn_add_operation(b->graph, DESCRIBE(b->graph, OPERATION_RESHAPE,
                                         DESCRIPTOR(OPERATION_RESHAPE_XDESC, x.descriptor),
                                         DESCRIPTOR(OPERATION_RESHAPE_YDESC, result.descriptor)));
    return result;
}

static DnnTensor masked(const Builder *b, DnnTensor scores) {
    if (!b->rule.causal) return scores;
    DnnTensor query = pointwise_into(b, like(b, scores, CUDNN_DATA_INT32),
                                     CUDNN_POINTWISE_GEN_INDEX, scores, NULL, NULL, 2);
    DnnTensor key = pointwise_into(b, like(b, scores, CUDNN_DATA_INT32), CUDNN_POINTWISE_GEN_INDEX,
                                   scores, NULL, NULL, 3);
    DnnTensor visible =
        binary_into(b, like(b, scores, CUDNN_DATA_BOOLEAN), CUDNN_POINTWISE_CMP_GE, query, key);
    DnnTensor hidden = dnn_scalar(b->graph, -INFINITY);
    return pointwise_into(b, like(b, scores, CUDNN_DATA_FLOAT), CUDNN_POINTWISE_BINARY_SELECT,
                          scores, hidden.descriptor, visible.descriptor, 0);
}

static void build_forward(DnnGraph *graph, const void *context) {
    Builder builder = *(const Builder *)context, *b = &builder;
    b->graph = graph;
    DnnTensor q = dnn_operand(graph, Q), k_t = dnn_operand(graph, K_T), v = dnn_operand(graph, V);
    DnnTensor y = dnn_operand(graph, Y), statistics = dnn_operand(graph, STATISTICS);
    DnnTensor scores = masked(b, scaled(b, matmul(b, CUDNN_DATA_FLOAT, q, k_t)));
    DnnTensor top = reduce_rows(b, CUDNN_REDUCE_TENSOR_MAX, scores);
    DnnTensor powers = unary(b, CUDNN_POINTWISE_EXP, binary(b, CUDNN_POINTWISE_SUB, scores, top));
    DnnTensor total = reduce_rows(b, CUDNN_REDUCE_TENSOR_ADD, powers);
    binary_into(b, statistics, CUDNN_POINTWISE_ADD, top, unary(b, CUDNN_POINTWISE_LOG, total));
    matmul_into(b, y, binary_into(b, like(b, powers, b->half), CUDNN_POINTWISE_DIV, powers, total),
                v);
}

// The heads that share a key add up.
static void key_gradient(const Builder *b, int operand, DnnTensor weights, DnnTensor x) {
    DnnTensor result = dnn_operand(b->graph, operand), by_key = transposed(b, weights);
    if (result.view.shape.dims[1] == x.view.shape.dims[1])
        matmul_into(b, result, by_key, x);
    else
        reduce_into(b, result, CUDNN_REDUCE_TENSOR_ADD, matmul(b, b->half, by_key, x));
}

// With a tensor of sums for the queries' gradient, cuDNN adds into it in any order.
static void build_backward(DnnGraph *graph, const void *context) {
    Builder builder = *(const Builder *)context, *b = &builder;
    b->graph = graph;
    DnnTensor q = dnn_operand(graph, Q), k_t = dnn_operand(graph, K_T),
              v_t = dnn_operand(graph, V_T);
    DnnTensor y = dnn_operand(graph, Y), statistics = dnn_operand(graph, STATISTICS);
    DnnTensor seed = dnn_operand(graph, SEED), expected = dnn_operand(graph, EXPECTED);
    DnnTensor dots =
        reduce_rows(b, CUDNN_REDUCE_TENSOR_ADD, binary(b, CUDNN_POINTWISE_MUL, seed, y));
    binary_into(b, expected, CUDNN_POINTWISE_MUL, dots, dnn_scalar(graph, 1));
    DnnTensor scores = scaled(b, matmul(b, CUDNN_DATA_FLOAT, q, k_t));
    DnnTensor weights = unary(b, CUDNN_POINTWISE_EXP,
                              masked(b, binary(b, CUDNN_POINTWISE_SUB, scores, statistics)));
    key_gradient(b, V_GRADIENT, weights, seed);
    DnnTensor surplus =
        binary(b, CUDNN_POINTWISE_SUB, matmul(b, CUDNN_DATA_FLOAT, seed, v_t), expected);
    DnnTensor of_scores = scaled(b, binary(b, CUDNN_POINTWISE_MUL, surplus, weights));
    key_gradient(b, K_GRADIENT, of_scores, q);
    DnnTensor k = transposed(b, k_t), of_queries = dnn_operand(graph, Q_GRADIENT);
    DnnTensor sums =
        matmul_into(b, b->any_order ? dnn_operand(graph, Q_SUMS) : of_queries, of_scores, k);
    if (b->any_order) binary_into(b, of_queries, CUDNN_POINTWISE_IDENTITY, sums, (DnnTensor){0});
}

bool attention_takes(Operand x) {
    bool fits = x.alignment >= ALIGNMENT && x.view.strides[3] == 1;
    for (int axis = 0; axis < 3; axis++)
        fits &= x.view.shape.dims[axis] == 1 ||
                (x.view.strides[axis] &&
                 x.view.strides[axis] * dtype_size(x.view.dtype) % ALIGNMENT == 0);
    return fits;
}

// The operand or a copy of it, with its heads before its time.
static Operand by_head(Routine *routine, int slot) {
    Operand x = routine_operand(routine, slot);
    if (!attention_takes(x)) x = routine_copy(routine, x, x.view.dtype, NULL);
    for (int axis = 2; axis >= 0; axis--)
        if (x.view.shape.dims[axis] == 1)
            x.view.strides[axis] = x.view.strides[axis + 1] * x.view.shape.dims[axis + 1];
    x.view = swapped(x.view, 1, 2);
    return x;
}

static Operand keys_across(Operand x) {
    x.view = swapped(x.view, 2, 3);
    return x;
}

// The forward pass has its results where the backward pass has them as inputs.
static OperandList gather_operands(Routine *routine, bool is_backward) {
    Arena *arena = routine->scratch;
    int results = routine->instruction->input_count;
    OperandList operands = {0};
    PUSH(arena, &operands, by_head(routine, ATTENTION_Q));
    PUSH(arena, &operands, keys_across(by_head(routine, ATTENTION_K)));
    Operand v = by_head(routine, ATTENTION_V);
    PUSH(arena, &operands, is_backward ? keys_across(v) : v);
    PUSH(arena, &operands, by_head(routine, ATTENTION_Y));
    Shape queries = operands.items[Q].view.shape, rows = queries;
    rows.dims[3] = 1;
    Operand statistics = routine_operand(routine, ATTENTION_LOGSUMEXP);
    statistics.view = dense(rows);
    PUSH(arena, &operands, statistics);
    if (!is_backward) return operands;
    PUSH(arena, &operands, by_head(routine, ATTENTION_SEED));
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        PUSH(arena, &operands, by_head(routine, results + i));
    PUSH(arena, &operands, routine_scratch(routine, DTYPE_F32, rows, NULL));
    if (routine->gpu->options.any_order)
        PUSH(arena, &operands, routine_scratch(routine, DTYPE_F32, queries, NULL));
    return operands;
}

static ShortText refusal_key(const Op *op, Shape queries, Shape keys) {
    ShortText key;
    snprintf(key.text, sizeof key.text, "%.14s %.40s %d %d", op->name, shape_text(queries).text,
             (int)keys.dims[1], (int)keys.dims[2]);
    return key;
}

bool attention_may_fuse(Gpu *gpu, Tensor node) {
    const Tensor *in = node->inputs;
    Shape queries = in[ATTENTION_Q]->shape, keys = in[ATTENTION_K]->shape;
    if (in[ATTENTION_SEGMENTS] || in[ATTENTION_QUERY_OFFSET] || in[ATTENTION_KEY_LENGTH] ||
        queries.dims[3] % DEPTH_STEP || queries.dims[1] == 1 || keys.dims[1] == 1 ||
        gpu_recall(gpu, refusal_key(node->op, queries, keys).text))
        return false;
    if (api.cudnnGetVersion() >= FIRST_SOUND_VERSION) return true;
    if (gpu_is_news(gpu, "old attention"))
        log_warning(
            "attention runs as plain products, in more memory, since cuDNN is older than 9.15.1");
    return false;
}

bool lower_attention(Routine *routine) {
    const Instruction *instruction = routine->instruction;
    const View *q = &instruction->views[ATTENTION_Q], *k = &instruction->views[ATTENTION_K];
    Gpu *gpu = routine->gpu;
    bool is_backward = instruction->op == &op_attention_grad;
    Builder builder = {NULL, ATTRIBUTES(instruction, AttentionRule), dnn_type(q->dtype),
                       gpu->options.any_order};
    DnnRequest request = {
        .key = str_format(routine->scratch, "%s %a %d", instruction->op->name, builder.rule.scale,
                          builder.rule.causal),
        .build = is_backward ? build_backward : build_forward,
        .context = &builder,
        .operands = gather_operands(routine, is_backward),
        .most_workspace_bytes = INT64_MAX, // the expansion would take more still
    };
    const char *refusal;
    if (dnn_add_part(routine, request, &refusal)) return true;
    if (gpu_is_news(gpu, "refused attention"))
        log_warning("cuDNN refuses the %s of %s, so it runs as plain products, in more memory: %s",
                    instruction->op->name, shape_text(q->shape).text, refusal);
    gpu_keep(gpu, refusal_key(instruction->op, q->shape, k->shape).text, gpu);
    return false;
}
