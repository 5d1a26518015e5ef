// Gives a column its type: numbers, dates or text.
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/base/utf8.h"
#include "core/formats/table/grid.h"

#include <ctype.h>
#include <float.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

enum { CELLS_SAMPLED = 200, FEW_CATEGORIES = 20 };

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
    Finding misfits, words, doubtful, infinite, zero_led, percents, bare;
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

bool is_declared_missing(const DataTable *table, const char *text) {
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

// The cell at `row` has a mark. The column itself tells first, then the config, then the other
// columns if they agree. Between commas, a "1,2" in those may be a list. If nothing tells, 1.234 is
// a fraction, except between semicolons.
static void settle_mark(Reading *reading, int64_t row) {
    const DataTable *table = reading->table;
    bool has_comma = strchr(table_cell(table, row, reading->index).value.text, ',');
    char stated = (char[]){0, [DECIMAL_POINT] = '.', [DECIMAL_COMMA] = ','}[table->options.decimal];
    reading->mark = mark_shown(table, reading->index, table->row_count, false);
    if (!reading->mark) reading->mark = stated;
    if (reading->mark) return;
    bool points = false, commas = false;
    for (int i = 0; i < table->names.count; i++) {
        char mark = mark_shown(table, i, min_i64(table->row_count, CELLS_SAMPLED), true);
        points |= mark == '.';
        commas |= mark == ',';
    }
    if (commas ? points || table->separator == ','
               : !points && (has_comma || table->separator == ';'))
        note(&reading->doubtful, row);
    reading->mark = commas && !points ? ',' : '.';
}

static bool parse_number(Reading *reading, int64_t row, const char *text, double *number) {
    int traits;
    bool fits = number_parse(text, reading->mark ? reading->mark : '.', number, &traits);
    if (!reading->mark && (fits ? traits & HAS_MARK : number_parse(text, ',', number, &traits))) {
        settle_mark(reading, row);
        fits = number_parse(text, reading->mark, number, &traits);
    }
    if (fits && traits & HAS_LEADING_ZERO) note(&reading->zero_led, row);
    if (fits && *number != 0) note(traits & HAS_PERCENT ? &reading->percents : &reading->bare, row);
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
    } else if (wants_date != (cell.kind == CELL_DAY || cell.kind == CELL_MOMENT) &&
               !(wants_date && date_of_digits(value, &value))) {
        note(&reading->misfits, row);
        return NAN;
    }
    reading->values++;
    return value;
}

// A spreadsheet's "Jan-10" is a month of 2010, but it may be a day of no year. It is a month if
// some number is no day, or else as the rows' order suggests, which must be plain unless dates are
// due.
static bool holds_days_without_year(const DataTable *table, int index, bool are_due) {
    int64_t new_months = 0, new_numbers = 0;
    const char *before = NULL;
    for (int64_t row = 0; row < table->row_count; row++) {
        TableCell cell = table_cell(table, row, index);
        const char *text = cell.value.text;
        if (cell.kind == CELL_EMPTY || (cell.kind == CELL_TEXT && is_missing_word(text))) continue;
        if (cell.kind != CELL_TEXT ||
            fnmatch("[A-Za-z]?[A-Za-z]-@(0[1-9]|[12][0-9]|3[01])", text, FNM_EXTMATCH))
            return false;
        new_months += before && strncmp(before, text, 3) != 0;
        new_numbers += before && strcmp(before + 3, text + 3) != 0;
        before = text;
    }
    return before && (are_due ? 2 * new_numbers > 3 * new_months : new_months <= 2 * new_numbers);
}

// "2005/06" is no June if each cell's end is the next year's.
static bool holds_seasons(const DataTable *table, int index) {
    for (int64_t row = 0; row < table->row_count; row++) {
        TableCell cell = table_cell(table, row, index);
        const char *text = cell.value.text;
        if (cell.kind != CELL_TEXT || fnmatch("[12]???[-/]??", text, 0) ||
            (strtol(text, NULL, 10) + 1) % 100 != strtol(text + 5, NULL, 10))
            return false;
    }
    return table->row_count;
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
        if (kind >= least && kind <= most && fabs(value) <= FLT_MAX) continue;
        if (kind != CELL_EMPTY || !isnan(value)) return false;
        missing++;
    }
    reading->values = rows - (reading->missing = missing);
    return true;
}

// With `gives_up`, it stops early in a column that is plainly of another type.
static Reading read_values(Arena *arena, const DataTable *table, int index, ColumnType type,
                           bool gives_up, TableColumn *column) {
    Reading reading = {table, index, type, .order = DAY_UNKNOWN};
    FloatList declared = declared_numbers(arena, table);
    if (!declared.count && is_ready(&reading)) {
        *column = (TableColumn){type, reading.missing, &table->columns[index].values->number};
        return reading;
    }
    if (type == COLUMN_DATE && (holds_days_without_year(table, index, !gives_up) ||
                                (gives_up && holds_seasons(table, index)))) {
        reading.misfits.count = table->row_count;
        return reading;
    }
    double *values = NEW_ARRAY(arena, double, table->row_count);
    for (int64_t row = 0; row < table->row_count; row++) {
        prefetch_text(table, index, row);
        double value = read_value(&reading, row, table_cell(table, row, index));
        for (int i = 0; i < declared.count && type == COLUMN_NUMBER; i++)
            if (value == declared.items[i]) value = NAN;
        if (fabs(value) > FLT_MAX) note(&reading.infinite, row);
        reading.missing += isnan(value);
        values[row] = value;
        if (gives_up && reading.misfits.count > reading.values + CELLS_SAMPLED) break;
    }
    *column = (TableColumn){type, reading.missing, values, reading.mark};
    return reading;
}

static bool check_reading(const Reading *reading, Error *error) {
    const DataTable *table = reading->table;
    int index = reading->index;
    bool is_date = reading->type == COLUMN_DATE;
    if (reading->misfits.count) {
        table_fail_cell(table, reading->misfits.first, index,
                        is_date                ? "which is no date"
                        : reading->mark == ',' ? "which is no number with a decimal comma"
                                               : "which is no number",
                        error);
        return error_hint(
            error, "mend the cell, remove its row, or list its text in dataset.missing_values");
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
        table_fail_cell(table, reading->infinite.first, index, "which is not finite in float32",
                        error);
        return error_hint(
            error, "mend the cell, remove its row, or list its text in dataset.missing_values");
    }
    return true;
}

// One column's work, and what there is to say of it afterwards.
typedef struct {
    Arena *arena;
    const DataTable *table;
    TakenColumn *column;
    const char *note, *warning;
    const Error *error;
} Job;

static const char *remark_on(const Job *job, Finding cells, const char *remark) {
    Error first = {0};
    table_fail_cell(job->table, cells.first, job->column->index, remark, &first);
    return str_format(job->arena, "%s (%lld such cell%s)", first.message, (long long)cells.count,
                      cells.count == 1 ? "" : "s");
}

static bool accept(Job *job, const Reading *reading, Error *error) {
    if (!check_reading(reading, error)) return false;
    if (reading->words.count) job->note = remark_on(job, reading->words, "which counts as missing");
    if (!reading->percents.count || !reading->bare.count) return true;
    job->warning =
        reading->bare.count <= reading->percents.count
            ? remark_on(job, reading->bare,
                        "without the % that other cells have, so it is not divided by 100")
            : remark_on(job, reading->percents,
                        "with a % that other cells lack, so it is divided by 100");
    return true;
}

static bool is_whole(const Reading *reading) {
    return !reading->misfits.count && !reading->zero_led.count &&
           (reading->values || !reading->words.count);
}

// A stray word among many numbers is a fault. Among a few that repeat, as in 1, 2, 3+, it is one
// more category.
static bool settle_mixed(Job *job, const Reading *reading, Error *error) {
    if (reading->zero_led.count || reading->values - reading->bools <= reading->misfits.count)
        return true;
    Error first = {0};
    check_reading(reading, &first);
    if (job->column->cells.texts.count > FEW_CATEGORIES &&
        reading->values >= 9 * reading->misfits.count) {
        fail(error, ERROR_DATA, "%s", first.message);
        return error_hint(error, "%s; or list the column in dataset.categorical or dataset.exclude",
                          first.hint);
    }
    job->warning =
        str_format(job->arena, "%s, so the whole column is taken as text", first.message);
    return true;
}

// Whether many different texts are all a number, a space and the same words, as in "12 sq ft".
static void warn_of_unit(Job *job) {
    StringList texts = job->column->cells.texts;
    const char *unit = texts.count > FEW_CATEGORIES ? strchr(texts.items[0], ' ') : NULL;
    for (int i = 0; unit && i < min_i64(texts.count, CELLS_SAMPLED); i++) {
        const char *text = texts.items[i], *end = text + strspn(text, "-0123456789.,");
        if (end == text || !str_equal(end, unit)) return;
    }
    if (!unit || (strchr(unit + 1, ' ') && isupper((unsigned char)unit[1])))
        return; // "12 Main Street"
    job->warning =
        str_format(job->arena,
                   "%s: the column \"%s\" is taken as text, since its numbers have the "
                   "unit \"%s\"; move that to the header",
                   job->table->name, job->table->names.items[job->column->index], unit + 1);
}

static int64_t find_unsaved(const DataTable *table, int index) {
    const uint8_t *kinds = table->columns[index].kinds;
    const uint8_t *found = memchr(kinds, CELL_UNSAVED, (size_t)table->row_count);
    return found ? found - kinds : -1;
}

static bool take(Job *job, Error *error) {
    const DataTable *table = job->table;
    TableColumn *cells = &job->column->cells;
    ColumnType wanted = cells->type;
    int index = job->column->index;
    int64_t unsaved = find_unsaved(table, index);
    if (unsaved >= 0) {
        table_fail_cell(table, unsaved, index, "since its formula has no saved value", error);
        return error_hint(error, "open the workbook in a spreadsheet program, and save it");
    }
    Reading best = {0};
    for (ColumnType type = COLUMN_NUMBER; type <= COLUMN_DATE; type++) {
        if (wanted && wanted != type) continue;
        Reading reading = read_values(job->arena, table, index, type, !wanted, cells);
        if (wanted || is_whole(&reading)) return accept(job, &reading, error);
        if (reading.values > best.values) best = reading;
    }
    column_read_texts(job->arena, table, index, cells);
    if (!wanted) warn_of_unit(job);
    return settle_mixed(job, &best, error);
}

static void run_job(void *jobs, int64_t index) {
    Job *job = (Job *)jobs + index;
    Error error = {0};
    if (!take(job, &error)) job->error = arena_copy(job->arena, &error, sizeof error);
}

bool table_take_all(Arena *arena, const DataTable *table, TakenColumns columns, Error *error) {
    enum { FEWEST_FOR_THREADS = 10000 };
    bool has_threads = table->row_count >= FEWEST_FOR_THREADS;
    Job *jobs = NEW_ARRAY(arena, Job, columns.count);
    for (int i = 0; i < columns.count; i++)
        jobs[i] = (Job){has_threads ? table_child_arena(arena) : arena, table, &columns.items[i]};
    if (has_threads) threads_for_each(columns.count, run_job, jobs);
    for (int i = 0; i < columns.count && !failed(error); i++) {
        if (!has_threads) run_job(jobs, i);
        if (jobs[i].error) *error = *jobs[i].error;
        if (jobs[i].note) log_info("%s", jobs[i].note);
        if (jobs[i].warning) log_warning("%s", jobs[i].warning);
    }
    return !failed(error);
}

bool table_take(Arena *arena, const DataTable *table, int index, ColumnType type,
                TableColumn *column, Error *error) {
    TakenColumn taken = {index, {type}};
    bool is_taken = table_take_all(arena, table, (TakenColumns){&taken, 1}, error);
    *column = taken.cells;
    return is_taken;
}

bool table_try(Arena *arena, const DataTable *table, int index, ColumnType type,
               TableColumn *column) {
    if (find_unsaved(table, index) >= 0) return false;
    Reading reading = read_values(arena, table, index, type, true, column);
    return is_whole(&reading) && !reading.doubtful.count && !reading.infinite.count &&
           !reading.bools;
}
