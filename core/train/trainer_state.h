// The trainer's state, and how it gets into and out of checkpoints. For trainer.c alone.
#pragma once

#include "core/train/backup/backup.h"
#include "core/train/journal/logger.h"
#include "core/train/step/balance.h"
#include "core/train/trainer.h"
#include "core/train/window.h"

struct Trainer {
    Setup *setup;
    Launch *launch;
    TrainerHooks hooks;
    Progress *progress;
    Journal *journal;        // the leader's
    Loggers *loggers;        // likewise
    Profiler *profiler;      // likewise; NULL if it is off
    Backup *backup;          // likewise
    Balance *balances;       // by mode
    const char *fingerprint; // of the data

    Step *step;          // that ran last; NULL before the first
    BatchSource *source; // of that step
    Steering steering;
    Window window;
    bool has_stepped;       // in this process
    bool logged;            // the last step's validation, row and callbacks are done
    int64_t skipped_streak; // the latest steps in a row that were not finite
    int64_t warnings;       // about those, in this process
    bool unsaved;           // no checkpoint holds the state as it is
    unsigned wishes;        // that the ranks have agreed on, and that have yet to be met
    double clock_zero;      // when, on system_seconds, the run's time was 0
    Row validation, test;   // the latest results
};

// Gives the progress the lengths that steering has left the timetable.
void trainer_note_length(const Trainer *trainer);
bool trainer_is_finished(const Trainer *trainer);
// For a failure to write to the run's folder. Returns false.
bool trainer_hint_resume(Error *error);
// Has the leader write a checkpoint, unless the last one holds the same.
bool trainer_save(Trainer *trainer, Error *error);
// Gives the leader's models the weights of best.ckpt, which `kiln export` would take, and returns
// that checkpoint's path and step. Training cannot go on.
const char *trainer_load_best(Trainer *trainer, Error *error);
// Collective: gives the other ranks the leader's weights.
bool trainer_share_weights(const Trainer *trainer, Error *error);
