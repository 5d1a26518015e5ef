// From what was typed to the run that it means: a new one, or one that continues.
#pragma once

#include "core/train/run/summary.h"
#include "core/train/settings/whereabouts.h"

typedef struct {
    ConfigRequest config; // need name no experiment when resuming; -m sets `occasion.in_sweep`
    bool resume;
    const char *run; // with `resume`: a RUN, "auto", or NULL for the newest
} LaunchRequest;

typedef struct {
    bool is_sweep; // then only `earlier_folder` is set, if it is resumed; see sweep.h
    Config *config;
    Recipe recipe;
    // Locked. It is NULL, until launch_claim, for a run that needs a new folder.
    RunFolder *folder;
    bool run_dir_is_dated; // so that another run of the same second gets a suffix

    Checkpoint *checkpoint;     // where to continue from; NULL to start at step 0
    const char *earlier_folder; // has the history up to there; may be NULL
    bool is_restored;           // that is a backup, or the copy of a remote run
    bool changed;               // the config differs from the checkpoint's
    bool reopened;              // in what decides when the run ends
    bool yardstick_changed, lr_changed;
    LeafList vouched;   // see trust.h
    bool nothing_to_do; // the run is finished
} Launch;

// Loads the config and, for a resume, locks the run, picks its checkpoint, and logs or refuses each
// change. It creates no folder.
Launch *launch_prepare(Arena *arena, const Registry *registry, const LaunchRequest *typed,
                       Error *error);
// Whether that would be a sweep. It locks nothing.
bool launch_is_sweep(Arena *arena, const Registry *registry, const LaunchRequest *typed);
// For a rank that does not lead: a new run, whose folder is not its concern.
Launch *launch_follow(Arena *arena, const Registry *registry, const ConfigRequest *request,
                      Error *error);
// Makes the run's folder if it has none, and writes its config and overrides.
bool launch_claim(Arena *arena, Launch *launch, Error *error);
// That writing alone; `config` is the text of config.yaml.
bool launch_write(const RunFolder *folder, const Recipe *recipe, const char *config,
                  AttachmentList attachments, RunStatus status, Error *error);

// The config of a new run, with the model and the normalisation of `load_checkpoint_path` if it
// states none. Weights on the Hub or at a URL are downloaded here, and nowhere later.
Config *launch_config(Arena *arena, const Registry *registry, const ConfigRequest *request,
                      Error *error);
