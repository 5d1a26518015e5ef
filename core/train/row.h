// Named numbers: what a step or an evaluation reports, and what a line of metrics.jsonl holds.
#pragma once

#include "core/formats/json.h"

typedef struct {
    const char *key; // "val/loss"
    double value;
    bool higher_is_better;
} Scalar;

typedef LIST(Scalar) Row;

// NULL if there is no such key.
const Scalar *row_find(Row row, const char *key);
StringList row_keys(Arena *arena, Row row);
void row_extend(Arena *arena, Row *row, Row more);
// Sets each value in a JSON object.
void row_to_json(Row row, json_t *object);
// Collective: gives it the leader's values.
bool row_broadcast(Row row, Error *error);
