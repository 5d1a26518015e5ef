// Merges a curve's points into buckets.
#include "core/report/curve.h"

#include <math.h>
#include <stdlib.h>

enum { STRIDES_IN_GAP = 3, MOST_GAPS = 32 };

struct Bucket {
    double points, step_sum;
    double finite, sum;
    double low, low_step, high, high_step;
    double broken_step; // of the first value that is not finite; else NaN
};

static void absorb(Bucket *bucket, const Bucket *later) {
    bucket->points += later->points;
    bucket->step_sum += later->step_sum;
    bucket->finite += later->finite;
    bucket->sum += later->sum;
    bucket->broken_step = fmin(bucket->broken_step, later->broken_step);
    if (later->low < bucket->low) {
        bucket->low = later->low;
        bucket->low_step = later->low_step;
    }
    if (later->high > bucket->high) {
        bucket->high = later->high;
        bucket->high_step = later->high_step;
    }
}

static void halve(Curve *curve) {
    for (int i = 0; i < curve->count; i++) {
        if (i % 2)
            absorb(&curve->buckets[i / 2], &curve->buckets[i]);
        else
            curve->buckets[i / 2] = curve->buckets[i];
    }
    curve->count = (curve->count + 1) / 2;
    curve->merges++;
}

static bool has_open_bucket(const Curve *curve) {
    return curve->count && curve->buckets[curve->count - 1].points < ldexp(1, curve->merges);
}

void curve_add(Curve *curve, int64_t step, double value, int limit) {
    double at = (double)step;
    Bucket point = isfinite(value) ? (Bucket){1, at, 1, value, value, at, value, at, NAN}
                                   : (Bucket){1, at, 0, 0, INFINITY, at, -INFINITY, at, at};
    curve->strides[1] = curve->strides[0];
    curve->strides[0] = curve->count ? step - curve->last_step : 0;
    curve->last_step = step;
    curve->last_value = value;
    while (curve->count + !has_open_bucket(curve) > limit)
        halve(curve);
    if (has_open_bucket(curve)) {
        absorb(&curve->buckets[curve->count - 1], &point);
        return;
    }
    if (curve->count == curve->capacity || curve->capacity > 2 * limit) {
        curve->capacity = (int)min_i64(2 * curve->count + 4, limit);
        curve->buckets = realloc(curve->buckets, (size_t)curve->capacity * sizeof(Bucket));
        if (!curve->buckets) abort();
    }
    curve->buckets[curve->count++] = point;
}

void curve_pause(Curve *curve, int64_t step) {
    int64_t usual = max_i64(curve->strides[0], curve->strides[1]);
    if (!usual || step - curve->last_step <= STRIDES_IN_GAP * usual ||
        json_array_size(curve->gaps) == MOST_GAPS)
        return;
    if (!curve->gaps) curve->gaps = json_array();
    json_array_append_new(curve->gaps,
                          json_pack("[I, I]", (json_int_t)curve->last_step, (json_int_t)step));
}

void curve_free(Curve *curve) {
    json_decref(curve->gaps);
    free(curve->buckets);
}

typedef enum { STEP, MEAN, BROKEN, LOW, LOW_STEP, HIGH, HIGH_STEP, COLUMNS } Column;

static const struct {
    const char *name;
    int digits;
} columns[COLUMNS] = {{"step", 15},     {"mean", 6}, {"broken", 15},   {"low", 5},
                      {"low_step", 15}, {"high", 5}, {"high_step", 15}};

json_t *curve_to_json(const Curve *curve) {
    Arena *arena = arena_new();
    json_t *json = json_pack("{s:f, s:[I, o]}", "span", ldexp(1, curve->merges), "last",
                             (json_int_t)curve->last_step, json_from_number(curve->last_value));
    if (curve->gaps) json_object_set(json, "gaps", curve->gaps);
    for (Column column = STEP; column < (curve->merges ? COLUMNS : LOW); column++) {
        Text text = {.arena = arena};
        for (const Bucket *b = curve->buckets; b < curve->buckets + curve->count; b++) {
            double values[COLUMNS] = {round(b->step_sum / b->points),
                                      b->sum / fmax(b->finite, 1),
                                      b->broken_step,
                                      b->low,
                                      b->low_step,
                                      b->high,
                                      b->high_step};
            if (column == BROKEN ? !isnan(b->broken_step) : b->finite > 0)
                text_printf(&text, "%s%.*g", text.length ? "," : "", columns[column].digits,
                            values[column]);
        }
        json_object_set_new(json, columns[column].name, json_string(text_string(&text)));
    }
    arena_free(arena);
    return json;
}
