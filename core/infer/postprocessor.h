// A post-processor reads one entry of the container, and sets `post_processed/NAME`, where NAME is
// its key in the config. Later ones, losses and metrics read that, and `kiln predict` writes it.
#pragma once

#include "core/graph/ops.h"
#include "core/nn/container.h"
#include "core/registry/registry.h"

// What a post-processor may ask of the task. `restore` takes a tensor, which lies under `key`, back
// to the units of the data's files; it returns NULL if there is no normalisation to undo.
typedef struct {
    Tensor (*restore)(const void *context, const char *key, Tensor x);
    const void *context;
} DataUnits;

typedef struct {
    const char *key;
    Tensor x;
    DataUnits units;
    Scores scores;
    bool is_standardized; // it stands for a table's numbers, but not in their units
} PostprocessorInput;

typedef struct {
    Component component;
    // The result has the batch as its first axis.
    Tensor (*apply)(const void *self, PostprocessorInput input);
    bool takes_logits; // so of an estimate that was made of logits, it gets those
    bool keeps_units;  // of its input, so that the result may still be normalised
    bool restates;     // its input in other units, so that the result has the same scores
} PostprocessorType;

extern const Kind postprocessor_kind;
extern const void *const builtin_postprocessors[];

// Runs them in order, and records failures in the graph. With `skip_missing`, one whose entry is
// not there is left out, as is one that reads the target when there are only inputs.
void postprocessors_apply(InstanceList postprocessors, Container *container, DataUnits units,
                          bool skip_missing);
