// What resolve.c shares with the resolvers, which are the functions in `${name:arguments}`.
#pragma once

#include "core/config/expression.h"
#include "core/config/resolve.h"

// A value at its place in the tree.
typedef struct Cell Cell;

struct Cell {
    const Value *value;
    Cell *parent;
    const char *path; // NULL for a computed value, whose text is final
    Cell **children;  // made on demand
    Cell *meaning;    // of an interpolation, once known
    bool evaluating, copying;
};

typedef struct {
    Arena *arena;
    Cell *root, *hydra;
    int64_t now;
    bool plain; // see ResolveContext
    StringList *targets;
    Error *error;
    int chain, copied;
    int64_t steps;
    size_t text_size;
} Resolver;

// In all of these, `holder` has the interpolation, and a NULL result is a failure.

// `list` has the arguments. As in OmegaConf, what lies inside a list or mapping of the config that
// is among them is not resolved yet.
Cell *resolver_call(Resolver *resolver, Cell *holder, const char *name, Cell *list);

Cell *resolver_evaluate(Resolver *resolver, Cell *holder, const Expression *expression);
// The cell itself, or what its interpolation stands for.
Cell *resolver_follow(Resolver *resolver, Cell *cell);
// The cell at a key such as "a.b[0]" or "..c", not yet followed. If there is none, that is a
// failure only if it is `required`. A search that meets a reference to `???` ends there.
Cell *resolver_select(Resolver *resolver, Cell *holder, const char *key, bool required);
// The same, for a key without leading dots, from any cell.
Cell *resolver_descend(Resolver *resolver, Cell *holder, Cell *from, const char *key,
                       bool required);
Cell *resolver_child(Resolver *resolver, Cell *cell, int index);
// NULL if there is none, which is no failure.
Cell *resolver_named_child(Resolver *resolver, Cell *cell, const char *key);
// Counts values that are about to be made against the limit.
bool resolver_spend(Resolver *resolver, const Cell *holder, int64_t count);
// Appends the value as Python's str.
bool resolver_append(Resolver *resolver, const Cell *holder, Text *out, const Value *value);
void *resolver_refuse(Resolver *resolver, const Cell *holder, const char *format, ...)
    PRINTF_LIKE(3);
// After a failure to find `name`: if that looks like an environment variable, says how to read one.
void resolver_hint_variable(Resolver *resolver, const char *name);

static inline Cell *cell_new(Resolver *resolver, const Value *value, Cell *parent,
                             const char *path) {
    return arena_copy(resolver->arena, &(Cell){value, parent, path}, sizeof(Cell));
}

static inline Cell *cell_computed(Resolver *resolver, const Value *value) {
    return cell_new(resolver, value, NULL, NULL);
}

// A `???` of the config's, as opposed to those characters inside an interpolation.
static inline bool cell_is_unknown(const Cell *cell) {
    return cell->path && value_is_missing(cell->value);
}
