// Resolves interpolations, as OmegaConf does.
#pragma once

#include "core/config/value.h"

// A copy of the tree with each `${...}` replaced. What reads a `???` becomes `???`, and a plain
// reference takes the origin of its target. If `targets` is not NULL, it gets the dotted path of
// each value that an interpolation read.
Value *resolve(Arena *arena, const Value *root, StringList *targets, Error *error);
// Resolves one value as if it were an entry of `root`.
Value *resolve_within(Arena *arena, const Value *root, const Value *value, Error *error);
// What the value at `path` refers to, with the interpolations inside that left as they are. NULL if
// it cannot be resolved.
const Value *resolve_reference(Arena *arena, const Value *root, const char *path);
// A copy of a resolved tree that resolves to that tree again.
Value *resolve_escape(Arena *arena, const Value *tree);
