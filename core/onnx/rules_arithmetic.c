// ONNX forms of elementwise ops, reductions, matrix products and norms.
#include "core/onnx/rules.h"

static const char *lower_constant(Builder *builder, const char *type) {
    return constant_float(builder, ATTRIBUTES(builder->node, double));
}

static const char *lower_float(Builder *builder, const char *type) {
    return emit_cast(builder, input_name(builder, 0), DTYPE_F32);
}

static const char *lower_int(Builder *builder, const char *type) {
    return emit_cast(builder, input_name(builder, 0), DTYPE_I32);
}

static const char *lower_comparison(Builder *builder, const char *type) {
    const char *holds = EMIT(builder, type, input_name(builder, 0), input_name(builder, 1));
    return emit_cast(builder, holds, DTYPE_F32);
}

// A comparison's own bool, from before its cast; else a cast of the float.
static const char *as_bool(Builder *builder, Tensor x) {
    const char *name = builder->names[x->id];
    bool compares = x->op == &op_less || x->op == &op_less_equal || x->op == &op_equal;
    for (int i = builder->nodes.count - 1; compares && i >= 0; i--) {
        const Onnx__NodeProto *node = builder->nodes.items[i].proto;
        if (node->output[0] == name) return node->input[0];
    }
    return emit_cast(builder, name, DTYPE_BOOL);
}

static const char *lower_where(Builder *builder, const char *type) {
    const char *condition = as_bool(builder, builder->node->inputs[0]);
    return EMIT(builder, type, condition, input_name(builder, 1), input_name(builder, 2));
}

static const char *lower_leaky_relu(Builder *builder, const char *type) {
    const char *y = EMIT(builder, type, input_name(builder, 0));
    set_float(builder, "alpha", ATTRIBUTES(builder->node, double));
    return y;
}

static const char *lower_along_axis(Builder *builder, const char *type) {
    const char *y = EMIT(builder, type, input_name(builder, 0));
    set_int(builder, "axis", ATTRIBUTES(builder->node, int));
    return y;
}

static const char *lower_reduction(Builder *builder, const char *type) {
    Axes axes = axes_of_mask(ATTRIBUTES(builder->node, unsigned));
    Shape list = {axes.count};
    for (int i = 0; i < axes.count; i++)
        list.dims[i] = axes.items[i];
    const char *x = input_name(builder, 0);
    if (!axes.count) return x;
    // At opset 17, ReduceSum alone takes its axes as an input.
    if (builder->node->op == &op_sum || builder->opset > 17)
        return EMIT(builder, type, x, constant_ints(builder, list));
    const char *y = EMIT(builder, type, x);
    set_ints(builder, "axes", list);
    return y;
}

static const char *add_bias(Builder *builder, const char *product) {
    const char *bias = input_name(builder, 2);
    return bias ? EMIT(builder, "Add", product, bias) : product;
}

static const char *lower_matmul(Builder *builder, const char *type) {
    return add_bias(builder, EMIT(builder, type, input_name(builder, 0), input_name(builder, 1)));
}

static const char *lower_linear(Builder *builder, const char *type) {
    const char *x = input_name(builder, 0), *weight = input_name(builder, 1);
    if (builder->node->shape.rank != 2) {
        const char *transposed = EMIT(builder, "Transpose", weight);
        set_ints(builder, "perm", SHAPE(1, 0));
        return add_bias(builder, EMIT(builder, "MatMul", x, transposed));
    }
    const char *y = EMIT(builder, type, x, weight, input_name(builder, 2));
    set_int(builder, "transB", 1);
    return y;
}

// An optional input, or a constant that changes nothing in its place.
static const char *input_or(Builder *builder, int index, Shape shape, double neutral) {
    if (input_name(builder, index)) return input_name(builder, index);
    Array array = array_new(builder->arena, DTYPE_F32, shape);
    for (int64_t i = 0; i < shape_count(shape); i++)
        array_set(array, i, neutral);
    return constant_array(builder, array);
}

static const char *lower_batch_norm(Builder *builder, const char *type) {
    Shape channels = builder->node->inputs[3]->shape;
    const char *weight = input_or(builder, 1, channels, 1);
    const char *bias = input_or(builder, 2, channels, 0);
    const char *y = EMIT(builder, type, input_name(builder, 0), weight, bias,
                         input_name(builder, 3), input_name(builder, 4));
    set_float(builder, "epsilon", ATTRIBUTES(builder->node, double));
    return y;
}

// Without a weight, the normalised axes may be dynamic, which a constant one could not follow.
static bool is_plain_layer_norm(Tensor node) {
    if (ATTRIBUTES(node, Norm).kind != NORM_LAYER || !node->inputs[1]) return false;
    const bool *live = graph_live_nodes(node->graph->arena, node->graph);
    return !live[k_result(node, 1)->id] && !live[k_result(node, 2)->id];
}

static const char *lower_layer_norm(Builder *builder, const char *type) {
    const Norm *norm = builder->node->attributes;
    const char *y =
        EMIT(builder, type, input_name(builder, 0), input_name(builder, 1), input_name(builder, 2));
    set_int(builder, "axis", -norm->count);
    set_float(builder, "epsilon", norm->eps);
    return y;
}

const Rule arithmetic_rules[] = {
    {&op_constant, lower_constant},
    {&op_float, lower_float},
    {&op_int, lower_int},
    {&op_neg, .type = "Neg"},
    {&op_abs, .type = "Abs"},
    {&op_sign, .type = "Sign"},
    {&op_sqrt, .type = "Sqrt"},
    {&op_exp, .type = "Exp"},
    {&op_log, .type = "Log"},
    {&op_erf, .type = "Erf"},
    {&op_floor, .type = "Floor"},
    {&op_sin, .type = "Sin"},
    {&op_cos, .type = "Cos"},
    {&op_add, .type = "Add"},
    {&op_sub, .type = "Sub"},
    {&op_mul, .type = "Mul"},
    {&op_div, .type = "Div"},
    {&op_maximum, .type = "Max"},
    {&op_minimum, .type = "Min"},
    {&op_less, lower_comparison, "Less"},
    {&op_less_equal, lower_comparison, "LessOrEqual"},
    {&op_equal, lower_comparison, "Equal"},
    {&op_where, lower_where, "Where"},
    {&op_relu, .type = "Relu"},
    {&op_sigmoid, .type = "Sigmoid"},
    {&op_tanh, .type = "Tanh"},
    {&op_softplus, .type = "Softplus"},
    {&op_leaky_relu, lower_leaky_relu, "LeakyRelu"},
    {&op_softmax, lower_along_axis, "Softmax"},
    {&op_log_softmax, lower_along_axis, "LogSoftmax"},
    {&op_argmax, lower_along_axis, "ArgMax"},
    {&op_sum, lower_reduction, "ReduceSum"},
    {&op_max, lower_reduction, "ReduceMax"},
    {&op_matmul, lower_matmul, "MatMul"},
    {&op_linear, lower_linear, "Gemm"},
    {&op_batch_norm_with, lower_batch_norm, "BatchNormalization"},
    {&op_norm, lower_layer_norm, "LayerNormalization", is_plain_layer_norm},
    {0},
};
