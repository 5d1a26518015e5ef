// ONNX's arithmetic, comparisons, activations and casts. A bool is 0 or 1.
#include "core/onnx/import/call.h"

static Tensor number(Tensor like, double value) {
    return k_scalar(like->graph, value);
}

static bool is_whole(const Call *call, int index) {
    return has_input(call, index) && !dtype_is_float(call->inputs[index]->type);
}

static Tensor ceiling(Tensor x) {
    return k_neg(k_floor(k_neg(x)));
}

static Tensor is_odd(Tensor x) {
    return k_sub(x, k_mul_scalar(k_floor(k_mul_scalar(x, 0.5)), 2));
}

// A half goes to the even neighbour.
static Tensor rounded(Tensor x) {
    Tensor below = k_floor(x), rest = k_sub(x, below), half = number(x, 0.5);
    return k_add(below, k_where(k_equal(rest, half), is_odd(below), k_less(half, rest)));
}

static Tensor reciprocal(Tensor x) {
    return k_div(number(x, 1), x);
}

static Tensor tangent(Tensor x) {
    return k_div(k_sin(x), k_cos(x));
}

static Tensor softsign(Tensor x) {
    return k_div(x, k_add_scalar(k_abs(x), 1));
}

static Tensor mish(Tensor x) {
    return k_mul(x, k_tanh(k_softplus(x)));
}

// As in PyTorch's hardsigmoid, no gradient passes at a bound.
static Tensor saturate(Tensor x) {
    return k_where(k_less_equal(number(x, 1), x), number(x, 1), k_relu(x));
}

static Tensor hard_swish(Tensor x) {
    return k_mul(x, saturate(k_add_scalar(k_mul_scalar(x, 1.0 / 6), 0.5)));
}

static Tensor is_nan(Tensor x) {
    return k_not(k_equal(x, x));
}

static Tensor greater(Tensor a, Tensor b) {
    return k_less(b, a);
}

static Tensor greater_or_equal(Tensor a, Tensor b) {
    return k_less_equal(b, a);
}

static Tensor differ(Tensor a, Tensor b) {
    return k_not(k_equal(a, b));
}

static Tensor is_infinite(Call *call) {
    Tensor x = input(call, 0), found = k_filled(call->graph, 0, x->shape);
    if (int_attribute(call, "detect_positive", 1)) found = k_equal(x, number(x, INFINITY));
    if (int_attribute(call, "detect_negative", 1))
        found = k_add(found, k_equal(x, number(x, -INFINITY)));
    call->outputs[0].type = DTYPE_BOOL;
    return found;
}

static Tensor quotient(Call *call) {
    Tensor y = k_div(input(call, 0), input(call, 1));
    return is_whole(call, 0) ? k_trunc(y) : y;
}

static Tensor modulo(Call *call) {
    Tensor a = input(call, 0), b = input(call, 1);
    return k_sub(a, k_mul(b, (int_attribute(call, "fmod", 0) ? k_trunc : k_floor)(k_div(a, b))));
}

static Tensor mean(Call *call) {
    Tensor sum = input(call, 0);
    for (int i = 1; i < call->input_count; i++)
        sum = k_add(sum, input(call, i));
    return k_div(sum, number(sum, call->input_count));
}

// By products and a root, for the exponents that models have; else NULL.
static Tensor simple_power(Tensor x, double exponent) {
    if (fabs(exponent) > 8 || 2 * exponent != floor(2 * exponent) || exponent == 0) return NULL;
    bool has_root = exponent != floor(exponent);
    Tensor y = has_root ? k_sqrt(x) : x;
    for (int i = !has_root; i < (int)fabs(exponent); i++)
        y = k_mul(y, x);
    return exponent < 0 ? reciprocal(y) : y;
}

static Tensor power(Call *call) {
    Tensor x = input(call, 0), exponent = input(call, 1);
    const Array *known = exponent->shape.rank <= x->shape.rank && shape_count(exponent->shape) == 1
                             ? known_value(&call->import->constants, exponent)
                             : NULL;
    Tensor y = known ? simple_power(x, array_get(*known, 0)) : NULL;
    if (!y) {
        Tensor sign = k_where(k_equal(exponent, k_floor(exponent)),
                              k_add_scalar(k_mul_scalar(is_odd(exponent), -2), 1), number(x, NAN));
        // The logarithm must not see a 0, or the gradient would be NaN there.
        Tensor zero = number(x, 0), one = number(x, 1);
        Tensor of_zero = k_where(k_less(exponent, zero), number(x, INFINITY), k_not(exponent));
        y = k_exp(k_mul(exponent, k_log(k_where(x, k_abs(x), one))));
        y = k_where(x, k_mul(k_where(k_less(x, zero), sign, one), y), of_zero);
    }
    if (!is_whole(call, 0)) return y;
    // A whole result must not come out just below itself.
    Tensor nearest = rounded(y);
    return k_where(k_less(k_abs(k_sub(y, nearest)), k_mul_scalar(k_abs(y), 1e-5)), nearest,
                   k_trunc(y));
}

static Tensor where(Call *call) {
    if (has_input(call, 1)) call->outputs[0].type = call->inputs[1]->type;
    return k_where(input(call, 0), input(call, 1), input(call, 2));
}

static Tensor bound(const Call *call, const char *name, int index) {
    return attribute(call, name) ? k_scalar(call->graph, float_attribute(call, name, 0))
                                 : optional_input(call, index);
}

static Tensor clip(Call *call) {
    Tensor x = input(call, 0), least = bound(call, "min", 1), most = bound(call, "max", 2);
    if (least && least->op == &op_constant && ATTRIBUTES(least, double) == 0)
        x = k_relu(x);
    else if (least)
        x = k_maximum(x, least);
    return most ? k_minimum(x, most) : x;
}

static Tensor leaky_relu(Call *call) {
    return k_leaky_relu(input(call, 0), float_attribute(call, "alpha", 0.01));
}

// Until opset 7, a list of slopes was for the channels.
static Tensor prelu(Call *call) {
    Tensor x = input(call, 0), slope = input(call, 1);
    for (int axis = 2; call->opset < 7 && input_shape(call, 1).rank == 1 && axis < x->shape.rank;
         axis++)
        slope = k_unsqueeze(slope, -1);
    return k_where(k_less(number(x, 0), x), x, k_mul(x, slope));
}

static Tensor exponential_unit(Tensor x, double alpha, double rate) {
    Tensor below = k_exp(k_mul_scalar(k_minimum(x, number(x, 1)), rate));
    return k_where(k_less(number(x, 0), x), x, k_mul_scalar(k_add_scalar(below, -1), alpha));
}

static Tensor elu(Call *call) {
    return exponential_unit(input(call, 0), float_attribute(call, "alpha", 1), 1);
}

static Tensor celu(Call *call) {
    double alpha = float_attribute(call, "alpha", 1);
    return exponential_unit(input(call, 0), alpha, 1 / alpha);
}

static Tensor selu(Call *call) {
    Tensor y = exponential_unit(input(call, 0), float_attribute(call, "alpha", 1.67326324235), 1);
    return k_mul_scalar(y, float_attribute(call, "gamma", 1.05070098736));
}

static Tensor hard_sigmoid(Call *call) {
    Tensor x = k_mul_scalar(input(call, 0), float_attribute(call, "alpha", 0.2));
    return saturate(k_add_scalar(x, float_attribute(call, "beta", 0.5)));
}

static Tensor gelu(Call *call) {
    return k_gelu(input(call, 0), choice_attribute(call, "approximate", CHOICES("none", "tanh")));
}

static Tensor identity(Call *call) {
    if (!has_input(call, 0)) return any_input(call, 0);
    call->outputs[0] = *call->inputs[0];
    return call->outputs[0].tensor;
}

// Floats of every width are float32 in the graph.
static Tensor cast_to(Call *call, DType type) {
    Tensor x = identity(call);
    DType from = call->outputs[0].type;
    call->outputs[0].type = type;
    if (!x || from == type || from == DTYPE_BOOL) return x;
    if (type == DTYPE_BOOL) return k_not(k_not(k_float(x)));
    if (dtype_is_float(type)) return k_float(x);
    return dtype_is_float(from) ? k_trunc(k_float(x)) : x;
}

static Tensor cast(Call *call) {
    int64_t type = int_attribute(call, "to", 0);
    if (onnx_dtype(type) != DTYPE_COUNT) return cast_to(call, onnx_dtype(type));
    return graph_fail(call->graph, "kiln does not import the type %s", onnx_type_name(type));
}

static Tensor cast_like(Call *call) {
    return has_input(call, 1) ? cast_to(call, call->inputs[1]->type) : any_input(call, 1);
}

// It drops while kiln trains, whichever mode the file was exported in.
static Tensor dropout(Call *call) {
    FloatList ratio = given_floats(call, "ratio", 1), trains = given_floats(call, NULL, 2);
    double p = ratio.count ? ratio.items[0] : 0.5;
    Scope scope = call->import->scope;
    Tensor x = input(call, 0);
    if (!(p >= 0 && p < 1)) return graph_fail(call->graph, "its ratio is %g", p);
    if (call->import->use.knows_inputs && p > 0 && trains.count && trains.items[0] != 0)
        return graph_fail(call->graph, "it is in training mode, so its result is random");
    if (wants_output(call, 1)) {
        if (scope.build->training)
            return graph_fail(call->graph, "kiln does not train with its mask");
        set_output(call, 1, k_filled(call->graph, 1, x->shape));
        call->outputs[1].type = DTYPE_BOOL;
    }
    return scope.build->training ? nn_dropout(child(scope, call->node->output[0]), x, p) : x;
}

const Translation elementwise_translations[] = {
    {"Add", .binary = k_add},
    {"Sub", .binary = k_sub},
    {"Mul", .binary = k_mul},
    {"Div", quotient},
    {"Mod", modulo},
    {"Pow", power},
    {"Sum", .binary = k_add},
    {"Mean", mean},
    {"Max", .binary = k_maximum},
    {"Min", .binary = k_minimum},
    {"Neg", .unary = k_neg},
    {"Abs", .unary = k_abs},
    {"Sign", .unary = k_sign},
    {"Reciprocal", .unary = reciprocal},
    {"Sqrt", .unary = k_sqrt},
    {"Exp", .unary = k_exp},
    {"Log", .unary = k_log},
    {"Erf", .unary = k_erf},
    {"Sin", .unary = k_sin},
    {"Cos", .unary = k_cos},
    {"Tan", .unary = tangent},
    {"Floor", .unary = k_floor},
    {"Ceil", .unary = ceiling},
    {"Round", .unary = rounded},
    {"Equal", .binary = k_equal, .gives_bool = true},
    {"Less", .binary = k_less, .gives_bool = true},
    {"LessOrEqual", .binary = k_less_equal, .gives_bool = true},
    {"Greater", .binary = greater, .gives_bool = true},
    {"GreaterOrEqual", .binary = greater_or_equal, .gives_bool = true},
    {"IsNaN", .unary = is_nan, .gives_bool = true},
    {"IsInf", is_infinite},
    {"Not", .unary = k_not},
    {"And", .binary = k_mul},
    {"Or", .binary = k_maximum},
    {"Xor", .binary = differ},
    {"Where", where},
    {"Clip", clip},
    {"Relu", .unary = k_relu},
    {"LeakyRelu", leaky_relu},
    {"PRelu", prelu},
    {"Elu", elu},
    {"Celu", celu},
    {"Selu", selu},
    {"Gelu", gelu},
    {"Mish", .unary = mish},
    {"Sigmoid", .unary = k_sigmoid},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", .unary = hard_swish},
    {"Tanh", .unary = k_tanh},
    {"Softplus", .unary = k_softplus},
    {"Softsign", .unary = softsign},
    {"Identity", identity},
    {"Cast", cast},
    {"CastLike", cast_like},
    {"Dropout", dropout},
    {"If", translate_branch},
    {0},
};
