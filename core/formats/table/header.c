// Finds a table's header among the rows of a sheet, below titles and notes.
#include "core/base/log.h"
#include "core/formats/table/grid.h"

enum { MOST_TITLE_ROWS = 50, ROWS_SAMPLED = 200, NO_HEADER = -1 };

typedef struct {
    int filled, values; // the cells, and those of them that are numbers or dates
    bool starts_empty, is_comment;
    bool counts_up; // its values rise from left to right, as years or wavelengths would
    double least, most;
} RowLook;

static RowLook look_at(const Grid *grid, int64_t row, int left) {
    TableCell first = grid_cell(grid, row, left);
    RowLook look = {.starts_empty = first.kind == CELL_EMPTY,
                    .is_comment = first.kind == CELL_TEXT && *first.value.text == '#',
                    .counts_up = true};
    double value, last = -INFINITY;
    for (int column = left; column < grid->columns.count; column++) {
        TableCell cell = grid_cell(grid, row, column);
        look.filled += cell.kind != CELL_EMPTY;
        if (!cell_value(cell, &value)) continue;
        if (!look.values++) look.least = value;
        look.counts_up &= value > last;
        look.most = last = value;
    }
    return look;
}

// The commonest number of filled cells, apart from the single one of a title.
static int usual_width(const RowLook *looks, int count) {
    int usual = 1, best = 0;
    for (int i = 0; i < count; i++) {
        int same = 0;
        for (int j = 0; j < count; j++)
            same += looks[j].filled == looks[i].filled && looks[i].filled > 1;
        if (same > best || (same == best && looks[i].filled > usual)) {
            usual = looks[i].filled;
            best = same;
        }
    }
    return usual;
}

static bool has_numbers_as_names(RowLook look, RowLook next) {
    bool is_year = look.least >= 1800 && look.least <= 2200 && look.least == floor(look.least);
    bool numbers_columns = look.values > 1 && look.least == 0 && look.most == look.values - 1;
    bool counts = look.values > 4 || numbers_columns;
    return look.values < next.values || (look.counts_up && (is_year || counts));
}

// The first row that is as wide as the data, unless the rows around it say otherwise.
static int guess_header(const RowLook *looks, int count, int *first_data) {
    int usual = usual_width(looks, count), row = 0;
    while (looks[row].filled < usual)
        row++;
    if (row > MOST_TITLE_ROWS) row = 0;
    // Rows with many missing cells make the usual width too small.
    for (int i = row + 1, widest = looks[row].filled; i < count && i <= MOST_TITLE_ROWS; i++) {
        if (!looks[i].values && looks[i].filled > 2 * widest) row = i;
        widest = (int)max_i64(widest, looks[i].filled);
    }
    // A note, or a pair such as `Saved: DATE`, can be as wide as the names below it.
    int next = row + 1;
    while (next < count && looks[next].is_comment)
        next++;
    if (next + 1 < count && !looks[next].values && looks[next].filled >= usual &&
        looks[next + 1].values && (looks[row].is_comment || looks[row].values == 1))
        row = next;
    RowLook own = looks[row], above = row ? looks[row - 1] : (RowLook){0};
    bool is_above_names = above.filled && !above.is_comment && (!above.values || above.counts_up);
    if (is_above_names && above.starts_empty && above.filled == own.filled - 1 && own.values)
        return row - 1;
    if (!own.values || has_numbers_as_names(own, looks[row + (row + 1 < count)])) return row;
    if (is_above_names && (2 * above.filled > own.filled || own.filled == 2)) return row - 1;
    *first_data = row;
    return NO_HEADER;
}

static int likeliest_header(const Grid *grid, int *first_data) {
    static const uint8_t none[ROWS_SAMPLED];
    RowLook looks[ROWS_SAMPLED] = {0};
    int count = (int)min_i64(grid->row_count, ROWS_SAMPLED), left = 0;
    while (memcmp(grid->columns.items[left].kinds, none, (size_t)count) == 0)
        left++;
    for (int row = 0; row < count; row++)
        looks[row] = look_at(grid, row, left);
    return guess_header(looks, count, first_data);
}

static StringList texts_of(Arena *arena, const Grid *grid, int64_t row) {
    StringList texts = {0};
    for (int i = 0; i < grid->columns.count; i++)
        PUSH(arena, &texts,
             row == NO_HEADER ? str_format(arena, "column_%d", i + 1)
                              : cell_text(arena, grid_cell(grid, row, i)));
    return texts;
}

static bool has_known_column(const Grid *grid, int64_t row) {
    Arena *arena = arena_new();
    DataTable named = {.names = texts_of(arena, grid, row)};
    bool has_it = table_index(&named, grid->table->options.known_column) >= 0;
    arena_free(arena);
    return has_it;
}

static int64_t stated_header(const Grid *grid) {
    for (int64_t row = 0; row < grid->row_count; row++)
        if (grid->lines[row] == grid->table->options.header_row) return row;
    return NO_HEADER;
}

bool grid_holds_table(const Grid *grid) {
    TableOptions options = grid->table->options;
    if (grid->row_count < 2 || !options.known_column)
        return grid->row_count > 1 && grid->columns.count > 1;
    return has_known_column(grid, options.header_row ? stated_header(grid)
                                                     : likeliest_header(grid, &(int){0}));
}

static int64_t find_header(const Grid *grid, int64_t *first_data) {
    const DataTable *table = grid->table;
    int first = 0;
    int64_t wanted = table->options.header_row;
    int64_t header = wanted ? stated_header(grid) : likeliest_header(grid, &first);
    if (wanted && header == NO_HEADER)
        fail(grid->error, ERROR_DATA, "%s%s%lld: header_row names this row, which is empty",
             table->name, table->line_word, (long long)wanted);
    bool is_doubted = !wanted && table->options.known_column && !has_known_column(grid, header);
    for (int64_t row = 0; is_doubted && row < min_i64(grid->row_count - 1, MOST_TITLE_ROWS); row++)
        if (!(is_doubted = !has_known_column(grid, row))) header = row;
    *first_data = header == NO_HEADER ? first : header + 1;
    if (wanted) return header;
    if (header == NO_HEADER)
        log_warning("%s%s%d: the table starts without a header, so its columns go by column_1, "
                    "column_2 and so on; if this is the header, set header_row=%d",
                    table->name, table->line_word, grid->lines[first], grid->lines[first]);
    else if (header || look_at(grid, header, 0).values)
        log_info("%s%s%d is taken as the header", table->name, table->line_word,
                 grid->lines[header]);
    return header;
}

// A cell too many is usually a separator that lacks its quotes, and has shifted the others.
static bool check_widths(const Grid *grid, int64_t header, StringList names) {
    const char *name = grid->table->name;
    int width = grid->widths[header], named = names.count;
    while (named && !*names.items[named - 1])
        named--;
    int64_t short_rows = 0, first_short = 0;
    for (int64_t row = header + 1; row < grid->row_count; row++) {
        if (grid->widths[row] < named && !short_rows++) first_short = row;
        for (int i = (int)min_i64(grid->widths[row], names.count); i > width; i--) {
            if (grid_cell(grid, row, i - 1).kind == CELL_EMPTY) continue;
            fail(grid->error, ERROR_DATA, "%s:%d: the row has %d cells, and the header %d", name,
                 grid->lines[row], i, width);
            return error_hint(grid->error, "put quotes around a cell that holds the separator, or "
                                           "name another in dataset.separator");
        }
    }
    if (short_rows)
        log_warning("%s:%d: the row has %d of the header's %d cells; what it lacks counts as "
                    "missing (%lld such row%s)",
                    name, grid->lines[first_short], grid->widths[first_short], named,
                    (long long)short_rows, short_rows == 1 ? "" : "s");
    return true;
}

bool grid_finish_below_header(Grid *grid) {
    const DataTable *table = grid->table;
    if (!grid->row_count) return fail(grid->error, ERROR_DATA, "%s is empty", table->name);
    int64_t first, header = find_header(grid, &first);
    if (failed(grid->error)) return false;
    StringList names = texts_of(grid->arena, grid, header);
    grid_drop_summaries(grid, first);
    if (grid->widths && header != NO_HEADER && !check_widths(grid, header, names)) return false;
    grid_finish(grid, first, names);
    return true;
}
