// When each phase of a course begins and each part of the model thaws. Everything follows from a
// step's index, and from the steps at which the run was steered (steering.h). Every stage that
// steering can lead to is laid out from the start, so that its plans are checked and fit in memory.
#pragma once

#include "core/train/settings/course.h"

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
    int64_t length; // its own, whatever `max_steps` leaves of it
} PhaseSpan;

// Steps that share their phase and their holding, and so their plans.
typedef struct {
    int64_t offset; // into its phase, which may end before it
    const PhaseSpan *span;
    int untimed_thaws; // that have happened
    Holding holding;
} Stage;

typedef struct {
    LIST(PhaseSpan) spans; // one for each phase
    LIST(Stage) stages;
    int64_t total_steps, total_epochs;
    InstanceList untimed_thaws;
    IntList thawed_at, ended_at; // the steps given to the two functions below

    // Private.
    Arena *arena;
    int64_t max_steps;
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
// Warns of phases and thaws that the run ends before.
void timetable_warn(const Timetable *timetable, InstanceList thaws);
// Of the step that follows `index` finished ones; past the run's end, of its last.
Moment timetable_at(const Timetable *timetable, int64_t index);

// The next of the untimed thaws holds once so many steps are done.
void timetable_thaw_at(Timetable *timetable, int64_t step);
// Makes that step the last of its phase, unless that is the last phase. All that is later comes so
// much sooner; under `max_steps`, the last phase gets the steps that are spared.
void timetable_end_phase_at(Timetable *timetable, int64_t step);
