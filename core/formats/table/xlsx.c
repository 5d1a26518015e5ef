// Chooses a workbook's sheet, and reads its cells.
#include "core/base/log.h"
#include "core/formats/table/grid.h"
#include "core/formats/table/workbook.h"

#include <stdlib.h>
#include <strings.h>

typedef struct {
    const Workbook *book;
    Grid *grid;
    int64_t row, column; // from 1
    int64_t rows_read, formulas, zero_formulas;
    // Of the cell that is being read.
    enum { TYPE_NUMBER, TYPE_SHARED, TYPE_TEXT, TYPE_BOOL, TYPE_DATE } type;
    Shown shown;
    bool is_in_data, is_in_guide, has_formula, has_value;
} Reader;

static int64_t column_of(const char *reference) {
    int64_t column = 0;
    for (; *reference >= 'A' && *reference <= 'Z' && column <= SHEET_COLUMNS; reference++)
        column = 26 * column + *reference - 'A' + 1;
    return column;
}

static void enter_cell(Reader *reader, XmlWalk *walk, const char **attributes) {
    const char *type = xml_attribute(attributes, "t", "n");
    int64_t column = column_of(xml_attribute(attributes, "r", ""));
    long style = strtol(xml_attribute(attributes, "s", "0"), NULL, 10);
    reader->column = column ? column : reader->column + 1;
    reader->type = str_equal(type, "n")   ? TYPE_NUMBER
                   : str_equal(type, "s") ? TYPE_SHARED
                   : str_equal(type, "b") ? TYPE_BOOL
                   : str_equal(type, "d") ? TYPE_DATE
                                          : TYPE_TEXT;
    bool is_styled = style >= 0 && style < reader->book->styles.count;
    reader->shown = is_styled ? reader->book->styles.items[style] : SHOWS_NUMBER;
    reader->has_formula = reader->has_value = false;
    walk->text.length = 0;
    if (reader->column > SHEET_COLUMNS)
        fail(walk->error, ERROR_DATA, "row %lld has more than %d columns", (long long)reader->row,
             SHEET_COLUMNS);
}

// A cell that is merged down, as in A2:A5, shows its value in each of those rows.
static void fill_merged(Grid *grid, const char *range) {
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    const char *end = strchr(range, ':');
    int64_t column = column_of(range), row = 0;
    if (!end || column < 1 || column > grid->columns.count || column != column_of(++end)) return;
    long long top = strtoll(range + strspn(range, letters), NULL, 10);
    long long bottom = strtoll(end + strspn(end, letters), NULL, 10);
    for (int64_t beyond = grid->row_count; beyond - row > 1;) {
        int64_t middle = (row + beyond) / 2;
        *(grid->lines[middle] <= top ? &row : &beyond) = middle;
    }
    StoredColumn cells = grid->columns.items[column - 1];
    if (grid->lines[row] != top || cells.kinds[row] == CELL_EMPTY) return;
    for (row++; row < grid->row_count && grid->lines[row] <= bottom && !cells.kinds[row]; row++) {
        cells.kinds[row] = cells.kinds[row - 1];
        cells.values[row] = cells.values[row - 1];
    }
}

static void enter(XmlWalk *walk, const char *name, const char **attributes) {
    Reader *reader = walk->context;
    if (!reader->is_in_data) {
        reader->is_in_data = str_equal(name, "sheetData");
        if (str_equal(name, "mergeCell"))
            fill_merged(reader->grid, xml_attribute(attributes, "ref", ""));
    } else if (str_equal(name, "c")) {
        enter_cell(reader, walk, attributes);
    } else if (str_equal(name, "v")) {
        walk->takes_text = reader->has_value = true;
    } else if (str_equal(name, "row")) {
        long long number = strtoll(xml_attribute(attributes, "r", "0"), NULL, 10);
        reader->row = number > 0 && number < INT32_MAX ? number : reader->row + 1;
        reader->column = 0;
    } else {
        reader->has_formula |= str_equal(name, "f");
        string_enter(walk, name, &reader->is_in_guide);
    }
}

// The 1900 calendar has a 29 February 1900, which never was. Times are kept to the millisecond.
static TableCell serial_cell(const Reader *reader, double serial) {
    enum { DAYS_1904_TO_1970 = 24107, MARCH_1900 = 61, YEAR_10000 = 2958466 };
    if (!reader->shown || serial < 0 || serial >= YEAR_10000)
        return number_cell(CELL_NUMBER, serial);
    double whole = floor(serial), time = round((serial - whole) * DAY_SECONDS * 1000) / 1000;
    if (reader->shown == SHOWS_TIME && whole == 0)
        return text_cell(str_copy(reader->grid->arena, time_text(time).text));
    double days = reader->book->counts_from_1904 ? whole - DAYS_1904_TO_1970
                                                 : whole + (whole < MARCH_1900) - DAYS_1900_TO_1970;
    return number_cell(reader->shown & SHOWS_TIME || time != 0 ? CELL_MOMENT : CELL_DAY,
                       days * DAY_SECONDS + time);
}

static TableCell take_cell(Reader *reader, XmlWalk *walk) {
    const char *text = walk->text.length ? walk->text.data : "";
    bool may_be_empty = reader->type == TYPE_TEXT && reader->has_value;
    double number;
    if (!*text)
        return (TableCell){reader->has_formula && !may_be_empty ? CELL_UNSAVED : CELL_EMPTY};
    reader->formulas += reader->has_formula;
    reader->zero_formulas += reader->has_formula && str_equal(text, "0");
    if (reader->type == TYPE_BOOL) return number_cell(CELL_BOOL, strpbrk(text, "1tT") != NULL);
    if (reader->type == TYPE_DATE && date_parse(text, DAY_UNKNOWN, &number))
        return number_cell(fmod(number, DAY_SECONDS) != 0 ? CELL_MOMENT : CELL_DAY, number);
    if (reader->type == TYPE_NUMBER && number_parse(text, '.', &number, &(int){0}))
        return serial_cell(reader, number);
    if (reader->type != TYPE_SHARED) return text_cell(string_take(reader->grid->arena, walk));
    long long index = strtoll(text, NULL, 10);
    if (index >= 0 && index < reader->book->strings.count)
        return text_cell(reader->book->strings.items[index]);
    fail(walk->error, ERROR_DATA, "row %lld names a string that is not there",
         (long long)reader->row);
    return (TableCell){0};
}

static void leave(XmlWalk *walk, const char *name) {
    Reader *reader = walk->context;
    Grid *grid = reader->grid;
    if (!reader->is_in_data) return;
    walk->takes_text = false;
    if (str_equal(name, "c")) {
        grid_put(grid, reader->column - 1, take_cell(reader, walk));
    } else if (str_equal(name, "row")) {
        if (++reader->rows_read < grid->capacity)
            grid_end_row(grid, reader->row);
        else
            fail(walk->error, ERROR_DATA, "it has more than %lld rows",
                 (long long)grid->capacity - 1);
    } else if (!str_equal(name, "v")) {
        reader->is_in_data = !str_equal(name, "sheetData");
        string_leave(walk, name, &reader->is_in_guide);
    }
}

// Each row's tag has a w. Some programs write more rows than Excel opens.
static bool read_sheet(const Workbook *book, SheetEntry sheet, Grid *grid) {
    enum { MOST_ROWS = 4 * SHEET_ROWS };
    DataTable *table = grid->table;
    *table = (DataTable){str_format(grid->arena, "%s[%s]", book->name, sheet.name),
                         .options = table->options, .line_word = ", row "};
    *grid = (Grid){grid->arena, table, grid->error};
    Arena *scratch = arena_new();
    Reader reader = {book, grid};
    Bytes document;
    bool read =
        zipfile_read_into(book->zip, scratch, sheet.part, &document, grid->error) &&
        grid_start(grid, min_i64(count_bytes(document, 'w'), MOST_ROWS), document.size) &&
        workbook_walk(book, sheet.part, document, &(XmlWalk){enter, leave, &reader, grid->error});
    arena_free(scratch);
    if (reader.formulas > 1 && reader.zero_formulas == reader.formulas)
        log_warning("%s: all %lld formulas have the saved value 0, as if they were never "
                    "calculated; have a spreadsheet program recalculate and save the workbook",
                    table->name, (long long)reader.formulas);
    return read;
}

static int find_sheet(const Workbook *book, StringList names, const char *wanted, Error *error) {
    char *end;
    long number = strtol(wanted, &end, 10);
    for (int i = 0; i < names.count; i++)
        if (strcasecmp(names.items[i], wanted) == 0) return i;
    if (!*end && number >= 1 && number <= names.count) return (int)number - 1;
    fail(error, ERROR_DATA, "%s has no sheet \"%s\"", book->name, wanted);
    hint_nearest(error, wanted, names);
    return -1;
}

// The first visible sheet that holds the table; else the one that has the most rows.
static bool read_likeliest(const Workbook *book, Grid *grid) {
    enum { MOST_SEARCHED = 20 };
    int longest = 0;
    int64_t most_rows = 0;
    for (int i = 0; i < book->sheets.count && i < MOST_SEARCHED; i++) {
        if (book->sheets.items[i].is_hidden) continue;
        if (!read_sheet(book, book->sheets.items[i], grid)) return false;
        if (book->sheets.count == 1 || grid_holds_table(grid)) return true;
        if (grid->row_count > most_rows) longest = i;
        most_rows = max_i64(most_rows, grid->row_count);
    }
    return read_sheet(book, book->sheets.items[longest], grid);
}

bool xlsx_read(Grid *grid, ZipFile *zip) {
    Workbook book = {grid->arena, zip, grid->table->name};
    if (!workbook_open(&book, grid->error)) return false;
    StringList names = {0};
    for (int i = 0; i < book.sheets.count; i++)
        PUSH(grid->arena, &names, book.sheets.items[i].name);
    const char *wanted = grid->table->options.sheet;
    int index = wanted ? find_sheet(&book, names, wanted, grid->error) : 0;
    if (index < 0 ||
        !(wanted ? read_sheet(&book, book.sheets.items[index], grid) : read_likeliest(&book, grid)))
        return false;
    if (!wanted && names.count > 1)
        log_info("reading %s; dataset.sheet chooses among %s", grid->table->name,
                 str_join(grid->arena, names, ", "));
    return grid_finish_below_header(grid);
}
