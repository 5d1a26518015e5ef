// Takes hold of a run folder's files.
#include "core/train/backup/snapshot.h"

#include "core/train/diagram/diagram.h"

#include <sys/stat.h>

// The logs are cut and appended to in place, so only checkpoints can be mapped.
static void add(Snapshot *snapshot, const char *folder, const char *source, const char *name) {
    Arena *arena = snapshot->arena;
    const char *path = path_join(arena, folder, source);
    SnapshotFile file = {name};
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
        !(str_ends_with(name, ".ckpt") ? file_map : file_read)(arena, path, &file.bytes,
                                                               &(Error){0}))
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
