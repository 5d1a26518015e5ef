// Gives each kind of entry the form that W&B's client gives it.
#include "core/loggers/wandb/lines.h"

#include "core/base/system.h"
#include "core/formats/sha256.h"

#include <ctype.h>
#include <math.h>

// A row is the last thing that a step logs, unless its checkpoint does.
static const double seconds_to_settle = 5;
static const double date_precision = 1e-3;

static const struct {
    const char *type, *folder, *extension;
} media[ENTRY_KINDS] = {
    [ENTRY_IMAGE] = {"image-file", "images", "png"},
    [ENTRY_TEXT] = {"html-file", "html", "html"},
    [ENTRY_POINTS] = {"object3D-file", "object3D", "pts.json"},
};

// The names for which W&B has charts.
static const struct {
    const char *own, *name;
    double scale;
} gauges[] = {
    {"cpu_percent", "cpu", 1},
    {"memory_mib", "proc.memory.rssMB", 1},
    {"gpu_percent", "gpu.0.gpu", 1},
    {"gpu_memory_mib", "gpu.0.memoryAllocatedBytes", 1 << 20},
};

static Bytes as_page(Arena *arena, Bytes text) {
    Text page = {.arena = arena};
    text_append(&page, "<meta charset=utf-8><style>pre { white-space: pre-wrap }</style><pre>");
    for (const char *c = (const char *)text.data; c < (const char *)text.data + text.size; c++) {
        const char *entity = *c == '&' ? "&amp;" : *c == '<' ? "&lt;" : *c == '>' ? "&gt;" : NULL;
        text_append_n(&page, entity ? entity : c, entity ? strlen(entity) : 1);
    }
    text_append(&page, "</pre>");
    return (Bytes){(const uint8_t *)page.data, page.length};
}

// A slash makes a folder, where it follows a letter or digit.
static const char *key_in_path(Arena *arena, const char *key) {
    char *name = str_format(arena, "%.200s", key);
    for (char *c = name; *c; c++) {
        bool is_folder = *c == '/' && c > name && isalnum((unsigned char)c[-1]);
        if (!is_folder && !isalnum((unsigned char)*c) && !strchr(".-", *c)) *c = '_';
    }
    return name;
}

// NULL if the file cannot be read.
static json_t *add_file(Arena *arena, const char *folder, const LogEntry *entry, int64_t number,
                        WandbFiles *files) {
    Bytes bytes;
    if (!file_read(arena, path_join(arena, folder, entry->file), &bytes, &(Error){0})) return NULL;
    if (entry->kind == ENTRY_TEXT) bytes = as_page(arena, bytes);
    ShortText hash = sha256_of(bytes);
    const char *name = str_format(arena, "media/%s/%s_%lld_%.20s.%s", media[entry->kind].folder,
                                  key_in_path(arena, entry->key), (long long)number, hash.text,
                                  media[entry->kind].extension);
    PUSH(arena, files, (WandbFile){name, bytes});
    json_t *value = json_pack("{s:s, s:s, s:s, s:I}", "_type", media[entry->kind].type, "path",
                              name, "sha256", hash.text, "size", (json_int_t)bytes.size);
    if (entry->kind == ENTRY_IMAGE)
        json_object_update_new(value, json_pack("{s:s, s:i, s:i}", "format", "png", "width",
                                                entry->image.width, "height", entry->image.height));
    return value;
}

static json_t *histogram_value(const Histogram *histogram) {
    json_t *counts = json_array(), *edges = json_array();
    for (int i = 0; i <= HISTOGRAM_BINS; i++) {
        if (i < HISTOGRAM_BINS) json_array_append_new(counts, json_integer(histogram->counts[i]));
        json_array_append_new(edges, json_from_number(histogram_edge(histogram, i)));
    }
    return json_pack("{s:s, s:o, s:o}", "_type", "histogram", "values", counts, "bins", edges);
}

static void set_times(json_t *values, const LogEntry *entry) {
    json_object_set_new(values, "_timestamp", json_real(entry->date));
    json_object_set_new(values, "_runtime", json_real(entry->time));
}

static void add_entry(Arena *arena, const char *folder, const LogEntry *entry, int64_t number,
                      Line *line) {
    row_to_json(entry->scalars, line->values);
    if (entry->key)
        json_object_set_new(line->values, entry->key,
                            entry->kind == ENTRY_HISTOGRAM
                                ? histogram_value(&entry->histogram)
                                : add_file(arena, folder, entry, number, &line->files));
    json_object_set_new(line->values, "step", json_integer(entry->step));
    json_object_set_new(line->values, "epoch", json_integer(entry->epoch));
    json_object_set_new(line->values, "_step", json_integer(number));
    if (entry->date >= json_number_value(json_object_get(line->values, "_timestamp")))
        set_times(line->values, entry);
}

bool is_of_history(const LogEntry *entry) {
    return entry->kind != ENTRY_SYSTEM && entry->kind != ENTRY_NOTE;
}

static void advance(Lines *lines) {
    do
        lines->next = journal_next(lines->reader);
    while (lines->next && !is_of_history(lines->next));
}

Lines lines_open(Arena *arena, const char *folder, JournalPlace from, bool has_ended) {
    Lines lines = {folder, journal_read(arena, folder, from), has_ended, from};
    advance(&lines);
    return lines;
}

bool lines_next(Lines *lines, Arena *arena, int64_t number, Line *line) {
    if (!lines->next) return false;
    *line = (Line){json_own(arena, json_object())};
    JournalPlace end = lines->place;
    double row_date = INFINITY;
    for (int64_t step = lines->next->step; lines->next && lines->next->step == step;
         advance(lines)) {
        add_entry(arena, lines->folder, lines->next, number, line);
        if (lines->next->kind == ENTRY_SCALARS) row_date = lines->next->date;
        end = journal_place(lines->reader);
    }
    if (!lines->next && !lines->has_ended && system_date() < row_date + seconds_to_settle)
        return false;
    lines->place = end;
    return true;
}

json_t *line_of_system(Arena *arena, const LogEntry *entry) {
    json_t *values = json_own(arena, json_pack("{s:b}", "_wandb", true));
    for (int i = 0; i < entry->scalars.count; i++) {
        Scalar use = {path_name(entry->scalars.items[i].key), entry->scalars.items[i].value};
        for (int j = 0; j < COUNT_OF(gauges); j++)
            if (str_equal(use.key, gauges[j].own))
                use = (Scalar){gauges[j].name, use.value * gauges[j].scale};
        json_object_set_new(values, str_format(arena, "system.%s", use.key),
                            json_from_number(use.value));
    }
    set_times(values, entry);
    return values;
}

// Outside strings alone.
static const char *swap_word(Arena *arena, const char *json, const char *word, const char *other) {
    if (!strstr(json, word)) return json;
    Text swapped = {.arena = arena};
    for (bool is_quoted = false; *json;) {
        if (!is_quoted && str_starts_with(json, word)) {
            text_append(&swapped, other);
            json += strlen(word);
            continue;
        }
        size_t length = 1 + (*json == '\\' && json[1]);
        is_quoted ^= *json == '"';
        text_append_n(&swapped, json, length);
        json += length;
    }
    return swapped.data;
}

const char *line_format(Arena *arena, const json_t *values) {
    return swap_word(arena, json_line(arena, values), "null", "NaN");
}

json_t *line_parse(Arena *arena, const char *text) {
    if (!text) return NULL;
    json_t *values = json_own(arena, json_loads(swap_word(arena, text, "NaN", "null"), 0, NULL));
    return json_is_object(values) ? values : NULL;
}

static bool depends_on_clock(const char *key) {
    return key[0] == '_' || str_ends_with(key, "_per_sec") || str_equal(key, "mfu");
}

// The server may hand a line back with its keys in another order, and its numbers spelled anew.
Mark mark_of(const json_t *values, int64_t count) {
    Arena *arena = arena_new();
    uint64_t digest = 0;
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)values, key, value) {
        if (depends_on_clock(key)) continue;
        const json_t *content = json_object_get(value, "sha256");
        if (!content) content = json_object_get(value, "values");
        digest += str_hash(content ? str_format(arena, "%s %s", key, json_line(arena, content))
                                   : str_format(arena, "%s %.9g", key, json_number_value(value)));
    }
    arena_free(arena);
    return (Mark){count, json_integer_value(json_object_get(values, "step")),
                  json_number_value(json_object_get(values, "_timestamp")),
                  (int64_t)(digest >> 11)};
}

bool mark_covers(Mark mark, const LogEntry *entry) {
    return mark.count && entry->date <= mark.date + date_precision;
}
