// All the steps of a run, compiled: one for each mode of each stage. They share their optimizers.
#pragma once

#include "core/train/mode.h"
#include "core/train/step/step.h"

typedef struct {
    int64_t micro_batch_size;
    bool recompute;
} MemoryChoice;

typedef struct {
    MemoryChoice choice;
    const Timetable *timetable;
    LIST(Learner *) learners;
    LIST(Step *) steps;
    Row keys; // of all the steps; train/loss first
    int64_t resident_bytes;

    // Private.
    int mode_count;
    Step **by_stage; // [stage][mode]
} Program;

// It takes no tensor memory.
Program *program_compile(Arena *arena, ModeList modes, const Timetable *timetable, Device *device,
                         MemoryChoice choice, Error *error);
// Warns of parameters that are not frozen, and that no loss ever reaches.
void program_warn_of_untrained(const Program *program);
Step *program_step(const Program *program, Moment moment);
// The first update's learning rate in the step that follows `index` finished ones.
double program_lr(const Program *program, int64_t index);
// Fits the schedules to the timetable as it is now, and scales their rates.
void program_retime(const Program *program, double lr_scale);
// Shows a logged row to the schedules that follow one of its values.
void program_observe(const Program *program, int64_t steps_done, Row row);
// Saves or restores the optimizers and schedules.
void program_sync(const Program *program, State state);
// Lowers the size of the micro-batches, before the first step.
void program_limit_pieces(Program *program, int64_t micro_batch_size);
// step_rejoin for every step.
bool program_rejoin(const Program *program, Error *error);
