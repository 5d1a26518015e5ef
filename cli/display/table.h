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
// The same; on a terminal, the last column is cut to fit.
void print_fitted(Arena *arena, const json_t *rows, int first, int count);
// An object, as a line for each key.
void print_pairs(Arena *arena, const json_t *object);

// The columns of the standard output; 0 if it is no terminal.
int stdout_width(void);
// Whether a logged value is for plots, and too fine a detail for a line or a table.
bool is_detail_key(const char *key);

// A number as a table has it.
ShortText figure_text(double number);
// "4.2s", "3m07s", "5h30m", "2d04h"
ShortText span_text(double seconds);
// Text as it is, and any other value in full, as a config would have it. NULL is null.
const char *value_text(Arena *arena, const json_t *value);
// "1,234,567"
ShortText count_text(int64_t count);
