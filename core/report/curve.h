// A logged value's history, in bounded memory. Once there are too many points, neighbours merge
// into buckets that keep their mean and their extremes, so a spike of one step stays visible.
#pragma once

#include "core/formats/json.h"

typedef struct Bucket Bucket;

// A zeroed one is empty.
typedef struct {
    Bucket *buckets;
    int count, capacity;
    int merges; // a full bucket holds 2^merges points
    int64_t last_step;
    double last_value;
    int64_t strides[2]; // the last two, in steps; 0 until there are such
    json_t *gaps;       // the steps before and after each; NULL if there are none
} Curve;

// Steps must rise. The value may be NaN. The curve then has at most `limit` buckets.
void curve_add(Curve *curve, int64_t step, double value, int limit);
// Says, before the value of `step` is added, that rows have gone by without one. If that has taken
// far longer than it used to, as for a frozen layer, the line gets a gap.
void curve_pause(Curve *curve, int64_t step);
void curve_free(Curve *curve);
// A new reference to an object. Its columns are texts of numbers and commas, which are quick to
// write, and which the page parses only for the charts that it draws.
json_t *curve_to_json(const Curve *curve);
