// The gates of an LSTM and a GRU, and their gradients.
#include "backends/cpu/vector/functions.h"
#include "core/graph/recurrence.h"

// A vector of features of one of the parts, such as gates, that lie side by side in a row.
#define GET(row, part) vec_load_some(step.row + (part)*step.width + at, count)
#define PUT(row, part, value) vec_store_some(step.row + (part)*step.width + at, value, count)

INLINE void lstm_forward(CellStep step, int64_t at, int64_t count) {
    Vec i = vec_sigmoid(GET(given, 0) + GET(passed, 0));
    Vec f = vec_sigmoid(GET(given, 1) + GET(passed, 1));
    Vec g = vec_tanh(GET(given, 2) + GET(passed, 2));
    Vec o = vec_sigmoid(GET(given, 3) + GET(passed, 3));
    Vec c = vec_fma(f, GET(saved_before, 4), i * g);
    PUT(saved, 0, i);
    PUT(saved, 1, f);
    PUT(saved, 2, g);
    PUT(saved, 3, o);
    PUT(saved, 4, c);
    PUT(y, 0, o * vec_tanh(c));
}

INLINE void lstm_backward(CellStep step, int64_t at, int64_t count) {
    Vec i = GET(saved, 0), f = GET(saved, 1), g = GET(saved, 2), o = GET(saved, 3);
    Vec squashed = vec_tanh(GET(saved, 4)), of_h = GET(given, 0) + GET(passed, 0);
    Vec of_c = vec_fma(of_h * o, 1 - squashed * squashed, GET(carried, 0));
    PUT(of_input, 0, of_c * g * (i * (1 - i)));
    PUT(of_input, 1, of_c * GET(saved_before, 4) * (f * (1 - f)));
    PUT(of_input, 2, of_c * i * (1 - g * g));
    PUT(of_input, 3, of_h * squashed * (o * (1 - o)));
    PUT(carried, 0, of_c * f);
}

INLINE void gru_forward(CellStep step, int64_t at, int64_t count) {
    Vec r = vec_sigmoid(GET(given, 0) + GET(passed, 0));
    Vec z = vec_sigmoid(GET(given, 1) + GET(passed, 1));
    Vec share = GET(passed, 2), n = vec_tanh(vec_fma(r, share, GET(given, 2)));
    PUT(saved, 0, r);
    PUT(saved, 1, z);
    PUT(saved, 2, n);
    PUT(saved, 3, share);
    PUT(y, 0, vec_fma(z, GET(y_before, 0) - n, n));
}

INLINE void gru_backward(CellStep step, int64_t at, int64_t count) {
    Vec r = GET(saved, 0), z = GET(saved, 1), n = GET(saved, 2);
    Vec of_h = GET(given, 0) + GET(passed, 0) + GET(carried, 0);
    Vec of_n = of_h * (1 - z) * (1 - n * n);
    Vec of_r = of_n * GET(saved, 3) * (r * (1 - r));
    Vec of_z = of_h * (GET(y_before, 0) - n) * (z * (1 - z));
    PUT(of_input, 0, of_r);
    PUT(of_input, 1, of_z);
    PUT(of_input, 2, of_n);
    PUT(of_state, 0, of_r);
    PUT(of_state, 1, of_z);
    PUT(of_state, 2, of_n * r);
    PUT(carried, 0, of_h * z);
}

#define DEFINE_LOOP(name)                                        \
    static void name##_loop(const CellStep *shared) {            \
        const CellStep step = *shared;                           \
        int64_t at = 0;                                          \
        for (; at + LANES <= step.width; at += LANES)            \
            name(step, at, LANES);                               \
        if (at < step.width) name(step, at, step.width % LANES); \
    }

DEFINE_LOOP(lstm_forward)
DEFINE_LOOP(lstm_backward)
DEFINE_LOOP(gru_forward)
DEFINE_LOOP(gru_backward)

const CellLoops FOR_ISA(cell_loops) = {
    {[CELL_LSTM] = lstm_forward_loop, [CELL_GRU] = gru_forward_loop},
    {[CELL_LSTM] = lstm_backward_loop, [CELL_GRU] = gru_backward_loop},
};
