// What a place for backups provides. backup_start chooses it; mirror.h has the one there is.
#pragma once

#include "core/train/run/launch.h"

#include <stdatomic.h>

typedef struct {
    const char *name; // within a run folder
    Bytes bytes;
    const char *stamp; // the same for as long as the file is
} SnapshotFile;

// A run folder at one moment. The files are in the order in which to store them: a checkpoint
// follows its history, and the summary comes last.
typedef struct {
    Arena *arena;
    int64_t step; // of its checkpoints/step-N.ckpt; -1 if it has none
    LIST(SnapshotFile) files;
} Snapshot;

// Checkpoints are mapped, so they outlast their names. The caller frees the snapshot's arena.
Snapshot *snapshot_take(const char *folder);

typedef struct Destination Destination;

struct Destination {
    // Runs on the backup's thread, and ends soon after `*cancel` is set. It shows no part of a file
    // under the file's name, and keeps the newest `remote_backup.keep` checkpoints. After a failure
    // it is called again, with the same snapshot or a later one.
    bool (*store)(Destination *destination, const Snapshot *snapshot, const atomic_bool *cancel,
                  Error *error);
    const char *place; // for messages: where the run is stored, as far as that is known
    bool may_recover;  // by itself, from the last failure
};
