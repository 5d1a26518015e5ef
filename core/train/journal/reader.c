// Merges the lines of metrics.jsonl and records.jsonl.
#include "core/train/journal/reader.h"

#include "core/train/run_folder.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// One of the two files. A resume may cut it meanwhile, so it is read and not mapped.
typedef struct {
    FILE *file; // NULL if there is none
    bool has_rows;
    int64_t size;     // when it was opened
    int64_t consumed; // up to the end of the last entry that was handed out
    int64_t read;     // up to the end of `next`
    Arena *arena;     // of `next`
    LogEntry next;
    bool has_next;
} Lines;

struct JournalReader {
    const char *folder;
    Lines rows, records;
    double date_zero;
    char *line;
    size_t capacity;
};

static void release(void *resource) {
    JournalReader *reader = resource;
    for (Lines *lines = &reader->rows; lines; lines = lines->has_rows ? &reader->records : NULL) {
        if (lines->file) fclose(lines->file);
        arena_free(lines->arena);
    }
    free(reader->line);
}

static Lines open_lines(const char *path, int64_t from, bool has_rows) {
    Lines lines = {.has_rows = has_rows, .size = from, .consumed = from, .read = from};
    int descriptor = from < 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
        lseek(descriptor, from, SEEK_SET) == from && (lines.file = fdopen(descriptor, "r")))
        lines.size = status.st_size;
    else if (descriptor >= 0)
        close(descriptor);
    return lines;
}

JournalReader *journal_read(Arena *arena, const char *folder, JournalPlace from) {
    JournalReader *reader = NEW(arena, JournalReader);
    *reader = (JournalReader){str_copy(arena, folder), .date_zero = from.date_zero};
    // A process writes its start before any row, so in this order no row is seen without it.
    reader->rows = open_lines(path_join(arena, folder, RUN_METRICS), from.rows, true);
    reader->records = open_lines(path_join(arena, folder, RUN_RECORDS), from.records, false);
    arena_defer(arena, release, reader);
    return reader;
}

static bool has_its_file(Arena *arena, const char *folder, const LogEntry *entry) {
    const char *path = path_join(arena, folder, entry->file);
    struct stat file, parent;
    return lstat(path, &file) == 0 && S_ISREG(file.st_mode) &&
           lstat(path_parent(arena, path), &parent) == 0 && S_ISDIR(parent.st_mode);
}

static void look_ahead(JournalReader *reader, Lines *lines) {
    while (!lines->has_next && lines->read < lines->size) {
        ssize_t length = getline(&reader->line, &reader->capacity, lines->file);
        if (length <= 0 || reader->line[length - 1] != '\n') {
            lines->size = lines->read;
            return;
        }
        lines->read += length;
        arena_free(lines->arena);
        Arena *arena = lines->arena = arena_new();
        json_t *json = json_own(arena, json_loadb(reader->line, (size_t)length, 0, NULL));
        lines->has_next = json_is_object(json) &&
                          log_entry_from_json(arena, json, lines->has_rows, &lines->next) &&
                          (!log_entry_has_file(&lines->next) ||
                           has_its_file(arena, reader->folder, &lines->next));
    }
}

// Within a step, a start comes before the row, and other records after it.
static bool row_is_first(const Lines *rows, const Lines *records) {
    if (!rows->has_next || !records->has_next) return rows->has_next;
    return rows->next.step == records->next.step ? records->next.kind != ENTRY_START
                                                 : rows->next.step < records->next.step;
}

const LogEntry *journal_next(JournalReader *reader) {
    for (;;) {
        look_ahead(reader, &reader->rows);
        look_ahead(reader, &reader->records);
        Lines *lines =
            row_is_first(&reader->rows, &reader->records) ? &reader->rows : &reader->records;
        if (!lines->has_next) return NULL;
        lines->has_next = false;
        lines->consumed = lines->read;
        LogEntry *entry = &lines->next;
        if (entry->kind != ENTRY_START) {
            entry->date = reader->date_zero + entry->time;
            return entry;
        }
        reader->date_zero = entry->date - entry->time;
    }
}

JournalPlace journal_place(const JournalReader *reader) {
    return (JournalPlace){reader->rows.consumed, reader->records.consumed, reader->date_zero};
}
