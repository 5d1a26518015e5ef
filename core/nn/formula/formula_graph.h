// Builds a formula as graph nodes, for the layer, the loss and the metric named `expression`.
//
// Tensors that have a batch axis line up on it, as docs/expressions.md says; the others broadcast
// as in NumPy. A failure is recorded in the graph.
#pragma once

#include "core/config/formula.h"
#include "core/nn/nn.h"

typedef struct {
    Tensor value;
    bool has_batch;
} Quantity;

typedef struct FormulaBuilder FormulaBuilder;

struct FormulaBuilder {
    Graph *graph;
    // A key's tensor. If there is none, it fails in the graph where `required`, and else gives
    // NULL.
    Tensor (*read)(FormulaBuilder *builder, const char *key, bool required);
    // Optional: stands in for each call that formula_is_total picks.
    Tensor (*total)(FormulaBuilder *builder, const Formula *call);
    void *context;

    // Found on the way.
    bool mixes_samples, mixes_positions;
};

// The struct of such a component, its fields, and its `.check`.
typedef struct {
    const char *formula;
} FormulaFields;

extern const Field formula_fields[];
bool formula_check(const Instance *instance, Error *error);
// Of fields that have passed the check.
const Formula *formula_of(Arena *arena, const FormulaFields *fields);

Quantity formula_build(FormulaBuilder *builder, const Formula *formula);
// The plain name of the function that it calls; empty if it is no call.
const char *formula_function(const Formula *formula);
// Whether it is mean, sum, min or max of one argument: over all of its elements.
bool formula_is_total(const Formula *formula);
// Whether it is a call that joins samples: any reduction without an axis, or along axis 0.
bool formula_joins_samples(const Formula *formula);

// For a loss or a metric: reads the container, where `pred` and `target` stand for other keys.
typedef struct {
    const Container *container;
    const char *pred_key, *target_key;
    bool in_data_units; // those two, where they are a table's target and its estimate
} FormulaKeys;

Tensor formula_read_container(FormulaBuilder *builder, const char *key, bool required);
// Warns where the formula takes an estimate for the logits that it was made of.
void formula_warn_of_estimates(const FormulaKeys *keys, const Formula *formula);

// Between the files of this folder.

// Gives the two the same rank, where both have a batch axis.
void formula_align(Quantity *a, Quantity *b);
Quantity formula_operate(const char *symbol, Quantity a, Quantity b);
Quantity formula_call(FormulaBuilder *builder, const Formula *formula);
// Fails unless the call is that of a known function, with arguments that it takes.
bool formula_check_call(Arena *arena, const Formula *formula, Error *error);
// Whether the formula is a number, perhaps with a sign.
bool formula_number(const Formula *formula, double *number);
// Notes that an axis of `x` is being cut or reduced, and returns it, counted from the front.
int formula_use_axis(FormulaBuilder *builder, Quantity x, int axis);
