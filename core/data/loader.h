// Turns a split into batches, epoch after epoch. A batch depends only on the seed and its position,
// so the number of workers changes nothing and any position is reached at once.
#pragma once

#include "core/base/ranks.h"
#include "core/data/dataset.h"

typedef struct Loader Loader;

enum { LOADER_AUTO_WORKERS = -1 };

typedef struct {
    int64_t batch_size;
    bool shuffle;
    bool drop_last; // leave out an epoch's last batch if it is short
    uint64_t seed;
    int num_workers;   // threads that read ahead; 0 reads in the caller; or LOADER_AUTO_WORKERS
    bool ids_only;     // the caller has the samples already, so a batch's fields are not read
    int64_t most_held; // the most rows that loader_hold will ask for; 0 is all
} LoaderOptions;

// Both count from 0.
typedef struct {
    int64_t epoch, batch;
} LoaderPosition;

typedef struct {
    LoaderPosition position;
    int64_t size;                    // `batch_size`, or fewer at the end of an epoch
    const int64_t *ids;              // [size] the samples' indices in the split
    Array fields[MAX_SAMPLE_FIELDS]; // [held, ...] in the signature's order, 64-byte aligned
    RowRange held;                   // all the rows, unless loader_hold has chosen some
} Batch;

// Draws from the training split with the dataset's sampler. Workers stop when the arena is freed,
// which must happen before the dataset's is, unless they share one.
Loader *loader_for_training(Arena *arena, const Dataset *dataset, LoaderOptions options,
                            Error *error);
// Gives each sample exactly once per epoch, in order.
Loader *loader_for_evaluation(Arena *arena, const Split *split, int64_t batch_size, int num_workers,
                              Error *error);
// The same for ranks that take turns: a batch has `turn_size` rows for each, and holds this one's.
Loader *loader_for_turns(Arena *arena, const Split *split, int64_t turn_size, int num_workers,
                         Error *error);
// A rank's rows in such a batch of that size; there may be none.
RowRange loader_turn(int64_t batch_size, int64_t turn_size, int rank);

// From now on it reads only those rows of a whole batch, and of an epoch's short last one.
void loader_hold(Loader *loader, RowRange of_whole, RowRange of_short);

// At least 1.
int64_t loader_batches_per_epoch(const Loader *loader);
// With LOADER_AUTO_WORKERS resolved.
int loader_worker_count(const Loader *loader);
// Of the batch buffers, for the memory plan.
int64_t loader_bytes(const Loader *loader);

// The next batch, which stays valid until the next call or seek. After an epoch's last batch comes
// the next epoch's first. Allocates nothing. A sample that cannot be read fails the call that
// would have returned it, and the position stays.
const Batch *loader_next(Loader *loader, Error *error);

// The position of the batch that loader_next returns next: all the state there is to save.
LoaderPosition loader_position(const Loader *loader);
// A `batch` past the end of its epoch means the start of the next one.
void loader_seek(Loader *loader, LoaderPosition position);
