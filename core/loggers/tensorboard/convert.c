// Reads the files of a run, and picks the record that shows each.
#include "core/loggers/tensorboard/convert.h"

#include "core/base/utf8.h"
#include "core/config/yaml.h"
#include "core/loggers/tensorboard/markup.h"
#include "core/loggers/tensorboard/model_graph.h"
#include "core/train/journal/tail.h"
#include "core/train/profiler.h"
#include "core/train/run/summary.h"

#include <stdlib.h>
#include <sys/stat.h>

// Whether the folder holds a file of that type under the name, and no link to one.
static bool is_own(Arena *arena, const char *folder, const char *name, mode_t type) {
    struct stat status;
    return lstat(path_join(arena, folder, name), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

// No data if it cannot be read.
static Bytes read_file(Arena *arena, const char *folder, const char *name) {
    Bytes bytes;
    bool is_read = is_own(arena, folder, name, S_IFREG) &&
                   file_read(arena, path_join(arena, folder, name), &bytes, &(Error){0});
    return is_read ? bytes : (Bytes){0};
}

static json_t *parse(Arena *arena, Bytes bytes) {
    return bytes.data ? json_parse(arena, bytes, "", &(Error){0}) : NULL;
}

void convert_setup(Text *out, const char *folder, double date) {
    Arena *arena = arena_new();
    events_add_start(out, date);
    Bytes yaml = read_file(arena, folder, RUN_CONFIG);
    Value *config =
        yaml.data ? yaml_parse(arena, RUN_CONFIG, (const char *)yaml.data, &(Error){0}) : NULL;
    if (value_is(config, VALUE_MAP)) {
        value_remove(config, "run_dir"); // it would differ in every row, and names the row already
        events_add_hyperparameters(out, date, config);
    }
    const Diagram *diagram = diagram_read(arena, folder);
    if (diagram) model_graph_add(out, date, diagram);
    arena_free(arena);
}

static void add_histogram(Text *out, Stamp at, const char *tag, const Histogram *histogram) {
    double edges[HISTOGRAM_BINS], counts[HISTOGRAM_BINS];
    for (int i = 0; i < HISTOGRAM_BINS; i++) {
        edges[i] = histogram_edge(histogram, i + 1);
        counts[i] = (double)histogram->counts[i];
    }
    events_add_histogram(out, at, tag,
                         (EventHistogram){histogram->min, histogram->max, (double)histogram->count,
                                          histogram->sum, histogram->sum_of_squares, HISTOGRAM_BINS,
                                          edges, counts});
}

static void add_points(Arena *arena, Text *out, Stamp at, const char *tag, const json_t *points) {
    size_t count = json_array_size(points);
    float *positions = NEW_ARRAY(arena, float, 3 * count);
    uint8_t *colours = NEW_ARRAY(arena, uint8_t, 3 * count);
    for (size_t i = 0; i < 3 * count; i++) {
        const json_t *point = json_array_get(points, i / 3);
        if (json_array_size(point) != POINT_SIZE) return;
        positions[i] = (float)json_number_value(json_array_get(point, i % 3));
        double colour = json_number_value(json_array_get(point, 3 + i % 3));
        colours[i] = (uint8_t)lround(fmin(fmax(colour, 0), 255));
    }
    if (count) events_add_points(out, at, tag, (EventPoints){(int64_t)count, positions, colours});
}

static void add_sample(Text *out, Stamp at, const char *folder, const LogEntry *entry) {
    Arena *arena = arena_new();
    Bytes bytes = read_file(arena, folder, entry->file);
    if (bytes.data && entry->kind == ENTRY_IMAGE)
        events_add_image(out, at, entry->key, entry->image, bytes);
    if (bytes.data && entry->kind == ENTRY_TEXT)
        events_add_text(out, at, entry->key, markup_of_text(arena, bytes));
    if (entry->kind == ENTRY_POINTS) add_points(arena, out, at, entry->key, parse(arena, bytes));
    arena_free(arena);
}

static void add_note(Text *out, Stamp at, const char *text) {
    Arena *arena = arena_new();
    events_add_text(out, at, "notes", markup_of_text(arena, bytes_of_text(text)));
    arena_free(arena);
}

void convert_entry(Text *out, const char *folder, const LogEntry *entry) {
    Stamp at = {entry->date, entry->step};
    for (int i = 0; i < entry->scalars.count; i++)
        events_add_scalar(out, at, entry->scalars.items[i].key, entry->scalars.items[i].value);
    if (entry->kind == ENTRY_SCALARS) events_add_scalar(out, at, "epoch", (double)entry->epoch);
    if (entry->kind == ENTRY_HISTOGRAM) add_histogram(out, at, entry->key, &entry->histogram);
    if (entry->kind == ENTRY_NOTE) add_note(out, at, entry->text);
    if (log_entry_has_file(entry)) add_sample(out, at, folder, entry);
}

// The LAST of steps-FIRST-LAST.json; 0 for any other name.
static int64_t last_step_named(const char *name) {
    const char *dash = strrchr(name, '-');
    char *rest = NULL;
    int64_t step = str_starts_with(name, "steps-") ? strtoll(dash + 1, &rest, 10) : 0;
    return rest && str_equal(rest, ".json") ? step : 0;
}

static int by_last_step(const void *first, const void *second) {
    int64_t a = last_step_named(*(char *const *)first), b = last_step_named(*(char *const *)second);
    return (a > b) - (a < b);
}

// One that lies ahead was left by a process that was killed, and may yet be replaced.
void convert_profiles(Text *out, const char *folder, int64_t *done, Stamp now) {
    Arena *arena = arena_new();
    const char *reports = path_join(arena, folder, RUN_PROFILES);
    StringList names = is_own(arena, folder, RUN_PROFILES, S_IFDIR) ? folder_list(arena, reports)
                                                                    : (StringList){0};
    if (names.count) qsort(names.items, (size_t)names.count, sizeof(char *), by_last_step);
    for (int i = 0; i < names.count; i++) {
        int64_t step = last_step_named(names.items[i]);
        if (step <= *done || step > now.step) continue;
        Arena *own = arena_new();
        const json_t *report = parse(own, read_file(own, reports, names.items[i]));
        if (json_is_object(report))
            events_add_text(out, (Stamp){now.date, step}, "profile",
                            markup_of_profile(own, report));
        arena_free(own);
        *done = step;
    }
    arena_free(arena);
}

// The table of hyperparameters shows each curve's last value. These give it the best checkpoint's.
static void add_best(Text *out, const char *folder, const json_t *best, double date) {
    Stamp at = {date, json_integer_value(json_object_get(best, "step"))};
    const char *monitor = json_string_value(json_object_get(best, "monitor")), *key;
    if (!monitor) return;
    json_t *row = journal_row_up_to(out->arena, folder, at.step), *value;
    json_object_foreach(row, key, value) {
        if (json_is_number(value) && (str_starts_with(key, "val/") || str_equal(key, monitor)))
            events_add_scalar(out, at, str_format(out->arena, "best/%s", key),
                              json_number_value(value));
    }
}

// A stopped run gets no outcome, since an open TensorBoard would keep that one after the resume.
void convert_summary(Text *out, const char *folder, const json_t *summary, Stamp end) {
    const char *key;
    json_t *value;
    add_best(out, folder, json_object_get(summary, "best"), end.date);
    json_object_foreach(json_object_get(summary, "test"), key, value) {
        events_add_scalar(out, end, key, json_is_number(value) ? json_number_value(value) : NAN);
    }
    RunStatus status = summary_status(folder);
    if (status == RUN_FINISHED || status == RUN_FAILED)
        events_add_outcome(out, end, status == RUN_FINISHED);
}
