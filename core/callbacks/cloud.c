// Projects samples to three dimensions, and colours them.
#include "core/callbacks/cloud.h"

#include "core/data/masks.h"
#include "core/train/journal/entry.h"

#include <math.h>

enum { MOST_POINTS = 20000, ITERATIONS = 30 };

typedef struct {
    float *values; // [rows, width]
    int64_t rows, width;
} Matrix;

static Matrix centred(Arena *arena, Array values) {
    int64_t rows = values.shape.dims[0];
    Matrix x = {arena_copy(arena, values.data, (size_t)array_bytes(values)), rows,
                shape_count(values.shape) / rows};
    for (int64_t j = 0; j < x.width; j++) {
        double sum = 0;
        for (int64_t i = 0; i < rows; i++)
            sum += x.values[i * x.width + j];
        for (int64_t i = 0; i < rows; i++)
            x.values[i * x.width + j] -= (float)(sum / (double)rows);
    }
    return x;
}

// Sets `scores` to each row's place along the direction in which the rows vary most, by power
// iteration, and takes that direction out of them. The start is fixed, so that successive clouds
// do not flip.
static void take_component(Matrix x, double *direction, double *scores) {
    for (int64_t i = 0; i < x.rows; i++)
        scores[i] = sin((double)(1 + i * i));
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        double squares = 0;
        memset(direction, 0, (size_t)x.width * sizeof *direction);
        for (int64_t i = 0; i < x.rows; i++)
            for (int64_t j = 0; j < x.width; j++)
                direction[j] += scores[i] * x.values[i * x.width + j];
        for (int64_t j = 0; j < x.width; j++)
            squares += direction[j] * direction[j];
        for (int64_t j = 0; j < x.width && squares > 0; j++)
            direction[j] /= sqrt(squares);
        for (int64_t i = 0; i < x.rows; i++) {
            scores[i] = 0;
            for (int64_t j = 0; j < x.width; j++)
                scores[i] += direction[j] * x.values[i * x.width + j];
        }
    }
    for (int64_t i = 0; i < x.rows; i++)
        for (int64_t j = 0; j < x.width; j++)
            x.values[i * x.width + j] -= (float)(scores[i] * direction[j]);
}

static Matrix principal_components(Arena *arena, Array values) {
    Matrix x = centred(arena, values), places = {NEW_ARRAY(arena, float, 3 * x.rows), x.rows, 3};
    double *direction = NEW_ARRAY(arena, double, x.width),
           *scores = NEW_ARRAY(arena, double, x.rows);
    for (int axis = 0; axis < min_i64(3, x.width); axis++) {
        take_component(x, direction, scores);
        for (int64_t i = 0; i < x.rows; i++)
            places.values[3 * i + axis] = (float)scores[i];
    }
    return places;
}

Array cloud_of(Arena *arena, Array values, Array labels) {
    Shape shape = values.shape;
    Matrix places = shape.rank > 1 && shape.dims[shape.rank - 1] == 3
                        ? (Matrix){values.data, shape_count(shape) / 3, 3}
                        : principal_components(arena, values);
    int64_t count = min_i64(places.rows, MOST_POINTS), per_sample = places.rows / shape.dims[0];
    bool has_labels = labels.data && labels.shape.dims[0] == shape.dims[0];
    Array cloud = array_new(arena, DTYPE_F32, SHAPE(count, POINT_SIZE));
    for (int64_t i = 0; i < count; i++) {
        float *point = (float *)cloud.data + i * POINT_SIZE;
        int64_t row = i * places.rows / count;
        memcpy(point, places.values + 3 * row, 3 * sizeof *point);
        int64_t label = has_labels ? (int64_t)array_get(labels, row / per_sample) : 0;
        int32_t color = mask_color((IntList){0}, max_i64(label + 1, 0)); // the first is black
        for (int channel = 0; channel < 3; channel++)
            point[3 + channel] =
                (float)min_i64(60 + (color >> (16 - 8 * channel) & 255) * 5 / 4, 255);
    }
    return cloud;
}
