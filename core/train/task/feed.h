// The variables through which the host gives plans a batch, and tells them where in the run it is.
#pragma once

#include "core/data/loader.h"
#include "core/train/task/task.h"

typedef struct {
    uint64_t key;
    bool is_fixed;          // random numbers are the same in every step
    Variable *step, *epoch; // float32 scalars, from 0
    int64_t rows_before;    // of the batch, before those that this rank has
    Variable *first_row;    // int32: where the micro-batch starts among the latter
    Variable *counter;      // see k_random_like
} Clock;

// Random numbers are drawn from `key`.
Clock *clock_new(Arena *arena, uint64_t key);
bool clock_set(const Clock *clock, Device *device, int64_t step, int64_t epoch, int64_t first_row,
               Error *error);
// Starts a pass whose container has `step` and `epoch` alone.
TaskPass clock_pass(const Clock *clock, const Task *task, Graph *graph, bool training);

// A batch of one size: a variable for each field of the signature, in its order.
typedef struct {
    int64_t size;
    Store *store;
    Variable *ids; // if set, `store` has a whole split, and these are the batch's samples in it
    int32_t *host_ids;
} Feed;

Feed *feed_new(Arena *arena, const Signature *signature, int64_t size);
// Batches of `size` from `whole`, a feed that holds a split. They need no fields, only their ids.
Feed *feed_from(Arena *arena, const Feed *whole, int64_t size);
// Gives a feed of the split's size all its samples.
bool feed_fill(const Feed *whole, Device *device, const Split *split, Error *error);
bool feed_upload(const Feed *feed, Device *device, const Batch *batch, Error *error);
// The batch as it was uploaded.
Augmenter feed_fields(const Feed *feed, const Signature *signature, Graph *graph);
// Starts a pass whose container also has the batch, normalised, and before that augmented if there
// is a pipeline.
TaskPass feed_pass(const Feed *feed, const Clock *clock, const Task *task, Graph *graph,
                   bool training, const Pipeline *pipeline);

// The variable that the tensor reads, or NULL if it is computed.
Variable *variable_behind(Tensor x);

// Declares, sets or reads a float32 scalar variable.
Variable *scalar_new(Store *store, const char *name);
bool scalar_set(Device *device, Variable *variable, double value, Error *error);
bool scalar_get(Device *device, Variable *variable, double *value, Error *error);
