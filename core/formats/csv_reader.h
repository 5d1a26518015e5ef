// Reads CSV as spreadsheets save it: UTF-8 or UTF-16, with or without a BOM, with any line ends,
// and with commas, semicolons or tabs between the cells.
#pragma once

#include "core/base/file.h"

typedef struct {
    StringList cells; // as many as the header has; those that the line lacks are empty
    int line;
} CsvRow;

typedef struct {
    const char *name;
    char separator;
    bool has_decimal_commas; // in any cell, where commas do not part the cells
    StringList header;
    LIST(CsvRow) rows; // without the empty ones
} CsvTable;

// Title rows, and space around a cell without quotes, are dropped. Failures are ERROR_DATA, and
// give `name` and the line.
bool csv_parse(Arena *arena, Bytes bytes, const char *name, CsvTable *table, Error *error);
// The index of the column with that name; -1 if there is none.
int csv_column(const CsvTable *table, const char *name);
// A finite number. A table has one decimal mark, and no mark of thousands.
bool csv_number(const CsvTable *table, const char *cell, double *number);
