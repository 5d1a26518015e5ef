// How evenly a vector quantizer uses its codes, over a whole split.
#include "core/metrics/metric.h"

static Tally tally(const void *self, MetricInput input) {
    const char *key = str_equal(input.pred_key, "pred") ? "pred/code_counts" : input.pred_key;
    Tensor counts = k_float(container_get(input.container, key)); // [batch, codes]
    return (Tally){.sum = k_sum(counts, AXES(0)),
                   .count = k_sum_all(counts),
                   .classes = shape_count(shape_tail(counts->shape))};
}

static bool add(MetricTotal *total, Array counts, Array all, Error *error) {
    if (!total->kept) total->kept = NEW_ARRAY(total->arena, double, total->tally.classes);
    for (int64_t code = 0; code < total->tally.classes; code++)
        ((double *)total->kept)[code] += array_get(counts, code);
    total->count += array_get(all, 0);
    return true;
}

static double usage(const void *self, const MetricTotal *total) {
    double used = 0;
    for (int64_t code = 0; code < total->tally.classes; code++)
        used += ((const double *)total->kept)[code] > 0;
    return used / (double)total->tally.classes;
}

static double perplexity(const void *self, const MetricTotal *total) {
    double entropy = 0;
    for (int64_t code = 0; code < total->tally.classes; code++) {
        double share = ((const double *)total->kept)[code] / total->count;
        if (share > 0) entropy -= share * log(share);
    }
    return exp(entropy);
}

const MetricType code_usage_metric = {
    COMPONENT_WITHOUT_FIELDS("code_usage", "the share of a vector quantizer's codes that occur"),
    .higher_is_better = true,
    .tally = tally,
    .add = add,
    .value = usage,
};

const MetricType code_perplexity_metric = {
    COMPONENT_WITHOUT_FIELDS("code_perplexity",
                             "the number of evenly used codes that would carry as much"),
    .higher_is_better = true,
    .tally = tally,
    .add = add,
    .value = perplexity,
};
