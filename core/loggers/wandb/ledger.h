// wandb.json in a run's folder: which W&B run it is, and how much that has taken. A backup carries
// the file, and a branch does not, so that becomes a run of its own.
#pragma once

#include "core/loggers/wandb/lines.h"

typedef struct {
    WandbRun run;    // only its id, until the server has been reached
    const char *url; // of the run that the marks are about; NULL until then
    Mark history, system;
} Ledger;

// Writes one with a new id if the folder has none.
bool ledger_open(Arena *arena, const char *folder, Ledger *ledger, Error *error);
bool ledger_write(const Ledger *ledger, const char *folder, Error *error);
