// Scalars to and from text: YAML 1.1 with OmegaConf's floats, and Python's way to print them.
#pragma once

#include "core/config/value.h"

// What an unquoted YAML scalar is: `1e-3` a float, `no` a bool, `0x10` an int.
ValueType scalar_type(const char *text);
// The same in an override or a resolver's argument, where `no` and `0x10` are strings.
ValueType scalar_word_type(const char *text);
// Reads text that has the form of that type. Fails on an integer that does not fit 64 bits.
Value *scalar_read(Arena *arena, ValueType type, const char *text, Origin origin, Error *error);
// The scalar that the key of a mapping's entry stands for.
Value *scalar_of_key(Arena *arena, const Value *entry);

// YAML can hold no other text.
bool text_is_utf8(const char *text);
// The shortest text that reads back exactly, as Python's repr: "0.001", "1e-05", "3.0", "inf".
ShortText float_text(double number);
// With `with` in place of each `old`.
const char *text_replaced(Arena *arena, const char *text, const char *old, const char *with);
