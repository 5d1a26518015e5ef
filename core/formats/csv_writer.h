// Writes CSV (RFC 4180, with LF line ends) that is safe to open in a spreadsheet.
#pragma once

#include "core/base/str.h"

// Start with `CsvWriter csv = {.text.arena = arena}`. To stream, write out `text` after a row and
// set its length to 0.
typedef struct {
    Text text;
    int column;
    bool has_tabs; // in place of commas
} CsvWriter;

// Each adds one cell to the current row.
// Text that a spreadsheet would run as a formula gets a leading apostrophe.
void csv_write_text(CsvWriter *csv, const char *text);
void csv_write_empty(CsvWriter *csv);
// The fewest digits that read back as the same number.
void csv_write_float(CsvWriter *csv, float value);
void csv_write_double(CsvWriter *csv, double value);
void csv_write_integer(CsvWriter *csv, int64_t value);

void csv_end_row(CsvWriter *csv);
