// When each phase of a course begins and each part of the model thaws. Everything follows from a
// step's index, so there is nothing to save.
#pragma once

#include "core/train/course.h"

// The parameters that are left alone for now, beside those that are frozen for good.
typedef struct {
    StringList frozen;          // by the phase
    StringList waiting, thawed; // by `thaw`; the second wins
    const Instance *cause;      // a phase or thaw that holds any, for errors; else NULL
} Holding;

typedef struct {
    const Phase *phase;
    int64_t start, end; // it has no steps if the run ends before it
    int64_t steps_per_epoch, epochs_before;
} PhaseSpan;

// Steps that share their phase and their holding, and so their plans.
typedef struct {
    int64_t start;
    const PhaseSpan *span;
    Holding holding;
} Stage;

typedef struct {
    LIST(PhaseSpan) spans; // one for each phase
    LIST(Stage) stages;
    int64_t total_steps, total_epochs;
} Timetable;

typedef struct {
    int stage, mode;
    const PhaseSpan *span;
    int64_t epoch; // from 0
    bool starts_epoch, ends_epoch, ends_phase;
} Moment;

// `batches` has each mode's in an epoch of its data. A phase's epoch lasts until all of its
// datasets have been through one. `epochs` is the length of a phase that states none.
Timetable *timetable_new(Arena *arena, const Settings *settings, const Course *course,
                         const int64_t *batches, int64_t epochs);
// Of the step that follows `index` finished ones; past the run's end, of its last.
Moment timetable_at(const Timetable *timetable, int64_t index);
