// A formula's functions, with PyTorch's names and meaning.
#include "core/nn/formula/formula_graph.h"

enum { MOST_PARAMETERS = 3 };

typedef struct Function Function;

// The arguments are in the order of the function's parameters; NULL where one is left out.
typedef struct {
    FormulaBuilder *builder;
    const Function *function;
    const Formula *arguments[MOST_PARAMETERS];
    Quantity x; // the first
} Call;

struct Function {
    const char *name;
    Quantity (*build)(Call *call);
    int required;
    const char *parameters[MOST_PARAMETERS];
    Tensor (*unary)(Tensor x);
    Tensor (*over_axes)(Tensor x, Axes axes);
    Tensor (*along_axis)(Tensor x, int axis);
    const char *symbol;
};

static Quantity argument(const Call *call, int index) {
    return formula_build(call->builder, call->arguments[index]);
}

static int64_t whole_number(const Call *call, const Formula *formula, const char *what) {
    double number = 0;
    if (formula_number(formula, &number) && number == floor(number) && fabs(number) < 1e9)
        return (int64_t)number;
    graph_fail(call->builder->graph, "in its formula, %s of %s must be a whole number", what,
               call->function->name);
    return 1;
}

static Quantity unary(Call *call) {
    return (Quantity){call->function->unary(k_float(call->x.value)), call->x.has_batch};
}

static Quantity binary(Call *call) {
    return formula_operate(call->function->symbol, call->x, argument(call, 1));
}

static Quantity choice(Quantity condition, Quantity yes, Quantity no) {
    formula_align(&yes, &no);
    formula_align(&condition, &yes);
    formula_align(&condition, &no);
    formula_align(&yes, &no);
    return (Quantity){k_where(k_float(condition.value), k_float(yes.value), k_float(no.value)),
                      condition.has_batch || yes.has_batch || no.has_batch};
}

static Quantity where(Call *call) {
    Quantity yes = argument(call, 1);
    return choice(call->x, yes, argument(call, 2));
}

// At a bound all of the gradient passes, where a maximum would pass half.
static Quantity clamp(Call *call) {
    Quantity x = call->x;
    for (int i = 1; i <= 2; i++) {
        if (!call->arguments[i] || value_is(call->arguments[i]->value, VALUE_NULL)) continue;
        Quantity bound = argument(call, i);
        x = choice(formula_operate(i == 1 ? "<" : ">", x, bound), bound, x);
    }
    return x;
}

static int axis_given(const Call *call, const Formula *dim) {
    return formula_use_axis(call->builder, call->x, (int)whole_number(call, dim, "dim"));
}

// A bit for each axis that `dim` names, or for all.
static unsigned axes_given(const Call *call) {
    const Formula *dim = call->arguments[1];
    unsigned mask = 0;
    for (int axis = 0; !dim && axis < call->x.value->shape.rank; axis++)
        mask |= 1U << formula_use_axis(call->builder, call->x, axis);
    for (int i = 0; dim && dim->type == FORMULA_LIST && i < dim->parts.count; i++)
        mask |= 1U << axis_given(call, dim->parts.items[i]);
    return dim && dim->type != FORMULA_LIST ? 1U << axis_given(call, dim) : mask;
}

static Quantity reduce(Call *call) {
    unsigned mask = axes_given(call);
    Axes axes = {0};
    for (int axis = 0; axis < MAX_RANK; axis++)
        if (mask >> axis & 1) axes.items[axes.count++] = axis;
    Tensor x = k_float(call->x.value);
    if (!axes.count) return call->x;
    if (call->function->over_axes)
        x = call->function->over_axes(x, axes);
    else if (axes.count == 1)
        x = k_float(call->function->along_axis(x, axes.items[0]));
    else
        x = graph_fail(x->graph, "in its formula, %s takes one dim", call->function->name);
    bool keeps = call->arguments[2] && whole_number(call, call->arguments[2], "keepdim");
    for (int i = axes.count - 1; i >= 0 && !keeps; i--)
        x = k_squeeze(x, axes.items[i]);
    return (Quantity){x, call->x.has_batch && !(mask & 1)};
}

// As in Python, unless the second argument is named `dim`.
static Quantity extreme(Call *call) {
    return call->arguments[1] && !call->arguments[1]->keyword ? binary(call) : reduce(call);
}

static Quantity along(Call *call) {
    int axis = axis_given(call, call->arguments[1]);
    return (Quantity){call->function->along_axis(k_float(call->x.value), axis), call->x.has_batch};
}

static Quantity size(Call *call) {
    bool mixes_positions = call->builder->mixes_positions;
    int axis = axis_given(call, call->arguments[1]);
    call->builder->mixes_positions = mixes_positions;
    return (Quantity){k_size(call->x.value, AXES(axis))};
}

static Quantity one_hot(Call *call) {
    Tensor labels = call->x.value;
    int64_t classes = max_i64(1, whole_number(call, call->arguments[1], "num_classes"));
    Tensor row = k_broadcast(k_scalar(labels->graph, 0), SHAPE(classes));
    return (Quantity){k_equal(k_float(k_unsqueeze(labels, -1)), k_iota_like(row, 0)),
                      call->x.has_batch};
}

static Quantity cross_entropy(Call *call) {
    Tensor logits = k_float(call->x.value), target = argument(call, 1).value;
    int axis = formula_use_axis(call->builder, call->x, nn_class_axis(logits));
    if (target->dtype == DTYPE_I32) return (Quantity){k_cross_entropy(logits, target, axis), true};
    if (!shape_equal(target->shape, logits->shape))
        graph_fail(logits->graph,
                   "in its formula, cross_entropy needs integers or probabilities of shape %s",
                   shape_text(logits->shape).text);
    Tensor sum = k_sum(k_mul(k_log_softmax(logits, axis), k_float(target)), AXES(axis));
    return (Quantity){k_neg(k_squeeze(sum, axis)), true};
}

static Tensor gelu(Tensor x) {
    return k_gelu(x, false);
}

// The second term undoes the rounding of 1 + x.
static Tensor log1p_of(Tensor x) {
    Tensor sum = k_add_scalar(x, 1), kept = k_stop_gradient(k_add_scalar(sum, -1));
    return k_add(k_log(sum),
                 k_stop_gradient(k_div(k_sub(x, kept), k_maximum(sum, k_scalar(x->graph, 0.5)))));
}

// Near 0, where exp(x) - 1 cancels, it is the series x (1 + x/2 (1 + x/3 (...))).
static Tensor expm1_of(Tensor x) {
    enum { TERMS = 8 };
    Tensor is_small = k_less(k_abs(x), k_scalar(x->graph, 0.5));
    Tensor small = k_where(is_small, x, k_scalar(x->graph, 0)), series = k_scalar(x->graph, 0);
    for (int n = TERMS; n >= 1; n--)
        series = k_mul(k_mul_scalar(small, 1.0 / n), k_add_scalar(series, 1));
    return k_where(is_small, series, k_add_scalar(k_exp(x), -1));
}

static Tensor sinh_of(Tensor x) {
    return k_mul_scalar(k_sub(expm1_of(x), expm1_of(k_neg(x))), 0.5);
}

static Tensor cosh_of(Tensor x) {
    return k_mul_scalar(k_add(k_exp(x), k_exp(k_neg(x))), 0.5);
}

static Tensor tan_of(Tensor x) {
    return k_div(k_sin(x), k_cos(x));
}

static Tensor log2_of(Tensor x) {
    return k_mul_scalar(k_log(x), M_LOG2E);
}

static Tensor log10_of(Tensor x) {
    return k_mul_scalar(k_log(x), M_LOG10E);
}

static Tensor least(Tensor x, Axes axes) {
    return k_neg(k_max(k_neg(x), axes));
}

static Tensor variance(Tensor x, Axes axes) {
    Tensor squares = k_sum(k_square(k_sub(x, k_mean(x, axes))), axes);
    return k_div(squares, k_add_scalar(k_size(x, axes), -1));
}

// With a gradient of 0 at 0.
static Tensor root(Tensor x) {
    Tensor zero = k_scalar(x->graph, 0), is_zero = k_equal(x, zero);
    return k_where(is_zero, zero, k_sqrt(k_add(x, is_zero)));
}

static Tensor deviation(Tensor x, Axes axes) {
    return root(variance(x, axes));
}

static Tensor norm(Tensor x, Axes axes) {
    return root(k_sum(k_square(x), axes));
}

// clang-format off
#define UNARY(name, function) {name, unary, 1, {"input"}, .unary = function}
#define BINARY(name, text) {name, binary, 2, {"input", "other"}, .symbol = text}
#define REDUCTION(name, build, ...) {name, build, 1, {"input", "dim", "keepdim"}, __VA_ARGS__}

static const Function functions[] = {
    UNARY("abs", k_abs), UNARY("sign", k_sign), UNARY("floor", k_floor), UNARY("square", k_square),
    UNARY("sqrt", k_sqrt), UNARY("rsqrt", k_rsqrt), UNARY("exp", k_exp), UNARY("log", k_log),
    UNARY("expm1", expm1_of), UNARY("log1p", log1p_of), UNARY("log2", log2_of),
    UNARY("log10", log10_of), UNARY("sin", k_sin), UNARY("cos", k_cos), UNARY("tan", tan_of),
    UNARY("sinh", sinh_of), UNARY("cosh", cosh_of), UNARY("erf", k_erf),
    UNARY("tanh", k_tanh), UNARY("sigmoid", k_sigmoid), UNARY("relu", k_relu), UNARY("gelu", gelu),
    UNARY("silu", k_silu), UNARY("softplus", k_softplus), UNARY("isfinite", k_is_finite),
    UNARY("detach", k_stop_gradient),
    BINARY("pow", "**"), BINARY("minimum", "minimum"), BINARY("maximum", "maximum"),
    {"clamp", clamp, 1, {"input", "min", "max"}},
    {"where", where, 3, {"condition", "input", "other"}},
    REDUCTION("mean", reduce, .over_axes = k_mean),
    REDUCTION("sum", reduce, .over_axes = k_sum),
    REDUCTION("min", extreme, .over_axes = least, .symbol = "minimum"),
    REDUCTION("max", extreme, .over_axes = k_max, .symbol = "maximum"),
    REDUCTION("var", reduce, .over_axes = variance),
    REDUCTION("std", reduce, .over_axes = deviation),
    REDUCTION("norm", reduce, .over_axes = norm),
    REDUCTION("logsumexp", reduce, .along_axis = k_logsumexp),
    REDUCTION("argmax", reduce, .along_axis = k_argmax),
    {"softmax", along, 2, {"input", "dim"}, .along_axis = k_softmax},
    {"log_softmax", along, 2, {"input", "dim"}, .along_axis = k_log_softmax},
    {"size", size, 2, {"input", "dim"}},
    {"one_hot", one_hot, 2, {"input", "num_classes"}},
    {"cross_entropy", cross_entropy, 2, {"input", "target"}},
};
// clang-format on

static const Function *function_named(const char *name) {
    static const char *const prefixes[] = {"torch.", "F.", "math."};
    for (int i = 0; i < COUNT_OF(prefixes); i++)
        if (str_starts_with(name, prefixes[i])) name += strlen(prefixes[i]);
    for (int i = 0; i < COUNT_OF(functions); i++)
        if (str_equal(name, functions[i].name)) return &functions[i];
    return NULL;
}

// False unless each argument has a parameter of its own, and the required ones have theirs.
static bool bind(Call *call, const Formula *formula) {
    const Function *function = call->function = function_named(formula->name);
    for (int i = 0; function && i < formula->parts.count; i++) {
        const Formula *part = formula->parts.items[i];
        int index = part->keyword ? MOST_PARAMETERS : i;
        for (int p = 0; part->keyword && p < MOST_PARAMETERS; p++)
            if (function->parameters[p] && str_equal(function->parameters[p], part->keyword))
                index = p;
        if (index >= MOST_PARAMETERS || !function->parameters[index] || call->arguments[index])
            return false;
        call->arguments[index] = part;
    }
    for (int i = 0; function && i < function->required; i++)
        if (!call->arguments[i]) return false;
    // torch.norm's second argument is the order, and Python's max may have a third value.
    bool needs_name = function && (function->over_axes == norm || function->build == extreme);
    const Formula *unnamed = call->arguments[function && function->build == extreme ? 2 : 1];
    return function && !(needs_name && unnamed && !unnamed->keyword);
}

bool formula_check_call(Arena *arena, const Formula *formula, Error *error) {
    Call call = {0};
    if (bind(&call, formula)) return true;
    StringList names = {0};
    if (!call.function) {
        for (int i = 0; i < COUNT_OF(functions); i++)
            PUSH(arena, &names, functions[i].name);
        fail(error, ERROR_CONFIG, "there is no function named %.60s", formula->name);
        const char *dot = strrchr(formula->name, '.');
        if (dot && function_named(dot + 1))
            return error_hint(error, "tensors have no methods: write %s(...)", dot + 1);
        return hint_nearest(error, formula->name, names);
    }
    for (int i = 0; i < MOST_PARAMETERS && call.function->parameters[i]; i++)
        PUSH(arena, &names,
             str_format(arena, "%s%s", call.function->parameters[i],
                        i < call.function->required ? "" : "=..."));
    return fail(error, ERROR_CONFIG, "the arguments do not fit %s(%s)", call.function->name,
                str_join(arena, names, ", "));
}

Quantity formula_call(FormulaBuilder *builder, const Formula *formula) {
    Call call = {builder};
    if (!bind(&call, formula)) return (Quantity){graph_fail(builder->graph, "has a bad formula")};
    call.x = argument(&call, 0);
    return failed(&builder->graph->error) ? call.x : call.function->build(&call);
}

const char *formula_function(const Formula *formula) {
    const Function *function = formula->type == FORMULA_CALL ? function_named(formula->name) : NULL;
    return function ? function->name : "";
}

bool formula_is_total(const Formula *formula) {
    static const char *names[] = {"mean", "sum", "min", "max"};
    return formula->parts.count == 1 &&
           strings_contain((StringList){names, COUNT_OF(names)}, formula_function(formula));
}

static bool names_batch(const Formula *dim) {
    double axis = 1;
    for (int i = 0; dim->type == FORMULA_LIST && i < dim->parts.count; i++)
        if (names_batch(dim->parts.items[i])) return true;
    return formula_number(dim, &axis) && axis == 0;
}

bool formula_joins_samples(const Formula *formula) {
    Call call = {0};
    if (formula->type != FORMULA_CALL || !bind(&call, formula)) return false;
    const char *second = call.function->parameters[1];
    const Formula *dim = call.arguments[1];
    if (!second || !str_equal(second, "dim")) return false;
    return !dim || ((dim->keyword || call.function->build != extreme) && names_batch(dim));
}
