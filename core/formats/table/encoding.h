// How the columns of a table become a model's numbers. It is fitted to the training rows, and saved
// with the model. Each column gives a stretch of the input, in the order of the list:
//
//     number  (x - mean) / std, in float32
//     date    the same of its seconds, in float64; then the sine and cosine of each period's angle
//     text    a 1 for its category and a 0 for each other; only zeros for an unknown one
//
// A missing cell gives zeros. With `marks_missing`, one more number follows, which is 1 for such.
#pragma once

#include "core/formats/json.h"
#include "core/formats/table/table.h"

typedef struct {
    const char *name;
    ColumnType type;
    double mean, std;
    FloatList periods; // in seconds
    StringList categories;
    bool marks_missing;
} ColumnEncoding;

typedef struct ColumnEncodings {
    ColumnEncoding *items;
    int count, capacity;
} ColumnEncodings;

// "number", "date" or "category".
const char *encoding_type_name(ColumnType type);
// The length of a column's stretch, and that of all.
int64_t encoding_width(const ColumnEncoding *encoding);
int64_t encodings_width(const ColumnEncodings *encodings);

// A new reference.
json_t *encodings_to_json(const ColumnEncodings *encodings);
// NULL if it is damaged.
ColumnEncodings *encodings_from_json(Arena *arena, const json_t *json);
