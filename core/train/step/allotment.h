// How the ranks divide a batch among them, and each its rows into micro-batches.
#pragma once

#include "core/base/ranks.h"
#include "core/train/task/task.h"

// What one rank does with a batch.
typedef struct {
    int64_t total; // the batch's size
    RowRange held; // the rows that it reads and prepares
    RowRange own;  // those of them that it learns from
    int64_t pieces;
    // Its loss and gradient are a part of the batch's, and the ranks add theirs up. Otherwise it
    // takes its rows for a whole batch, and they average.
    bool is_part;
    double weight; // in such an average
} Allotment;

typedef struct {
    const RankSettings *settings;
    int64_t batch_size;  // of a whole batch
    int64_t *shares;     // of that, by rank
    int64_t least, most; // rows in a share
    bool holds_all;      // preparing a sample takes others, so each rank prepares all
} Shares;

// Even ones.
Shares shares_new(const Task *task, const Pipeline *pipeline, int64_t batch_size);
// Whether each rank gets rows of its own. A smaller batch is run whole by all of them.
bool shares_divide(const Shares *shares, int64_t total);
// This rank's, in as few even pieces as have at most `piece_size` rows.
Allotment shares_allot(const Shares *shares, int64_t total, int64_t piece_size);
// The largest that it may come to have of a whole batch.
Allotment shares_allot_most(const Shares *shares, int64_t piece_size);
// Moves rows to the faster ranks, given the seconds that each takes for a step. Returns false, and
// changes nothing, if that would gain little.
bool shares_balance(Shares *shares, const double *seconds);
