// What a run goes through. A *mode* is its task on one dataset, and a *phase* is a stretch of the
// run in which some modes take turns, a step each. All modes train one model. Most tasks have one
// mode and one phase; a task with more reads them from the settings `nodes` and `phases`.
#pragma once

#include "core/train/settings/settings.h"

// An entry of `nodes`. It has exactly one of the first five.
typedef struct {
    const Instance *dataset, *model, *loss, *metric, *optimizer;
    StringList tags; // empty for all modes
    StringList input;
    const char *pred_key, *target_key;
    double weight;
    StringList params, losses;
    const Instance *scheduler;
} NodeSettings;

// An entry of `phases`. The last may have neither length, and then lasts `num_epochs`.
typedef struct {
    StringList modes;
    int64_t epochs, steps;
    StringList freeze;
} PhaseSettings;

extern const Component node_record, phase_record;

typedef struct {
    const char *name; // NULL if the task has no modes
    const Instance *dataset;
    bool has_labels; // a loss of a mode on that dataset takes its targets as classes
} ModeOutline;

typedef struct {
    const Instance *instance; // of PhaseSettings; NULL for the one phase of a plain run
    IntList turns;            // the indices of modes
} Phase;

typedef struct {
    LIST(ModeOutline) modes;
    LIST(Phase) phases;
    int main; // the mode that is evaluated, predicted and exported
} Course;

Course *course_of(Arena *arena, const Config *config, Error *error);
// Zeros for the one phase of a plain run.
PhaseSettings phase_settings(const Phase *phase);
// The subtrees of a config that name its data.
const Value *course_data(Arena *arena, const Instance *root);
