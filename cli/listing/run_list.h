// What `kiln runs` knows of each run. It only reads, and takes any folder: one that is being
// written, is damaged, or is someone else's.
#pragma once

#include "core/base/byte_map.h"
#include "core/config/value.h"
#include "core/formats/json.h"

#define RUN_STATES "running|finished|stopped|failed|killed|pending|damaged|newer"

typedef struct ListedRun {
    const char *path;
    bool is_sweep;
    const struct ListedRun *sweep; // of a job
    double started;                // seconds since 1970; a job has its sweep's
    int place;       // in the order in which they were found, where jobs follow their sweep
    json_t *facts;   // what --json prints, with `best` as flat keys
    json_t *results; // its last row, and what its test gave

    // Private.
    const Value *config;
} ListedRun;

// `RunList list = {arena, .seen.arena = arena}`.
typedef struct {
    Arena *arena;
    LIST(ListedRun *) runs;
    ByteMap seen; // so that links and repeated names add nothing
} RunList;

// Adds runs, and sweeps with their jobs.
void run_list_add(RunList *list, StringList folders);

// One of its facts, else a setting by its dotted path, else the last value that it logged under
// the key. A component stands for its name. NULL if it has none of them; the arena owns it.
json_t *listed_run_value(Arena *arena, ListedRun *run, const char *key);
// Adds those of its keys that are new: for hints.
void listed_run_add_keys(Arena *arena, ListedRun *run, StringList *keys);
