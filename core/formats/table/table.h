// Tables as people save them: CSV with any separator and encoding, xlsx, JSON Lines and Parquet.
// The content tells the format. Failures are ERROR_DATA, and name the file, row and column.
//
//     const DataTable *table = table_read(arena, "sales.xlsx", (TableOptions){0}, error);
//     int index = table_require(table, "date", error);
//     TableColumn dates;
//     table_take(arena, table, index, COLUMN_DATE, &dates, error);
//
// A column gets its type when it is taken, so one that nobody takes can hold anything.
#pragma once

#include "core/base/file.h"
#include "core/formats/table/cell.h"
#include "core/registry/field.h"

enum { MOST_COLUMNS = 1 << 16 };

// What a file can leave in doubt. In a zeroed one, all is found from the file.
typedef struct {
    const char *sheet;  // its name, or its number from 1
    int64_t header_row; // from 1
    enum {
        SEPARATOR_AUTO,
        SEPARATOR_COMMA,
        SEPARATOR_SEMICOLON,
        SEPARATOR_TAB,
        SEPARATOR_BAR,
        SEPARATOR_SPACE
    } separator;
    enum { DECIMAL_AUTO, DECIMAL_POINT, DECIMAL_COMMA } decimal;
    enum { DATES_AUTO, DATES_DAY_FIRST, DATES_MONTH_FIRST } date_order;
    StringList missing_values;

    // No field: the name of a column that is due, which helps to find the sheet and the header.
    const char *known_column;
} TableOptions;

// For FIELD_INCLUDE in a dataset.
extern const Field table_option_fields[];

typedef struct {
    uint8_t *kinds; // CellKind
    CellValue *values;
    bool is_unnamed; // in the file; it goes by column_N
} StoredColumn;

typedef struct {
    const char *name;  // "a.csv", "a.xlsx[Sheet1]"
    StringList names;  // of the columns; all differ
    int64_t row_count; // without titles, the header, empty rows, totals and notes; may be 0

    // Private.
    TableOptions options;
    StoredColumn *columns;
    const int32_t *lines;  // of each row, from 1; NULL if it is only the row's number
    const char *line_word; // ":" or ", row "
    char separator;        // of a CSV file
} DataTable;

// Also reads pipes, and text that gzip, zstd or zip has packed.
DataTable *table_read(Arena *arena, const char *path, TableOptions options, Error *error);
DataTable *table_parse(Arena *arena, Bytes bytes, const char *name, TableOptions options,
                       Error *error);
// Whether the name ends as a table's, in any letter case.
bool table_has_extension(const char *path);

// The column of that name, else the only one whose name differs in no more than letter case,
// spaces, hyphens, underscores and #; else -1.
int table_index(const DataTable *table, const char *name);
// The same, with an error that gives the nearest names.
int table_require(const DataTable *table, const char *name, Error *error);

// Whether a column only numbers the rows, as pandas and R save them.
bool table_is_row_index(const DataTable *table, int column);

// "a.csv:17", "a.xlsx[Sheet1], row 17"
char *table_place(Arena *arena, const DataTable *table, int64_t row);
// A copy that serves table_place alone, and outlives the table.
DataTable table_places(Arena *arena, const DataTable *table);
// Fails with `PLACE: the column "NAME" holds "TEXT", REASON`.
bool table_fail_cell(const DataTable *table, int64_t row, int column, const char *reason,
                     Error *error);

// As the file has it.
static inline TableCell table_cell(const DataTable *table, int64_t row, int column) {
    const StoredColumn *stored = &table->columns[column];
    return (TableCell){stored->kinds[row], stored->values[row]};
}

typedef enum { COLUMN_AUTO, COLUMN_NUMBER, COLUMN_DATE, COLUMN_TEXT } ColumnType;

typedef struct {
    ColumnType type;
    int64_t missing;       // cells
    const double *numbers; // [rows] unless it is text: finite in float32, or NaN; a date's seconds
    char decimal_mark;     // of numbers that were text and had one; else 0
    const int32_t *codes;  // [rows] of text: an index in `texts`, or -1 if missing
    StringList texts;      // one for each cell_key, as it is first written, without outer space
} TableColumn;

// Reads a column as that type, and fails at the first cell that is not of it. Anything can be text.
// Among numbers and dates, words such as NA and #DIV/0! are missing cells, which is logged, and
// true and false are 1 and 0. COLUMN_AUTO takes numbers or dates if all cells are such; digits with
// a leading zero are text. The result may point into the table.
bool table_take(Arena *arena, const DataTable *table, int index, ColumnType type,
                TableColumn *column, Error *error);

typedef struct {
    int index;
    TableColumn cells;
} TakenColumn;

typedef LIST(TakenColumn) TakenColumns;

// The same for several, side by side on all cores. Each has its index and the type that is wanted.
bool table_take_all(Arena *arena, const DataTable *table, TakenColumns columns, Error *error);
// Takes it as numbers or as dates, without a message, if it is that beyond doubt.
bool table_try(Arena *arena, const DataTable *table, int index, ColumnType type,
               TableColumn *column);

static inline bool table_is_missing(const TableColumn *column, int64_t row) {
    return column->type == COLUMN_TEXT ? column->codes[row] < 0 : isnan(column->numbers[row]);
}
