// LSTM and GRU. The ops hold only what has to go step by step: the products with the input, and the
// weights' gradients, are ordinary matmuls over all steps. The expansions unroll time.
#include "core/graph/recurrence.h"

static int recurrence_infer(Tensor node, TensorType *results) {
    Tensor projected = node->inputs[RECURRENCE_PROJECTED], weight = node->inputs[RECURRENCE_WEIGHT];
    if (!require_rank(node, projected, 3, "[batch, time, gates * width]")) return 1;
    int64_t batch = k_dim(projected, 0), time = k_dim(projected, 1), width = k_dim(weight, -1);
    int64_t all = cell_gates(ATTRIBUTES(node, Recurrence).cell) * width;
    require_type(node, weight, "weight", DTYPE_F32, SHAPE(all, width));
    require_type(node, projected, "input", DTYPE_F32, SHAPE(batch, time, all));
    require_type(node, node->inputs[RECURRENCE_BIAS], "bias", DTYPE_F32, SHAPE(all));
    results[0].shape = SHAPE(batch, time, width);
    results[1].shape = SHAPE(batch, time, all + width);
    return 2;
}

static int64_t width_of(Tensor node) {
    return k_dim(node->inputs[RECURRENCE_WEIGHT], 1);
}

// The position that the recurrence visits in its step-th step.
static int64_t position(Tensor node, int64_t step) {
    return ATTRIBUTES(node, Recurrence).reversed ? k_dim(node, 1) - 1 - step : step;
}

// [batch, 1, width]: one gate, or the like, of one step. There are zeros before the first.
static Tensor part_at(Tensor node, Tensor x, int64_t step, int part) {
    int64_t width = width_of(node);
    if (step < 0) return k_broadcast(k_scalar(node->graph, 0), SHAPE(k_dim(node, 0), 1, width));
    return k_slice(k_slice(x, 1, position(node, step), 1), 2, part * width, width);
}

// Those of a step, in the order of `saved`, and then its result.
enum { I, F, G, O, C, LSTM_H };
enum { R, Z, N, SHARE_OF_N, GRU_H };

static Tensor one_minus(Tensor x) {
    return k_sub(k_scalar(x->graph, 1), x);
}

// `x` and `h` are the input's and the state's shares of the gates. `now` holds the step before.
static void lstm_step(const Tensor *x, const Tensor *h, Tensor *now) {
    for (int gate = I; gate <= O; gate++)
        now[gate] = (gate == G ? k_tanh : k_sigmoid)(k_add(x[gate], h[gate]));
    now[C] = k_add(k_mul(now[F], now[C]), k_mul(now[I], now[G]));
    now[LSTM_H] = k_mul(now[O], k_tanh(now[C]));
}

static void gru_step(const Tensor *x, const Tensor *h, Tensor *now) {
    for (int gate = R; gate <= Z; gate++)
        now[gate] = k_sigmoid(k_add(x[gate], h[gate]));
    now[SHARE_OF_N] = h[N];
    now[N] = k_tanh(k_add(x[N], k_mul(now[R], h[N])));
    now[GRU_H] = k_add(now[N], k_mul(now[Z], k_sub(now[GRU_H], now[N])));
}

static void recurrence_expand(Tensor node, Tensor *results) {
    const Tensor *in = node->inputs;
    Cell cell = ATTRIBUTES(node, Recurrence).cell;
    int gates = cell_gates(cell), time = (int)k_dim(node, 1);
    Tensor *y = NEW_ARRAY(node->graph->arena, Tensor, time);
    Tensor *saved = NEW_ARRAY(node->graph->arena, Tensor, time);
    Tensor now[LSTM_H + 1], x[O + 1], h[O + 1];
    now[gates] = now[gates + 1] = part_at(node, NULL, -1, 0);
    for (int step = 0; step < time; step++) {
        k_split(k_slice(in[RECURRENCE_PROJECTED], 1, position(node, step), 1), 2, gates, x);
        k_split(k_linear(now[gates + 1], in[RECURRENCE_WEIGHT], in[RECURRENCE_BIAS]), 2, gates, h);
        (cell == CELL_LSTM ? lstm_step : gru_step)(x, h, now);
        y[position(node, step)] = now[gates + 1];
        saved[position(node, step)] = k_concat(now, gates + 1, 2);
    }
    results[0] = k_concat(y, time, 1);
    results[1] = k_concat(saved, time, 1);
}

// The state that each position starts from.
static Tensor states_before(Tensor y) {
    int64_t time = k_dim(y, 1);
    Tensor zeros = part_at(y, NULL, -1, 0);
    if (time == 1) return zeros;
    if (ATTRIBUTES(y, Recurrence).reversed)
        return k_concat((Tensor[]){k_slice(y, 1, 1, time - 1), zeros}, 2, 1);
    return k_concat((Tensor[]){zeros, k_slice(y, 1, 0, time - 1)}, 2, 1);
}

static void recurrence_gradient(Tensor node, const Tensor *seeds, Tensor *grads) {
    if (!seeds[0]) return;
    Tensor of_input = K_OP(op_recurrence_grad, node->attributes, seeds[0],
                           node->inputs[RECURRENCE_WEIGHT], node, k_result(node, 1));
    Tensor of_state = k_flatten(k_result(of_input, of_input->result_count - 1), 0, 1);
    grads[RECURRENCE_PROJECTED] = of_input;
    grads[RECURRENCE_WEIGHT] =
        k_matmul(k_transpose(of_state, 0, 1), k_flatten(states_before(node), 0, 1), NULL);
    grads[RECURRENCE_BIAS] = of_state;
}

static int64_t recurrence_flops(Tensor node) {
    return 2 * k_dim(node, 0) * k_dim(node, 1) *
           shape_count(node->inputs[RECURRENCE_WEIGHT]->shape);
}

const Op op_recurrence = {"recurrence",
                          OP_KERNEL,
                          sizeof(Recurrence),
                          ORDER_DENSE_ROWS,
                          ORDER_ROW_MAJOR,
                          .infer = recurrence_infer,
                          .gradient = recurrence_gradient,
                          .expand = recurrence_expand,
                          .flops = recurrence_flops};

Tensor k_recurrence(Tensor projected, Tensor weight, Tensor bias, Recurrence recurrence) {
    return K_OP(op_recurrence, &recurrence, projected, weight, bias);
}

static int grad_infer(Tensor node, TensorType *results) {
    Tensor y = node->inputs[RECURRENCE_Y];
    results[0].shape = results[1].shape =
        SHAPE(k_dim(y, 0), k_dim(y, 1), k_dim(node->inputs[RECURRENCE_WEIGHT], 0));
    return ATTRIBUTES(node, Recurrence).cell == CELL_LSTM ? 1 : 2;
}

// The gradients of one step.
typedef struct {
    Tensor of_h;    // given
    Tensor carried; // what reaches the step before past the gates: an LSTM's cell, a GRU's state
    Tensor of_shares[2];
} StepBack;

static Tensor through_sigmoid(Tensor seed, Tensor y) {
    return k_mul(seed, k_mul(y, one_minus(y)));
}

static Tensor through_tanh(Tensor seed, Tensor y) {
    return k_mul(seed, one_minus(k_square(y)));
}

static void lstm_step_back(Tensor node, int64_t step, const Tensor *now, StepBack *back) {
    Tensor squashed = k_tanh(now[C]);
    Tensor of_c = k_add(back->carried, through_tanh(k_mul(back->of_h, now[O]), squashed));
    Tensor c_before = part_at(node, node->inputs[RECURRENCE_SAVED], step - 1, C);
    Tensor of_gates[] = {through_sigmoid(k_mul(of_c, now[G]), now[I]),
                         through_sigmoid(k_mul(of_c, c_before), now[F]),
                         through_tanh(k_mul(of_c, now[I]), now[G]),
                         through_sigmoid(k_mul(back->of_h, squashed), now[O])};
    back->of_shares[0] = back->of_shares[1] = k_concat(of_gates, COUNT_OF(of_gates), 2);
    back->carried = k_mul(of_c, now[F]);
}

static void gru_step_back(Tensor node, int64_t step, const Tensor *now, StepBack *back) {
    Tensor of_h = k_add(back->of_h, back->carried);
    Tensor h_before = part_at(node, node->inputs[RECURRENCE_Y], step - 1, 0);
    Tensor of_n = through_tanh(k_mul(of_h, one_minus(now[Z])), now[N]);
    Tensor of_gates[] = {through_sigmoid(k_mul(of_n, now[SHARE_OF_N]), now[R]),
                         through_sigmoid(k_mul(of_h, k_sub(h_before, now[N])), now[Z]), of_n};
    back->of_shares[0] = k_concat(of_gates, COUNT_OF(of_gates), 2);
    of_gates[N] = k_mul(of_n, now[R]);
    back->of_shares[1] = k_concat(of_gates, COUNT_OF(of_gates), 2);
    back->carried = k_mul(of_h, now[Z]);
}

static void grad_expand(Tensor node, Tensor *results) {
    const Tensor *in = node->inputs;
    Cell cell = ATTRIBUTES(node, Recurrence).cell;
    int time = (int)k_dim(node, 1);
    Tensor *of_shares = NEW_ARRAY(node->graph->arena, Tensor, 2 * time), now[C + 1];
    Tensor weight = k_transpose(in[RECURRENCE_WEIGHT], 0, 1);
    StepBack back = {.carried = part_at(node, NULL, -1, 0)};
    for (int step = time - 1; step >= 0; step--) {
        back.of_h = part_at(node, in[RECURRENCE_SEED], step, 0);
        if (step < time - 1)
            back.of_h = k_add(back.of_h, k_linear(back.of_shares[1], weight, NULL));
        k_split(k_slice(in[RECURRENCE_SAVED], 1, position(node, step), 1), 2, cell_gates(cell) + 1,
                now);
        (cell == CELL_LSTM ? lstm_step_back : gru_step_back)(node, step, now, &back);
        of_shares[position(node, step)] = back.of_shares[0];
        of_shares[time + position(node, step)] = back.of_shares[1];
    }
    for (int i = 0; i < node->result_count; i++)
        results[i] = k_concat(of_shares + i * time, time, 1);
}

const Op op_recurrence_grad = {
    "recurrence_grad", OP_KERNEL,           sizeof(Recurrence),    ORDER_DENSE_ROWS,
    ORDER_ROW_MAJOR,   .infer = grad_infer, .expand = grad_expand, .flops = recurrence_flops};
