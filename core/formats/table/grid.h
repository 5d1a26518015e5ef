// The cells that a reader finds in a file, titles and header included; private to this folder.
#pragma once

#include "core/formats/table/table.h"
#include "core/formats/zipfile.h"

typedef struct {
    Arena *arena;
    DataTable *table; // has its name and options; the rest is filled when the grid is finished
    Error *error;
    int64_t capacity, row_count;
    size_t text_size;
    LIST(StoredColumn) columns;
    int32_t *lines;
    int32_t *widths; // optional: the cells of each row, empty ones included
    bool is_row_filled;
} Grid;

// `most_rows` bounds those that are not empty. `text_size` is that of the text that they are read
// from, or 0 if it is none.
bool grid_start(Grid *grid, int64_t most_rows, size_t text_size);
// Fails past MOST_COLUMNS, what the memory holds, or far more cells than the text has bytes.
bool grid_widen(Grid *grid, int64_t width);

// Sets a cell of the row that is being read.
static inline bool grid_put(Grid *grid, int64_t column, TableCell cell) {
    if (cell.kind == CELL_EMPTY) return true;
    if (column >= grid->columns.count && !grid_widen(grid, column + 1)) return false;
    grid->columns.items[column].kinds[grid->row_count] = (uint8_t)cell.kind;
    grid->columns.items[column].values[grid->row_count] = cell.value;
    return grid->is_row_filled = true;
}

static inline TableCell grid_cell(const Grid *grid, int64_t row, int column) {
    const StoredColumn *stored = &grid->columns.items[column];
    return (TableCell){stored->kinds[row], stored->values[row]};
}

// An empty row is dropped.
static inline void grid_end_row(Grid *grid, int64_t line) {
    grid->lines[grid->row_count] = (int32_t)line;
    grid->row_count += grid->is_row_filled;
    grid->is_row_filled = false;
}

// Makes the table of the rows from `first` on. A column with neither a name nor a cell is dropped.
void grid_finish(Grid *grid, int64_t first, StringList names);
// The same below the header, which it finds.
bool grid_finish_below_header(Grid *grid);
// Cuts off a row of totals and what follows it, below the samples that start at `first`. Warns of
// other rows that look like no samples.
void grid_drop_summaries(Grid *grid, int64_t first);
// Whether the header has the known column; without one, whether there is more than a list of
// notes.
bool grid_holds_table(const Grid *grid);

// Each of these fills and finishes a grid. The table points into the text, which they change.
bool csv_read(Grid *grid, char *text, size_t length);
bool json_rows_detect(const char *text);
bool json_rows_read(Grid *grid, char *text, size_t length);
bool parquet_read(Grid *grid, Bytes file);
bool xlsx_read(Grid *grid, ZipFile *zip);

// For a thread of its own. It is freed with its parent.
Arena *table_child_arena(Arena *parent);
int64_t count_bytes(Bytes bytes, char byte);

// Whether `missing_values` lists it.
bool is_declared_missing(const DataTable *table, const char *text);
void column_read_texts(Arena *arena, const DataTable *table, int index, TableColumn *column);

// A column's texts lie a row apart, which is too far for the processor to foresee.
static inline void prefetch_text(const DataTable *table, int index, int64_t row) {
    enum { AHEAD = 16 };
    const StoredColumn *stored = &table->columns[index];
    if (row + AHEAD < table->row_count && stored->kinds[row + AHEAD] == CELL_TEXT)
        __builtin_prefetch(stored->values[row + AHEAD].text);
}
