// Writes predictions: as rows, one per sample, or as arrays.
#pragma once

#include "core/data/photos.h"
#include "core/formats/pieces.h"

// The results for one file of arrays, or for some photos: `pred` first, each with one row per
// sample.
typedef struct {
    const char *path;
    ArrayList results;
    PhotoList photos; // one for each row; or none
} Predictions;

typedef LIST(Predictions) PredictionsList;

typedef enum { ROWS_CSV, ROWS_JSON, ROWS_JSON_LINES } RowFormat;

// The columns are `path`, `index` unless all are photos, then each result: NAME if it is one
// number, else NAME/0, NAME/1 and so on. Class names stand for their numbers in `pred` and in
// `prob/CLASS`. The results of all files must have the same shapes, but for their first axis.
Pieces predictions_as_rows(Arena *arena, PredictionsList all, StringList class_names,
                           RowFormat format);
// Each result, over all the files.
ArrayList predictions_as_arrays(Arena *arena, PredictionsList all);
