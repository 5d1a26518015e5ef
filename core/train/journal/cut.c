// Takes from the ends of a journal's files the lines that are known to be later than a step.
#include "core/train/journal/cut.h"

#include "core/base/process.h"
#include "core/train/journal/reader.h"

#include <fcntl.h>
#include <unistd.h>

// What stays of a file: its first bytes, and then some more.
typedef struct {
    size_t length;
    Text more;
} Kept;

typedef struct {
    int64_t step; // -1 if it cannot be read
    bool is_start;
} Heading;

static Heading heading_of(Bytes line) {
    Arena *arena = arena_new();
    const json_t *json = journal_parse(arena, line);
    LogEntry entry;
    Heading heading = {log_step_in(json), log_entry_from_json(arena, json, false, &entry) &&
                                              entry.kind == ENTRY_START};
    arena_free(arena);
    return heading;
}

// The end of the last line of a step before `next`.
static size_t end_before(Bytes file, int64_t next) {
    size_t end = file.size;
    while (end) {
        Bytes line = journal_line_at(file, end - 1);
        int64_t step = heading_of(line).step;
        if (step >= 0 && step < next) break;
        end -= line.size;
    }
    return end;
}

// The records of the milestone's step stay even if a signal came between those and its row, but not
// those of a process that started since.
static Kept find_kept(Arena *arena, Bytes file, bool has_rows, Milestone from) {
    Kept kept = {end_before(file, from.step + from.logged), {.arena = arena}};
    bool is_later = has_rows;
    Bytes line;
    for (size_t at = kept.length; at < file.size; at += line.size) {
        line = journal_line_at(file, at);
        Heading heading = heading_of(line);
        is_later |= heading.step > from.step || heading.is_start;
        bool is_torn = line.data[line.size - 1] != '\n';
        if (heading.step < 0 ? is_torn || !from.step : is_later) continue;
        if (at == kept.length)
            kept.length += line.size;
        else
            text_append_n(&kept.more, (const char *)line.data, line.size);
    }
    bool is_open = kept.more.length ? kept.more.data[kept.more.length - 1] != '\n'
                                    : kept.length && file.data[kept.length - 1] != '\n';
    if (is_open) text_append(&kept.more, "\n");
    return kept;
}

static bool cut_file(const char *folder, const char *source, const char *name, Milestone from,
                     Error *error) {
    Arena *arena = arena_new();
    const char *path = path_join(arena, folder, name);
    Bytes bytes = journal_map(arena, source, name, error);
    Kept kept = find_kept(arena, bytes, str_equal(name, RUN_METRICS), from);
    if (kept.length && !path_is_same(source, folder))
        file_write(path, bytes.data, kept.length, error);
    if (!failed(error)) {
        int descriptor = descriptor_own(
            arena, open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
        if (descriptor < 0 || ftruncate(descriptor, (off_t)kept.length) != 0 ||
            !descriptor_write(descriptor, text_string(&kept.more), kept.more.length))
            fail_errno(error, ERROR_RUN, "cannot write %s", path);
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
        Bytes bytes = journal_map(scratch, source, entry->file, error);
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
