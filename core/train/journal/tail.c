// Walks back through the lines of a mapped file.
#include "core/train/journal/tail.h"

#include "core/train/journal/entry.h"
#include "core/train/run/run_folder.h"

enum { LONGEST_SEARCH = 16 << 20 }; // for a key, in bytes

Bytes journal_map(Arena *arena, const char *folder, const char *name, Error *error) {
    Bytes bytes = {0};
    const char *path = folder ? path_join(arena, folder, name) : NULL;
    if (path && path_is_file(path)) file_map(arena, path, &bytes, error);
    return bytes;
}

Bytes journal_line_at(Bytes file, size_t at) {
    const uint8_t *before = memrchr(file.data, '\n', at), *start = before ? before + 1 : file.data;
    const uint8_t *end = memchr(file.data + at, '\n', file.size - at);
    return (Bytes){start, (size_t)((end ? end + 1 : file.data + file.size) - start)};
}

json_t *journal_parse(Arena *arena, Bytes line) {
    if (line.size > LONGEST_JOURNAL_LINE) return NULL;
    if (line.size > FILE_STRETCH && !json_check_size(line, NEW(arena, Error))) return NULL;
    return json_own(arena, json_loadb((const char *)line.data, line.size, 0, NULL));
}

// A new reference; NULL if the row is damaged or later.
static json_t *row_if_up_to(Bytes line, int64_t step) {
    Arena *arena = arena_new();
    json_t *row = journal_parse(arena, line);
    LogEntry entry;
    row = log_entry_from_json(arena, row, true, &entry) && entry.step <= step ? json_incref(row)
                                                                              : NULL;
    if (row)
        json_object_update_existing_new(row, json_pack("{s:I, s:I}", "step", (json_int_t)entry.step,
                                                       "epoch", (json_int_t)entry.epoch));
    arena_free(arena);
    return row;
}

// With a key, the last such row that has it.
static json_t *find_row(Arena *arena, const char *folder, int64_t step, const char *key) {
    Arena *scratch = arena_new();
    Bytes rows = journal_map(scratch, folder, RUN_METRICS, &(Error){0}), line;
    json_t *row = NULL;
    for (size_t end = rows.size; end && !row && !(key && rows.size - end > LONGEST_SEARCH);
         end -= line.size) {
        line = journal_line_at(rows, end - 1);
        if (key && !memmem(line.data, line.size, key, strlen(key))) continue;
        row = row_if_up_to(line, step);
        if (!key || json_object_get(row, key)) continue;
        json_decref(row);
        row = NULL;
    }
    arena_free(scratch);
    return json_own(arena, row);
}

json_t *journal_row_up_to(Arena *arena, const char *folder, int64_t step) {
    return find_row(arena, folder, step, NULL);
}

json_t *journal_last_value(Arena *arena, const char *folder, const char *key) {
    return json_object_get(find_row(arena, folder, INT64_MAX, key), key);
}
