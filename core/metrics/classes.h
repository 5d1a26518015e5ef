// What the metrics of classes share: how a prediction and a target are read.
//
// A prediction holds a score for each class, or the int32 classes themselves. If the loss takes no
// labels or distributions and there is a target for each output, each output is a yes-or-no
// question instead: a logit, or a probability if a post-processor made it.
#pragma once

#include "core/metrics/metric.h"

// `labels` is [items, 1], with -1 for an ignored one; or, of yes-or-no questions, [items, classes]
// with 1, 0 or -1. `guesses` has the same form.
Tally tally_classes(MetricInput input);
// The same, but `guesses` is [items, classes], and holds the scores.
Tally tally_scores(MetricInput input);
// Whether the scores are logits rather than probabilities.
bool scores_are_logits(MetricInput input);
