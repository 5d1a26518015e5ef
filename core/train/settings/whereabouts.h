// Where a config's runs go: `run_dir`, else the folder in its `hydra` block, else
// results_dir/experiment_name/DATE_TIME.
#pragma once

#include "core/train/settings/settings.h"

// config_load for the settings, with a `run_dir` and `${hydra:runtime.output_dir}` that agree.
Config *settings_load(Arena *arena, const Registry *registry, const ConfigRequest *request,
                      Error *error);
// Likewise, config_compose.
bool settings_compose(Arena *arena, const Registry *registry, const ConfigRequest *request,
                      Composition *composition, Error *error);

// The settings that say where an experiment's runs are, or with `occasion.in_sweep` its sweeps.
typedef struct Whereabouts Whereabouts;

struct Whereabouts {
    const char *results_dir, *experiment_name, *run_dir, *load_checkpoint_path;
    bool resume_training;
    bool is_alone;    // `distributed` is false
    bool sweeps;      // `hydra.mode` says so
    const char *file; // the experiment's; NULL if it is built in
    // If the folder is named after the time, a pattern for `glob` that matches those of any time.
    const char *pattern;
    const char *backups;          // remote_backup.destination
    const Whereabouts *of_sweeps; // if the `hydra` block puts those elsewhere; else NULL
};

// Whether the key is one of those settings.
bool is_whereabouts_key(const char *key);
// Reads them from the request, which may name no config, and need not be complete enough to train.
bool whereabouts_load(Arena *arena, const Registry *registry, ConfigRequest request,
                      Whereabouts *whereabouts, Error *error);
// The folder for a new run. Sets `*is_dated` if it is named after the time, and may take a suffix.
const char *whereabouts_new_folder(Arena *arena, const Whereabouts *whereabouts, bool *is_dated);
// `run_dir`, else the experiment's folder, else `results_dir`.
const char *whereabouts_folder(Arena *arena, const Whereabouts *whereabouts);
