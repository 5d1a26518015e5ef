// What `kiln checkpoint edit` and `average` do to a revision. The log says what each step came to.
#pragma once

#include "core/train/surgery/revision.h"

// The texts of the options. They apply in this order, each to the result of those before.
typedef struct {
    StringList extract, drop; // GLOB
    StringList rename;        // GLOB=NEW
    StringList graft;         // GLOB or GLOB=NEW, from the donor
    const WeightFile *donor;
    StringList cast; // TYPE or GLOB=TYPE
    bool strips_optimizer;
} Edits;

// The entries that follow the revision's first, such as its averaged weights and its optimizer's
// state, are kept in step with it. Failures are ERROR_CONFIG.
bool surgery_edit(Revision *revision, const Edits *edits, Error *error);

// Makes the revision, which is of the last of the files, their weighted mean. `entry` is as for
// revision_new, and `weights` are positive.
bool surgery_average(Revision *revision, const WeightFile *const *files, const double *weights,
                     int count, const char *entry, Error *error);
