// Changes of course that callbacks make while a run goes on. They are part of its state, and every
// rank makes them alike.
#pragma once

#include "core/train/step/program.h"

// What callbacks ask for after one step. A zeroed one asks for nothing.
typedef struct {
    double lr_factor; // multiplies every learning rate from now on; 0 is 1
    int thaws;        // so many more of the entries of `thaw` that have no time
    bool ends_phase;  // after the next step, which so has the phase's closing validation
} Steer;

typedef struct {
    Timetable *timetable;
    Program *program;
    double lr_scale;
} Steering;

bool steer_is_wanted(Steer steer);
// Once `step` steps are done.
void steering_apply(Steering *steering, Steer steer, int64_t step);
// Takes back what has lowered the learning rates.
void steering_restore_lr(Steering *steering);
void steering_sync(Steering *steering, State state);
