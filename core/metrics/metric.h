// A metric builds a tally of each batch, and the host adds the tallies up, so every example counts
// once however the data is cut. Most tallies are a sum and a count, whose ratio is the value.
#pragma once

#include "core/formats/json.h"
#include "core/losses/loss.h"

// Two float32 tensors: scalars that are added up, unless the metric has an `add` of its own.
typedef struct {
    union {
        Tensor sum, guesses;
    };
    union {
        Tensor count, labels;
    };
    // Of a metric of classes.
    int64_t classes, ignore_index;
    bool yes_or_no; // each class is a question of its own
} Tally;

typedef struct {
    const Container *container;
    const char *pred_key, *target_key;
    Tensor pred, target;
    const LossTerm *labels;        // the loss term that takes this target as class labels, or NULL
    const LossTerm *probabilities; // the one that takes it as those or as probabilities, or NULL
} MetricInput;

// What the host keeps of a split. It starts as zeros, apart from the arena.
typedef struct {
    Arena *arena;
    Tally tally; // any batch's
    double sum, count;
    void *kept; // by `add`
} MetricTotal;

typedef struct {
    Component component;
    bool higher_is_better;
    bool reads_freely; // it needs no `pred` or `target` but what it asks the container for
    Tally (*tally)(const void *self, MetricInput input);

    // Optional. `add` gets the values of a tally's two tensors, and raises `count`.
    bool (*add)(MetricTotal *total, Array guesses, Array labels, Error *error);
    double (*value)(const void *self, const MetricTotal *total);
    // For a metric that gives no single number, always or where `is_table` says so: `table` sets
    // the keys of a JSON object, which has the names of the `classes` already.
    bool (*is_table)(const void *self);
    void (*table)(const void *self, const MetricTotal *total, json_t *table);
} MetricType;

extern const Kind metric_kind;
extern const void *const builtin_metrics[];

// The loss's terms tell which labels to ignore. A failure is recorded in the graph.
Tally metric_tally(const Instance *metric, const Container *container, LossTermList terms);
// Adds the values of a tally's tensors to the total.
bool metric_add(const Instance *metric, MetricTotal *total, Tally tally, const Array values[2],
                Error *error);

bool metric_is_table(const Instance *metric);
// The metric of all batches; NaN if nothing was counted.
double metric_value(const Instance *metric, const MetricTotal *total);
// The same for a table, as a new reference. Classes that have no name go by their numbers.
json_t *metric_table(const Instance *metric, const MetricTotal *total, StringList class_names);
