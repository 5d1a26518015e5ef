// What a report keeps of a run's journal: a curve for each scalar, and a *reel* of evenly spaced
// frames for each key of pictures, texts, points or histograms.
#pragma once

#include "core/formats/json.h"

typedef struct History History;

// The page has room for `runs` such histories.
History *history_new(Arena *arena, const char *folder, int runs);
// Reads what the journal has gained, and returns whether there was anything.
bool history_catch_up(History *history);
// Of the lines that the last such call could not read.
void history_warn_of_damage(const History *history);
// Sets `clock`, `curves`, `reels`, `notes`, `keys_left_out`, `step` and `epoch` in a run's object.
void history_to_json(History *history, json_t *run);
// A new reference to the exact values of that step; NULL if it has no row.
json_t *history_row(const History *history, int64_t step);
