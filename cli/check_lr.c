// Shows the learning-rate range test, as a plot in text or as JSON.
#include "cli/check_lr.h"

#include "cli/display/table.h"
#include "cli/display/terminal.h"

#include <stdio.h>
#include <stdlib.h>

enum { USUAL_STEPS = 150, LEAST_STEPS = 10, MOST_STEPS = 10000 };
enum { PLOT_ROWS = 14, MOST_COLUMNS = 66, LEAST_COLUMNS = 20, MARGIN = 10 };

static const char *const verdict_names[RANGE_VERDICTS] = {"found", "flat", "diverges_at_once",
                                                          "still_falls"};

bool check_lr_options(const Invocation *call, RangeTest *test, Error *error) {
    *test = (RangeTest){1e-6, 10};
    const char *bounds = option_value(call, "lr-range");
    const char *word = call->words.count ? call->words.items[0] : "";
    if (!bounds && strchr(word, ':') && !word[strspn(word, "0123456789.eE+-:")]) {
        fail(error, ERROR_CONFIG, "%s is no experiment", word);
        return error_hint(error, "name one, and write --lr-range=%s", word);
    }
    if (bounds) {
        char *end;
        test->low = strtod(bounds, &end);
        test->high = *end == ':' ? strtod(end + 1, &end) : NAN;
        if (*end || !(test->low >= 1e-30 && test->low < test->high && test->high <= 1e30)) {
            fail(error, ERROR_CONFIG,
                 "--lr-range takes two rates above 0, the lower first, but got %s", bounds);
            return error_hint(error, "write --lr-range=1e-5:1");
        }
    }
    return option_count(call, "steps", USUAL_STEPS, MOST_STEPS, &test->steps, error) &&
           (test->steps >= LEAST_STEPS ||
            fail(error, ERROR_CONFIG, "a range test needs at least %d steps", LEAST_STEPS));
}

typedef struct {
    const RangeTest *test;
    int count, columns; // the former of the points that are finite
    double bottom, top;
} Plot;

static int column_of(const Plot *plot, double lr) {
    const RangePoint *points = plot->test->points.items;
    double share = log(lr / points->lr) / log(points[plot->count - 1].lr / points->lr);
    return (int)lround(share * (plot->columns - 1));
}

// PLOT_ROWS is above the top.
static int height_at(const Plot *plot, int column) {
    const RangePoint *points = plot->test->points.items;
    double at = (double)column * (plot->count - 1) / (plot->columns - 1);
    int before = (int)fmin(at, plot->count - 2);
    double loss = points[before].smoothed +
                  (at - before) * (points[before + 1].smoothed - points[before].smoothed);
    double share = (loss - plot->bottom) / (plot->top - plot->bottom);
    return (int)lround(fmin(fmax(share * (PLOT_ROWS - 1), 0), PLOT_ROWS));
}

// A loss that blows up would flatten the rest, so the plot ends somewhat above the first.
static Plot plot_of(const RangeTest *test) {
    int width = stdout_width();
    Plot plot = {test, .bottom = INFINITY, .top = -INFINITY,
                 .columns =
                     width ? (int)max_i64(min_i64(width - MARGIN - 4, MOST_COLUMNS), LEAST_COLUMNS)
                           : MOST_COLUMNS};
    const RangePoint *points = test->points.items;
    for (; plot.count < test->points.count && isfinite(points[plot.count].smoothed); plot.count++) {
        plot.bottom = fmin(plot.bottom, points[plot.count].smoothed);
        plot.top = fmax(plot.top, points[plot.count].smoothed);
    }
    double first = points->smoothed;
    if (test->verdict != RANGE_DIVERGES_AT_ONCE)
        plot.top = fmin(plot.top, first + fmax(0.3 * (first - plot.bottom), 0.05 * fabs(first)));
    if (plot.top <= plot.bottom) plot.top = plot.bottom + 1;
    return plot;
}

// The powers of ten, or the two ends where there are too few of those.
static void print_rates(const Plot *plot) {
    double low = plot->test->points.items->lr, high = plot->test->points.items[plot->count - 1].lr;
    bool has_decades = high / low >= 100;
    int printed = 0;
    for (int i = 0;; i++) {
        double lr = has_decades ? pow(10, ceil(log10(low) - 1e-9) + i) : i ? high : low;
        if (has_decades ? lr > high * 1.0001 : i == 2) break;
        char label[16];
        int length = snprintf(label, sizeof label, "%.3g", lr);
        int start = MARGIN + 1 + column_of(plot, lr) - length / 2;
        if (start > printed) printed += printf("%*s%s", start - printed, "", label);
    }
    puts("  lr");
}

static void print_plot(const RangeTest *test) {
    static const char *const marks[2][5] = {{"*", ":", "|", "+", "-"}, {"•", "┊", "│", "└", "─"}};
    const char *const *mark = marks[terminal_is_unicode()];
    Plot plot = plot_of(test);
    if (plot.count < 2) return;
    int suggested = test->suggestion ? column_of(&plot, test->suggestion) : -1;
    printf("%*s\n", MARGIN - 1, "loss");
    for (int row = PLOT_ROWS - 1; row >= 0; row--) {
        if (row % 4 == 0 || row == PLOT_ROWS - 1)
            printf("%*.4g %s", MARGIN - 1,
                   plot.bottom + (plot.top - plot.bottom) * row / (PLOT_ROWS - 1), mark[2]);
        else
            printf("%*s%s", MARGIN, "", mark[2]);
        for (int column = 0, blanks = 0; column < plot.columns; column++) {
            int height = height_at(&plot, column), before = height_at(&plot, column - (column > 0));
            bool is_on_curve = row == height || (row - height) * (row - before) < 0;
            if (is_on_curve || column == suggested) printf("%*s%s", blanks, "", mark[!is_on_curve]);
            blanks = is_on_curve || column == suggested ? 0 : blanks + 1;
        }
        puts("");
    }
    printf("%*s%s", MARGIN, "", mark[3]);
    for (int column = 0; column < plot.columns; column++)
        fputs(mark[4], stdout);
    puts("");
    print_rates(&plot);
    puts("");
}

static void print_verdict(const RangeTest *test, const char *override) {
    double last = test->points.items[test->points.count - 1].lr;
    if (test->verdict == RANGE_FOUND) {
        printf("the loss falls fastest at %.2g and stays low up to %.2g", test->steepest,
               test->limit);
        if (test->has_diverged) printf("; it has diverged by %.2g", last);
        printf("\nsuggestion: %s\n", override);
    } else if (test->verdict == RANGE_DIVERGES_AT_ONCE && test->points.count == 1) {
        puts("no suggestion: the loss or gradient is not finite before any update; `kiln train` "
             "names the cause");
    } else if (test->verdict == RANGE_DIVERGES_AT_ONCE) {
        printf("no suggestion: the loss diverges at once; try --lr-range=%g:%g\n", test->low / 1e4,
               test->low);
    } else if (test->verdict == RANGE_STILL_FALLS) {
        printf("no suggestion: the loss still falls at %g; try --lr-range=%g:%g\n", test->high,
               test->low, test->high * 100);
    } else {
        printf("no suggestion: the loss falls by no more than its noise %s %.2g; try %s\n",
               test->has_diverged ? "before it diverges at" : "up to", last,
               test->has_diverged ? "more --steps, or a larger batch_size"
                                  : "higher rates, or more --steps");
    }
}

static json_t *rate_or_null(double rate) {
    return rate ? json_real(rate) : json_null();
}

static json_t *test_to_json(const RangeTest *test, const char *override) {
    json_t *points = json_array();
    for (int i = 0; i < test->points.count; i++) {
        RangePoint point = test->points.items[i];
        json_array_append_new(points, json_pack("{s:f, s:o, s:o}", "lr", point.lr, "loss",
                                                json_from_number(point.loss), "smoothed",
                                                json_from_number(point.smoothed)));
    }
    return json_pack("{s:s, s:o, s:o, s:o, s:o, s:b, s:o}", "verdict", verdict_names[test->verdict],
                     "suggestion", rate_or_null(test->suggestion), "override",
                     json_from_text(override), "steepest", rate_or_null(test->steepest), "limit",
                     rate_or_null(test->limit), "diverged", test->has_diverged, "points", points);
}

bool check_lr(const Invocation *call, const Setup *setup, RangeTest *test, Error *error) {
    Arena *arena = call->arena;
    const char *key = lr_range_key(arena, setup);
    if (!lr_range_run(setup, test, error)) return false;
    lr_range_judge(test);
    const char *override =
        test->suggestion ? str_format(arena, "%s=%g", key, test->suggestion) : NULL;
    if (option_given(call, "json")) {
        print_json(arena, json_own(arena, test_to_json(test, override)));
        return true;
    }
    print_plot(test);
    print_verdict(test, override ? shell_word(arena, override) : NULL);
    return true;
}
