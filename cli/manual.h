// The man page, which is made of the commands' and the settings' own tables.
#pragma once

#include "core/base/arena.h"

// Prints kiln(1), in roff.
void manual_print(Arena *arena);
