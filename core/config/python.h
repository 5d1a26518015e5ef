// What Python would make of a value, since Hydra's casts, sorting and text are Python's.
#pragma once

#include "core/config/value.h"

// Appends str(value).
void python_write(Text *out, const Value *value);
// bool(value), by which an empty text, list or mapping is false.
bool python_truth(const Value *value);
// A bool as the integer that it stands for; any other value as it is.
const Value *python_number(Arena *arena, const Value *value);
// int(value) or float(value), by `type`. NULL where Python fails, or 64 bits are too few.
Value *python_cast(Arena *arena, ValueType type, const Value *value);
// Sets `*order` to -1, 0 or 1. Returns false for values that have no order, such as 1 and "a".
bool python_compare(const Value *a, const Value *b, int *order);
