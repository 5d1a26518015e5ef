// Resolves interpolations, as OmegaConf does.
#pragma once

#include "core/config/value.h"

// A copy of the tree with each `${...}` replaced; `???` is an error. If `targets` is not NULL, it
// gets the dotted path of each value that an interpolation read.
Value *resolve(Arena *arena, const Value *root, StringList *targets, Error *error);
// A copy of a resolved tree that resolves to that tree again.
Value *resolve_escape(Arena *arena, const Value *tree);
