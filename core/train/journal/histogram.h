// How numbers are spread: their moments, and their counts in bins of one width.
#pragma once

#include "core/formats/json.h"

enum { HISTOGRAM_BINS = 64 };

// It covers the finite numbers alone. With none, all is 0.
typedef struct {
    int64_t count;
    double min, max, sum, sum_of_squares;
    int64_t counts[HISTOGRAM_BINS]; // from `min` to `max`; if those are equal, the first has all
} Histogram;

Histogram histogram_of(const float *values, int64_t count);
// The lower end of a bin; that of bin HISTOGRAM_BINS is `max`.
double histogram_edge(const Histogram *histogram, int bin);

// A new reference to an object.
json_t *histogram_to_json(const Histogram *histogram);
bool histogram_from_json(const json_t *json, Histogram *histogram);
