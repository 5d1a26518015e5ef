// Losses that fit a distribution to each target, and so give prediction intervals.
//
// The model gives several numbers for each one of the target. They are equal *parts* of one axis,
// as torch.chunk cuts them: for three targets, a Gaussian's output has three means and then three
// logarithms of deviations.
#pragma once

#include "core/losses/loss.h"
#include "core/nn/scope.h"

// The bounds are NULL if the distribution has none.
typedef struct {
    Tensor estimate, lower, upper;
} Interval;

typedef struct {
    LossType loss; // with DISTRIBUTION_LOSS
    OutputParts (*parts)(const void *self);
    // Each part has the shape of the target.
    Tensor (*per_element)(const void *self, const Tensor *parts, Tensor target);
    Interval (*interval)(const void *self, const Tensor *parts);
} DistributionType;

#define DISTRIBUTION_LOSS .sum = distribution_sum, .count = distribution_count

Tensor distribution_sum(const LossTerm *term, Tensor pred, Tensor target, Tensor mask);
Tensor distribution_count(const LossTerm *term, Tensor target, Tensor mask);

// NULL for any other loss.
const DistributionType *distribution_of(const Instance *loss);
// What a model's output says, for targets of which one sample has that shape.
Interval distribution_interval(const Instance *loss, Tensor output, Shape sample);
