// Creates and locks run folders, and names the checkpoints in them.
#include "core/train/run/run_folder.h"

#include "core/base/log.h"
#include "core/config/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_FILE ".lock"

// Up to this size each name of a checkpoint is a copy, so that damage to one spares the others.
// Beyond it, writing again would hold up the run, and they are hard links.
enum { LARGEST_COPIED = 16 << 20 };
enum { MOST_LOCK_WAITS = 5000 }; // of a millisecond

const char *checkpoint_name_at(Arena *arena, int64_t step) {
    return str_format(arena, RUN_CHECKPOINTS "/step-%lld.ckpt", (long long)step);
}

int64_t checkpoint_step_named(const char *name) {
    if (!str_starts_with(name, "step-") || name[5] < '0' || name[5] > '9') return -1;
    char *end;
    long long step = strtoll(name + 5, &end, 10);
    return str_equal(end, ".ckpt") ? step : -1;
}

StringList run_folder_checkpoints(Arena *arena, const char *path) {
    const char *folder = path_join(arena, path, RUN_CHECKPOINTS);
    StringList names = folder_list(arena, folder), paths = {0};
    const char *last = path_join(arena, folder, LAST_CHECKPOINT);
    if (path_is_file(last)) PUSH(arena, &paths, last);
    for (int i = 0; i < names.count; i++)
        if (str_equal(names.items[i], BEST_CHECKPOINT) ||
            checkpoint_step_named(names.items[i]) >= 0)
            PUSH(arena, &paths, path_join(arena, folder, names.items[i]));
    return paths;
}

json_t *run_folder_manifest(Arena *arena, const char *path) {
    Checkpoint *last;
    bool read = checkpoint_peek(arena, path_join(arena, path, RUN_CHECKPOINTS "/" LAST_CHECKPOINT),
                                &last, &(Error){0});
    checkpoint_close(last);
    return read ? last->manifest : NULL;
}

bool run_folder_exists(const char *path) {
    Arena *arena = arena_new();
    bool exists = path_is_folder(path_join(arena, path, RUN_CHECKPOINTS)) &&
                  (path_is_file(path_join(arena, path, RUN_CONFIG)) ||
                   run_folder_checkpoints(arena, path).count);
    arena_free(arena);
    return exists;
}

bool sweep_folder_exists(const char *path) {
    Arena *arena = arena_new();
    bool exists = path_is_file(path_join(arena, path, SWEEP_FILE)) &&
                  path_is_file(path_join(arena, path, RUN_SUMMARY));
    arena_free(arena);
    return exists;
}

bool run_folder_is_held(const char *path) {
    Arena *arena = arena_new();
    const char *lock = path_join(arena, path, LOCK_FILE);
    int descriptor = path_is_file(lock) ? open(lock, O_RDONLY | O_CLOEXEC | O_NOFOLLOW) : -1;
    bool is_held =
        descriptor >= 0 && flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (descriptor >= 0) close(descriptor);
    arena_free(arena);
    return is_held;
}

// As flock. Whoever asks if the folder is held shares the lock for a moment, and is waited for.
static int take_lock(int descriptor) {
    for (int waits = 0; flock(descriptor, LOCK_EX | LOCK_NB) != 0; waits++) {
        if (errno != EWOULDBLOCK || waits == MOST_LOCK_WAITS ||
            flock(descriptor, LOCK_SH | LOCK_NB) != 0)
            return -1;
        flock(descriptor, LOCK_UN);
        usleep(1000);
    }
    return 0;
}

static bool refuse_in_use(const char *path, int descriptor, Error *error) {
    char holder[32] = "";
    bool known = pread(descriptor, holder, sizeof holder - 1, 0) > 0;
    fail(error, ERROR_CONFIG, "%s is in use by another trainer%s%.*s", path,
         known ? ", process " : "", (int)strspn(holder, "0123456789"), holder);
    return error_hint(error, "wait for it, stop it, or choose another run_dir");
}

static bool refuse_existing(Arena *arena, const char *path, const char *what, Error *error) {
    int descriptor = open(path_join(arena, path, LOCK_FILE), O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) {
        if (flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK)
            refuse_in_use(path, descriptor, error);
        close(descriptor);
    }
    fail(error, ERROR_CONFIG, "%s already holds a %s", path, what);
    return error_hint(error, "continue it with --resume, or choose another run_dir");
}

// config.yaml is the last file of a run's start, so with a lock file and without it, the others are
// what a killed start left.
bool run_folder_check_unused(const char *path, Error *error) {
    static const char *const files[] = {RUN_CONFIG,  RUN_OVERRIDES, RUN_METRICS, RUN_RECORDS,
                                        RUN_SUMMARY, RUN_LOG,       SWEEP_FILE};
    Arena *arena = arena_new();
    int guarded = path_is_file(path_join(arena, path, LOCK_FILE)) ? 1 : COUNT_OF(files);
    if (run_folder_exists(path)) refuse_existing(arena, path, "run", error);
    if (sweep_folder_exists(path)) refuse_existing(arena, path, "sweep", error);
    for (int i = 0; i < guarded && !failed(error); i++) {
        if (!path_is_file(path_join(arena, path, files[i]))) continue;
        fail(error, ERROR_CONFIG, "%s has a %s, which a run would overwrite", path, files[i]);
        error_hint(error, "choose another run_dir");
    }
    arena_free(arena);
    return !failed(error);
}

RunFolder *run_folder_lock(Arena *arena, const char *path, Error *error) {
    int descriptor = lock_open(arena, path_join(arena, path, LOCK_FILE));
    if (descriptor < 0) {
        fail_errno(error, ERROR_RUN, "cannot write in %s", path);
        error_hint(error, "with another run_dir, the run goes on there");
        return NULL;
    }
    if (take_lock(descriptor) != 0) {
        if (errno == EWOULDBLOCK) {
            refuse_in_use(path, descriptor, error);
            return NULL;
        }
        log_warning("%s cannot be locked (%s): start no second trainer on it", path,
                    strerror(errno));
    }
    if (ftruncate(descriptor, 0) == 0) dprintf(descriptor, "%d\n", (int)getpid());
    atomic_sweep(path);
    atomic_sweep(path_join(arena, path, RUN_CHECKPOINTS));
    return arena_copy(arena, &(RunFolder){str_copy(arena, path), descriptor}, sizeof(RunFolder));
}

// The second check is for a run that began and ended between the first and the lock.
RunFolder *run_folder_create(Arena *arena, const char *path, Error *error) {
    if (!run_folder_check_unused(path, error) || !folder_make(path, error)) return NULL;
    RunFolder *folder = run_folder_lock(arena, path, error);
    bool ready = folder && run_folder_check_unused(path, error) &&
                 folder_make(path_join(arena, path, RUN_CHECKPOINTS), error);
    return ready ? folder : NULL;
}

const char *run_folder_dated_name(Arena *arena, const char *parent) {
    return path_join(arena, parent, resolve_time(arena, 0, RUN_DATE_FORMAT));
}

const char *run_folder_free_name(Arena *arena, const char *path) {
    const char *name = path;
    for (int attempt = 2; lstat(name, &(struct stat){0}) == 0; attempt++)
        name = str_format(arena, "%s_%d", path, attempt);
    return name;
}

bool run_folder_set_aside(Arena *arena, const char *path, Error *error) {
    int length = (int)strlen(path) - str_ends_with(path, "/");
    const char *aside =
        run_folder_free_name(arena, str_format(arena, "%.*s.earlier", length, path));
    if (!run_folder_lock(arena, path, error)) return false;
    if (rename(path, aside) != 0) return fail_errno(error, ERROR_RUN, "cannot rename %s", path);
    log_info("what was in %s is kept as %s", path, aside);
    return true;
}

RunFolder *run_folder_create_free(Arena *arena, const char *path, Error *error) {
    if (!folder_make(path_parent(arena, path), error)) return NULL;
    for (;;) {
        const char *name = run_folder_free_name(arena, path);
        if (mkdir(name, 0777) == 0) return run_folder_create(arena, name, error);
        if (errno == EEXIST) continue;
        fail_errno(error, ERROR_RUN, "cannot make the folder %s", name);
        return NULL;
    }
}

static bool link_file(Arena *arena, const char *from, const char *to) {
    Error ignored = {0}; // the copy that follows a failure reports its own
    AtomicFile *file = atomic_open(arena, to, &ignored);
    return file && unlink(file->temporary) == 0 && link(from, file->temporary) == 0 &&
           atomic_commit(file, &ignored);
}

static bool duplicate(Arena *arena, const char *from, const char *to, Error *error) {
    if (path_is_same(from, to)) return true;
    Bytes bytes;
    if (!file_map(arena, from, &bytes, error)) return false;
    return (bytes.size > LARGEST_COPIED && link_file(arena, from, to)) ||
           file_write(to, bytes.data, bytes.size, error);
}

// last.ckpt comes last, so that once it is there, the others are.
static StringList paths_for(Arena *arena, const RunFolder *folder, Milestone milestone) {
    const char *parent = path_join(arena, folder->path, RUN_CHECKPOINTS);
    StringList paths = {0};
    if (milestone.is_best) PUSH(arena, &paths, path_join(arena, parent, BEST_CHECKPOINT));
    PUSH(arena, &paths, path_join(arena, folder->path, checkpoint_name_at(arena, milestone.step)));
    PUSH(arena, &paths, path_join(arena, parent, LAST_CHECKPOINT));
    return paths;
}

// Files past `newest` are damaged ones that a resume fell back from: they must not count as kept.
static void prune(Arena *arena, const RunFolder *folder, int64_t newest, int keep) {
    StringList paths = run_folder_checkpoints(arena, folder->path);
    for (int i = 0; i < paths.count; i++) {
        int64_t step = checkpoint_step_named(path_name(paths.items[i]));
        int newer = 0;
        for (int j = 0; step >= 0 && j < paths.count && newer < keep; j++) {
            int64_t other = checkpoint_step_named(path_name(paths.items[j]));
            newer += other > step && other <= newest;
        }
        if (newer >= keep) unlink(paths.items[i]);
    }
}

bool run_folder_save(const RunFolder *folder, const CheckpointDraft *draft, Milestone milestone,
                     int keep, Error *error) {
    StringList paths = paths_for(draft->arena, folder, milestone);
    if (!checkpoint_write(draft, paths.items[0], error)) return false;
    for (int i = 1; i < paths.count; i++)
        if (!duplicate(draft->arena, paths.items[0], paths.items[i], error)) return false;
    prune(draft->arena, folder, milestone.step, keep);
    return true;
}

bool run_folder_inherit_best(const RunFolder *folder, const char *earlier_folder, int64_t step,
                             Error *error) {
    const char *name = RUN_CHECKPOINTS "/" BEST_CHECKPOINT;
    Arena *arena = arena_new();
    const Checkpoint *best =
        checkpoint_open(arena, path_join(arena, earlier_folder, name), NEW(arena, Error));
    if (best && best->milestone.step == step)
        duplicate(arena, best->path, path_join(arena, folder->path, name), error);
    arena_free(arena);
    return !failed(error);
}

bool run_folder_retire_best(const RunFolder *folder, Error *error) {
    Arena *arena = arena_new();
    const char *best = path_join(arena, folder->path, RUN_CHECKPOINTS "/" BEST_CHECKPOINT);
    const char *former = path_join(arena, folder->path, RUN_CHECKPOINTS "/former-best.ckpt");
    for (int number = 2; path_is_file(former); number++)
        former =
            str_format(arena, "%s/" RUN_CHECKPOINTS "/former-best-%d.ckpt", folder->path, number);
    if (rename(best, former) == 0)
        log_info("the earlier best no longer counts, and is kept as %s", former);
    else if (errno != ENOENT)
        fail_errno(error, ERROR_RUN, "cannot rename %s", best);
    arena_free(arena);
    return !failed(error);
}

bool run_folder_repair(const RunFolder *folder, const Checkpoint *newest, Error *error) {
    if (str_equal(path_name(newest->path), LAST_CHECKPOINT)) return true;
    Arena *arena = arena_new();
    StringList paths = paths_for(arena, folder, newest->milestone);
    for (int i = 0; i < paths.count && !failed(error); i++)
        duplicate(arena, newest->path, paths.items[i], error);
    arena_free(arena);
    return !failed(error);
}
