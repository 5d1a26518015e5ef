// Works out the weights that move.
#include "core/losses/weights.h"

// A term that has all but vanished is not blown up further than by the inverse of this.
static const double least_magnitude = 1e-8;

bool loss_weight_moves(const LossTerm *term) {
    return term->curves || term->balance_momentum;
}

static double in_steps(const WeightCurve *curve, double length, RunTime time) {
    return curve->interval == COUNT_STEPS ? length : length * (double)time.steps_per_epoch;
}

static double factor_at(const WeightCurve *curve, RunTime time) {
    double start = in_steps(curve, curve->start, time), end = in_steps(curve, curve->end, time);
    if (curve->shape == CURVE_WINDOW) return time.step >= start && (isnan(end) || time.step < end);
    if (isnan(end)) end = (double)time.total_steps - 1;
    if (time.step <= start) return curve->first;
    if (time.step >= end) return curve->last;
    double along = (time.step - start) / (end - start);
    if (curve->shape == CURVE_EXPONENTIAL)
        return curve->first * pow(curve->last / curve->first, along);
    if (curve->shape == CURVE_COSINE) along = (1 - cos(M_PI * along)) / 2;
    return curve->first + (curve->last - curve->first) * along;
}

static double scheduled_weight(const LossTerm *term, RunTime time) {
    double weight = term->weight;
    for (const WeightCurve *curve = term->curves; curve; curve = curve->next)
        weight *= factor_at(curve, time);
    return weight;
}

// A term of unknown size waits for a step: one huge gradient would stay long in Adam's averages.
double loss_weight_at(const LossTerm *term, RunTime time, double magnitude) {
    double weight = scheduled_weight(term, time);
    if (!term->balance_momentum) return weight;
    return magnitude > 0 ? weight / fmax(magnitude, least_magnitude) : 0;
}

double loss_settled_weight(const LossTerm *term) {
    return scheduled_weight(term, (RunTime){INFINITY, 1, 1});
}

bool loss_starts_too_late(const LossTerm *term, RunTime time) {
    for (const WeightCurve *curve = term->curves; curve; curve = curve->next)
        if (in_steps(curve, curve->start, time) >= (double)time.total_steps) return true;
    return false;
}

// A value of 0 is that of a batch with no items, and says nothing of the term's size.
double loss_next_magnitude(const LossTerm *term, double magnitude, double value) {
    if (value == 0) return magnitude;
    if (magnitude == 0) return fabs(value);
    return magnitude + term->balance_momentum * (fabs(value) - magnitude);
}
