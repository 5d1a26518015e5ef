// Prints results to the standard output. A command makes them as JSON, so that --json and the text
// cannot disagree.
#pragma once

#include "core/config/value.h"
#include "core/formats/json.h"

void print_json(Arena *arena, const json_t *value);
// A new reference to the config value as JSON.
json_t *json_from_value(const Value *value);
// An array of objects that have the same keys, as aligned columns under those keys.
void print_table(Arena *arena, const json_t *rows);
// The same, with `count` columns from `first` on aligned as numbers, though they hold text.
void print_figures(Arena *arena, const json_t *rows, int first, int count);
// An object, as a line for each key.
void print_pairs(Arena *arena, const json_t *object);

// "1,234,567"
ShortText count_text(int64_t count);
