// Lays a course out over the steps of a run.
#include "core/train/timetable.h"

#include "core/base/log.h"

static int64_t epoch_length(IntList turns, const int64_t *batches) {
    int64_t rounds = 1;
    for (int i = 0; i < turns.count; i++) {
        int64_t visits = 0;
        for (int j = 0; j < turns.count; j++)
            visits += turns.items[i] == turns.items[j];
        rounds = max_i64(rounds, ceil_div(batches[turns.items[i]], max_i64(visits, 1)));
    }
    return rounds * turns.count;
}

// `max_steps` cuts the run short, or stretches its last phase.
static void add_spans(Arena *arena, Timetable *timetable, const Settings *settings,
                      const Course *course, const int64_t *batches, int64_t epochs) {
    for (int i = 0; i < course->phases.count; i++) {
        const Phase *phase = &course->phases.items[i];
        PhaseSettings own = phase_settings(phase);
        PhaseSpan span = {phase, timetable->total_steps, 0, epoch_length(phase->turns, batches),
                          timetable->total_epochs};
        span.end =
            span.start +
            (own.steps ? own.steps : (own.epochs ? own.epochs : epochs) * span.steps_per_epoch);
        if (settings->max_steps &&
            (span.end > settings->max_steps || i == course->phases.count - 1))
            span.end = settings->max_steps;
        if (span.start == span.end)
            log_warning("max_steps ends the run before the phase %s", phase->instance->name);
        timetable->total_steps = span.end;
        timetable->total_epochs += ceil_div(span.end - span.start, span.steps_per_epoch);
        PUSH(arena, &timetable->spans, span);
    }
}

static bool is_timed(const Thaw *thaw) {
    return thaw->step || thaw->epoch;
}

// The steps before it.
static int64_t thaw_time(const Timetable *timetable, const Thaw *thaw) {
    if (!thaw->epoch) return thaw->step;
    for (const PhaseSpan *span = timetable->spans.items;
         span < timetable->spans.items + timetable->spans.count; span++) {
        int64_t into = (thaw->epoch - span->epochs_before) * span->steps_per_epoch;
        if (into >= 0 && span->start + into < span->end) return span->start + into;
    }
    return timetable->total_steps;
}

// Returns the start of the next.
static int64_t add_stage(Arena *arena, Timetable *timetable, InstanceList thaws,
                         const PhaseSpan *span, int64_t start, int untimed_thaws) {
    Stage stage = {start, span, untimed_thaws, {phase_settings(span->phase).freeze}};
    if (stage.holding.frozen.count) stage.holding.cause = span->phase->instance;
    int64_t next = span->end;
    for (int i = 0; i < thaws.count; i++) {
        const Thaw *thaw = thaws.items[i]->self;
        int64_t time = is_timed(thaw)        ? thaw_time(timetable, thaw)
                       : untimed_thaws-- > 0 ? 0
                                             : NEVER;
        StringList patterns = thaw_patterns(thaws.items[i]);
        if (time > start) next = min_i64(next, time);
        if (time > start) stage.holding.cause = thaws.items[i];
        for (int j = 0; j < patterns.count; j++)
            PUSH(arena, time > start ? &stage.holding.waiting : &stage.holding.thawed,
                 patterns.items[j]);
    }
    PUSH(arena, &timetable->stages, stage);
    return next;
}

Timetable *timetable_new(Arena *arena, const Settings *settings, const Course *course,
                         const int64_t *batches, int64_t epochs) {
    Timetable *timetable = NEW(arena, Timetable);
    *timetable = (Timetable){.arena = arena, .keeps_length = settings->max_steps};
    add_spans(arena, timetable, settings, course, batches, epochs);
    for (int i = 0; i < settings->thaw.count; i++) {
        Instance *thaw = settings->thaw.items[i];
        if (!is_timed(thaw->self))
            PUSH(arena, &timetable->untimed_thaws, thaw);
        else if (thaw_time(timetable, thaw->self) >= timetable->total_steps)
            log_warning("the run ends before %s", thaw->path);
    }
    for (int i = 0; i < timetable->spans.count; i++) {
        const PhaseSpan *span = &timetable->spans.items[i];
        for (int thawed = 0; thawed <= timetable->untimed_thaws.count; thawed++)
            for (int64_t start = span->start; start < span->end;)
                start = add_stage(arena, timetable, settings->thaw, span, start, thawed);
    }
    return timetable;
}

Moment timetable_at(const Timetable *timetable, int64_t index) {
    index = max_i64(0, min_i64(index, timetable->total_steps - 1));
    int stage = timetable->stages.count - 1, thawed = 0;
    for (int i = 0; i < timetable->thawed_at.count; i++)
        thawed += timetable->thawed_at.items[i] <= index;
    while (timetable->stages.items[stage].start > index ||
           timetable->stages.items[stage].untimed_thaws != thawed)
        stage--;
    const PhaseSpan *span = timetable->stages.items[stage].span;
    int64_t into = index - span->start;
    IntList turns = span->phase->turns;
    bool ends_phase = index + 1 == span->end;
    return (Moment){stage,
                    (int)turns.items[into % turns.count],
                    span,
                    span->epochs_before + into / span->steps_per_epoch,
                    into % span->steps_per_epoch == 0,
                    (into + 1) % span->steps_per_epoch == 0 ||
                        (ends_phase && span->end < timetable->total_steps),
                    ends_phase};
}

void timetable_thaw_at(Timetable *timetable, int64_t step) {
    if (timetable->thawed_at.count < timetable->untimed_thaws.count)
        PUSH(timetable->arena, &timetable->thawed_at, step);
}

void timetable_end_phase_at(Timetable *timetable, int64_t step) {
    const PhaseSpan *ended = timetable_at(timetable, max_i64(step, 1) - 1).span;
    int64_t end = ended->end, length = timetable->total_steps;
    if (step <= ended->start || step >= end || end == length) return;
    PUSH(timetable->arena, &timetable->ended_at, step);
    for (int i = 0; i < timetable->stages.count; i++) {
        int64_t *start = &timetable->stages.items[i].start;
        if (*start >= step && *start != NEVER)
            *start = *start < end ? NEVER : *start - (end - step);
    }
    timetable->total_steps = timetable->total_epochs = 0;
    for (int i = 0; i < timetable->spans.count; i++) {
        PhaseSpan *span = &timetable->spans.items[i];
        if (span->end >= end && !(timetable->keeps_length && span->end == length))
            span->end -= end - step;
        span->start = timetable->total_steps;
        span->epochs_before = timetable->total_epochs;
        timetable->total_steps = span->end;
        timetable->total_epochs += ceil_div(span->end - span->start, span->steps_per_epoch);
    }
}
