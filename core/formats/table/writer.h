// Writes rows of cells as CSV, TSV, xlsx, JSON or JSON Lines. Text stays text in a spreadsheet.
//
//     TableWriter *writer = table_writer_new(arena, TABLE_XLSX, names);
//     table_write(writer, number_cell(CELL_DAY, seconds));   // a row ends with its last cell
//     table_writer_save(writer, "forecast.xlsx", error);
#pragma once

#include "core/base/file.h"
#include "core/formats/table/cell.h"

typedef enum {
    TABLE_CSV,
    TABLE_TSV,
    TABLE_XLSX,
    TABLE_JSON,
    TABLE_JSON_LINES,
    TABLE_FORMAT_COUNT,
} TableFormat;

// ".csv" and so on.
extern const char *const table_extensions[TABLE_FORMAT_COUNT];

typedef struct TableWriter TableWriter;

TableWriter *table_writer_new(Arena *arena, TableFormat format, StringList names);
// A number that is not finite leaves its cell empty in xlsx and JSON.
void table_write(TableWriter *writer, TableCell cell);
// Ends the table, and returns the file's bytes. Not for xlsx.
Bytes table_writer_text(TableWriter *writer);
// Ends the table, and writes it atomically. Failures, such as more rows than a sheet has, are
// ERROR_RUN.
bool table_writer_save(TableWriter *writer, const char *path, Error *error);
