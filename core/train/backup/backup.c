// The backup's settings, and the thread that hands snapshots to its mirror.
#include "core/train/backup/backup.h"

#include "core/base/log.h"
#include "core/base/system.h"
#include "core/net/storage/storage.h"
#include "core/train/backup/mirror.h"

#include <unistd.h>

// Lies in the run's folder from the start of a session until all of that is stored.
#define BEHIND_MARK ".backup-is-behind"

static const Field fields[] = {
    FIELD_PATH(BackupSettings, destination, null,
               "s3://BUCKET/FOLDER, sftp://HOST/FOLDER, wandb://ENTITY/PROJECT or a folder; null "
               "switches backups off",
               .reaches_outside = true),
    FIELD_INT(BackupSettings, keep, 2,
              "how many of the newest checkpoints stay there, beside the best", .min = 1),
    FIELD_FLOAT(BackupSettings, final_wait_sec, 600,
                "the longest that a run which has ended waits for its last upload", .above = 0,
                .max = 1e6),
    {0},
};

// HOST:PATH, as for scp, would pass for a folder on this machine.
static bool can_be_written(const char *place, const Url *url) {
    if (!url->scheme) return *place && place[strcspn(place, ":/")] != ':';
    return !str_starts_with(url->scheme, "http") && !url->sha256;
}

static bool check(const Instance *instance, Error *error) {
    const char *place = ((const BackupSettings *)instance->self)->destination;
    Arena *arena = arena_new();
    Url url = {0};
    if (is_url(place) && !url_parse(arena, place, &url, error)) {
        error_context(error, "%s.destination", instance->path);
    } else if (place && !can_be_written(place, &url)) {
        instance_fail(instance, "destination", error, "a backup cannot be written to \"%s\"",
                      place);
        error_hint(
            error,
            "write s3://BUCKET/FOLDER, sftp://HOST/FOLDER, wandb://ENTITY/PROJECT or a path");
    }
    arena_free(arena);
    return !failed(error);
}

const Component backup_record =
    COMPONENT("remote_backup", BackupSettings, fields,
              "copies of the run that outlive this machine", .check = check);

struct Backup {
    const char *folder, *mark;
    const BackupSettings *settings;
    pthread_t thread;
    atomic_bool cancel;

    // The thread's own, until it has ended.
    Arena *arena;
    Mirror *mirror;
    int64_t stored_step; // -1 until a checkpoint is stored
    bool is_up_to_date;  // the last snapshot of all is stored

    pthread_mutex_t lock; // of the rest
    pthread_cond_t changed;
    Snapshot *waiting;
    bool is_last;   // nothing more will be offered
    bool has_ended; // the thread has
};

// Sets `*snapshot` to the newest, and returns whether that is the last. One that could not be
// stored stays, after a pause that only the run's end, or that of the wait for it, cuts short.
static bool await_work(Backup *backup, Snapshot **snapshot, int failures) {
    pthread_mutex_lock(&backup->lock);
    double until = failures ? system_seconds() + storage_pause_seconds(failures + 2) : 0;
    while (failures && !(backup->is_last && backup->waiting) && !backup->cancel &&
           condition_wait_until(&backup->changed, &backup->lock, until)) {
    }
    while (!backup->waiting && !*snapshot)
        pthread_cond_wait(&backup->changed, &backup->lock);
    if (backup->waiting) {
        if (*snapshot) arena_free((*snapshot)->arena);
        *snapshot = backup->waiting;
        backup->waiting = NULL;
    }
    bool is_last = backup->is_last;
    pthread_mutex_unlock(&backup->lock);
    return is_last;
}

// Returns whether the snapshot is done with: stored, or given up.
static bool store(Backup *backup, const Snapshot *snapshot, bool is_last, bool has_failed) {
    Error error = {0};
    if (mirror_store(backup->mirror, snapshot, &backup->cancel, &error)) {
        if (has_failed) log_info("the backup works again");
        backup->stored_step = snapshot->step;
        backup->is_up_to_date = is_last;
        return true;
    }
    if (backup->cancel) return true;
    bool gives_up = is_last && !mirror_may_recover(backup->mirror);
    log_warning("the backup failed at step %lld%s: %s%s%s", (long long)max_i64(snapshot->step, 0),
                gives_up ? "" : ", and will be tried again", error.message,
                error.hint[0] ? "\n  hint: " : "", error.hint);
    return gives_up;
}

static void *work(void *context) {
    Backup *backup = context;
    Snapshot *snapshot = NULL;
    int failures = 0;
    for (bool is_last = false; !is_last || snapshot;) {
        is_last = await_work(backup, &snapshot, failures);
        failures = store(backup, snapshot, is_last, failures) ? 0 : failures + 1;
        if (failures) continue;
        arena_free(snapshot->arena);
        snapshot = NULL;
    }
    pthread_mutex_lock(&backup->lock);
    backup->has_ended = true;
    pthread_cond_broadcast(&backup->changed);
    pthread_mutex_unlock(&backup->lock);
    return NULL;
}

static void offer(Backup *backup, bool is_last) {
    Snapshot *snapshot = snapshot_take(backup->folder);
    pthread_mutex_lock(&backup->lock);
    if (backup->waiting) arena_free(backup->waiting->arena);
    backup->waiting = snapshot;
    backup->is_last = is_last;
    pthread_cond_broadcast(&backup->changed);
    pthread_mutex_unlock(&backup->lock);
}

void backup_offer(Backup *backup) {
    if (backup) offer(backup, false);
}

Backup *backup_start(const Launch *launch) {
    const BackupSettings *settings = &settings_of(launch->config)->remote_backup;
    if (!settings->destination) return NULL;
    Arena *arena = arena_new();
    Backup *backup = NEW(arena, Backup);
    *backup = (Backup){launch->folder->path,
                       path_join(arena, launch->folder->path, BEHIND_MARK),
                       settings,
                       .arena = arena,
                       .mirror = mirror_open(arena, launch),
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .changed = PTHREAD_COND_INITIALIZER,
                       .stored_step = -1};
    Error error = {0};
    if (!thread_start(&backup->thread, work, backup, &error)) {
        log_warning("there will be no backup: %s", error.message);
        arena_free(arena);
        return NULL;
    }
    file_write(backup->mark, "", 0, &(Error){0});
    backup_offer(backup);
    return backup;
}

bool backup_is_behind(const char *folder) {
    Arena *arena = arena_new();
    bool is_behind = path_is_file(path_join(arena, folder, BEHIND_MARK));
    arena_free(arena);
    return is_behind;
}

// Returns whether the thread has ended.
static bool await_end(Backup *backup, double until) {
    pthread_mutex_lock(&backup->lock);
    while (!backup->has_ended && condition_wait_until(&backup->changed, &backup->lock, until)) {
    }
    bool has_ended = backup->has_ended;
    pthread_mutex_unlock(&backup->lock);
    return has_ended;
}

static void report(const Backup *backup) {
    const char *place = mirror_place(backup->mirror);
    long long step = backup->stored_step;
    if (step < 0)
        log_warning("no checkpoint of this session has reached %s", place);
    else if (backup->is_up_to_date)
        log_info("backed up step %lld to %s", step, place);
    else
        log_warning("the backup in %s is behind: it was last whole at step %lld", place, step);
    if (!backup->is_up_to_date)
        log_info("`kiln train --resume=%s` brings it up to date", backup->folder);
}

void backup_finish(Backup *backup) {
    if (!backup) return;
    offer(backup, true);
    double now = system_seconds(), longest = backup->settings->final_wait_sec;
    if (!await_end(backup, now + fmin(1, longest)) && longest > 1)
        log_info("waiting for the backup; the run is saved, and Ctrl-C twice leaves at once");
    if (!await_end(backup, now + longest)) {
        log_warning("remote_backup.final_wait_sec (%g) has passed", longest);
        pthread_mutex_lock(&backup->lock);
        backup->cancel = true;
        pthread_cond_broadcast(&backup->changed);
        pthread_mutex_unlock(&backup->lock);
    }
    pthread_join(backup->thread, NULL);
    if (backup->is_up_to_date) unlink(backup->mark);
    report(backup);
    arena_free(backup->arena);
}
