// Runs the range test on the compiled step, and judges its curve.
#include "core/train/lr_range.h"

#include "core/base/log.h"

#include <stdio.h>
#include <stdlib.h>

enum { LEAST_POINTS = 5, SCHEDULE_SAMPLES = 100 };

static Step *first_step(const Setup *setup) {
    return program_step(setup->program, timetable_at(setup->timetable, 0));
}

const char *lr_range_key(Arena *arena, const Setup *setup) {
    const Learner *learner = first_step(setup)->options.learners[0];
    const Instance *optimizer = learner->update->optimizer;
    if (learner->schedule.ignores_lr)
        return key_join(arena, learner->schedule.scheduler->path, "max_lr");
    return value_is_number(value_get(optimizer->value, "lr"))
               ? key_join(arena, optimizer->path, "lr")
               : "lr";
}

static bool check_task(const Step *step, Error *error) {
    const char *reason = step->task->type->open_rollouts
                             ? "its data comes from the model, so a lower loss is no better model"
                         : step->updates.count > 1
                             ? "it has several optimizers, and one's loss depends on the others"
                             : NULL;
    if (!reason) return true;
    fail(error, ERROR_CONFIG, "a range test means nothing for the task %s: %s",
         step->task->type->component.name, reason);
    return error_hint(error,
                      "compare short runs instead: kiln train ... -m lr=0.0001,0.0003,0.001");
}

typedef struct {
    const RangeTest *test;
    double momentum;
} Ramp;

static Rates ramp_at(const void *self, const Schedule *schedule, int64_t step) {
    const Ramp *ramp = self;
    double share = (double)step / (double)(ramp->test->steps - 1);
    return (Rates){ramp->test->low * pow(ramp->test->high / ramp->test->low, share),
                   ramp->momentum};
}

// A momentum that the run's schedule moves stays where it is at the highest rate.
static void replace_scheduler(Arena *arena, Schedule *schedule, const RangeTest *test) {
    static const SchedulerType ramp = {COMPONENT_WITHOUT_FIELDS("ramp", ""), .at = ramp_at};
    Rates peak = schedule_at(schedule, 0);
    for (int i = 1; i < SCHEDULE_SAMPLES; i++) {
        Rates rates = schedule_at(schedule, schedule->steps / SCHEDULE_SAMPLES * i);
        if (rates.lr > peak.lr) peak = rates;
    }
    Instance instance = {.type = &ramp,
                         .self = arena_copy(arena, &(Ramp){test, peak.momentum}, sizeof(Ramp)),
                         .common = arena_alloc(arena, scheduler_kind.common_size)}; // no warm-up
    schedule->scheduler = arena_copy(arena, &instance, sizeof instance);
}

static int compare_numbers(const void *first, const void *second) {
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

// The deviation of a batch's loss. The median of the jumps ignores a trend and a blow-up.
static double noise_of(const RangePoint *points, int count) {
    if (count < 2) return 0;
    Arena *arena = arena_new();
    double *jumps = NEW_ARRAY(arena, double, count);
    for (int i = 1; i < count; i++)
        jumps[i - 1] = fabs(points[i].loss - points[i - 1].loss);
    qsort(jumps, (size_t)count - 1, sizeof *jumps, compare_numbers);
    double median = jumps[(count - 2) / 2];
    arena_free(arena);
    return median / 0.954;
}

// Follows a moving average of the loss, which may be negative.
typedef struct {
    double first, average, least;
} Watch;

static bool sees_divergence(Watch *watch, const RangeTest *test) {
    double loss = test->points.items[test->points.count - 1].loss;
    if (!isfinite(loss)) return true;
    if (test->points.count == 1) *watch = (Watch){loss, loss, loss};
    watch->average += 0.25 * (loss - watch->average);
    watch->least = fmin(watch->least, watch->average);
    double excess =
        watch->average - watch->least - fmax(fabs(watch->first), watch->first - watch->least);
    return excess > 0 && test->points.count >= LEAST_POINTS &&
           excess > 4 * noise_of(test->points.items, (test->points.count + 1) / 2);
}

bool lr_range_run(const Setup *setup, RangeTest *test, Error *error) {
    Step *step = first_step(setup);
    if (!check_task(step, error)) return false;
    BatchSource *source = setup->modes.items[timetable_at(setup->timetable, 0).mode].source;
    Learner *learner = step->options.learners[0];
    replace_scheduler(setup->arena, &learner->schedule, test);
    Watch watch = {0};
    for (int64_t index = 0; index < test->steps && !test->has_diverged;) {
        const Batch *batch = batch_source_next(source, error);
        const StepOutcome *outcome =
            batch && step_run(step, batch, index, 0, error) ? step_collect(step, error) : NULL;
        if (!outcome) break;
        // In float16 the first tries only find the loss's scale.
        if (outcome->backed_off) continue;
        RangePoint point = {learner_rates(learner, index++).lr, outcome->values.items[0].value};
        PUSH(setup->arena, &test->points, point);
        log_progress("range test: step %lld/%lld  lr %.3g  loss %.4g", (long long)index,
                     (long long)test->steps, point.lr, point.loss);
        test->has_diverged = sees_divergence(&watch, test);
    }
    log_progress("%s", "");
    return !failed(error);
}

// On both sides alike, since an average that lags would shift the curve to higher rates.
static void smooth(RangePoint *points, int count, int reach) {
    for (int i = 0; i < count; i++) {
        int first = (int)max_i64(i - reach, 0), end = (int)min_i64(i + reach + 1, count);
        double sum = 0;
        for (int j = first; j < end; j++)
            sum += points[j].loss;
        points[i].smoothed = sum / (end - first);
    }
}

// Over twice the reach of the smoothing, so that what is left of the noise does not decide.
static int steepest_before(const RangePoint *points, int lowest, int reach) {
    int steepest = 0;
    double most = -INFINITY;
    for (int i = 0; i <= lowest; i++) {
        double fall =
            points[max_i64(i - reach, 0)].smoothed - points[min_i64(i + reach, lowest)].smoothed;
        if (fall > most) steepest = i;
        most = fmax(most, fall);
    }
    return steepest;
}

// The test can tell no more than one digit.
static double rounded(double rate) {
    char text[16];
    snprintf(text, sizeof text, "%.0e", rate);
    return strtod(text, NULL);
}

// The steepest fall comes at a rate that is safe but slow, and the valley ends at one that is too
// high. Where in the valley the loss is lowest is mostly chance.
static void suggest(RangeTest *test, int count, int lowest, int reach) {
    const RangePoint *points = test->points.items;
    double rim = points[lowest].smoothed + (points[0].smoothed - points[lowest].smoothed) / 4;
    int last = lowest;
    while (last + 1 < count && points[last + 1].smoothed < rim)
        last++;
    test->verdict = RANGE_FOUND;
    test->limit = points[last].lr;
    test->steepest = points[steepest_before(points, lowest, reach)].lr;
    test->suggestion = rounded(fmin(sqrt(test->steepest * test->limit), test->limit / 3));
}

void lr_range_judge(RangeTest *test) {
    RangePoint *points = test->points.items;
    int count = test->points.count, reach = (int)max_i64(test->steps / 30, 1), lowest = 0;
    if (count && !isfinite(points[count - 1].loss)) points[--count].smoothed = NAN;
    smooth(points, count, reach);
    for (int i = 0; i < count; i++)
        if (points[i].smoothed < points[lowest].smoothed) lowest = i;
    double start = count ? points[0].smoothed : 0;
    double chance = 4 * noise_of(points, count) / sqrt(reach + 1) + 0.01 * fabs(start);
    if (!count || start - points[lowest].smoothed <= chance) {
        bool is_early = test->has_diverged && count <= max_i64(test->steps / 5, LEAST_POINTS);
        test->verdict = is_early ? RANGE_DIVERGES_AT_ONCE : RANGE_FLAT;
    } else if (!test->has_diverged && lowest >= count - 1 - reach) {
        test->verdict = RANGE_STILL_FALLS;
    } else {
        suggest(test, count, lowest, reach);
    }
}
