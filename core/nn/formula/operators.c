// A formula's operators on tensors.
#include "core/nn/formula/formula_graph.h"

#include "core/graph/op_table.h"

// Lining up from the right, as NumPy does, would compare every sample with every other.
void formula_align(Quantity *a, Quantity *b) {
    Quantity *shorter = a->value->shape.rank < b->value->shape.rank ? a : b;
    Quantity *longer = shorter == a ? b : a;
    Shape given = shorter->value->shape, full = longer->value->shape;
    if (!shorter->has_batch || given.rank == full.rank) return;
    if (!longer->has_batch || (given.rank > 1 && given.rank < full.rank - 1)) {
        Graph *graph = a->value->graph;
        graph_fail(graph, "its formula cannot line up %s with %s", shape_text(given).text,
                   shape_text(full).text);
        error_hint(&graph->error, "add axes with None, as in mask[:, None, None]");
        return;
    }
    int axis =
        given.rank == 1 || full.dims[given.rank] == 1 ? given.rank : nn_class_axis(longer->value);
    for (int rank = given.rank; rank < full.rank; rank++)
        shorter->value = k_unsqueeze(shorter->value, axis);
}

static Tensor is_zero(Tensor x) {
    return k_equal(x, k_scalar(x->graph, 0));
}

static Tensor greater(Tensor a, Tensor b) {
    return k_less(b, a);
}

static Tensor greater_equal(Tensor a, Tensor b) {
    return k_less_equal(b, a);
}

static Tensor unequal(Tensor a, Tensor b) {
    return is_zero(k_equal(a, b));
}

static Tensor both(Tensor a, Tensor b) {
    return is_zero(k_add(is_zero(a), is_zero(b)));
}

static Tensor either(Tensor a, Tensor b) {
    return is_zero(k_mul(is_zero(a), is_zero(b)));
}

static Tensor floor_divide(Tensor a, Tensor b) {
    return k_floor(k_div(a, b));
}

static Tensor modulo(Tensor a, Tensor b) {
    return k_sub(a, k_mul(floor_divide(a, b), b));
}

static Tensor whole_power(Tensor x, int exponent) {
    if (exponent < 0) return k_div(k_scalar(x->graph, 1), whole_power(x, -exponent));
    if (exponent < 2) return exponent ? x : k_broadcast_like(k_scalar(x->graph, 1), x);
    Tensor even = k_square(whole_power(x, exponent / 2));
    return exponent % 2 ? k_mul(even, x) : even;
}

// A negative base takes only a whole exponent. A base of 0 is kept from the logarithm, whose
// gradient would be no number.
static Tensor power(Tensor x, Tensor exponent) {
    double fixed = exponent->op == &op_constant ? ATTRIBUTES(exponent, double) : NAN;
    if (fixed == floor(fixed) && fabs(fixed) <= 1024) return whole_power(x, (int)fixed);
    Graph *graph = x->graph;
    Tensor zero = k_scalar(graph, 0), one = k_scalar(graph, 1);
    Tensor size = k_exp(k_mul(k_log(k_where(is_zero(x), one, k_abs(x))), exponent));
    Tensor parity = k_stop_gradient(modulo(exponent, k_scalar(graph, 2)));
    Tensor sign = k_where(is_zero(parity), one,
                          k_where(k_equal(parity, one), k_neg(one), k_scalar(graph, NAN)));
    Tensor of_zero = k_where(k_less(exponent, zero), k_scalar(graph, INFINITY), is_zero(exponent));
    return k_where(is_zero(x), of_zero, k_mul(size, k_where(k_less(x, zero), sign, one)));
}

static Tensor matrix_product(Tensor a, Tensor b) {
    if (b->shape.rank == 1) return k_squeeze(k_linear(a, k_unsqueeze(b, 0), NULL), -1);
    return b->shape.rank == 2 ? k_linear(a, k_transpose(b, 0, 1), NULL) : k_matmul(a, b, NULL);
}

Quantity formula_operate(const char *symbol, Quantity a, Quantity b) {
    static const struct {
        const char *symbol;
        Tensor (*build)(Tensor a, Tensor b);
    } operators[] = {
        {"+", k_add},           {"-", k_sub},   {"*", k_mul},          {"/", k_div},
        {"//", floor_divide},   {"%", modulo},  {"**", power},         {"<", k_less},
        {"<=", k_less_equal},   {">", greater}, {">=", greater_equal}, {"==", k_equal},
        {"!=", unequal},        {"and", both},  {"or", either},        {"minimum", k_minimum},
        {"maximum", k_maximum},
    };
    Tensor (*build)(Tensor, Tensor) = matrix_product;
    for (int i = 0; i < COUNT_OF(operators); i++)
        if (str_equal(symbol, operators[i].symbol)) build = operators[i].build;
    if (build != matrix_product)
        formula_align(&a, &b);
    else if (b.has_batch && (!a.has_batch || b.value->shape.rank < 3))
        graph_fail(a.value->graph, "its formula's @ would sum over the samples of %s",
                   shape_text(b.value->shape).text);
    return (Quantity){build(k_float(a.value), k_float(b.value)), a.has_batch || b.has_batch};
}
