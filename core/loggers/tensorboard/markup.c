// Writes texts and profiles in the few tags that TensorBoard lets through.
#include "core/loggers/tensorboard/markup.h"

#include "core/base/utf8.h"

#include <stdlib.h>

enum { MOST_ROWS = 30 };

// Markdown looks for fences before it looks for HTML, so no line end may be left.
static const char *const escapes[UINT8_MAX + 1] = {
    ['<'] = "&lt;", ['>'] = "&gt;",    ['&'] = "&amp;", ['\n'] = "<br>",
    ['\r'] = "",    ['\t'] = "&emsp;", ['\0'] = "",
};

// A <pre> would keep the spaces by itself, but would not wrap long lines.
static void add_escaped(Text *html, Bytes text) {
    for (const uint8_t *c = text.data; c < text.data + text.size; c++) {
        if (*c == ' ' && (c == text.data || c[-1] == ' ' || c[-1] == '\n'))
            text_append(html, "&nbsp;");
        else if (escapes[*c])
            text_append(html, escapes[*c]);
        else
            text_append_n(html, (const char *)c, 1);
    }
}

const char *markup_of_text(Arena *arena, Bytes text) {
    Text html = {.arena = arena};
    text_append(&html, "<p><code>");
    add_escaped(&html, text);
    text_append(&html, "</code></p>");
    return html.data;
}

// With no `scale` it holds words.
typedef struct {
    const char *heading, *key;
    double scale;
    int decimals;
} Column;

static const Column columns[] = {
    {"kernel", "kernel"},
    {"layer", "layer"},
    {"type", "type"},
    {"stage", "stage"},
    {"ms", "seconds", 1e3, 3},
    {"% step", "share_of_step", 100, 1},
    {"GFLOP/s", "flops_per_sec", 1e-9, 1},
    {"GB/s", "bytes_per_sec", 1e-9, 1},
    {"shapes", "shapes"},
};

static double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static void add_words(Text *html, const json_t *object, const char *key) {
    const char *words = json_string_value(json_object_get(object, key));
    if (words) add_escaped(html, bytes_of_text(*words ? words : "model"));
}

static void add_cell(Text *html, const json_t *row, Column column) {
    double figure = number_at(row, column.key) * column.scale;
    text_append(html, "<td>");
    if (figure > 0) text_printf(html, "%.*f", column.decimals, figure);
    if (!column.scale) add_words(html, row, column.key);
    text_append(html, "</td>");
}

static int slowest_first(const void *first, const void *second) {
    double a = number_at(*(json_t *const *)first, "seconds");
    double b = number_at(*(json_t *const *)second, "seconds");
    return (a < b) - (a > b);
}

// It has the columns that its rows have keys for.
static void add_table(Text *html, const json_t *report, const char *name) {
    const json_t *table = json_object_get(report, name);
    size_t count = json_array_size(table), shown = count < MOST_ROWS ? count : MOST_ROWS;
    if (!count) return;
    const json_t **rows = NEW_ARRAY(html->arena, const json_t *, count);
    for (size_t i = 0; i < count; i++)
        rows[i] = json_array_get(table, i);
    qsort(rows, count, sizeof(json_t *), slowest_first);

    text_printf(html, "<h3>%s", name);
    if (shown < count) text_printf(html, ": the slowest %zu of %zu", shown, count);
    text_append(html, "</h3><table><thead><tr>");
    for (int c = 0; c < COUNT_OF(columns); c++)
        if (json_object_get(rows[0], columns[c].key))
            text_printf(html, "<th>%s</th>", columns[c].heading);
    text_append(html, "</tr></thead><tbody>");
    for (size_t i = 0; i < shown; i++) {
        text_append(html, "<tr>");
        for (int c = 0; c < COUNT_OF(columns); c++)
            if (json_object_get(rows[0], columns[c].key)) add_cell(html, rows[i], columns[c]);
        text_append(html, "</tr>");
    }
    text_append(html, "</tbody></table>");
}

const char *markup_of_profile(Arena *arena, const json_t *report) {
    Text html = {.arena = arena};
    text_printf(&html, "<p>Steps %.0f to %.0f on ", number_at(report, "first_step"),
                number_at(report, "last_step"));
    add_words(&html, report, "device");
    text_printf(&html, ": %.3f ms per step, %.1f samples/s</p>",
                1e3 * number_at(json_object_get(report, "step"), "seconds"),
                number_at(report, "samples_per_sec"));
    add_table(&html, report, "stages");
    add_table(&html, report, "layers");
    add_table(&html, report, "kernels");
    return html.data;
}
