// Counts numbers into bins.
#include "core/train/journal/histogram.h"

#include <math.h>

Histogram histogram_of(const float *values, int64_t count) {
    Histogram all = {0};
    for (int64_t i = 0; i < count; i++) {
        double value = values[i];
        if (!isfinite(value)) continue;
        if (!all.count || value < all.min) all.min = value;
        if (!all.count || value > all.max) all.max = value;
        all.count++;
        all.sum += value;
        all.sum_of_squares += value * value;
    }
    double scale = all.max > all.min ? HISTOGRAM_BINS / (all.max - all.min) : 0;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(values[i]))
            all.counts[min_i64((int64_t)((values[i] - all.min) * scale), HISTOGRAM_BINS - 1)]++;
    return all;
}

double histogram_edge(const Histogram *histogram, int bin) {
    if (bin == HISTOGRAM_BINS) return histogram->max;
    return histogram->min + (histogram->max - histogram->min) * bin / HISTOGRAM_BINS;
}

json_t *histogram_to_json(const Histogram *histogram) {
    json_t *counts = json_array();
    for (int i = 0; i < HISTOGRAM_BINS; i++)
        json_array_append_new(counts, json_integer(histogram->counts[i]));
    return json_pack("{s:f, s:f, s:f, s:f, s:o}", "min", histogram->min, "max", histogram->max,
                     "sum", histogram->sum, "sum_of_squares", histogram->sum_of_squares, "counts",
                     counts);
}

bool histogram_from_json(const json_t *json, Histogram *histogram) {
    json_t *counts;
    *histogram = (Histogram){0};
    if (json_unpack((json_t *)json, "{s:F, s:F, s:F, s:F, s:o}", "min", &histogram->min, "max",
                    &histogram->max, "sum", &histogram->sum, "sum_of_squares",
                    &histogram->sum_of_squares, "counts", &counts) != 0 ||
        json_array_size(counts) != HISTOGRAM_BINS)
        return false;
    for (int i = 0; i < HISTOGRAM_BINS; i++) {
        int64_t count = histogram->counts[i] =
            json_integer_value(json_array_get(counts, (size_t)i));
        if (count < 0 || count > INT64_MAX / HISTOGRAM_BINS) return false;
        histogram->count += count;
    }
    return histogram->min <= histogram->max;
}
