// A run's files as a backup takes them.
#pragma once

#include "core/train/run/launch.h"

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

// The bytes outlast the files, and take little memory. The caller frees the snapshot's arena.
Snapshot *snapshot_take(const char *folder);
