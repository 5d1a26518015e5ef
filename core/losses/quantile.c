// The pinball loss, whose minimum lies at a quantile of the targets.
#include "core/losses/distribution.h"

typedef struct {
    FloatList quantiles;
} Quantiles;

enum { MOST_QUANTILES = 99 };

static const Field fields[] = {
    FIELD_FLOATS(
        Quantiles, quantiles, "[0.05, 0.5, 0.95]",
        "in rising order; the outer ones are `lower` and `upper`, and `pred` is the median",
        .above = 0, .below = 1),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    FloatList levels = ((const Quantiles *)instance->self)->quantiles;
    bool valid = levels.count >= 1 && levels.count <= MOST_QUANTILES;
    for (int i = 1; i < levels.count; i++)
        valid &= levels.items[i - 1] < levels.items[i];
    return valid || instance_fail(instance, "quantiles", error,
                                  "takes 1 to %d numbers in rising order", MOST_QUANTILES);
}

static OutputParts parts_of(const void *self) {
    int count = ((const Quantiles *)self)->quantiles.count;
    return (OutputParts){count, count};
}

static Tensor per_element(const void *self, const Tensor *parts, Tensor target) {
    FloatList levels = ((const Quantiles *)self)->quantiles;
    Tensor sum = k_scalar(target->graph, 0);
    for (int i = 0; i < levels.count; i++) {
        Tensor excess = k_sub(parts[i], target);
        sum = k_add(sum, k_sub(k_relu(excess), k_mul_scalar(excess, levels.items[i])));
    }
    return k_mul_scalar(sum, 1.0 / levels.count);
}

// Between the quantiles on either side of it; if there is none on one side, the nearest.
static Tensor median(FloatList levels, const Tensor *parts) {
    int above = 0;
    while (above < levels.count - 1 && levels.items[above] < 0.5)
        above++;
    if (above == 0 || levels.items[above] <= 0.5) return parts[above];
    double low = levels.items[above - 1], share = (0.5 - low) / (levels.items[above] - low);
    return k_add(parts[above - 1], k_mul_scalar(k_sub(parts[above], parts[above - 1]), share));
}

// Nothing keeps the model's quantiles from crossing, so the bounds are the least and the greatest.
static Interval interval(const void *self, const Tensor *parts) {
    FloatList levels = ((const Quantiles *)self)->quantiles;
    if (levels.count == 1) return (Interval){parts[0]};
    Interval result = {median(levels, parts), parts[0], parts[0]};
    for (int i = 1; i < levels.count; i++) {
        result.lower = k_minimum(result.lower, parts[i]);
        result.upper = k_maximum(result.upper, parts[i]);
    }
    return result;
}

const DistributionType quantile_loss = {
    {COMPONENT("quantile", Quantiles, fields,
               "the mean pinball loss: the model gives each quantile of each target",
               .check = check),
     DISTRIBUTION_LOSS},
    parts_of,
    per_element,
    interval,
};
