// Finds the rows of a sheet that are no samples: totals, means, subtotals and footnotes. Both a
// row's name and its arithmetic must say so, since a firm can be called Total.
#include "core/base/log.h"
#include "core/formats/table/grid.h"

#include <strings.h>

enum { MOST_FOOTER_ROWS = 20, ROWS_SEARCHED = 10000 };

static const char *const total_words[] = {"total",          "totals",   "subtotal", "totale",
                                          "totaal",         "sum",      "summe",    "gesamt",
                                          "gesamtergebnis", "ergebnis", "all",      NULL};
static const char *const mean_words[] = {"average",      "avg",     "mean", "mittelwert",
                                         "durchschnitt", "moyenne", NULL};
static const char *const statistic_words[] = {"count",   "median", "min",   "minimum", "max",
                                              "maximum", "std",    "stdev", NULL};

// "Total", "Total: 2024" and "North Total" have the word.
static bool has_word(const char *text, const char *const *words) {
    const char *space = strrchr(text, ' ');
    for (; *words; words++) {
        size_t length = strlen(*words);
        if (strncasecmp(text, *words, length) == 0 && strchr(" :", text[length])) return true;
        if (space && strncasecmp(space + 1, *words, length) == 0 && strchr(":", space[1 + length]))
            return true;
    }
    return false;
}

static bool is_named(const Grid *grid, int64_t row, const char *const *words) {
    for (int column = 0; column < grid->columns.count; column++) {
        TableCell cell = grid_cell(grid, row, column);
        if (cell.kind == CELL_TEXT && has_word(cell.value.text, words)) return true;
    }
    return false;
}

// NaN if it is none.
static double number_at(const Grid *grid, int64_t row, int column, char mark) {
    TableCell cell = grid_cell(grid, row, column);
    double number = cell.value.number;
    if (cell.kind == CELL_TEXT)
        return number_parse(cell.value.text, mark, &number, &(int){0}) ? number : NAN;
    return cell.kind == CELL_NUMBER ? number : NAN;
}

typedef struct {
    int64_t count, nonzero;
    double sum, squares;
} Sums;

static Sums sums_of(const Grid *grid, int64_t first, int64_t end, int column, char mark) {
    Sums sums = {0};
    for (int64_t row = first; row < end; row++) {
        double number = number_at(grid, row, column, mark);
        if (isnan(number)) continue;
        sums.count++;
        sums.nonzero += number != 0;
        sums.sum += number;
        sums.squares += number * number;
    }
    return sums;
}

// A sum of one term is no evidence: the second 1 in a column of flags would be one.
static bool is_sum(const Grid *grid, int64_t first, int64_t row, int column) {
    for (const char *mark = ".,"; *mark; mark++) {
        double number = number_at(grid, row, column, *mark);
        if (isnan(number) || number == 0) continue;
        Sums above = sums_of(grid, first, row, column, *mark);
        if (above.nonzero > 1 && fabs(above.sum - number) <= 1e-3 * fabs(number)) return true;
    }
    return false;
}

static bool has_sum(const Grid *grid, int64_t first, int64_t row) {
    for (int column = 0; column < grid->columns.count; column++)
        if (is_sum(grid, first, row, column)) return true;
    return false;
}

// Unlike a sum, a mean looks like any sample, so each of the row's numbers must be one.
static bool holds_means(const Grid *grid, int64_t first, int64_t row, char mark) {
    const double rounding = 0.05; // in standard deviations
    int means = 0;
    for (int column = 0; column < grid->columns.count; column++) {
        double number = number_at(grid, row, column, mark);
        if (isnan(number)) continue;
        Sums above = sums_of(grid, first, row, column, mark);
        double count = (double)max_i64(above.count, 1), mean = above.sum / count;
        double std = sqrt(fmax(0, above.squares / count - mean * mean));
        if (std <= 1e-6 * fabs(mean)) continue;
        if (fabs(number - mean) > rounding * std) return false;
        means++;
    }
    return means;
}

static bool is_summary(const Grid *grid, int64_t first, int64_t row) {
    return (is_named(grid, row, total_words) && has_sum(grid, first, row)) ||
           (is_named(grid, row, mean_words) &&
            (holds_means(grid, first, row, '.') || holds_means(grid, first, row, ',')));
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

static bool may_follow_summary(const Grid *grid, int64_t row) {
    return is_footnote(grid, row) || is_named(grid, row, total_words) ||
           is_named(grid, row, mean_words) || is_named(grid, row, statistic_words);
}

static void drop_footer(Grid *grid, int64_t first) {
    const DataTable *table = grid->table;
    int64_t last = grid->row_count - 1, top = grid->row_count;
    for (int64_t row = last;
         row > max_i64(first, last - MOST_FOOTER_ROWS) && may_follow_summary(grid, row); row--)
        if (is_summary(grid, first, row)) top = row;
    if (top > last) return;
    log_warning("%s%s%d: this row holds the %s of those above it, and is left out%s", table->name,
                table->line_word, grid->lines[top], has_sum(grid, first, top) ? "totals" : "means",
                top == last
                    ? ""
                    : str_format(grid->arena, " with the %lld below it", (long long)(last - top)));
    grid->row_count = top;
}

// The last row above any footnotes, which has a gap where a name would be.
static void warn_of_unnamed_totals(const Grid *grid, int64_t first) {
    int64_t last = grid->row_count - 1, row = last;
    while (row > max_i64(first, last - MOST_FOOTER_ROWS) && is_footnote(grid, row))
        row--;
    if (row > first + 4 && count_filled(grid, row) < grid->columns.count &&
        has_sum(grid, first, row))
        log_warning("%s%s%d: this row looks like the totals of those above it; remove it if it is",
                    grid->table->name, grid->table->line_word, grid->lines[row]);
}

// They are kept, since official statistics list totals as series of their own. One sum may be
// chance, so one column must have it for most of the rows that are named so.
static void warn_of_subtotals(const Grid *grid, int64_t first) {
    struct {
        int64_t count, first;
    } *sums = arena_alloc(grid->arena, (size_t)grid->columns.count * sizeof *sums);
    int64_t named = 0, group = first;
    for (int64_t row = first; row < min_i64(grid->row_count, first + ROWS_SEARCHED); row++) {
        if (!is_named(grid, row, total_words)) continue;
        for (int column = 0; column < grid->columns.count; column++)
            if (is_sum(grid, group, row, column) && !sums[column].count++) sums[column].first = row;
        named++;
        group = row + 1;
    }
    for (int column = 0; column < grid->columns.count; column++) {
        if (sums[column].count < 2 || 2 * sums[column].count <= named) continue;
        log_warning("%s%s%d: this row and others hold the subtotals of those above them, and are "
                    "taken as samples; remove them if they are none",
                    grid->table->name, grid->table->line_word, grid->lines[sums[column].first]);
        return;
    }
}

void grid_drop_summaries(Grid *grid, int64_t first) {
    int64_t count = grid->row_count;
    drop_footer(grid, first);
    if (grid->row_count == count) warn_of_unnamed_totals(grid, first);
    warn_of_subtotals(grid, first);
}
