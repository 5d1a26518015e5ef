// Bins a run's loss, and draws the bins.
#include "cli/display/sparkline.h"

#include "core/train/journal/entry.h"
#include "core/train/journal/tail.h"
#include "core/train/run/run_folder.h"

#include <math.h>

enum { LEVELS = 8, MOST_ROWS_READ = 1000 };

static void widen_bins(Sparkline *line) {
    Sparkline wider = {line->shift + 1};
    for (int i = 0; i < SPARKLINE_BINS; i++) {
        wider.sums[i / 2] += line->sums[i];
        wider.counts[i / 2] += line->counts[i];
    }
    *line = wider;
}

void sparkline_add(Sparkline *line, int64_t step, double value) {
    if (step < 1 || !isfinite(value)) return;
    while ((step - 1) >> line->shift >= SPARKLINE_BINS)
        widen_bins(line);
    line->sums[(step - 1) >> line->shift] += value;
    line->counts[(step - 1) >> line->shift]++;
}

void sparkline_add_history(Sparkline *line, const char *folder) {
    Arena *arena = arena_new();
    Bytes rows = journal_map(arena, folder, RUN_METRICS, &(Error){0});
    int64_t last = log_step_in(journal_row_up_to(arena, folder, INT64_MAX));
    for (size_t at = 0; at < rows.size;) {
        Bytes text = journal_line_at(rows, at);
        Arena *scratch = arena_new();
        const json_t *row = journal_parse(scratch, text),
                     *loss = json_object_get(row, "train/loss");
        if (json_is_number(loss) && log_step_in(row) <= last)
            sparkline_add(line, log_step_in(row), json_number_value(loss));
        arena_free(scratch);
        at = (size_t)(text.data - rows.data) + text.size + rows.size / MOST_ROWS_READ;
    }
    arena_free(arena);
}

// A cell without values, as between the rows of a history, takes those of the next.
static int cell_means(const Sparkline *line, int cells, double *means) {
    int used = SPARKLINE_BINS;
    while (used && !line->counts[used - 1])
        used--;
    cells = (int)min_i64(cells, used);
    for (int cell = cells - 1; cell >= 0; cell--) {
        double sum = 0, count = 0;
        for (int bin = cell * used / cells; bin < (cell + 1) * used / cells; bin++) {
            sum += line->sums[bin];
            count += line->counts[bin];
        }
        means[cell] = count ? sum / count : means[cell + 1];
    }
    return cells;
}

ShortText sparkline_text(const Sparkline *line, int cells, bool is_unicode) {
    static const char *const bars[2][LEVELS] = {{"_", ".", ",", "-", "~", "=", "*", "^"},
                                                {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}};
    double means[WIDEST_SPARKLINE + 1] = {0}, low = INFINITY, high = -INFINITY;
    int filled = cell_means(line, cells, means);
    for (int i = 0; i < filled; i++) {
        low = fmin(low, means[i]);
        high = fmax(high, means[i]);
    }
    ShortText result = {0};
    char *end = result.text;
    for (int i = 0; i < cells; i++) {
        double share =
            low > 0 ? log(means[i] / low) / log(high / low) : (means[i] - low) / (high - low);
        int level = isfinite(share) ? (int)fmin(fmax(share, 0) * LEVELS, LEVELS - 1) : LEVELS / 2;
        end = stpcpy(end, i < filled ? bars[is_unicode][level] : " ");
    }
    return result;
}
