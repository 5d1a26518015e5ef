// Formats the progress bar and the lines of logged rows.
#include "cli/display/display.h"

#include "cli/display/table.h"
#include "cli/display/terminal.h"
#include "core/base/log.h"

#include <stdio.h>

static const double seconds_between_frames = 0.1, seconds_between_lines = 5;
enum { WIDEST_BAR = 30, NARROWEST_BAR = 6, NARROWEST_SPARKLINE = 8, BRACKETS = 3 };

static ShortText duration_text(double seconds) {
    ShortText result;
    long long whole = (long long)fmin(seconds + 0.5, 1e12);
    if (whole >= 3600)
        snprintf(result.text, sizeof result.text, "%lldh%02lldm", whole / 3600, whole / 60 % 60);
    else
        snprintf(result.text, sizeof result.text, "%lld:%02lld", whole / 60, whole % 60);
    return result;
}

static ShortText pace_text(const Display *display, const Progress *progress) {
    double rate = (double)(progress->step - display->first_step) /
                  (progress->seconds - display->first_seconds);
    ShortText pace = {0};
    if (rate > 0)
        snprintf(pace.text, sizeof pace.text, "  %.*f steps/s  %.20s left", rate < 10 ? 2 : 0, rate,
                 duration_text((double)(progress->total_steps - progress->step) / rate).text);
    return pace;
}

static int digits_of(long long count) {
    return snprintf(NULL, 0, "%lld", count);
}

static void append_bar(Text *line, const Progress *progress, int cells) {
    double done = (double)progress->step / (double)progress->total_steps;
    text_append(line, "[");
    for (int i = 0; i < cells; i++)
        text_append(line, (i + 0.5) / cells <= done ? "#" : ".");
    text_append(line, "] ");
}

// The sparkline, the epoch and the bar get what the figures leave, in that order. The figures keep
// the most room that they have needed, so that the line does not jitter.
static void draw_line(Display *display, const Progress *progress, int width) {
    Arena *arena = arena_new();
    long long epochs = progress->total_epochs, steps = progress->total_steps;
    const char *epoch = str_format(arena, "epoch %*lld/%lld ", digits_of(epochs),
                                   (long long)progress->epoch, epochs);
    const char *step =
        str_format(arena, "%*lld/%lld  ", digits_of(steps), (long long)progress->step, steps);
    const char *figures =
        str_format(arena, "loss %#.4g%s", display->loss, pace_text(display, progress).text);
    display->figures_width = (int)max_i64(display->figures_width, (int64_t)strlen(figures));
    int room = width - 1 - (int)strlen(step) - display->figures_width;
    int sparks = room > NARROWEST_SPARKLINE ? NARROWEST_SPARKLINE : 0;
    room -= sparks + 1;
    bool has_epoch = room >= (int)strlen(epoch);
    room -= has_epoch ? (int)strlen(epoch) : 0;
    int spare = room - BRACKETS - NARROWEST_BAR;
    int cells = has_epoch && spare >= 0 ? (int)min_i64(WIDEST_BAR, NARROWEST_BAR + spare / 2) : 0;
    if (sparks)
        sparks = (int)min_i64(WIDEST_SPARKLINE, sparks + room - (cells ? cells + BRACKETS : 0));

    Text line = {.arena = arena};
    if (has_epoch) text_append(&line, epoch);
    if (cells) append_bar(&line, progress, cells);
    text_append(&line, step);
    if (sparks)
        text_printf(&line, "%s ",
                    sparkline_text(&display->losses, sparks, terminal_is_unicode()).text);
    text_append(&line, figures);
    if (!sparks && line.length >= (size_t)width) line.data[width - 1] = '\0';
    terminal_show(line.data);
    arena_free(arena);
}

// An error in dollars reads better as 52119 than as 5.212e+04.
static bool is_amount(double value) {
    return fabs(value) >= 1e3 && fabs(value) < 1e9;
}

static void print_row(const Progress *progress, bool to_terminal) {
    Text text = {.arena = arena_new()};
    text_printf(&text, "epoch %lld  step %lld/%lld", (long long)progress->epoch,
                (long long)progress->step, (long long)progress->total_steps);
    for (int i = 0; i < progress->row.count; i++) {
        Scalar scalar = progress->row.items[i];
        if (str_equal(scalar.key, "samples_per_sec"))
            text_printf(&text, "  %.*f samples/s", scalar.value < 10, scalar.value);
        else if (str_equal(scalar.key, "tokens_per_sec"))
            text_printf(&text, "  %.0f tokens/s", scalar.value);
        else if (str_equal(scalar.key, "timesteps"))
            text_printf(&text, "  %.0f timesteps", scalar.value);
        else if (!is_detail_key(scalar.key))
            text_printf(&text, is_amount(scalar.value) ? "  %s %.0f" : "  %s %.4g", scalar.key,
                        scalar.value);
    }
    if (progress->best.step == progress->step) text_append(&text, "  (best)");
    if (to_terminal)
        log_info("%s", text_string(&text));
    else
        terminal_record(text_string(&text));
    arena_free(text.arena);
}

void display_step(void *context, const Progress *progress) {
    Display *display = context;
    double now = progress->seconds;
    bool first = !display->first_step, last = progress->step == progress->total_steps;
    if (first) *display = (Display){progress->step, now, .loss = NAN};
    if (first && progress->step > 1 && terminal_width())
        sparkline_add_history(&display->losses, progress->run.folder);
    sparkline_add(&display->losses, progress->step, progress->loss);
    if (!isnan(progress->loss))
        display->loss =
            isnan(display->loss) ? progress->loss : 0.95 * display->loss + 0.05 * progress->loss;

    if (progress->row.count && (progress->validated || last || !display->has_printed ||
                                now - display->printed_at >= seconds_between_lines)) {
        print_row(progress, progress->validated || last || !terminal_width());
        display->printed_at = now;
        display->has_printed = true;
    }
    if (!first && now - display->drawn_at < seconds_between_frames) return;
    display->drawn_at = now;
    int width = terminal_width();
    if (width) draw_line(display, progress, width);
}
