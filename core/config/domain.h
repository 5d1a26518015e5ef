// The values that the right side of an override stands for: one, or those of a sweep.
#pragma once

#include "core/config/expression.h"

enum { SWEEP_MAX_JOBS = 10000 };

typedef enum {
    DOMAIN_ONE,      // `value`
    DOMAIN_CHOICE,   // `value` lists them
    DOMAIN_RANGE,    // [start, stop, step]
    DOMAIN_INTERVAL, // [start, end]
    DOMAIN_GLOB,     // [patterns to include, patterns to exclude]
} DomainType;

typedef struct {
    DomainType type;
    Value *value;
    bool shuffled;
    bool logarithmic;      // it has the tag `log`
    const char *other_tag; // NULL if it has none
} Domain;

// Whether Hydra's grammar has a function of this name.
bool domain_has_function(const char *name);
// Evaluates the casts, `choice`, `range`, `interval`, `glob`, `tag`, `sort` and `shuffle`.
bool domain_evaluate(Arena *arena, const Expression *expression, Origin origin, Domain *domain,
                     Error *error);

// Turns a glob, or a range of floats, into a choice. A glob picks among `options`.
bool domain_spell_out(Arena *arena, Domain *domain, StringList options, Error *error);
// These two take a choice, or a range of integers. They leave shuffling to the caller.
int64_t domain_count(const Domain *domain);
Value *domain_at(Arena *arena, const Domain *domain, int64_t index);
// The point of an interval that lies `fraction` of the way, from 0 up to 1, along it.
Value *domain_sample(Arena *arena, const Domain *domain, double fraction);
