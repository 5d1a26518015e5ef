// Formats the figures of a profiler's report.
#include "cli/display/profile.h"

#include "cli/display/table.h"

#include <stdio.h>

enum { WIDEST_KERNEL = 36 };

typedef struct {
    Arena *arena;
    bool passed_peak;
} Printer;

static double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static void put(json_t *line, const char *column, const char *text) {
    json_object_set_new(line, column, json_from_text(text));
}

// A figure that is 0 or null is left out, and shows as a dash.
static void put_figure(json_t *line, const char *column, double value, int decimals) {
    json_object_set_new(line, column,
                        value > 0 ? json_sprintf("%.*f", decimals, value) : json_null());
}

static void put_bytes(json_t *line, const char *column, double bytes) {
    put(line, column, bytes > 0 ? bytes_text((int64_t)bytes).text : NULL);
}

static void put_work(Printer *printer, json_t *line, const json_t *row) {
    double of_peak = number_at(row, "share_of_peak");
    printer->passed_peak |= of_peak > 1;
    put_figure(line, "ms", number_at(row, "seconds") * 1e3, 3);
    put_figure(line, "% step", number_at(row, "share_of_step") * 100, 1);
    put_figure(line, "GFLOP/s", number_at(row, "flops_per_sec") / 1e9, 1);
    put(line, "% peak",
        of_peak > 0 ? str_format(printer->arena, "%s%.0f", of_peak > 1 ? "*" : "", of_peak * 100)
                    : NULL);
    put_bytes(line, "read", number_at(row, "bytes_read"));
    put_bytes(line, "written", number_at(row, "bytes_written"));
    put_figure(line, "GB/s", number_at(row, "bytes_per_sec") / 1e9, 1);
}

enum { WORK_COLUMNS = 7 };

static const char *layer_name(const char *path) {
    return path && !path[0] ? "model" : path;
}

static void fill_stage(Printer *printer, json_t *line, const json_t *row) {
    put(line, "stage", text_at(row, "stage") ? text_at(row, "stage") : "whole step");
    put_work(printer, line, row);
}

static void fill_layer(Printer *printer, json_t *line, const json_t *row) {
    put(line, "layer", layer_name(text_at(row, "layer")));
    put(line, "type", text_at(row, "type"));
    put_figure(line, "forward", number_at(json_object_get(row, "forward"), "seconds") * 1e3, 3);
    put_figure(line, "backward", number_at(json_object_get(row, "backward"), "seconds") * 1e3, 3);
    put_work(printer, line, row);
}

// "3.1 +2 linear": the first of three layers.
static const char *owner_text(Arena *arena, const json_t *row) {
    const json_t *layers = json_object_get(row, "layers");
    size_t count = json_array_size(layers);
    StringList words = {0};
    if (count) PUSH(arena, &words, layer_name(json_string_value(json_array_get(layers, 0))));
    if (count > 1) PUSH(arena, &words, str_format(arena, "+%zu", count - 1));
    if (text_at(row, "type")) PUSH(arena, &words, text_at(row, "type"));
    return words.count ? str_join(arena, words, " ") : NULL;
}

static const char *shortened(Arena *arena, const char *kernel) {
    if (strlen(kernel) <= WIDEST_KERNEL) return kernel;
    int length = WIDEST_KERNEL - 4;
    while (length && kernel[length] != ' ')
        length--;
    return length ? str_format(arena, "%.*s ...", length, kernel) : kernel;
}

// The figures come first, since the words are long enough to wrap on a narrow terminal.
static void fill_kernel(Printer *printer, json_t *line, const json_t *row) {
    put_work(printer, line, row);
    put(line, "calls", str_format(printer->arena, "%.4g", number_at(row, "calls")));
    put(line, "stage", text_at(row, "stage"));
    put(line, "layer", owner_text(printer->arena, row));
    put(line, "kernel", shortened(printer->arena, text_at(row, "kernel")));
    put(line, "shapes", text_at(row, "shapes"));
}

typedef struct {
    const char *name; // its key in the report
    const char *title;
    void (*fill)(Printer *printer, json_t *line, const json_t *row);
    int first_figure, figures; // columns
} Table;

static const Table stage_table = {"stages", NULL, fill_stage, 1, WORK_COLUMNS};
static const Table optional_tables[] = {
    {"layers", "layers, in ms; a kernel that fuses several counts for the last", fill_layer, 2,
     WORK_COLUMNS + 2},
    {"kernels", "kernels, the slowest first", fill_kernel, 0, WORK_COLUMNS + 1},
    {"instructions", "instructions, in the order that they run", fill_kernel, 0, WORK_COLUMNS + 1},
};

// Of rows that tie, the earlier counts as the slower.
static bool is_among_slowest(const json_t *rows, size_t index, size_t limit) {
    if (limit >= json_array_size(rows)) return true;
    double seconds = number_at(json_array_get(rows, index), "seconds");
    size_t slower = 0;
    for (size_t i = 0; i < json_array_size(rows) && slower < limit; i++) {
        double other = number_at(json_array_get(rows, i), "seconds");
        slower += other > seconds || (other == seconds && i < index);
    }
    return slower < limit;
}

static void print_rows(Printer *printer, const Table *table, const json_t *rows, size_t limit) {
    json_t *lines = json_own(printer->arena, json_array()), *row;
    double rest = 0;
    size_t i;
    json_array_foreach(rows, i, row) {
        if (!is_among_slowest(rows, i, limit)) {
            rest += number_at(row, "share_of_step");
            continue;
        }
        json_t *line = json_object();
        table->fill(printer, line, row);
        json_array_append_new(lines, line);
    }
    print_figures(printer->arena, lines, table->first_figure, table->figures);
    size_t hidden = json_array_size(rows) - json_array_size(lines);
    if (hidden)
        printf("and %zu more, with %.1f%% of the step; profiler.row_limit=null shows them\n",
               hidden, rest * 100);
}

static void print_overview(Printer *printer, const json_t *report) {
    printf("\nprofile of steps %.0f to %.0f on %s, per step\n", number_at(report, "first_step"),
           number_at(report, "last_step"), text_at(report, "device"));
    json_t *rows = json_own(printer->arena, json_copy(json_object_get(report, "stages")));
    json_array_append(rows, json_object_get(report, "step"));
    print_rows(printer, &stage_table, rows, SIZE_MAX);

    const json_t *memory = json_object_get(report, "memory");
    double peak = number_at(report, "peak_flops_per_sec");
    double between = number_at(report, "seconds_between_steps");
    printf("\nspeed          %.1f samples/s\n", number_at(report, "samples_per_sec"));
    if (peak > 0) printf("measured peak  %.1f GFLOP/s\n", peak / 1e9);
    if (between > 0)
        printf("between steps  %.3f ms, for logging, validation and checkpoints\n", between * 1e3);
    printf("peak memory    %s planned, %s used so far\n",
           bytes_text((int64_t)number_at(memory, "planned_bytes")).text,
           bytes_text((int64_t)number_at(memory, "peak_bytes")).text);
}

void print_profile(const json_t *report, const ProfilerSettings *settings) {
    Printer printer = {arena_new()};
    print_overview(&printer, report);
    for (int i = 0; i < settings->tables.count; i++) {
        for (int t = 0; t < COUNT_OF(optional_tables); t++) {
            const Table *table = &optional_tables[t];
            if (!str_equal(table->name, settings->tables.items[i])) continue;
            printf("\n%s\n", table->title);
            print_rows(&printer, table, json_object_get(report, table->name),
                       settings->row_limit ? (size_t)settings->row_limit : SIZE_MAX);
        }
    }
    if (printer.passed_peak)
        puts("\n* Convolutions count the direct method's FLOPs. Winograd's method needs fewer, so "
             "it can pass the peak.");
    puts("");
    arena_free(printer.arena);
}
