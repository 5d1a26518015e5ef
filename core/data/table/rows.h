// A table's rows as samples, encoded as the signature's columns say.
#pragma once

#include "core/data/dataset.h"
#include "core/formats/table/encoding.h"

// A table, and the columns of each field in the order of its encodings.
typedef struct {
    const DataTable *table;
    TakenColumns features, targets;
    uint8_t *parts; // the SplitId of each row, or SPLIT_COUNT if it is skipped; NULL for no split
} TableSource;

// Takes the columns that the encodings name, as the types that they have.
bool rows_take(Arena *arena, const DataTable *table, const ColumnEncodings *encodings,
               TakenColumns *columns, Error *error);
// Has a sample for each row, and keeps nothing of the source. It warns of cells that the encodings
// have no place for, and fails at a class that they lack.
Split *rows_encode(Arena *arena, const Signature *signature, const TableSource *source,
                   Error *error);

// How a dataset reads its files, if it is a `table`; else as usual.
TableOptions table_dataset_options(const Instance *dataset);
