// ONNX's LSTM and GRU: the fused op where they are as PyTorch's from a state of zeros, and else one
// step after another.
#include "core/graph/recurrence.h"
#include "core/onnx/import/call.h"

enum { X, OF_INPUT, OF_STATE, BIASES, LENGTHS, FIRST_STATE, FIRST_CELL, PEEPHOLES };
enum { MOST_STEPS = 4096 };

// One direction's part of the inputs, with the gates in PyTorch's order. Those after the first
// three may be NULL.
typedef struct {
    Recurrence rule;
    bool resets_late; // a GRU's reset applies behind its product, as in PyTorch
    Tensor projected, weight, bias;
    Tensor state, cell, peepholes, lengths;
} Direction;

static Tensor own_part(const Call *call, int index, int direction, int axis) {
    return has_input(call, index) ? k_squeeze(k_slice(input(call, index), axis, direction, 1), axis)
                                  : NULL;
}

static Tensor reordered(Tensor x, Cell cell) {
    static const int orders[][4] = {[CELL_LSTM] = {0, 2, 3, 1}, [CELL_GRU] = {1, 0, 2}};
    Tensor gates[4], parts[4];
    k_split(x, 0, cell_gates(cell), gates);
    for (int i = 0; i < cell_gates(cell); i++)
        parts[i] = gates[orders[cell][i]];
    return k_concat(parts, cell_gates(cell), 0);
}

static bool is_zero(const Call *call, Tensor x) {
    const Array *known = x ? known_value(&call->import->constants, x) : NULL;
    for (int64_t i = 0; known && i < shape_count(known->shape); i++)
        if (array_get(*known, i) != 0) return false;
    return !x || known;
}

// x: [batch, time, features]
static Direction direction_of(const Call *call, Tensor x, Recurrence rule, int index) {
    int state_axis = (int)int_attribute(call, "layout", 0);
    Tensor both = own_part(call, BIASES, index, 0), biases[2] = {0};
    if (both) k_split(both, 0, 2, biases);
    for (int i = 0; both && i < 2; i++)
        biases[i] = reordered(biases[i], rule.cell);
    return (Direction){
        rule,
        rule.cell == CELL_LSTM || int_attribute(call, "linear_before_reset", 0),
        k_linear(x, reordered(own_part(call, OF_INPUT, index, 0), rule.cell), biases[0]),
        reordered(own_part(call, OF_STATE, index, 0), rule.cell),
        biases[1],
        own_part(call, FIRST_STATE, index, state_axis),
        own_part(call, FIRST_CELL, index, state_axis),
        own_part(call, PEEPHOLES, index, 0),
        optional_input(call, LENGTHS)};
}

static void lstm_step(Direction *own, Tensor projected) {
    enum { I, F, G, O };
    Tensor gates[4], peepholes[3]; // the latter for i, o and f
    k_split(k_add(projected, k_linear(own->state, own->weight, own->bias)), 1, 4, gates);
    if (own->peepholes) {
        k_split(own->peepholes, 0, 3, peepholes);
        gates[I] = k_add(gates[I], k_mul(peepholes[0], own->cell));
        gates[F] = k_add(gates[F], k_mul(peepholes[2], own->cell));
    }
    own->cell =
        k_add(k_mul(k_sigmoid(gates[F]), own->cell), k_mul(k_sigmoid(gates[I]), k_tanh(gates[G])));
    if (own->peepholes) gates[O] = k_add(gates[O], k_mul(peepholes[1], own->cell));
    own->state = k_mul(k_sigmoid(gates[O]), k_tanh(own->cell));
}

static void gru_step(Direction *own, Tensor projected) {
    enum { R, Z, N };
    Tensor of_input[3], of_state[3];
    k_split(projected, 1, 3, of_input);
    k_split(k_linear(own->state, own->weight, own->bias), 1, 3, of_state);
    Tensor reset = k_sigmoid(k_add(of_input[R], of_state[R]));
    Tensor kept = k_sigmoid(k_add(of_input[Z], of_state[Z]));
    if (own->resets_late)
        of_state[N] = k_mul(reset, of_state[N]);
    else
        k_split(k_linear(k_mul(reset, own->state), own->weight, own->bias), 1, 3, of_state);
    Tensor fresh = k_tanh(k_add(of_input[N], of_state[N]));
    own->state = k_add(fresh, k_mul(kept, k_sub(own->state, fresh)));
}

// Past a sample's length, its state stays and its outputs are zeros.
static Tensor unrolled(const Call *call, Direction *own) {
    int64_t count = k_dim(own->projected, 1);
    if (count > MOST_STEPS)
        return graph_fail(call->graph, "it would unroll to more than 4096 steps");
    Tensor zeros = k_filled(call->graph, 0, SHAPE(k_dim(own->projected, 0), k_dim(own->weight, 1)));
    Tensor *steps = NEW_ARRAY(call->graph->arena, Tensor, count);
    if (!own->state) own->state = zeros;
    if (!own->cell) own->cell = zeros;
    for (int64_t i = 0; i < count; i++) {
        int64_t time = own->rule.reversed ? count - 1 - i : i;
        Direction before = *own;
        (own->rule.cell == CELL_LSTM ? lstm_step : gru_step)(
            own, k_squeeze(k_slice(own->projected, 1, time, 1), 1));
        Tensor output = own->state;
        if (own->lengths) {
            Tensor runs = k_unsqueeze(k_less(k_scalar(call->graph, (double)time), own->lengths), 1);
            output = k_where(runs, own->state, zeros);
            own->state = k_where(runs, own->state, before.state);
            own->cell = k_where(runs, own->cell, before.cell);
        }
        steps[time] = k_unsqueeze(output, 1);
    }
    return k_concat(steps, (int)count, 1);
}

// [batch, time, width]; the direction is left with its last state.
static Tensor run(const Call *call, Direction *own) {
    if (!own->resets_late || own->peepholes || own->lengths || wants_output(call, 2) ||
        !is_zero(call, own->state) || !is_zero(call, own->cell))
        return unrolled(call, own);
    Tensor y = k_recurrence(own->projected, own->weight, own->bias, own->rule);
    own->cell = own->state = k_squeeze(k_slice(y, 1, own->rule.reversed ? 0 : -1, 1), 1);
    return y;
}

static Tensor recur(Call *call, Cell cell) {
    static const char *const lacking[] = {"activations", "clip"};
    for (int i = 0; i < COUNT_OF(lacking); i++)
        if (attribute(call, lacking[i]))
            graph_fail(call->graph, "kiln does not import its `%s`", lacking[i]);
    if (int_attribute(call, "input_forget", 0))
        graph_fail(call->graph, "kiln does not import its `input_forget`");
    int way = choice_attribute(call, "direction", CHOICES("forward", "reverse", "bidirectional"));
    int count = way == 2 ? 2 : 1, state_axis = int_attribute(call, "layout", 0) != 0;
    Tensor x = input(call, X), outputs[2], states[2], cells[2];
    input(call, OF_INPUT);
    input(call, OF_STATE);
    if (call_failed(call)) return x;
    if (!state_axis) x = k_transpose(x, 0, 1);
    for (int i = 0; i < count; i++) {
        Direction own = direction_of(call, x, (Recurrence){cell, i || way == 1}, i);
        outputs[i] = k_unsqueeze(run(call, &own), 2);
        if (call_failed(call)) return x;
        states[i] = k_unsqueeze(own.state, state_axis);
        cells[i] = k_unsqueeze(own.cell, state_axis);
    }
    set_output(call, 1, k_concat(states, count, state_axis));
    set_output(call, 2, k_concat(cells, count, state_axis));
    Tensor y = k_concat(outputs, count, 2);
    return state_axis ? y : k_permute(y, AXES(1, 2, 0, 3));
}

static Tensor lstm(Call *call) {
    return recur(call, CELL_LSTM);
}

static Tensor gru(Call *call) {
    return recur(call, CELL_GRU);
}

const Translation recurrent_translations[] = {
    {"LSTM", lstm},
    {"GRU", gru},
    {0},
};
