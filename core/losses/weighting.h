// Ways to weigh the terms of a loss against one another without tuning. They multiply the weights
// that the config gives.
#pragma once

#include "core/registry/registry.h"

typedef struct {
    Component component;
    enum { WEIGH_BY_UNCERTAINTY, WEIGH_BY_GRADIENTS } method;
} WeightingType;

extern const Kind weighting_kind;
extern const void *const builtin_weightings[];

enum { MOST_WEIGHED_TERMS = 16 };

// For WEIGH_BY_GRADIENTS: the shares, which add up to 1, that make the sum of `count` gradients
// shortest. `gram` has their products, [count, count]. A gradient of zero gets no share, since it
// would take all.
void weighting_solve(const Instance *weighting, int count, const double *gram, const double *losses,
                     double *shares);
