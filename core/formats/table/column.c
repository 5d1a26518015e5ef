// Gives a column its type: numbers, dates or text.
#include "core/base/byte_map.h"
#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/formats/table/table.h"

#include <strings.h>

enum { AHEAD = 16, CELLS_SAMPLED = 200, FEW_CATEGORIES = 20 };

// A kind of cell: how many there are, and the first.
typedef struct {
    int64_t count, first;
} Finding;

// One pass over a column, as numbers or as dates.
typedef struct {
    const DataTable *table;
    int index;
    ColumnType type;
    char mark;      // 0 until a cell needs it
    DayOrder order; // likewise
    int64_t values, bools, missing;
    Finding misfits, words, doubtful, infinite, zero_led;
} Reading;

static void note(Finding *finding, int64_t row) {
    if (!finding->count++) finding->first = row;
}

static bool is_among(Bytes text, const char *const *words, int count) {
    for (int i = 0; i < count; i++)
        if (strlen(words[i]) == text.size &&
            strncasecmp((const char *)text.data, words[i], text.size) == 0)
            return true;
    return false;
}

static bool is_missing_word(const char *text) {
    static const char *const words[] = {
        "",      "na",      "n/a",   "nan",    "-nan",   "null",   "none",    "nat", "<na>",
        "?",     "-",       "--",    ".",      "\\n",    "#n/a",   "#na",     "#nv", "#div/0!",
        "#ref!", "#value!", "#num!", "#name?", "#null!", "#calc!", "#spill!", "–",   "—"};
    return is_among(utf8_strip(bytes_of_text(text)), words, COUNT_OF(words));
}

static bool is_declared_missing(const DataTable *table, const char *text) {
    StringList words = table->options.missing_values;
    return words.count && is_among(utf8_strip(bytes_of_text(text)), words.items, words.count);
}

// The mark that the first telling cell has; 0 if each of the first `rows` reads both ways, or one
// is no number and that is to count.
static char mark_shown(const DataTable *table, int index, int64_t rows, bool must_be_numbers) {
    char shown = 0;
    for (int64_t row = 0; row < rows && (!shown || must_be_numbers); row++) {
        TableCell cell = table_cell(table, row, index);
        if (cell.kind != CELL_TEXT) continue;
        bool point = number_parse(cell.value.text, '.', &(double){0}, &(int){0});
        bool comma = number_parse(cell.value.text, ',', &(double){0}, &(int){0});
        if (point != comma && !shown) shown = point ? '.' : ',';
        if (must_be_numbers && !point && !comma && !is_missing_word(cell.value.text)) return 0;
    }
    return shown;
}

// The cell at `row` has a mark. If nothing tells, 1.234 is a fraction, except between semicolons.
static void settle_mark(Reading *reading, int64_t row) {
    const DataTable *table = reading->table;
    bool has_comma = strchr(table_cell(table, row, reading->index).value.text, ',');
    char stated = (char[]){0, [DECIMAL_POINT] = '.', [DECIMAL_COMMA] = ','}[table->options.decimal];
    char mark = mark_shown(table, reading->index, table->row_count, false);
    if (!mark && !has_comma && !stated && table->separator == ',') mark = '.';
    for (int i = 0; !mark && i < table->names.count; i++)
        mark = mark_shown(table, i, min_i64(table->row_count, CELLS_SAMPLED), true);
    if (!mark) mark = stated;
    if (!mark && (has_comma || table->separator == ';')) note(&reading->doubtful, row);
    reading->mark = mark ? mark : '.';
}

static bool parse_number(Reading *reading, int64_t row, const char *text, double *number) {
    int traits;
    bool fits = number_parse(text, reading->mark ? reading->mark : '.', number, &traits);
    if (!reading->mark && (fits ? traits & HAS_MARK : number_parse(text, ',', number, &traits))) {
        settle_mark(reading, row);
        fits = number_parse(text, reading->mark, number, &traits);
    }
    if (fits && traits & HAS_LEADING_ZERO) note(&reading->zero_led, row);
    if (fits) return true;
    bool is_true = is_among(utf8_strip(bytes_of_text(text)), (const char *[]){"true"}, 1);
    if (!is_true && !is_among(utf8_strip(bytes_of_text(text)), (const char *[]){"false"}, 1))
        return false;
    *number = is_true;
    return ++reading->bools;
}

static DayOrder order_shown(const DataTable *table, int index, int64_t rows) {
    for (int64_t row = 0; row < rows; row++) {
        TableCell cell = table_cell(table, row, index);
        if (cell.kind != CELL_TEXT) continue;
        bool day = date_parse(cell.value.text, DAY_FIRST, &(double){0});
        if (day != date_parse(cell.value.text, MONTH_FIRST, &(double){0}))
            return day ? DAY_FIRST : MONTH_FIRST;
    }
    return DAY_UNKNOWN;
}

static bool parse_date(Reading *reading, int64_t row, const char *text, double *seconds) {
    const DataTable *table = reading->table;
    if (reading->order == DAY_UNKNOWN && table->options.date_order) {
        reading->order = order_shown(table, reading->index, table->row_count);
        if (reading->order == DAY_UNKNOWN)
            reading->order = table->options.date_order == DATES_DAY_FIRST ? DAY_FIRST : MONTH_FIRST;
    }
    if (date_parse(text, reading->order, seconds)) return true;
    if (reading->order != DAY_UNKNOWN ||
        (!date_parse(text, DAY_FIRST, seconds) && !date_parse(text, MONTH_FIRST, seconds)))
        return false;
    reading->order = order_shown(table, reading->index, table->row_count);
    for (int i = 0; reading->order == DAY_UNKNOWN && i < table->names.count; i++)
        reading->order = order_shown(table, i, min_i64(table->row_count, CELLS_SAMPLED));
    if (reading->order == DAY_UNKNOWN) {
        note(&reading->doubtful, row);
        reading->order = DAY_FIRST;
    }
    return date_parse(text, reading->order, seconds);
}

// NaN if it is missing, or does not fit.
static double read_value(Reading *reading, int64_t row, TableCell cell) {
    bool wants_date = reading->type == COLUMN_DATE;
    double value = cell.value.number;
    if (cell.kind == CELL_EMPTY) return NAN;
    if (cell.kind == CELL_TEXT) {
        const char *text = cell.value.text;
        if (is_declared_missing(reading->table, text)) return NAN;
        if (!(wants_date ? parse_date : parse_number)(reading, row, text, &value)) {
            note(is_missing_word(text) ? &reading->words : &reading->misfits, row);
            return NAN;
        }
    } else if (wants_date != (cell.kind == CELL_DAY || cell.kind == CELL_MOMENT)) {
        note(&reading->misfits, row);
        return NAN;
    }
    reading->values++;
    return value;
}

static FloatList declared_numbers(Arena *arena, const DataTable *table) {
    FloatList numbers = {0};
    double number;
    for (int i = 0; i < table->options.missing_values.count; i++)
        if (number_parse(table->options.missing_values.items[i], '.', &number, &(int){0}))
            PUSH(arena, &numbers, number);
    return numbers;
}

// The cells of a file that has types can often be used where they lie.
static bool is_ready(Reading *reading) {
    const StoredColumn *stored = &reading->table->columns[reading->index];
    int64_t rows = reading->table->row_count, missing = 0;
    CellKind least = reading->type == COLUMN_DATE ? CELL_DAY : CELL_NUMBER;
    CellKind most = reading->type == COLUMN_DATE ? CELL_MOMENT : CELL_BOOL;
    for (int64_t row = 0; row < rows; row++) {
        CellKind kind = stored->kinds[row];
        double value = stored->values[row].number;
        missing += kind == CELL_EMPTY;
        if (kind == CELL_EMPTY ? !isnan(value) : kind < least || kind > most || !isfinite(value))
            return false;
    }
    reading->values = rows - (reading->missing = missing);
    return true;
}

// With `gives_up`, it stops early in a column that is plainly of another type.
static Reading read_values(Arena *arena, const DataTable *table, int index, ColumnType type,
                           bool gives_up, TableColumn *column) {
    Reading reading = {table, index, type, .order = DAY_UNKNOWN};
    const StoredColumn *stored = &table->columns[index];
    FloatList declared = declared_numbers(arena, table);
    if (!declared.count && is_ready(&reading)) {
        *column = (TableColumn){type, reading.missing, &stored->values->number};
        return reading;
    }
    double *values = table_alloc(arena, table->row_count, sizeof *values);
    for (int64_t row = 0; row < table->row_count; row++) {
        if (row + AHEAD < table->row_count && stored->kinds[row + AHEAD] == CELL_TEXT)
            __builtin_prefetch(stored->values[row + AHEAD].text);
        double value = read_value(&reading, row, table_cell(table, row, index));
        for (int i = 0; i < declared.count && type == COLUMN_NUMBER; i++)
            if (value == declared.items[i]) value = NAN;
        if (isinf(value)) note(&reading.infinite, row);
        reading.missing += isnan(value);
        values[row] = value;
        if (gives_up && reading.misfits.count > reading.values + CELLS_SAMPLED) break;
    }
    *column = (TableColumn){type, reading.missing, values, reading.mark};
    return reading;
}

static bool accept(const Reading *reading, Error *error) {
    const DataTable *table = reading->table;
    int index = reading->index;
    bool is_date = reading->type == COLUMN_DATE;
    if (reading->misfits.count) {
        table_fail_cell(table, reading->misfits.first, index,
                        is_date                ? "which is no date"
                        : reading->mark == ',' ? "which is no number with a decimal comma"
                                               : "which is no number",
                        error);
        return error_hint(error, "mend the cell, or list its text in dataset.missing_values");
    }
    if (reading->doubtful.count) {
        table_fail_cell(table, reading->doubtful.first, index,
                        is_date ? "and no cell tells whether the day or the month is first"
                                : "and no cell tells whether the mark parts thousands or decimals",
                        error);
        return error_hint(error, is_date ? "set dataset.date_order to day_first or month_first"
                                         : "set dataset.decimal to point or comma");
    }
    if (reading->infinite.count) {
        table_fail_cell(table, reading->infinite.first, index, "which is not finite", error);
        return error_hint(error, "mend the cell, or list its text in dataset.missing_values");
    }
    if (!reading->words.count) return true;
    Error first = {0};
    table_fail_cell(table, reading->words.first, index, "which counts as missing", &first);
    log_info("%s (%lld such cell%s)", first.message, (long long)reading->words.count,
             reading->words.count == 1 ? "" : "s");
    return true;
}

// Finds the codes of cells by their bytes, and makes a text and a key only of a new one.
typedef struct {
    Arena *arena;
    const DataTable *table;
    ByteMap by_cell[CELL_UNSAVED], by_key;
    StringList texts;
} Coder;

static int32_t code_of_text(Coder *coder, const char *written) {
    Bytes bare = utf8_strip(bytes_of_text(written));
    if (!bare.size || is_declared_missing(coder->table, written)) return -1;
    char *text = str_copy_n(coder->arena, (const char *)bare.data, bare.size);
    const char *end =
        coder->table->separator == ';' ? number_scan(text, ',', &(double){0}, &(int){0}) : NULL;
    char *comma = end && !*end ? strchr(text, ',') : NULL;
    if (comma) *comma = '.';
    Bytes key = bytes_of_text(cell_key(coder->by_key.arena, text));
    int64_t code = byte_map_add(&coder->by_key, key, coder->texts.count)->value;
    if (code == coder->texts.count) PUSH(coder->arena, &coder->texts, text);
    return (int32_t)code;
}

static int32_t code_of(Coder *coder, TableCell cell) {
    enum { NEW_CELL = -2 };
    if (cell.kind == CELL_EMPTY) return -1;
    Bytes bytes = cell.kind == CELL_TEXT ? bytes_of_text(cell.value.text)
                                         : (Bytes){(const uint8_t *)&cell.value, sizeof(double)};
    MapEntry *entry = byte_map_add(&coder->by_cell[cell.kind], bytes, NEW_CELL);
    if (entry->value == NEW_CELL)
        entry->value = code_of_text(coder, cell_text(coder->by_key.arena, cell));
    return (int32_t)entry->value;
}

static void read_texts(Arena *arena, const DataTable *table, int index, TableColumn *column) {
    Arena *scratch = arena_new();
    Coder coder = {arena, table, .by_key = {scratch}};
    for (int kind = 0; kind < COUNT_OF(coder.by_cell); kind++)
        coder.by_cell[kind].arena = scratch;
    const StoredColumn *stored = &table->columns[index];
    int32_t *codes = table_alloc(arena, table->row_count, sizeof *codes);
    int64_t missing = 0;
    for (int64_t row = 0; row < table->row_count; row++) {
        if (row + AHEAD < table->row_count && stored->kinds[row + AHEAD] == CELL_TEXT)
            __builtin_prefetch(stored->values[row + AHEAD].text);
        missing += (codes[row] = code_of(&coder, table_cell(table, row, index))) < 0;
    }
    *column = (TableColumn){COLUMN_TEXT, missing, .codes = codes, .texts = coder.texts};
    arena_free(scratch);
}

static bool is_whole(const Reading *reading) {
    return !reading->misfits.count && !reading->zero_led.count &&
           (reading->values || !reading->words.count);
}

// A stray word among many numbers is a fault. Among a few that repeat, as in 1, 2, 3+, it is one
// more category.
static bool settle_mixed(const Reading *reading, const TableColumn *texts, Error *error) {
    if (reading->zero_led.count || reading->values - reading->bools <= reading->misfits.count)
        return true;
    if (texts->texts.count > FEW_CATEGORIES && reading->values >= 9 * reading->misfits.count) {
        accept(reading, error);
        error->hint[0] = '\0';
        return error_hint(error, "mend the cell, or list its text in dataset.missing_values; or "
                                 "list the column in dataset.categorical or dataset.exclude");
    }
    Error first = {0};
    accept(reading, &first);
    log_warning("%s, so the whole column is taken as text", first.message);
    return true;
}

static bool infer(Arena *arena, const DataTable *table, int index, TableColumn *column,
                  Error *error) {
    Reading numbers = read_values(arena, table, index, COLUMN_NUMBER, true, column);
    if (is_whole(&numbers)) return accept(&numbers, error);
    Reading dates = read_values(arena, table, index, COLUMN_DATE, true, column);
    if (is_whole(&dates)) return accept(&dates, error);
    read_texts(arena, table, index, column);
    return settle_mixed(dates.values > numbers.values ? &dates : &numbers, column, error);
}

static int64_t find_unsaved(const DataTable *table, int index) {
    const uint8_t *kinds = table->columns[index].kinds;
    const uint8_t *found = memchr(kinds, CELL_UNSAVED, (size_t)table->row_count);
    return found ? found - kinds : -1;
}

bool table_take(Arena *arena, const DataTable *table, int index, ColumnType type,
                TableColumn *column, Error *error) {
    int64_t unsaved = find_unsaved(table, index);
    if (unsaved >= 0) {
        table_fail_cell(table, unsaved, index, "since its formula has no saved value", error);
        return error_hint(error, "open the workbook in a spreadsheet program, and save it");
    }
    if (type == COLUMN_AUTO) return infer(arena, table, index, column, error);
    if (type == COLUMN_TEXT) {
        read_texts(arena, table, index, column);
        return true;
    }
    Reading reading = read_values(arena, table, index, type, false, column);
    return accept(&reading, error);
}

bool table_try(Arena *arena, const DataTable *table, int index, ColumnType type,
               TableColumn *column) {
    if (find_unsaved(table, index) >= 0) return false;
    Reading reading = read_values(arena, table, index, type, true, column);
    return is_whole(&reading) && !reading.doubtful.count && !reading.infinite.count &&
           !reading.bools;
}
