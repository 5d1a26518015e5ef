// Finds the rows of a sheet that are no samples: totals, other statistics and footnotes. Rows are
// left out only from a total down, whose name and arithmetic both say so. The rest gets a warning,
// since a firm can be called Total, and a rating Average.
#include "core/base/log.h"
#include "core/formats/table/grid.h"

#include <ctype.h>
#include <strings.h>

enum { MOST_FOOTER_ROWS = 20, ROWS_SEARCHED = 10000 };

static const char *const total_words[] = {
    "total", "totals", "grand total",    "subtotal", "totale", "totaal", "sum",
    "summe", "gesamt", "gesamtergebnis", "ergebnis", "all",    NULL};
static const char *const mean_words[] = {"average",    "avg",          "mean",    "median",
                                         "mittelwert", "durchschnitt", "moyenne", NULL};
static const char *const statistic_words[] = {"count", "min", "minimum", "max", "maximum",
                                              "sd",    "std", "stdev",   NULL};

// Whether it starts with one of the words, and then ends or has one of the `ends`.
static bool starts_with_word(const char *text, const char *const *words, const char *ends) {
    if (!isalpha((unsigned char)*text)) return false;
    for (; *words; words++)
        if (strncasecmp(text, *words, strlen(*words)) == 0 && strchr(ends, text[strlen(*words)]))
            return true;
    return false;
}

static bool names_total(const char *text) {
    return starts_with_word(text, total_words, " :");
}

// Excel's are called "North Total".
static bool names_subtotal(const char *text) {
    const char *space = strrchr(text, ' ');
    return names_total(text) || (space && names_total(space + 1));
}

static bool names_mean(const char *text) {
    return starts_with_word(text, mean_words, ":");
}

static bool names_statistic(const char *text) {
    return names_mean(text) || starts_with_word(text, statistic_words, ":");
}

// The column in which the row has such a name, or -1.
static int find_name(const Grid *grid, int64_t row, bool (*is_name)(const char *)) {
    for (int column = 0; column < grid->columns.count; column++) {
        TableCell cell = grid_cell(grid, row, column);
        if (cell.kind == CELL_TEXT && is_name(cell.value.text)) return column;
    }
    return -1;
}

// 0 if it is none.
static double number_at(const Grid *grid, int64_t row, int column, char mark) {
    TableCell cell = grid_cell(grid, row, column);
    double number = cell.value.number;
    bool is_number = cell.kind == CELL_TEXT
                         ? number_parse(cell.value.text, mark, &number, &(int){0})
                         : cell.kind == CELL_NUMBER;
    return is_number ? number : 0;
}

// A sum of one term is no evidence: the second 1 in a column of flags would be one.
static bool is_sum(const Grid *grid, int64_t first, int64_t row, int column) {
    for (const char *mark = ".,"; *mark; mark++) {
        double stated = number_at(grid, row, column, *mark), sum = 0;
        int64_t terms = 0;
        for (int64_t above = first; stated != 0 && above < row; above++) {
            double term = number_at(grid, above, column, *mark);
            terms += term != 0;
            sum += term;
        }
        if (terms > 1 && fabs(sum - stated) <= 1e-3 * fabs(stated)) return true;
    }
    return false;
}

static bool has_sum(const Grid *grid, int64_t first, int64_t row) {
    for (int column = 0; column < grid->columns.count; column++)
        if (is_sum(grid, first, row, column)) return true;
    return false;
}

static int count_filled(const Grid *grid, int64_t row) {
    int filled = 0;
    for (int column = 0; column < grid->columns.count; column++)
        filled += grid_cell(grid, row, column).kind != CELL_EMPTY;
    return filled;
}

// One cell of text. With a second, as in "Source: us, 2024", it could be a sample,
// so it must also stand apart: below an empty row, or cut short in a CSV file.
static bool is_footnote(const Grid *grid, int64_t row) {
    bool stands_apart = grid->lines[row] > grid->lines[row - 1] + 1 ||
                        (grid->widths && grid->widths[row] < grid->columns.count);
    if (count_filled(grid, row) > 1 + stands_apart) return false;
    for (int column = 0; column < grid->columns.count; column++) {
        TableCell cell = grid_cell(grid, row, column);
        if (cell.kind != CELL_EMPTY && !cell_value(cell, &(double){0})) return true;
    }
    return false;
}

// Whether it is named as a statistic, and no row above it has that name as a category.
static bool is_statistic(const Grid *grid, int64_t first, int64_t row) {
    int column = find_name(grid, row, names_statistic);
    for (int64_t above = first; column >= 0 && above < row; above++) {
        TableCell cell = grid_cell(grid, above, column);
        if (cell.kind == CELL_TEXT &&
            str_equal(cell.value.text, grid_cell(grid, row, column).value.text))
            return false;
    }
    return column >= 0;
}

static void warn_at(const Grid *grid, int64_t row, const char *text) {
    log_warning("%s%s%d: %s", grid->table->name, grid->table->line_word, grid->lines[row], text);
}

static void drop_footer(Grid *grid, int64_t first) {
    int64_t last = grid->row_count - 1, row = last;
    for (; row > max_i64(first, last - MOST_FOOTER_ROWS); row--) {
        if (find_name(grid, row, names_total) >= 0 && has_sum(grid, first, row)) {
            const char *below = row == last ? ""
                                            : str_format(grid->arena, " with the %lld below it",
                                                         (long long)(last - row));
            warn_at(grid, row,
                    str_format(grid->arena,
                               "this row holds the totals of those above it, and is left out%s",
                               below));
            grid->row_count = row;
            return;
        }
        if (!is_footnote(grid, row) && !is_statistic(grid, first, row)) break;
    }
    if (row > first + 4 && count_filled(grid, row) < grid->columns.count &&
        has_sum(grid, first, row))
        warn_at(grid, row, "this row looks like the totals of those above it; remove it if it is");
}

// A Max alone is more likely a person.
static void warn_of_statistics(const Grid *grid, int64_t first) {
    enum { FEWEST_SAMPLES = 10 };
    int64_t last = grid->row_count - 1, top = last;
    int evidence = 0;
    for (int64_t row = last; row > max_i64(first + FEWEST_SAMPLES, last - MOST_FOOTER_ROWS);
         row--) {
        if (is_statistic(grid, first, row)) {
            evidence += 1 + (find_name(grid, row, names_mean) >= 0);
            top = row;
        } else if (!is_footnote(grid, row) && find_name(grid, row, names_total) < 0) {
            break;
        }
    }
    if (evidence > 1)
        warn_at(grid, top,
                "from here on, the rows look like statistics of those above; remove them unless "
                "they are samples");
}

// They are kept, since official statistics list totals as series of their own. One sum may be
// chance, so one column must have it for most of the rows that are named so.
static void warn_of_subtotals(const Grid *grid, int64_t first) {
    struct {
        int64_t count, first;
    } *sums = arena_alloc(grid->arena, (size_t)grid->columns.count * sizeof *sums);
    int64_t named = 0, group = first;
    for (int64_t row = first; row < min_i64(grid->row_count, first + ROWS_SEARCHED); row++) {
        if (find_name(grid, row, names_subtotal) < 0) continue;
        for (int column = 0; column < grid->columns.count; column++)
            if (is_sum(grid, group, row, column) && !sums[column].count++) sums[column].first = row;
        named++;
        group = row + 1;
    }
    for (int column = 0; column < grid->columns.count; column++) {
        if (sums[column].count < 2 || 2 * sums[column].count <= named) continue;
        warn_at(grid, sums[column].first,
                "this row and others hold the subtotals of those above them; remove them unless "
                "they are samples");
        return;
    }
}

void grid_drop_summaries(Grid *grid, int64_t first) {
    drop_footer(grid, first);
    warn_of_statistics(grid, first);
    warn_of_subtotals(grid, first);
}
