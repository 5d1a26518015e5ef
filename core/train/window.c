// Averages the values of the steps between two rows.
#include "core/train/window.h"

#include <math.h>

Window window_new(Arena *arena, Row keys) {
    Window window = {.counts = NEW_ARRAY(arena, int64_t, keys.count)};
    for (int i = 0; i < keys.count; i++)
        PUSH(arena, &window.sums, (Scalar){keys.items[i].key});
    return window;
}

void window_add(Window *window, Row values, bool skipped, int64_t samples, int64_t flops) {
    for (int i = 0; i < values.count; i++) {
        if (isnan(values.items[i].value)) continue;
        ptrdiff_t at = row_find(window->sums, values.items[i].key) - window->sums.items;
        window->sums.items[at].value += values.items[i].value;
        window->counts[at]++;
    }
    window->skipped_steps += skipped;
    window->samples += samples;
    window->flops += (double)flops;
}

static void add_rates(const Window *window, double seconds, Arena *arena, Row *row) {
    double rate = (double)window->samples / seconds;
    PUSH(arena, row, (Scalar){"samples_per_sec", round(10 * rate) / 10});
    if (window->tokens_per_sample)
        PUSH(arena, row,
             (Scalar){"tokens_per_sec", round(rate * (double)window->tokens_per_sample)});
    if (window->peak_flops)
        PUSH(arena, row,
             (Scalar){"mfu", round(1e4 * window->flops / seconds / window->peak_flops) / 1e4});
}

void window_close(Window *window, double now, Arena *arena, Row *row) {
    for (int i = 0; i < window->sums.count; i++) {
        Scalar *sum = &window->sums.items[i];
        if (window->counts[i])
            PUSH(arena, row, (Scalar){sum->key, sum->value / (double)window->counts[i]});
        sum->value = 0;
        window->counts[i] = 0;
    }
    if (window->skipped_steps)
        PUSH(arena, row, (Scalar){"train/skipped_steps", (double)window->skipped_steps});
    if (window->samples && now > window->began) add_rates(window, now - window->began, arena, row);
    window->skipped_steps = window->samples = 0;
    window->flops = 0;
}

void window_sync(Window *window, State state) {
    for (int i = 0; i < window->sums.count; i++) {
        State value = state_child(state, window->sums.items[i].key);
        state_number(value, "sum", &window->sums.items[i].value);
        state_int(value, "count", &window->counts[i]);
    }
    state_int(state, "skipped_steps", &window->skipped_steps);
}
