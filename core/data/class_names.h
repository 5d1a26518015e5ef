// The classes or categories that a table's texts name.
#pragma once

#include "core/base/str.h"

// A sorted copy, with whole numbers first and by value, so that the classes 0 to 10 keep their own.
StringList class_names_sorted(Arena *arena, StringList texts);
// The same, with a warning of any that differ only in letter case. `plural` is "classes".
StringList class_names_of(Arena *arena, StringList texts, const char *plural);
// For each text, the index of the name that has its cell_key; else -1.
int32_t *class_names_match(Arena *arena, StringList texts, StringList names);
