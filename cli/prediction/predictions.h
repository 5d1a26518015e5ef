// Writes predictions: as rows, one per sample, or as arrays.
#pragma once

#include "core/data/photos.h"
#include "core/formats/table/table.h"
#include "core/formats/table/writer.h"

// The results for one file of arrays, one table, or some photos: `pred` first, each with one row
// per sample.
typedef struct {
    const char *path;
    ArrayList results;
    PhotoList photos;                  // one for each row; or none
    const DataTable *table;            // the rows themselves; or NULL
    const struct LastWindows *windows; // of a table of series, which has a row for each; or NULL
    StringList heads;                  // the model's named outputs
} Predictions;

typedef LIST(Predictions) PredictionsList;

// The columns are the tables' own; or else `path`, and `index` unless all are photos. Then comes
// each result: NAME if it is one number, else NAME/TARGET or NAME/0, NAME/1 and so on. The classes
// of `target`, which may be NULL, stand for their numbers in `pred`, in `prob/CLASS` and, where it
// has a column for each, in NAME/CLASS. The results of all files must have the same shapes, but for
// their first axis.
TableWriter *predictions_as_rows(Arena *arena, PredictionsList all, const SampleField *target,
                                 TableFormat format);
// Each result, over all the files.
ArrayList predictions_as_arrays(Arena *arena, PredictionsList all);
