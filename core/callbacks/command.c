// Runs a user's program at some events, and waits for it. The event reaches it only through its
// standard input, so no name or path of a run can become part of a command.
#include "core/base/log.h"
#include "core/base/process.h"
#include "core/base/system.h"
#include "core/callbacks/callbacks.h"
#include "core/train/run/summary.h"

#include <unistd.h>

typedef struct {
    const char *command;
    StringList events;
    int64_t every_steps;
    double timeout_sec;
    enum { FAILURE_WARNS, FAILURE_STOPS } on_failure;
} Command;

static const Field fields[] = {
    FIELD_STRING(Command, command, REQUIRED, "for sh; reads the event as a line of JSON",
                 .reaches_outside = true),
    FIELD_STRINGS(Command, events, "[run_end]", "when it runs", WORDS(EVENT_NAMES)),
    FIELD_INT(Command, every_steps, 1, "leaves out the other steps' step_start and step_end",
              .min = 1),
    FIELD_FLOAT(Command, timeout_sec, 600, "seconds that it may take", .above = 0,
                .nullable = true),
    FIELD_CHOICE(Command, on_failure, "warn",
                 "stop finishes the run early, or fails it at run_start", WORDS("warn", "stop")),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    StringList events = ((const Command *)instance->self)->events;
    if (!events.count) return instance_fail(instance, "events", error, "is empty");
    return !instance_has(instance, "every_steps") || strings_contain(events, "step_start") ||
           strings_contain(events, "step_end") ||
           instance_fail(instance, "every_steps", error,
                         "is for the events step_start and step_end");
}

static const char *describe(Arena *arena, const Progress *progress) {
    const char *folder = path_absolute(arena, progress->run.folder);
    json_t *event = json_own(
        arena,
        json_pack("{s:s, s:o, s:s, s:I, s:I, s:I, s:o, s:{}}", "event",
                  event_names[progress->event], "run", json_from_text(folder), "status",
                  run_status_names[progress->status], "step", (json_int_t)progress->step,
                  "total_steps", (json_int_t)progress->total_steps, "epoch",
                  (json_int_t)progress->epoch, "best", best_to_json(progress->best), "values"));
    row_to_json(progress->row, json_object_get(event, "values"));
    if (progress->event == EVENT_CHECKPOINT)
        json_object_set_new(
            event, "checkpoint",
            json_from_text(path_join(arena, folder, checkpoint_name_at(arena, progress->step))));
    return str_format(arena, "%s\n", json_line(arena, event));
}

// A signal must not wait long for its checkpoint, so it ends a command that comes before that.
static bool run(Arena *arena, const Command *self, const Progress *progress, Error *error) {
    const char *event = describe(arena, progress);
    int input = descriptor_in_memory(arena, event, strlen(event), error);
    const char *arguments[] = {"/bin/sh", "-c", self->command, NULL};
    log_progress("%s", "");
    Process *process =
        input < 0 ? NULL : process_start(arena, arguments, input, STDERR_FILENO, error);
    if (!process) return false;
    bool has_told = false;
    for (double began = system_seconds(); !process_wait(process, 0.05);) {
        if (progress->event < EVENT_CHECKPOINT && !system_check_stop("it", error)) return false;
        if (!has_told &&
            (has_told = system_seconds() - began > 2 && !system_check_stop("it", &(Error){0})))
            log_info(
                "waiting for the command; the run is saved, and another Ctrl-C leaves at once");
        if (self->timeout_sec && system_seconds() - began > self->timeout_sec)
            return fail(error, ERROR_RUN, "it has not ended within its timeout_sec of %g s",
                        self->timeout_sec);
    }
    return process_succeeded(process) ||
           fail(error, ERROR_RUN, "it %s", process_fate(process).text);
}

static bool on_event(Callback *callback, Progress *progress, Error *error) {
    const Command *self = callback->instance->self;
    Event event = progress->event;
    bool is_of_step = event == EVENT_STEP_START || event == EVENT_STEP_END;
    if (!strings_contain(self->events, event_names[event]) ||
        (is_of_step && (progress->step + (event == EVENT_STEP_START)) % self->every_steps))
        return true;
    Arena *arena = arena_new();
    Error trouble = {0};
    bool succeeded = run(arena, self, progress, &trouble);
    arena_free(arena);
    if (!succeeded) {
        bool stops = self->on_failure == FAILURE_STOPS && trouble.kind != ERROR_STOPPED &&
                     event != EVENT_RUN_END;
        if (stops && event == EVENT_RUN_START)
            return fail(error, ERROR_RUN, "%s failed at run_start: %s", callback->instance->path,
                        trouble.message);
        log_warning("%s failed at %s, step %lld: %s%s", callback->instance->path,
                    event_names[event], (long long)progress->step, trouble.message,
                    stops ? "; stopping early" : "");
        progress->stop |= stops;
    }
    return true;
}

const CallbackType command_callback = {
    COMPONENT("command", Command, fields, "runs a program of your own, with the event as its input",
              .main_field = "command", .check = check),
    .on = ON_EVERY_EVENT(on_event),
};
