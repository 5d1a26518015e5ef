// Converts entries to and from their lines and files.
#include "core/train/journal/entry.h"

#include <ctype.h>
#include <math.h>

#define SAMPLES "samples/"

enum { RECORDS_FORMAT_VERSION = 1, LONGEST_KEY_IN_NAME = 120 };

// Some centuries, and far less than would overflow in a sum.
static const double most_seconds = 1e11;

static const struct {
    const char *name, *extension;
} kinds[ENTRY_KINDS] = {
    [ENTRY_SCALARS] = {"scalars"},
    [ENTRY_SYSTEM] = {"system"},
    [ENTRY_IMAGE] = {"image", "png"},
    [ENTRY_TEXT] = {"text", "txt"},
    [ENTRY_POINTS] = {"points", "pts.json"},
    [ENTRY_HISTOGRAM] = {"histogram"},
    [ENTRY_NOTE] = {"note"},
    [ENTRY_START] = {"start"},
};

LogEntry log_entry_copy(Arena *arena, const LogEntry *entry) {
    LogEntry copy = *entry;
    copy.scalars = (Row){0};
    for (int i = 0; i < entry->scalars.count; i++)
        PUSH(arena, &copy.scalars,
             (Scalar){str_copy(arena, entry->scalars.items[i].key), entry->scalars.items[i].value});
    if (entry->key) copy.key = str_copy(arena, entry->key);
    if (entry->text) copy.text = str_copy(arena, entry->text);
    Image image = entry->image;
    if (image.pixels)
        copy.image.pixels =
            arena_copy(arena, image.pixels,
                       (size_t)image.height * (size_t)image.width * (size_t)image.channels);
    if (entry->points.data)
        copy.points.data =
            arena_copy(arena, entry->points.data, (size_t)array_bytes(entry->points));
    return copy;
}

bool log_entry_has_file(const LogEntry *entry) {
    return kinds[entry->kind].extension;
}

// A key that cannot be told from its name any more is followed by its hash.
static const char *file_name(Arena *arena, const LogEntry *entry) {
    const char *key = entry->key + (str_starts_with(entry->key, SAMPLES) ? strlen(SAMPLES) : 0);
    char *name = str_format(arena, "%.*s", LONGEST_KEY_IN_NAME, key);
    bool is_changed = !str_equal(name, key);
    for (char *c = name; *c; c++) {
        if (isalnum((unsigned char)*c) || strchr("._", *c)) continue;
        is_changed |= *c != '/';
        *c = '-';
    }
    return str_format(arena, SAMPLES "step-%06lld-%s%s.%s", (long long)entry->step, name,
                      is_changed ? str_format(arena, "-%08x", (uint32_t)str_hash(key)) : "",
                      kinds[entry->kind].extension);
}

static const char *points_text(Arena *arena, Array points) {
    Text text = {.arena = arena};
    const float *values = points.data;
    text_append(&text, "[");
    for (int64_t i = 0; i < shape_count(points.shape); i++)
        text_printf(&text, "%s%.6g%s",
                    i % POINT_SIZE ? ","
                    : i            ? ",["
                                   : "[",
                    isfinite(values[i]) ? values[i] : 0, (i + 1) % POINT_SIZE ? "" : "]");
    text_append(&text, "]\n");
    return text_string(&text);
}

bool log_entry_write_file(Arena *arena, LogEntry *entry, const char *folder, Error *error) {
    entry->file = file_name(arena, entry);
    const char *path = path_join(arena, folder, entry->file);
    if (!folder_make(path_parent(arena, path), error)) return false;
    if (entry->kind == ENTRY_IMAGE) return image_write_png(path, entry->image, error);
    const char *text = entry->kind == ENTRY_TEXT ? entry->text : points_text(arena, entry->points);
    return file_write(path, text, strlen(text), error);
}

json_t *log_entry_to_json(Arena *arena, const LogEntry *entry) {
    json_t *json = json_own(arena, json_pack("{s:I, s:I, s:f}", "step", (json_int_t)entry->step,
                                             "epoch", (json_int_t)entry->epoch, "time",
                                             round(entry->time * 1e6) / 1e6));
    if (entry->kind != ENTRY_SCALARS)
        json_object_set_new(json, "kind", json_string(kinds[entry->kind].name));
    row_to_json(entry->scalars, json);
    if (entry->key) json_object_set_new(json, "key", json_from_text(entry->key));
    if (entry->file) json_object_set_new(json, "file", json_string(entry->file));
    if (entry->kind == ENTRY_IMAGE)
        json_object_update_new(json,
                               json_pack("{s:i, s:i, s:i}", "height", entry->image.height, "width",
                                         entry->image.width, "channels", entry->image.channels));
    if (entry->kind == ENTRY_HISTOGRAM)
        json_object_update_new(json, histogram_to_json(&entry->histogram));
    if (entry->kind == ENTRY_NOTE) json_object_set_new(json, "text", json_from_text(entry->text));
    if (entry->kind == ENTRY_START)
        json_object_update_new(json, json_pack("{s:f, s:i}", "date", entry->date, "format_version",
                                               RECORDS_FORMAT_VERSION));
    return json;
}

static Row scalars_in(Arena *arena, const json_t *json) {
    Row row = {0};
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)json, key, value) {
        if ((json_is_number(value) || json_is_null(value)) && !str_equal(key, "step") &&
            !str_equal(key, "epoch") && !str_equal(key, "time"))
            PUSH(arena, &row,
                 (Scalar){str_copy(arena, key),
                          json_is_null(value) ? NAN : json_number_value(value)});
    }
    return row;
}

static const char *text_in(Arena *arena, const json_t *json, const char *key) {
    const char *text = json_string_value(json_object_get(json, key));
    return text ? str_copy(arena, text) : NULL;
}

static int size_in(const json_t *json, const char *key) {
    return (int)fmax(0, fmin(json_number_value(json_object_get(json, key)), INT32_MAX));
}

// A tool that has rewritten the file may have spelled it 20.0.
static int64_t count_in(const json_t *json, const char *key) {
    const json_t *value = json_object_get(json, key);
    double count = json_is_number(value) ? json_number_value(value) : -1;
    return count >= 0 && count <= 0x1p53 && count == floor(count) ? (int64_t)count : -1;
}

int64_t log_step_in(const json_t *json) {
    return count_in(json, "step");
}

// -1 if it is out of bounds, and 0 if there is none.
static double seconds_in(const json_t *json, const char *key) {
    double seconds = json_number_value(json_object_get(json, key));
    return seconds >= 0 && seconds <= most_seconds ? seconds : -1;
}

bool log_entry_from_json(Arena *arena, const json_t *json, bool is_row, LogEntry *entry) {
    const char *name = json_string_value(json_object_get(json, "kind"));
    EntryKind kind = is_row ? ENTRY_SCALARS : ENTRY_SYSTEM;
    while (!is_row && kind < ENTRY_KINDS && !(name && str_equal(name, kinds[kind].name)))
        kind++;
    *entry =
        (LogEntry){kind, log_step_in(json), max_i64(count_in(json, "epoch"), 0),
                   seconds_in(json, "time"), kind == ENTRY_START ? seconds_in(json, "date") : 0};
    if (kind == ENTRY_KINDS || entry->step < is_row || entry->time < 0 || entry->date < 0)
        return false;
    if (kind == ENTRY_SCALARS || kind == ENTRY_SYSTEM) entry->scalars = scalars_in(arena, json);
    if (kind == ENTRY_NOTE) return (entry->text = text_in(arena, json, "text"));
    if (kind != ENTRY_HISTOGRAM && !log_entry_has_file(entry)) return true;

    if (!(entry->key = text_in(arena, json, "key"))) return false;
    if (kind == ENTRY_HISTOGRAM) return histogram_from_json(json, &entry->histogram);
    entry->image =
        (Image){size_in(json, "height"), size_in(json, "width"), size_in(json, "channels")};
    entry->file = text_in(arena, json, "file");
    return entry->file && str_starts_with(entry->file, SAMPLES) &&
           !strchr(entry->file + strlen(SAMPLES), '/');
}
