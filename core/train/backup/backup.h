// Copies a run to `remote_backup.destination` while it trains.
//
//     Backup *backup = backup_start(launch);
//     backup_offer(backup);  // after each checkpoint
//     backup_finish(backup); // after the summary
//
// A thread stores what was offered last, so a slow link skips checkpoints and never holds up a
// step. Nothing here fails: trouble is warned of, and the work is tried again. All take a NULL
// backup.
#pragma once

#include "core/train/run/launch.h"

// In a backup, and so in no run's own folder: see mirror.c.
#define BACKUP_RECORD "backup.json"

typedef struct Backup Backup;

extern const Component backup_record;

// Offers what the launch's folder holds already. NULL if the config asks for no backup.
Backup *backup_start(const Launch *launch);
// Takes hold of the folder's files as they are now.
void backup_offer(Backup *backup);
// Offers once more, waits up to `final_wait_sec`, says how far the backup has got, and frees it.
void backup_finish(Backup *backup);
// Whether the run in the folder has ended, or been killed, before its backup was whole.
bool backup_is_behind(const char *folder);
