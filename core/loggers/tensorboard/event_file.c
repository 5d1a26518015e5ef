// Names, writes and retires event files.
#include "core/loggers/tensorboard/event_file.h"

#include "core/base/process.h"
#include "core/base/system.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "events.out.tfevents."
#define SUFFIX ".kiln"

// If the file that TensorBoard's Python loader is reading goes away, it never looks for the next.
// So an earlier file is first left empty, for so long that every open TensorBoard has moved on.
static const double seconds_left_empty = 600;

// The date in the name of one of kiln's files; -1 for any other name.
static int64_t date_named(const char *name) {
    if (!str_starts_with(name, PREFIX)) return -1;
    const char *date = name + strlen(PREFIX);
    size_t digits = strspn(date, "0123456789");
    return digits && digits < 18 && str_equal(date + digits, SUFFIX) ? strtoll(date, NULL, 10) : -1;
}

// It fails where the name is taken, by a link too.
static int create(const char *path) {
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

// A copy of the run may share the file by a hard link, so it is replaced and not truncated.
static bool make_empty(Arena *arena, const char *path, Error *error) {
    struct stat status;
    if (lstat(path, &status) != 0 || S_ISDIR(status.st_mode)) return true;
    if (S_ISREG(status.st_mode) && !status.st_size) return true;
    if (unlink(path) != 0) return fail_errno(error, ERROR_RUN, "cannot remove %s", path);
    descriptor_own(arena, create(path));
    return true;
}

// Readers take files in the order of their names, so the new one comes last whatever the clock
// says.
EventFile *event_file_create(Arena *arena, const char *folder, Error *error) {
    Arena *scratch = arena_new();
    StringList names = folder_list(scratch, folder);
    int64_t date = (int64_t)system_date();
    for (int i = 0; i < names.count; i++) {
        int64_t earlier = date_named(names.items[i]);
        if (earlier >= 0) make_empty(scratch, path_join(scratch, folder, names.items[i]), error);
        date = max_i64(date, earlier + 1);
    }
    arena_free(scratch);
    if (failed(error)) return NULL;
    EventFile *file = NEW(arena, EventFile);
    file->path = str_format(arena, "%s/" PREFIX "%010lld" SUFFIX, folder, (long long)date);
    file->descriptor = descriptor_own(arena, create(file->path));
    if (file->descriptor >= 0) return file;
    fail_errno(error, ERROR_RUN, "cannot write %s", file->path);
    return NULL;
}

bool event_file_append(EventFile *file, const Text *records, Error *error) {
    if (lseek(file->descriptor, file->size, SEEK_SET) == file->size &&
        descriptor_write(file->descriptor, records->data, records->length)) {
        file->size += (int64_t)records->length;
        return true;
    }
    fail_errno(error, ERROR_RUN, "cannot write %s", file->path);
    if (ftruncate(file->descriptor, file->size) != 0)
        error_hint(error, "its last record is torn until a write succeeds");
    return false;
}

void event_files_sweep(const char *folder) {
    Arena *arena = arena_new();
    StringList names = folder_list(arena, folder);
    for (int i = 0; i < names.count; i++) {
        const char *path = path_join(arena, folder, names.items[i]);
        struct stat status;
        if (date_named(names.items[i]) >= 0 && lstat(path, &status) == 0 && !status.st_size &&
            system_date() - (double)status.st_mtime > seconds_left_empty)
            unlink(path);
    }
    arena_free(arena);
}
