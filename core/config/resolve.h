// Resolves interpolations, as OmegaConf does.
#pragma once

#include "core/config/value.h"

// As the time, this makes `${now:...}` give ANY_TEXT for each field, for finding earlier runs.
enum { ANY_TIME = -1, ANY_TEXT = '\1' };

// What interpolations can read.
typedef struct {
    const Value *root;
    Value *hydra; // the block that `${hydra:...}` reads; may be NULL
    int64_t now;  // in microseconds since 1970; 0 for the program's start
    bool plain;   // refuses all that Hydra does, even ${list.-1} and its like, whose sense is clear
} ResolveContext;

// A copy of the tree with each `${...}` replaced. What reads a `???` becomes `???`, and a plain
// reference takes the origin of its target. If `targets` is not NULL, it gets the dotted path of
// each value that an interpolation read.
Value *resolve(Arena *arena, ResolveContext context, StringList *targets, Error *error);
// The same for the value at `path`, which may lie under "hydra". NULL, with no error, if there is
// no such value.
Value *resolve_at(Arena *arena, ResolveContext context, const char *path, StringList *targets,
                  Error *error);
// Resolves one value as if it were an entry of `root`.
Value *resolve_within(Arena *arena, const Value *root, const Value *value, Error *error);
// What the value at `path` refers to, with the interpolations inside that left as they are. NULL if
// there is none, or it cannot be resolved; only the latter is an error.
const Value *resolve_reference(Arena *arena, ResolveContext context, const char *path,
                               Error *error);
// The same for the value that `keys` lead to, but NULL unless that is a list or mapping that
// OmegaConf would merge into. Adds to `effort` about as many values as it took to find out.
const Value *resolve_container(Arena *arena, const Value *root, StringList keys, int64_t *effort);

// A copy of a resolved tree that resolves to that tree again.
Value *resolve_escape(Arena *arena, const Value *tree);
const char *resolve_escape_text(Arena *arena, const char *text);
// The `${now:FORMAT}` of a time.
const char *resolve_time(Arena *arena, int64_t now, const char *format);
