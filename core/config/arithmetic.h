// The expressions of `${eval:...}`: Python's arithmetic, comparisons and conditionals on numbers,
// text and lists, and a fixed set of functions. There are no variables, attributes or loops, so an
// expression can run no code.
#pragma once

#include "core/config/value.h"

// Adds the values that it goes through to `*work`, and fails once that passes VALUE_MAX_COUNT.
Value *arithmetic_evaluate(Arena *arena, const char *text, int *work, Error *error);
