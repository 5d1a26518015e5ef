// Finds where a journal's files end at a step. It reads them from their ends, so a long run costs
// no more than a short one.
#include "core/train/journal/cut.h"

#include "core/train/journal/reader.h"

#include <fcntl.h>
#include <unistd.h>

// No bytes if the file is missing.
static Bytes map_file(Arena *arena, const char *folder, const char *name, Error *error) {
    Bytes bytes = {0};
    const char *path = folder ? path_join(arena, folder, name) : NULL;
    if (path && path_is_file(path)) file_map(arena, path, &bytes, error);
    return bytes;
}

// The length up to the last line end within the first `size` bytes.
static size_t whole_lines(Bytes bytes, size_t size) {
    const uint8_t *end = size ? memrchr(bytes.data, '\n', size) : NULL;
    return end ? (size_t)(end + 1 - bytes.data) : 0;
}

// The entries before step `next` stay. So do the records of step `last`, if a signal came between
// those and its row, but not those of a process that started since.
static size_t find_cut(Bytes bytes, bool has_rows, int64_t last, int64_t next) {
    size_t cut = 0;
    for (size_t end = whole_lines(bytes, bytes.size), start; end; end = start) {
        start = whole_lines(bytes, end - 1);
        Arena *arena = arena_new();
        json_t *json =
            json_own(arena, json_loadb((char *)bytes.data + start, end - start, 0, NULL));
        LogEntry entry;
        bool is_sound = json_is_object(json) && log_entry_from_json(arena, json, has_rows, &entry);
        arena_free(arena);
        if (!is_sound) continue;
        if (entry.step < next) return cut ? cut : end;
        if (has_rows || entry.step > last || entry.kind == ENTRY_START)
            cut = 0;
        else if (!cut)
            cut = end;
    }
    return cut;
}

static bool cut_file(const char *folder, const char *source, const char *name, Milestone from,
                     Error *error) {
    Arena *arena = arena_new();
    const char *path = path_join(arena, folder, name);
    Bytes bytes = map_file(arena, source, name, error);
    size_t cut = find_cut(bytes, str_equal(name, RUN_METRICS), from.step, from.step + from.logged);
    if (cut && !path_is_same(source, folder)) {
        file_write(path, bytes.data, cut, error);
    } else if (!failed(error)) {
        int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
        if (descriptor < 0 || ftruncate(descriptor, (off_t)cut) != 0)
            fail_errno(error, ERROR_RUN, "cannot write %s", path);
        if (descriptor >= 0) close(descriptor);
    }
    arena_free(arena);
    return !failed(error);
}

static bool copy_samples(const char *folder, const char *source, int64_t last, Error *error) {
    Arena *arena = arena_new();
    JournalReader *reader = journal_read(arena, source, (JournalPlace){.rows = ROWS_PASSED_OVER});
    for (const LogEntry *entry; !failed(error) && (entry = journal_next(reader));) {
        if (!log_entry_has_file(entry) || entry->step > last) continue;
        Arena *scratch = arena_new();
        const char *path = path_join(scratch, folder, entry->file);
        Bytes bytes = map_file(scratch, source, entry->file, error);
        if (!failed(error) && folder_make(path_parent(scratch, path), error))
            file_write(path, bytes.data, bytes.size, error);
        arena_free(scratch);
    }
    arena_free(arena);
    return !failed(error);
}

bool journal_cut(const char *folder, const char *source, Milestone from, Error *error) {
    return cut_file(folder, source, RUN_METRICS, from, error) &&
           cut_file(folder, source, RUN_RECORDS, from, error) &&
           (!source || path_is_same(source, folder) ||
            copy_samples(folder, source, from.step, error));
}

json_t *journal_row_up_to(Arena *arena, const char *folder, int64_t step) {
    Arena *scratch = arena_new();
    Bytes bytes = map_file(scratch, folder, RUN_METRICS, &(Error){0});
    size_t end = find_cut(bytes, true, step, step + (step < INT64_MAX));
    size_t start = end ? whole_lines(bytes, end - 1) : 0;
    json_t *row = end ? json_loadb((const char *)bytes.data + start, end - start, 0, NULL) : NULL;
    arena_free(scratch);
    return json_own(arena, row);
}
