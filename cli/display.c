// Formats the progress bar and the lines of logged rows.
#include "cli/display.h"

#include "cli/terminal.h"
#include "core/base/log.h"

#include <stdio.h>

static const double seconds_between_frames = 0.1, seconds_between_lines = 5;
enum { WIDEST_BAR = 30, NARROWEST_BAR = 6 };

static ShortText duration_text(double seconds) {
    ShortText result;
    long long whole = (long long)fmin(seconds + 0.5, 1e12);
    if (whole >= 3600)
        snprintf(result.text, sizeof result.text, "%lldh%02lldm", whole / 3600, whole / 60 % 60);
    else
        snprintf(result.text, sizeof result.text, "%lld:%02lld", whole / 60, whole % 60);
    return result;
}

static void draw_bar(const Display *display, const Progress *progress, int width) {
    double rate = (double)(progress->step - display->first_step) /
                  (progress->seconds - display->first_seconds);
    char left[96], right[256], bar[WIDEST_BAR + 1] = "", line[400];
    int used = snprintf(left, sizeof left, "epoch %lld/%lld", (long long)progress->epoch,
                        (long long)progress->total_epochs);
    int length = snprintf(right, sizeof right, "%lld/%lld  loss %.4g", (long long)progress->step,
                          (long long)progress->total_steps, display->loss);
    if (rate > 0)
        length +=
            snprintf(right + length, sizeof right - (size_t)length, "  %.*f steps/s  %s left",
                     rate < 10 ? 2 : 0, rate,
                     duration_text((double)(progress->total_steps - progress->step) / rate).text);
    int cells = (int)min_i64(WIDEST_BAR, width - used - length - 5);
    for (int i = 0; i < cells; i++)
        bar[i] =
            (i + 0.5) / cells <= (double)progress->step / (double)progress->total_steps ? '#' : '.';
    if (cells >= NARROWEST_BAR)
        snprintf(line, sizeof line, "%s [%s] %s", left, bar, right);
    else
        snprintf(line, sizeof line, "%.*s", width - 1, right);
    terminal_show(line);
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
        else if (!str_ends_with(scalar.key, "/grad_norm"))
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
    if (width) draw_bar(display, progress, width);
}
