// Merges the lines of metrics.jsonl and records.jsonl.
#include "core/train/journal/reader.h"

#include "core/base/system.h"
#include "core/train/journal/tail.h"
#include "core/train/run/summary.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    Arena *arena;
    LogEntry entry;
    int64_t end; // of its line; 0 if there is no entry
} Parsed;

// One of the two files. A resume may cut it meanwhile, so it is read and not mapped.
typedef struct {
    FILE *file; // NULL if there is none
    bool has_rows;
    int64_t size;     // when it was opened
    int64_t consumed; // up to the end of the last entry that was handed out
    int64_t read;
    Parsed next, after_next;
    int64_t damaged;
} Lines;

struct JournalReader {
    const char *folder;
    Lines rows, records;
    double date_zero;
    int64_t step; // of the last row that was handed out
    Text line;    // the one that was read last
};

static void close_lines(const Lines *lines) {
    if (lines->file) fclose(lines->file);
    arena_free(lines->next.arena);
    arena_free(lines->after_next.arena);
}

static void release(void *resource) {
    JournalReader *reader = resource;
    close_lines(&reader->rows);
    close_lines(&reader->records);
    arena_free(reader->line.arena);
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
    *reader = (JournalReader){str_copy(arena, folder), .date_zero = from.date_zero,
                              .step = from.step, .line = {arena_new()}};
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

// Returns whether the line has its end. Of one past the limit, it keeps just enough to show that.
static bool read_line(Lines *lines, Text *line) {
    char piece[4096];
    size_t size = 0;
    line->length = 0;
    for (;;) {
        int byte = getc_unlocked(lines->file);
        if (byte != EOF) piece[size++] = (char)byte;
        bool is_over = byte == EOF || byte == '\n';
        if (!is_over && size < sizeof piece) continue;
        if (line->length <= LONGEST_JOURNAL_LINE) text_append_n(line, piece, size);
        lines->read += (int64_t)size;
        if (is_over) return byte == '\n';
        size = 0;
    }
}

// A last line that has no end yet is whole if it can be read, since it then has its closing brace.
static void parse_line(JournalReader *reader, Lines *lines, Parsed *parsed) {
    while (!parsed->end && lines->read < lines->size) {
        bool has_end = read_line(lines, &reader->line);
        Bytes line = {(const uint8_t *)reader->line.data, reader->line.length};
        if (!has_end) lines->size = lines->read;
        if (strspn(reader->line.data, " \r\n") == line.size) continue;
        arena_free(parsed->arena);
        Arena *arena = parsed->arena = arena_new();
        LogEntry *entry = &parsed->entry;
        if (!log_entry_from_json(arena, journal_parse(arena, line), lines->has_rows, entry))
            lines->damaged += has_end;
        else if (!log_entry_has_file(entry) || has_its_file(arena, reader->folder, entry))
            parsed->end = lines->read;
    }
}

// Whoever keeps rows in order would take all those after such a one for repeats.
static bool next_row_leaps(JournalReader *reader) {
    Lines *rows = &reader->rows;
    parse_line(reader, rows, &rows->after_next);
    int64_t step = rows->after_next.entry.step;
    return rows->after_next.end && reader->step < step && step < rows->next.entry.step;
}

static void look_ahead(JournalReader *reader, Lines *lines) {
    while (!lines->next.end) {
        parse_line(reader, lines, &lines->after_next);
        if (!lines->after_next.end) return;
        Parsed spent = lines->next;
        lines->next = lines->after_next;
        lines->after_next = spent;
        if (!lines->has_rows || !next_row_leaps(reader)) return;
        lines->next.end = 0;
        lines->damaged++;
    }
}

// Within a step, a start comes before the row, and other records after it.
static bool row_is_first(const Parsed *row, const Parsed *record) {
    if (!row->end || !record->end) return row->end;
    return row->entry.step == record->entry.step ? record->entry.kind != ENTRY_START
                                                 : row->entry.step < record->entry.step;
}

static double guess_date_zero(const char *folder) {
    Arena *arena = arena_new();
    struct stat file;
    bool has_summary =
        lstat(path_join(arena, folder, RUN_SUMMARY), &file) == 0 && S_ISREG(file.st_mode);
    double date = has_summary ? 1e-6 * (double)summary_recipe(arena, folder).occasion.now : 0;
    if (date <= 0 && stat(path_join(arena, folder, RUN_METRICS), &file) == 0)
        date =
            (double)file.st_mtime -
            json_number_value(json_object_get(journal_row_up_to(arena, folder, INT64_MAX), "time"));
    arena_free(arena);
    return date > 0 ? date : system_date();
}

const LogEntry *journal_next(JournalReader *reader) {
    for (;;) {
        look_ahead(reader, &reader->rows);
        look_ahead(reader, &reader->records);
        Lines *lines = row_is_first(&reader->rows.next, &reader->records.next) ? &reader->rows
                                                                               : &reader->records;
        if (!lines->next.end) return NULL;
        lines->consumed = lines->next.end;
        lines->next.end = 0;
        LogEntry *entry = &lines->next.entry;
        if (lines->has_rows) reader->step = entry->step;
        if (entry->kind == ENTRY_START) {
            if (entry->date) reader->date_zero = entry->date - entry->time;
            continue;
        }
        if (!reader->date_zero) reader->date_zero = guess_date_zero(reader->folder);
        entry->date = reader->date_zero + entry->time;
        return entry;
    }
}

JournalPlace journal_place(const JournalReader *reader) {
    return (JournalPlace){reader->rows.consumed, reader->records.consumed, reader->date_zero,
                          reader->step};
}

JournalDamage journal_damage(const JournalReader *reader) {
    return (JournalDamage){reader->rows.damaged, reader->records.damaged};
}
