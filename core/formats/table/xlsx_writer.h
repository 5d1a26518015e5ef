// Writes a workbook of one sheet; private to this folder.
#pragma once

#include "core/formats/table/cell.h"

// Start with `XlsxWriter xlsx = {{arena}, width}`.
typedef struct {
    Text rows;
    int width;
    int64_t cells;
    int64_t overlong_row; // the first with more text in a cell than a sheet takes, from 1
} XlsxWriter;

void xlsx_write(XlsxWriter *xlsx, Arena *scratch, TableCell cell);
bool xlsx_save(const XlsxWriter *xlsx, const char *path, Error *error);
