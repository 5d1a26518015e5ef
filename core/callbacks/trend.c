// Follows the slope of a logged value, and steers the run by it.
#include "core/base/log.h"
#include "core/callbacks/callbacks.h"
#include "core/callbacks/monitor.h"
#include "core/callbacks/slope.h"

typedef enum { ACTION_NONE, ACTION_STOP, ACTION_LOWER_LR, ACTION_THAW, ACTION_NEXT_PHASE } Action;

typedef struct {
    MonitorFields watched;
    int window;
    double tolerance;
    StringList when;
    Action action;
    double factor;
    int64_t times;
} TrendFields;

static const Field fields[] = {
    FIELD_INCLUDE(TrendFields, watched, monitor_fields),
    FIELD_INT(TrendFields, window, 5, "the latest so many values make the trend", .min = 3,
              .max = 1000),
    FIELD_FLOAT(TrendFields, tolerance, 0.01,
                "a change across them of less than this share of their size is none", .min = 0),
    FIELD_STRINGS(TrendFields, when, "[stalled, converged]", "the trends that set off the action",
                  WORDS(TREND_NAMES)),
    FIELD_CHOICE(TrendFields, action, "none",
                 "thaw takes the next entry of `thaw` that has no time",
                 WORDS("none", "stop", "lower_lr", "thaw", "next_phase")),
    FIELD_FLOAT(TrendFields, factor, 0.1, "by which lower_lr multiplies the rate", .above = 0,
                .below = 1),
    FIELD_INT(TrendFields, times, auto,
              "the most times that it acts; auto is 3 for lower_lr, and else any", .min = 1),
    {0},
};

static const char *const trend_names[] = {TREND_NAMES};

typedef struct {
    Monitor monitor;
    const char *slope_key;
    Reading *readings; // since it last acted; the oldest first
    int count;
    int64_t actions;
    int64_t state; // one more than the TrendState that was told last; 0 for none
} Memory;

static bool check(const Instance *instance, Error *error) {
    const TrendFields *self = instance->self;
    if (instance_has(instance, "factor") && self->action != ACTION_LOWER_LR)
        return instance_fail(instance, "factor", error, "is for the action lower_lr");
    const char *idle = instance_has(instance, "when") ? "when" : self->times ? "times" : NULL;
    if (idle && self->action == ACTION_NONE)
        return instance_fail(instance, idle, error, "would do nothing without an `action`");
    return self->when.count || instance_fail(instance, "when", error, "is empty");
}

static bool open_callback(Callback *callback, Progress *progress, Error *error) {
    const Instance *instance = callback->instance;
    const TrendFields *self = instance->self;
    Memory *memory = callback->memory;
    const Timetable *timetable = progress->run.timetable;
    if (self->action == ACTION_THAW && !timetable->untimed_thaws.count) {
        instance_fail(instance, "action", error, "no entry of `thaw` waits for a trend");
        return error_hint(error, "add one with no step or epoch, as in thaw: {encoder: {}}");
    }
    if (self->action == ACTION_NEXT_PHASE && timetable->spans.count < 2)
        return instance_fail(instance, "action", error, "the run has no `phases` to go through");
    progress->can_thaw |= self->action == ACTION_THAW;
    MonitorFields watched = self->watched;
    // Where there are several modes, only the last phase has val/loss.
    bool lacks_usual = self->action == ACTION_NEXT_PHASE && progress->run.modes.count > 1;
    if (lacks_usual && watched.monitor && str_equal(watched.monitor, "val/loss")) {
        instance_fail(instance, "monitor", error, "val/loss is logged in the last phase alone");
        return error_hint(error, "follow train/loss, or a mode's val/MODE/loss");
    }
    if (!watched.monitor && (lacks_usual || !progress->usual_monitor))
        watched.monitor = "train/loss";
    Arena *arena = progress->run.task->arena;
    memory->readings = NEW_ARRAY(arena, Reading, self->window);
    memory->slope_key = str_format(arena, "trend/%s/slope", instance->name);
    return monitor_start(&memory->monitor, watched, instance, progress, error);
}

// Returns what it has done, or NULL if there is nothing left to do.
static const char *act(Arena *arena, const TrendFields *self, Progress *progress) {
    const Timetable *timetable = progress->run.timetable;
    Steer *steer = &progress->steer;
    if (self->action == ACTION_STOP) {
        progress->stop = true;
        return "stopping early";
    }
    if (self->action == ACTION_LOWER_LR) {
        steer->lr_factor = (steer->lr_factor ? steer->lr_factor : 1) * self->factor;
        return str_format(arena, "multiplying the learning rate by %g", self->factor);
    }
    if (self->action == ACTION_THAW) {
        int next = timetable->thawed_at.count + steer->thaws;
        if (next == timetable->untimed_thaws.count) return NULL;
        steer->thaws++;
        return str_format(arena, "thawing %s", timetable->untimed_thaws.items[next]->name);
    }
    const PhaseSpan *span = timetable_at(timetable, progress->step - 1).span;
    if (span == &timetable->spans.items[timetable->spans.count - 1] ||
        span->end <= progress->step + 1)
        return NULL;
    steer->ends_phase = true;
    return str_format(arena, "ending the phase %s", span->phase->instance->name);
}

static void follow(const Callback *callback, Progress *progress, TrendState state) {
    const TrendFields *self = callback->instance->self;
    Memory *memory = callback->memory;
    int64_t times = self->times ? self->times : self->action == ACTION_LOWER_LR ? 3 : INT64_MAX;
    bool is_due = self->action != ACTION_NONE && strings_contain(self->when, trend_names[state]) &&
                  memory->actions < times && progress->step < progress->total_steps;
    Arena *arena = arena_new();
    const char *deed = is_due ? act(arena, self, progress) : NULL;
    if (deed || (self->action == ACTION_NONE && memory->state != state + 1))
        log_info("%s %s %s at step %lld%s%s", memory->monitor.best.key,
                 state == TREND_STALLED || state == TREND_CONVERGED ? "has" : "is",
                 trend_names[state], (long long)progress->step, deed ? ": " : "", deed ? deed : "");
    if (deed && self->action != ACTION_NEXT_PHASE)
        progress_log(progress, (LogEntry){ENTRY_NOTE, .text = deed});
    memory->state = state + 1;
    memory->actions += deed != NULL;
    if (deed) memory->count = 0;
    arena_free(arena);
}

// Values from before a phase began say nothing of that phase.
static bool end_step(Callback *callback, Progress *progress, Error *error) {
    const TrendFields *self = callback->instance->self;
    Memory *memory = callback->memory;
    if (!monitor_sees(&memory->monitor, progress)) return true;
    double began = (double)timetable_at(progress->run.timetable, progress->step - 1).span->start;
    if (memory->readings->step <= began) memory->count = 0;
    if (memory->count == self->window)
        memmove(memory->readings, memory->readings + 1, (size_t)--memory->count * sizeof(Reading));
    Best watched = memory->monitor.best;
    memory->readings[memory->count++] =
        (Reading){(double)progress->step, row_find(progress->row, watched.key)->value};
    if (memory->count < self->window) return true;
    Trend trend = trend_of(memory->readings, memory->count, watched.maximise, self->tolerance);
    PUSH(progress->run.task->arena, &progress->row, (Scalar){memory->slope_key, trend.slope});
    follow(callback, progress, trend.state);
    return true;
}

static void conclude(Callback *callback, const Progress *progress) {
    const Memory *memory = callback->memory;
    if (!memory->state)
        log_warning(
            "%s never had %d values of %s in a row; lower its window, or log them more often",
            callback->instance->path, ((const TrendFields *)callback->instance->self)->window,
            memory->monitor.best.key);
}

static void sync(Callback *callback, Progress *progress, State state) {
    int window = ((const TrendFields *)callback->instance->self)->window;
    Memory *memory = callback->memory;
    state = monitor_sync(&memory->monitor, state);
    state_int(state, "actions", &memory->actions);
    state_int(state, "state", &memory->state);
    json_t *pairs = json_array();
    for (const Reading *own = memory->readings; own < memory->readings + memory->count; own++)
        json_array_append_new(pairs, json_from_numbers((double[]){own->step, own->value}, 2));
    const json_t *saved = state_json(state, "readings", pairs);
    int64_t count = (int64_t)json_array_size(saved);
    for (int64_t i = max_i64(count - window, 0); i < count; i++) {
        const json_t *pair = json_array_get(saved, (size_t)i), *value = json_array_get(pair, 1);
        memory->readings[memory->count++] =
            (Reading){json_number_value(json_array_get(pair, 0)),
                      json_is_number(value) ? json_number_value(value) : NAN};
    }
}

const CallbackType trend_callback = {
    COMPONENT("trend", TrendFields, fields,
              "stops, lowers the rate, thaws or ends a phase by a value's slope", .check = check),
    .memory_size = sizeof(Memory),
    .open = open_callback,
    .on[EVENT_STEP_END] = end_step,
    .conclude = conclude,
    .sync = sync,
};
