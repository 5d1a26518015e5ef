// Weights that move as a run goes on. The host works them out before each step, as it does the
// learning rate, so they are the same for every piece of a batch.
#pragma once

#include "core/losses/loss.h"

typedef enum { CURVE_LINEAR, CURVE_COSINE, CURVE_EXPONENTIAL, CURVE_WINDOW } CurveShape;
typedef enum { COUNT_EPOCHS, COUNT_STEPS } CurveInterval;

// A factor that goes from `first` at `start` to `last` at `end`. A window is 1 from `start` until
// `end`, and 0 outside.
struct WeightCurve {
    CurveShape shape;
    CurveInterval interval;
    double start, end; // an `end` of NaN is the run's
    double first, last;
    const WeightCurve *next;
};

typedef struct {
    double step; // the number that are done
    int64_t steps_per_epoch, total_steps;
} RunTime;

bool loss_weight_moves(const LossTerm *term);
// The term's weight in a step. `magnitude` is its running one, which is 0 until it is measured.
double loss_weight_at(const LossTerm *term, RunTime time, double magnitude);
// The weight where all curves have ended, without balancing. Evaluation takes this one, so that its
// results can be compared throughout a run.
double loss_settled_weight(const LossTerm *term);
// Whether the run ends before the term's phase or schedule starts.
bool loss_starts_too_late(const LossTerm *term, RunTime time);
// The running magnitude after a step in which the term had this value.
double loss_next_magnitude(const LossTerm *term, double magnitude, double value);
