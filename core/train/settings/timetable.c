// Lays a course out over the steps of a run.
#include "core/train/settings/timetable.h"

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
static void place_spans(Timetable *timetable) {
    timetable->total_steps = timetable->total_epochs = 0;
    for (int i = 0; i < timetable->spans.count; i++) {
        PhaseSpan *span = &timetable->spans.items[i];
        span->start = timetable->total_steps;
        span->epochs_before = timetable->total_epochs;
        span->end = span->start + span->length;
        if (timetable->max_steps) span->end = min_i64(span->end, timetable->max_steps);
        timetable->total_steps = span->end;
        timetable->total_epochs += ceil_div(span->end - span->start, span->steps_per_epoch);
    }
}

static void add_spans(Timetable *timetable, const Settings *settings, const Course *course,
                      const int64_t *batches, int64_t epochs) {
    for (int i = 0; i < course->phases.count; i++) {
        PhaseSpan span = {&course->phases.items[i]};
        PhaseSettings own = phase_settings(span.phase);
        span.steps_per_epoch = epoch_length(span.phase->turns, batches);
        span.length =
            own.steps ? own.steps : (own.epochs ? own.epochs : epochs) * span.steps_per_epoch;
        if (settings->max_steps && i == course->phases.count - 1) span.length = settings->max_steps;
        PUSH(timetable->arena, &timetable->spans, span);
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
    Stage stage = {start - span->start, span, untimed_thaws, {phase_settings(span->phase).freeze}};
    if (stage.holding.frozen.count) stage.holding.cause = span->phase->instance;
    int64_t next = span->end;
    for (int i = 0; i < thaws.count; i++) {
        const Thaw *thaw = thaws.items[i]->self;
        int64_t time = is_timed(thaw)        ? thaw_time(timetable, thaw)
                       : untimed_thaws-- > 0 ? 0
                                             : INT64_MAX;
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

// The stages are laid out before `max_steps` applies, since steering may bring any within reach.
Timetable *timetable_new(Arena *arena, const Settings *settings, const Course *course,
                         const int64_t *batches, int64_t epochs) {
    Timetable *timetable = NEW(arena, Timetable);
    timetable->arena = arena;
    add_spans(timetable, settings, course, batches, epochs);
    place_spans(timetable);
    for (int i = 0; i < settings->thaw.count; i++)
        if (!is_timed(settings->thaw.items[i]->self))
            PUSH(arena, &timetable->untimed_thaws, settings->thaw.items[i]);
    for (int i = 0; i < timetable->spans.count; i++) {
        const PhaseSpan *span = &timetable->spans.items[i];
        for (int thawed = 0; thawed <= timetable->untimed_thaws.count; thawed++)
            for (int64_t start = span->start; start < span->end;)
                start = add_stage(arena, timetable, settings->thaw, span, start, thawed);
    }
    timetable->max_steps = settings->max_steps;
    place_spans(timetable);
    return timetable;
}

void timetable_warn(const Timetable *timetable, InstanceList thaws) {
    for (int i = 0; i < timetable->spans.count; i++) {
        const PhaseSpan *span = &timetable->spans.items[i];
        if (span->start == span->end)
            log_warning("max_steps ends the run before the phase %s", span->phase->instance->name);
    }
    int last = timetable_at(timetable, timetable->total_steps).stage;
    StringList waiting = timetable->stages.items[last].holding.waiting;
    for (int i = 0; i < thaws.count; i++)
        if (is_timed(thaws.items[i]->self) &&
            strings_contain(waiting, thaw_patterns(thaws.items[i]).items[0]))
            log_warning("the run ends before %s", thaws.items[i]->path);
}

static bool has_begun(const Stage *stage, int64_t index) {
    int64_t start = stage->span->start + stage->offset;
    return start <= index && start < stage->span->end;
}

Moment timetable_at(const Timetable *timetable, int64_t index) {
    index = max_i64(0, min_i64(index, timetable->total_steps - 1));
    int stage = timetable->stages.count - 1, thawed = 0;
    for (int i = 0; i < timetable->thawed_at.count; i++)
        thawed += timetable->thawed_at.items[i] <= index;
    while (!has_begun(&timetable->stages.items[stage], index) ||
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
    PhaseSpan *span = timetable->spans.items, *last = span + timetable->spans.count - 1;
    while (span < last && span->end < step)
        span++;
    if (span == last || step <= span->start) return;
    PUSH(timetable->arena, &timetable->ended_at, step);
    span->length = step - span->start;
    place_spans(timetable);
}
