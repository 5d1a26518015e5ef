// The steps of an LSTM or a GRU, as one op. Gates are in PyTorch's order: i, f, g, o and r, z, n.
#pragma once

#include "core/graph/op.h"

typedef enum { CELL_LSTM, CELL_GRU } Cell;

typedef struct {
    Cell cell;
    int reversed; // it runs from the last position to the first
} Recurrence;

static inline int cell_gates(Cell cell) {
    return cell == CELL_LSTM ? 4 : 3;
}

// projected: [batch, time, gates * width], the input's share of each gate; weight: [gates * width,
// width] and bias, which may be NULL, give the state's share. -> [batch, time, width], from a state
// of zeros.
Tensor k_recurrence(Tensor projected, Tensor weight, Tensor bias, Recurrence recurrence);

// For back ends and exporters.

enum { RECURRENCE_PROJECTED, RECURRENCE_WEIGHT, RECURRENCE_BIAS };
enum { RECURRENCE_SEED, RECURRENCE_Y = RECURRENCE_WEIGHT + 1, RECURRENCE_SAVED };

// Result 1 is what the gradient needs, [batch, time, (gates + 1) * width]: the gates' values, and
// then an LSTM's cell, or the state's share of a GRU's n.
extern const Op op_recurrence; // Recurrence; (projected, weight, bias?) -> y, saved
// It gives the gradients of the input's share of the gates, and for a GRU of the state's share. An
// LSTM's two are the same.
extern const Op op_recurrence_grad; // Recurrence; (seed, weight, y, saved)
