// The queue of a journal's entries, and the thread that writes them.
#include "core/train/journal/journal.h"

#include "core/base/log.h"
#include "core/base/process.h"
#include "core/base/system.h"
#include "core/train/journal/cut.h"
#include "core/train/journal/gauges.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

// Waking takes a core from the step, so the thread gathers entries for this long.
static const double seconds_between_writes = 0.1;

typedef struct {
    Arena *arena; // NULL while it is empty
    LIST(LogEntry) entries;
} Queue;

typedef struct {
    const char *path;
    int descriptor;
} File;

struct Journal {
    const char *folder;
    double time_so_far;
    File rows, records;
    Gauges *gauges;
    pthread_t thread;

    pthread_mutex_t lock; // of the rest
    pthread_cond_t has_work, is_idle;
    Queue waiting;
    bool is_writing, is_resting; // the thread is
    bool is_awaited, is_closed;
    Error failure;
};

static bool append(File file, const Text *lines, Error *error) {
    return descriptor_write(file.descriptor, lines->data, lines->length) ||
           fail_errno(error, ERROR_RUN, "cannot write %s", file.path);
}

static void add_line(Text *lines, const LogEntry *entry) {
    text_append(lines, json_line(lines->arena, log_entry_to_json(lines->arena, entry)));
    text_append(lines, "\n");
}

static bool write_entries(Journal *journal, Queue queue, Error *error) {
    Text rows = {.arena = queue.arena}, records = {.arena = queue.arena};
    for (LogEntry *entry = queue.entries.items; entry < queue.entries.items + queue.entries.count;
         entry++) {
        Error trouble = {0};
        if (log_entry_has_file(entry) &&
            !log_entry_write_file(queue.arena, entry, journal->folder, &trouble))
            log_warning("no %s at step %lld: %s", entry->key, (long long)entry->step,
                        trouble.message);
        else
            add_line(entry->kind == ENTRY_SCALARS ? &rows : &records, entry);
        if (entry->kind != ENTRY_SCALARS) continue;
        LogEntry use = {ENTRY_SYSTEM, entry->step, entry->epoch, entry->time,
                        .scalars = gauges_read(journal->gauges, queue.arena)};
        if (use.scalars.count) add_line(&records, &use);
    }
    return append(journal->rows, &rows, error) && append(journal->records, &records, error);
}

static void *work(void *context) {
    Journal *journal = context;
    Error error = {0};
    pthread_setname_np(pthread_self(), "log journal");
    pthread_mutex_lock(&journal->lock);
    for (;;) {
        while (!journal->waiting.arena && !journal->is_closed)
            pthread_cond_wait(&journal->has_work, &journal->lock);
        Queue queue = journal->waiting;
        if (!queue.arena) break;
        journal->waiting = (Queue){0};
        journal->is_writing = true;
        pthread_mutex_unlock(&journal->lock);
        if (!failed(&error)) write_entries(journal, queue, &error);
        arena_free(queue.arena);
        pthread_mutex_lock(&journal->lock);
        if (failed(&error)) journal->failure = error;
        journal->is_writing = false;
        journal->is_resting = true;
        pthread_cond_broadcast(&journal->is_idle);
        double until = system_seconds() + seconds_between_writes;
        while (!(journal->is_awaited && journal->waiting.arena) && !journal->is_closed &&
               condition_wait_until(&journal->has_work, &journal->lock, until)) {
        }
        journal->is_resting = false;
    }
    pthread_mutex_unlock(&journal->lock);
    return NULL;
}

static void close_journal(void *resource) {
    Journal *journal = resource;
    pthread_mutex_lock(&journal->lock);
    journal->is_closed = true;
    pthread_cond_signal(&journal->has_work);
    pthread_mutex_unlock(&journal->lock);
    pthread_join(journal->thread, NULL);
}

static bool open_file(Arena *arena, const char *folder, const char *name, File *file,
                      Error *error) {
    file->path = path_join(arena, folder, name);
    file->descriptor =
        descriptor_own(arena, open(file->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW));
    return file->descriptor >= 0 || fail_errno(error, ERROR_RUN, "cannot write %s", file->path);
}

Journal *journal_open(Arena *arena, const char *folder, const char *source, Milestone from,
                      Device *device, Error *error) {
    Journal *journal = NEW(arena, Journal);
    *journal =
        (Journal){folder, .gauges = gauges_new(arena, device), .lock = PTHREAD_MUTEX_INITIALIZER,
                  .has_work = PTHREAD_COND_INITIALIZER, .is_idle = PTHREAD_COND_INITIALIZER};
    if (!journal_cut(folder, source, from, error) ||
        !open_file(arena, folder, RUN_METRICS, &journal->rows, error) ||
        !open_file(arena, folder, RUN_RECORDS, &journal->records, error))
        return NULL;
    const json_t *last = journal_row_up_to(arena, folder, from.step);
    journal->time_so_far = json_number_value(json_object_get(last, "time"));
    Text start = {.arena = arena};
    add_line(&start, &(LogEntry){ENTRY_START, from.step + from.logged,
                                 json_integer_value(json_object_get(last, "epoch")),
                                 journal->time_so_far, system_date()});
    if (!append(journal->records, &start, error) ||
        !thread_start(&journal->thread, work, journal, error))
        return NULL;
    arena_defer(arena, close_journal, journal);
    return journal;
}

double journal_time_so_far(const Journal *journal) {
    return journal->time_so_far;
}

void journal_add(Journal *journal, LogEntry entry) {
    pthread_mutex_lock(&journal->lock);
    Queue *queue = &journal->waiting;
    if (!queue->arena) queue->arena = arena_new();
    PUSH(queue->arena, &queue->entries, log_entry_copy(queue->arena, &entry));
    if (!journal->is_resting) pthread_cond_signal(&journal->has_work);
    pthread_mutex_unlock(&journal->lock);
}

bool journal_check(Journal *journal, Error *error) {
    pthread_mutex_lock(&journal->lock);
    bool is_sound = !failed(&journal->failure);
    if (!is_sound && !failed(error)) *error = journal->failure;
    pthread_mutex_unlock(&journal->lock);
    return is_sound;
}

static bool sync_file(File file, Error *error) {
    return fdatasync(file.descriptor) == 0 || errno == EINVAL ||
           fail_errno(error, ERROR_RUN, "cannot write %s", file.path);
}

bool journal_flush(Journal *journal, Error *error) {
    pthread_mutex_lock(&journal->lock);
    journal->is_awaited = true;
    pthread_cond_signal(&journal->has_work);
    while (journal->waiting.arena || journal->is_writing)
        pthread_cond_wait(&journal->is_idle, &journal->lock);
    journal->is_awaited = false;
    pthread_mutex_unlock(&journal->lock);
    return journal_check(journal, error) && sync_file(journal->rows, error) &&
           sync_file(journal->records, error);
}
