// Recognises activations and norms, and the weights and biases that belong to an op before them.
#include "core/onnx/import/patterns.h"

#include <math.h>

bool is_constant(Knowledge *constants, Tensor x, double *value) {
    const Array *known = shape_count(x->shape) == 1 ? known_value(constants, x) : NULL;
    if (known) *value = array_get(*known, 0);
    return known;
}

Tensor unscaled(Knowledge *constants, Tensor x, double *scale) {
    for (double factor; x->op == &op_mul || x->op == &op_div;) {
        int side = is_constant(constants, x->inputs[1], &factor);
        if (!side && (x->op == &op_div || !is_constant(constants, x->inputs[0], &factor))) break;
        if (!shape_equal(x->inputs[!side]->shape, x->shape)) break;
        *scale *= x->op == &op_div ? 1 / factor : factor;
        x = x->inputs[!side];
    }
    return x;
}

// Files have their constants to as few as five digits.
static bool is_near(double value, double wanted) {
    return fabs(value - wanted) <= 2e-5 * fabs(wanted);
}

// `x` without that scale; NULL if it has another.
static Tensor scaled_by(Knowledge *constants, Tensor x, double wanted) {
    double scale = 1;
    x = unscaled(constants, x, &scale);
    return is_near(scale, wanted) ? x : NULL;
}

// The other input of an `op` that has `known` as one; else NULL.
static Tensor partner(Tensor y, const Op *op, Tensor known) {
    if (!y || y->op != op) return NULL;
    return y->inputs[0] == known ? y->inputs[1] : y->inputs[1] == known ? y->inputs[0] : NULL;
}

// What `y` adds a constant to; else NULL.
static Tensor shifted(Knowledge *constants, Tensor y, double *shift) {
    for (int side = 0; y->op == &op_add && side < 2; side++)
        if (is_constant(constants, y->inputs[side], shift)) return y->inputs[!side];
    return NULL;
}

// x/2 (1 + erf(x / sqrt 2)), or x/2 (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3)))
static Tensor as_gelu(Knowledge *constants, Tensor y) {
    double outer = 1;
    y = unscaled(constants, y, &outer);
    for (int side = 0; y->op == &op_mul && side < 2; side++) {
        double scale = outer, shift;
        Tensor x = unscaled(constants, y->inputs[side], &scale);
        Tensor curve = shifted(constants, unscaled(constants, y->inputs[!side], &scale), &shift);
        if (!curve || shift != 1 || !is_near(scale, 0.5)) continue;
        if (curve->op == &op_erf && scaled_by(constants, curve->inputs[0], M_SQRT1_2) == x)
            return k_gelu(x, false);
        if (curve->op != &op_tanh) continue;
        Tensor cubic = partner(scaled_by(constants, curve->inputs[0], sqrt(M_2_PI)), &op_add, x);
        Tensor square = partner(cubic ? scaled_by(constants, cubic, 0.044715) : NULL, &op_mul, x);
        if (partner(square, &op_mul, x) == x) return k_gelu(x, true);
    }
    return NULL;
}

static Tensor as_silu(Knowledge *constants, Tensor y) {
    for (int side = 0; y->op == &op_mul && side < 2; side++)
        if (y->inputs[side]->op == &op_sigmoid && y->inputs[side]->inputs[0] == y->inputs[!side])
            return k_silu(y->inputs[!side]);
    return NULL;
}

// What `y` is the mean of, along the axes in `*mask`; else NULL.
static Tensor averaged(Tensor y, unsigned *mask) {
    if (!y || y->op != &op_div || y->inputs[0]->op != &op_sum || y->inputs[1]->op != &op_size)
        return NULL;
    Tensor sum = y->inputs[0], size = y->inputs[1];
    *mask = ATTRIBUTES(sum, unsigned);
    return size->inputs[0] == sum->inputs[0] && ATTRIBUTES(size, unsigned) == *mask ? sum->inputs[0]
                                                                                    : NULL;
}

// The x of x - mean(x), likewise.
static Tensor centred(Tensor y, unsigned *mask) {
    return y->op == &op_sub && averaged(y->inputs[1], mask) == y->inputs[0] ? y->inputs[0] : NULL;
}

static Tensor as_layer_norm(Knowledge *constants, Tensor y) {
    unsigned masks[3] = {0};
    double eps;
    if (y->op != &op_div || y->inputs[1]->op != &op_sqrt) return NULL;
    Tensor x = centred(y->inputs[0], &masks[0]);
    Tensor square = averaged(shifted(constants, y->inputs[1]->inputs[0], &eps), &masks[1]);
    if (!x || !square || square->op != &op_mul || square->inputs[0] != square->inputs[1] ||
        centred(square->inputs[0], &masks[2]) != x || masks[0] != masks[1] || masks[0] != masks[2])
        return NULL;
    int count = axes_of_mask(masks[0]).count;
    return masks[0] == axes_mask(x, k_axes_from(x, -count))
               ? k_layer_norm(x, count, NULL, NULL, eps)
               : NULL;
}

static bool is_all(Knowledge *constants, Tensor x, double value) {
    const Array *known = x ? known_value(constants, x) : NULL;
    for (int64_t i = 0; known && i < shape_count(x->shape); i++)
        if (array_get(*known, i) != value) return false;
    return known;
}

// PyTorch writes one as an instance norm of [batch, groups, all else].
static Tensor as_group_norm(Knowledge *constants, Tensor y) {
    Tensor norm = y->op == &op_reshape ? y->inputs[0] : NULL;
    if (!norm || norm->op != &op_norm || norm->inputs[0]->op != &op_reshape) return NULL;
    Norm rule = ATTRIBUTES(norm, Norm);
    Tensor x = norm->inputs[0]->inputs[0];
    bool fits = rule.kind == NORM_GROUP && x->shape.rank >= 2 && shape_equal(x->shape, y->shape) &&
                k_dim(x, 0) == k_dim(norm, 0) && k_dim(x, 1) % rule.count == 0 &&
                is_all(constants, norm->inputs[1], 1) && is_all(constants, norm->inputs[2], 0);
    return fits ? k_group_norm(x, rule.count, NULL, NULL, rule.eps) : NULL;
}

// `values` as the op takes its weight or bias; NULL if they do not vary along just those axes.
static Tensor as_affine(Tensor op, Tensor values) {
    Norm rule = op->op == &op_norm ? ATTRIBUTES(op, Norm) : (Norm){NORM_LAYER, 1};
    Shape wanted = op->shape;
    while (wanted.rank > (rule.kind == NORM_LAYER ? rule.count : op->shape.rank - 1))
        wanted = shape_tail(wanted);
    for (int axis = 1; rule.kind != NORM_LAYER && axis < wanted.rank; axis++)
        wanted.dims[axis] = 1;
    if (!shape_equal(values->shape, wanted)) return NULL;
    return rule.kind == NORM_LAYER ? values : k_reshape(values, SHAPE(-1));
}

static Tensor with_weight_or_bias(Knowledge *constants, Tensor y) {
    enum { WEIGHT = 1, BIAS };
    int slot = y->op == &op_mul ? WEIGHT : BIAS;
    for (int side = 0; (y->op == &op_mul || y->op == &op_add) && side < 2; side++) {
        Tensor op = y->inputs[side];
        if ((op->op != &op_norm && op->op != &op_linear) || op->inputs[slot] || op->inputs[BIAS])
            continue;
        Tensor inputs[] = {op->inputs[0], op->inputs[WEIGHT], NULL};
        if (!(inputs[slot] = as_affine(op, y->inputs[!side]))) continue;
        Place own = graph_enter(y->graph, op->op == &op_linear ? op->place : y->place);
        Tensor whole = graph_apply(op->op, op->attributes, inputs, COUNT_OF(inputs));
        graph_enter(y->graph, own);
        return whole;
    }
    return NULL;
}

Tensor patterns_apply(Knowledge *constants, Tensor y) {
    static Tensor (*const patterns[])(Knowledge *, Tensor) = {
        as_gelu, as_silu, as_layer_norm, as_group_norm, with_weight_or_bias, as_attention};
    for (int i = 0; i < COUNT_OF(patterns) && !failed(&y->graph->error); i++) {
        Tensor fused = patterns[i](constants, y);
        if (fused && shape_equal(fused->shape, y->shape)) return fused;
    }
    return y;
}
