// Backups in S3, on an SFTP server, in W&B or in a folder. Each is a run folder without last.ckpt,
// at DESTINATION/EXPERIMENT/NAME.ID, so it can be named wherever a RUN can.
#pragma once

#include "core/train/backup/snapshot.h"

#include <stdatomic.h>

typedef struct Mirror Mirror;

Mirror *mirror_open(Arena *arena, const Launch *launch);
// Ends soon after `*cancel` is set. It shows no part of a file under the file's name, and keeps the
// newest `remote_backup.keep` checkpoints. After a failure it may be called again, with the same
// snapshot or a later one.
bool mirror_store(Mirror *mirror, const Snapshot *snapshot, const atomic_bool *cancel,
                  Error *error);
// Whether the last failure may pass by itself.
bool mirror_may_recover(const Mirror *mirror);
// For messages: where the run is stored, as far as that is known.
const char *mirror_place(const Mirror *mirror);

// Whether the folder is a backup, or a downloaded copy of one.
bool mirror_exists(const char *folder);
// Gives a run that continues from such a folder its log, and the right to go on with that backup
// and its W&B run.
bool mirror_inherit(const RunFolder *folder, const char *earlier_folder, Error *error);
