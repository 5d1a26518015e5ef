// Averages the values of the steps between two rows.
#include "core/train/window.h"

#include <math.h>

Window window_new(Arena *arena, Row keys) {
    Window window = {.counts = NEW_ARRAY(arena, int64_t, keys.count)};
    for (int i = 0; i < keys.count; i++)
        PUSH(arena, &window.sums, (Scalar){keys.items[i].key});
    return window;
}

void window_add(Window *window, Row values, bool skipped, int64_t samples) {
    for (int i = 0; i < values.count; i++) {
        if (isnan(values.items[i].value)) continue;
        window->sums.items[i].value += values.items[i].value;
        window->counts[i]++;
    }
    window->skipped_steps += skipped;
    window->samples += samples;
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
    if (window->samples && now > window->began)
        PUSH(arena, row,
             (Scalar){"samples_per_sec",
                      round(10 * (double)window->samples / (now - window->began)) / 10});
    window->skipped_steps = window->samples = 0;
}

void window_sync(Window *window, State state) {
    for (int i = 0; i < window->sums.count; i++) {
        State value = state_child(state, window->sums.items[i].key);
        state_number(value, "sum", &window->sums.items[i].value);
        state_int(value, "count", &window->counts[i]);
    }
    state_int(state, "skipped_steps", &window->skipped_steps);
}
