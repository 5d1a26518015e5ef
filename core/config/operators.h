// The operators and functions of `${eval:...}`, with Python's meaning.
#pragma once

#include "core/config/value.h"

// A value, or why there is none. A fault counts only if the result depends on it, as it does not in
// `1 / x if x else 0`.
typedef struct {
    const Value *value;
    const char *fault;
} Operand;

// `symbol` is one of + - * / // % ** < <= > >= == != or, for an index, [.
Operand operator_apply(Arena *arena, const char *symbol, Operand a, Operand b);

StringList operator_functions(Arena *arena);
// `name` is one of those; `arguments` holds a list.
Operand operator_call(Arena *arena, const char *name, Operand arguments);
