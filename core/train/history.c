// Appends to metrics.jsonl, and cuts it back when a run resumes.
#include "core/train/history.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

static void release(void *resource) {
    const History *history = resource;
    if (history->descriptor >= 0) close(history->descriptor);
    json_decref(history->last_row);
}

static void set_last_row(History *history, json_t *row) {
    json_decref(history->last_row);
    history->last_row = row;
}

// The length up to the end of the last whole row of a step that is not going to be logged again.
static size_t find_cut(History *history, Bytes bytes, Milestone from) {
    const char *text = (const char *)bytes.data;
    size_t cut = 0;
    for (const char *line = text, *end;
         (end = memchr(line, '\n', bytes.size - (size_t)(line - text))); line = end + 1) {
        json_t *row = json_loadb(line, (size_t)(end - line), 0, NULL);
        json_int_t step = json_integer_value(json_object_get(row, "step"));
        if (step > 0 && step < from.step + from.logged) {
            cut = (size_t)(end + 1 - text);
            set_last_row(history, json_incref(row));
        }
        json_decref(row);
    }
    return cut;
}

History *history_open(Arena *arena, const char *path, const char *source, Milestone from,
                      Error *error) {
    History *history = NEW(arena, History);
    *history = (History){.path = path, .descriptor = -1};
    arena_defer(arena, release, history);

    Arena *scratch = arena_new();
    Bytes bytes;
    size_t cut = 0;
    if (source && path_is_file(source) && file_map(scratch, source, &bytes, error))
        cut = find_cut(history, bytes, from);
    if (cut && !str_equal(source, path)) file_write(path, bytes.data, cut, error);
    arena_free(scratch);
    if (failed(error)) return NULL;

    history->descriptor = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (history->descriptor >= 0 && ftruncate(history->descriptor, (off_t)cut) == 0) return history;
    fail_errno(error, ERROR_RUN, "cannot write %s", path);
    return NULL;
}

bool history_append(History *history, const Progress *progress, Error *error) {
    set_last_row(history, json_pack("{s:I, s:I, s:f}", "step", (json_int_t)progress->step, "epoch",
                                    (json_int_t)progress->epoch, "time",
                                    round(progress->seconds * 1e6) / 1e6));
    row_to_json(progress->row, history->last_row);
    Arena *arena = arena_new();
    const char *line = str_format(arena, "%s\n", json_line(arena, history->last_row));
    bool written = descriptor_write(history->descriptor, line, strlen(line)) ||
                   fail_errno(error, ERROR_RUN, "cannot write %s", history->path);
    arena_free(arena);
    return written;
}

json_t *history_row_at(Arena *arena, const char *path, int64_t step) {
    Arena *scratch = arena_new();
    History history = {0};
    Bytes bytes;
    if (path_is_file(path) && file_map(scratch, path, &bytes, &(Error){0}) && bytes.size)
        find_cut(&history, bytes, (Milestone){.step = step, .logged = true});
    arena_free(scratch);
    json_t *row = json_own(arena, history.last_row);
    return json_integer_value(json_object_get(row, "step")) == step ? row : NULL;
}

bool history_flush(const History *history, Error *error) {
    return fdatasync(history->descriptor) == 0 || errno == EINVAL ||
           fail_errno(error, ERROR_RUN, "cannot write %s", history->path);
}
