// Takes hold of a run folder's files.
#include "core/train/backup/snapshot.h"

#include "core/base/process.h"
#include "core/train/diagram/diagram.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool copy_rest(int from, AtomicFile *to, Error *error) {
    char buffer[64 << 10];
    ssize_t count;
    while ((count = read(from, buffer, sizeof buffer)) > 0)
        if (!atomic_write(to, buffer, (size_t)count, error)) return false;
    return !count;
}

// Maps a copy that has no name, and so cannot be cut short as the file itself could.
static bool map_copy(Arena *arena, const char *path, Bytes *bytes) {
    Arena *scratch = arena_new();
    Error *error = NEW(scratch, Error);
    int from = descriptor_own(scratch, open(path, O_RDONLY | O_CLOEXEC));
    AtomicFile *copy = from < 0 ? NULL : atomic_open(scratch, path, error);
    bool is_mapped =
        copy && copy_rest(from, copy, error) && file_map(arena, copy->temporary, bytes, error);
    arena_free(scratch);
    return is_mapped;
}

// Checkpoints never change in place. The logs do, and grow with the run, so a long one is read into
// memory only if the disk has no room for a copy.
static bool take_hold(Arena *arena, const char *path, int64_t size, Bytes *bytes) {
    enum { SHORT_BYTES = 64 << 10 };
    if (str_ends_with(path, ".ckpt")) return file_map(arena, path, bytes, &(Error){0});
    return (size > SHORT_BYTES && map_copy(arena, path, bytes)) ||
           file_read(arena, path, bytes, &(Error){0});
}

static void add(Snapshot *snapshot, const char *folder, const char *source, const char *name) {
    Arena *arena = snapshot->arena;
    const char *path = path_join(arena, folder, source);
    SnapshotFile file = {name};
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !take_hold(arena, path, status.st_size, &file.bytes))
        return;
    file.stamp = str_format(arena, "%llu %lld %lld.%09ld", (unsigned long long)status.st_ino,
                            (long long)status.st_size, (long long)status.st_mtim.tv_sec,
                            status.st_mtim.tv_nsec);
    PUSH(arena, &snapshot->files, file);
}

Snapshot *snapshot_take(const char *folder) {
    static const char *const first[] = {
        RUN_CONFIG,  RUN_OVERRIDES, RUN_DIAGRAM, RUN_METRICS,
        RUN_RECORDS, RUN_WANDB,     RUN_LOG,     (RUN_CHECKPOINTS "/" BEST_CHECKPOINT)};
    Arena *arena = arena_new();
    const json_t *step = json_object_get(run_folder_manifest(arena, folder), "step");
    Snapshot *snapshot = NEW(arena, Snapshot);
    *snapshot = (Snapshot){arena, step ? json_integer_value(step) : -1};
    for (int i = 0; i < COUNT_OF(first); i++)
        add(snapshot, folder, first[i], first[i]);
    if (step)
        add(snapshot, folder, RUN_CHECKPOINTS "/" LAST_CHECKPOINT,
            checkpoint_name_at(arena, snapshot->step));
    add(snapshot, folder, RUN_SUMMARY, RUN_SUMMARY);
    return snapshot;
}
