// A metric is a sum and a count. The graph builds both for a batch, and the host adds them up over
// batches, so every example counts once however the data is cut.
#pragma once

#include "core/losses/loss.h"

typedef struct {
    Tensor sum, count; // float32 scalars
} Tally;

typedef struct {
    Component component;
    bool higher_is_better;
    // `labels` is the loss term that takes this target as class labels, if there is one.
    Tally (*tally)(const void *self, Tensor pred, Tensor target, const LossTerm *labels);
} MetricType;

extern const Kind metric_kind;
extern const void *const builtin_metrics[];

// The loss's terms tell which labels to ignore. A failure is recorded in the graph.
Tally metric_tally(const Instance *metric, const Container *container, LossTermList terms);
// The metric of the totals over all batches; NaN if nothing was counted.
double metric_value(const Instance *metric, double sum, double count);
