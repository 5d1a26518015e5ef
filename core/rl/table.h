// The samples of a rollout, in the host's memory: a column for each field of the task's batch.
#pragma once

#include "core/train/task/feed.h"

typedef struct {
    const Split *split; // of the first rows
    Array columns[MAX_SAMPLE_FIELDS];
} RolloutTable;

// Has `spare` more rows than the split. Fails if there is no memory for it.
RolloutTable *table_new(const Task *task, int64_t count, int64_t spare, Error *error);
// The data of a column that it has.
void *table_column(const RolloutTable *table, const char *name);
// Adds the first rows of each column to a list of what is saved.
void table_list(const RolloutTable *table, int64_t rows, Arena *arena, ArrayList *arrays);
// Collective: gives the split's rows the leader's values.
bool table_broadcast(const RolloutTable *table, Error *error);

// Runs the task's models on a table, and writes their results into its columns. It builds the graph
// that training does, for as many samples, so that the two agree.
typedef struct {
    // Given by the caller.
    const Task *task;
    const RolloutTable *table;
    void (*assess)(TaskPass *pass);
    struct {
        const char *key, *column;
    } results[2];
    const Store *twins; // optional: read in place of the first model's weights

    // Private.
    Device *device;
    Feed *feed;
    Store *outputs;
    Plan *plan;
} Scorer;

bool scorer_compile(Scorer *scorer, Workshop *workshop, Error *error);
// On the first rows, which are at least those of the split. A signal ends it with ERROR_STOPPED.
bool scorer_run(const Scorer *scorer, int64_t rows, Error *error);
// The same, collectively, on those of the split: each rank scores a part, and gets the rest.
bool scorer_run_together(const Scorer *scorer, Error *error);
