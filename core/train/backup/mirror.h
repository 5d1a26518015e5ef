// Backups in S3, on an SFTP server, in W&B or in a folder. Each is a run folder without last.ckpt,
// at DESTINATION/EXPERIMENT/NAME.ID, so it can be named wherever a RUN can.
#pragma once

#include "core/train/backup/destination.h"

Destination *mirror_open(Arena *arena, const Launch *launch);

// Whether the folder is a backup, or a downloaded copy of one.
bool mirror_exists(const char *folder);
// Gives a run that continues from such a folder its log, and the right to go on with that backup
// and its W&B run.
bool mirror_inherit(const RunFolder *folder, const char *earlier_folder, Error *error);
