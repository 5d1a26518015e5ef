// A recurrence as ONNX's LSTM or GRU, which also hold the linear layer before it.
#include "core/graph/recurrence.h"
#include "core/onnx/rules.h"

static bool follows_linear(Tensor node) {
    Tensor linear = node->inputs[RECURRENCE_PROJECTED];
    return linear->op == &op_linear && !linear->inputs[2] == !node->inputs[RECURRENCE_BIAS];
}

static const char *permute(Builder *builder, const char *x, Shape order) {
    const char *y = EMIT(builder, "Transpose", x);
    set_ints(builder, "perm", order);
    return y;
}

// A weight or a bias with its gates in ONNX's order, i, o, f, g or z, r, n, for one direction.
static const char *reordered(Builder *builder, Tensor x) {
    Shape order = ATTRIBUTES(builder->node, Recurrence).cell == CELL_LSTM ? SHAPE(0, 3, 1, 2)
                                                                          : SHAPE(1, 0, 2);
    const char *by_gate = EMIT(builder, "Reshape", builder->names[x->id],
                               constant_ints(builder, SHAPE(order.rank, -1)));
    return EMIT(builder, "Reshape", EMIT(builder, "Gather", by_gate, constant_ints(builder, order)),
                constant_ints(builder, shape_prepend(1, x->shape)));
}

// ONNX Runtime takes only the layout that has time first.
static const char *lower_recurrence(Builder *builder, const char *type) {
    const Tensor *in = builder->node->inputs, *linear = in[RECURRENCE_PROJECTED]->inputs;
    Recurrence rule = ATTRIBUTES(builder->node, Recurrence);
    const char *x = permute(builder, builder->names[linear[0]->id], SHAPE(1, 0, 2));
    const char *of_input = reordered(builder, linear[1]);
    const char *of_state = reordered(builder, in[RECURRENCE_WEIGHT]), *biases = NULL;
    if (linear[2]) {
        const char *first = reordered(builder, linear[2]);
        biases = EMIT(builder, "Concat", first, reordered(builder, in[RECURRENCE_BIAS]));
        set_int(builder, "axis", 1);
    }
    const char *y =
        EMIT(builder, rule.cell == CELL_LSTM ? "LSTM" : "GRU", x, of_input, of_state, biases);
    set_int(builder, "hidden_size", k_dim(builder->node, 2));
    if (rule.reversed) set_string(builder, "direction", "reverse");
    if (rule.cell == CELL_GRU) set_int(builder, "linear_before_reset", 1);
    y = EMIT(builder, "Squeeze", y, constant_ints(builder, SHAPE(1)));
    return permute(builder, y, SHAPE(1, 0, 2));
}

const Rule recurrence_rules[] = {
    {&op_recurrence, lower_recurrence, .applies = follows_linear},
    {0},
};
