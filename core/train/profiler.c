// The profiler's schedule, and its files in the run folder.
#include "core/train/profiler.h"

#include "core/base/log.h"
#include "core/base/system.h"
#include "core/profile/report.h"
#include "core/profile/trace.h"

enum { MOST_SPANS = 100000 }; // with their report, about 30 MiB

typedef enum { ACTION_NONE, ACTION_WARM_UP, ACTION_RECORD } Action;

struct Profiler {
    const Setup *setup;
    ProfilerSettings schedule;
    const char *folder;
    ProfileSink *sink;
    void *context;
    int64_t start; // the steps that the run had done before this process
    double peak_flops;
    bool has_reported;

    Recording *recording;
    Action action; // of the step under way
    RecordedStep step;
};

// As torch.profiler.schedule. `index` counts from 0.
static Action action_at(const ProfilerSettings *schedule, int64_t index) {
    int64_t length = schedule->wait + schedule->warmup + schedule->active;
    index -= schedule->skip_first;
    if (index < 0 || (schedule->repeat && index / length >= schedule->repeat)) return ACTION_NONE;
    return index % length < schedule->wait                      ? ACTION_NONE
           : index % length < schedule->wait + schedule->warmup ? ACTION_WARM_UP
                                                                : ACTION_RECORD;
}

static int64_t first_recorded(const Profiler *profiler) {
    const ProfilerSettings *schedule = &profiler->schedule;
    return profiler->start + schedule->skip_first + schedule->wait + schedule->warmup + 1;
}

// A run's first step also allocates its memory, so that one is recorded only if it is alone.
static void fit_schedule(Profiler *profiler, int64_t total_steps) {
    ProfilerSettings *schedule = &profiler->schedule;
    int64_t first = first_recorded(profiler), left = total_steps - profiler->start;
    if (first <= total_steps) return;
    schedule->skip_first = schedule->wait = 0;
    schedule->warmup = max_i64(left - schedule->active, left > 1);
    log_warning("the profiler would start recording at step %lld, but the run ends at step %lld; "
                "it starts at step %lld instead",
                (long long)first, (long long)total_steps, (long long)first_recorded(profiler));
}

Profiler *profiler_open(const Setup *setup, const char *run_folder, ProfileSink *sink,
                        void *context) {
    const Progress *progress = &setup->progress;
    if (!setup->settings->profiler.active || progress->step >= progress->total_steps) return NULL;
    Profiler *profiler = NEW(setup->arena, Profiler);
    *profiler = (Profiler){
        .setup = setup,
        .schedule = setup->settings->profiler,
        .folder = path_join(setup->arena, run_folder, RUN_PROFILES),
        .sink = sink,
        .context = context,
        .start = progress->step,
        .recording = recording_new(setup->arena, device_threads(setup->device)),
    };
    fit_schedule(profiler, progress->total_steps);
    return profiler;
}

void profiler_begin_step(Profiler *profiler) {
    if (!profiler) return;
    int64_t done = profiler->setup->progress.step;
    profiler->action = action_at(&profiler->schedule, done - profiler->start);
    if (profiler->action == ACTION_NONE) return;
    profiler->step = (RecordedStep){done + 1, .began = system_seconds()};
}

// What the device ran for a rollout is part of the wait for the batch.
void profiler_note_batch(Profiler *profiler, int64_t samples) {
    if (!profiler || profiler->action == ACTION_NONE) return;
    device_record(profiler->setup->device, profiler->recording->timeline);
    profiler->step.fed = system_seconds();
    profiler->step.samples = samples;
}

static ReportFacts gather_facts(Arena *arena, Profiler *profiler) {
    const Setup *setup = profiler->setup;
    if (!profiler->has_reported) profiler->peak_flops = device_peak_flops(setup->device);
    ReportFacts facts = {device_description(setup->device), profiler->peak_flops,
                         setup->memory.total, system_peak_memory()};
    for (int m = 0; m < setup->task->models.count; m++) {
        LayerTable table = setup->task->models.items[m]->table;
        for (int i = 0; i < table.count; i++)
            PUSH(arena, &facts.layers, table.items[i].path);
    }
    return facts;
}

static void save(Arena *arena, const Profiler *profiler, const json_t *report) {
    const Recording *recording = profiler->recording;
    const char *stem = str_format(
        arena, "%s/steps-%lld-%lld", profiler->folder, (long long)recording->steps.items[0].number,
        (long long)recording->steps.items[recording->steps.count - 1].number);
    const char *path = str_format(arena, "%s.json", stem);
    const char *trace = str_format(arena, "%s.trace.json", stem);
    Error *error = NEW(arena, Error);
    atomic_sweep(profiler->folder);
    if (folder_make(profiler->folder, error) && json_write_file(path, report, error))
        log_info("profile: %s", path);
    if (!failed(error) && profiler->schedule.trace && trace_write(trace, recording, error))
        log_info("trace, for ui.perfetto.dev: %s", trace);
    if (failed(error)) log_warning("the profiler could not save: %s", error->message);
}

static void end_cycle(Profiler *profiler) {
    Arena *arena = arena_new();
    json_t *report = report_build(arena, profiler->recording, gather_facts(arena, profiler));
    if (profiler->sink) profiler->sink(profiler->context, report);
    save(arena, profiler, report);
    arena_free(arena);
    profiler->has_reported = true;
    recording_clear(profiler->recording);
}

// Drops what a warm-up step, or one that failed, has left.
static void pause_recording(Profiler *profiler) {
    device_record(profiler->setup->device, NULL);
    recording_discard(profiler->recording);
}

double profiler_end_step(Profiler *profiler) {
    if (!profiler || profiler->action == ACTION_NONE) return 0;
    Recording *recording = profiler->recording;
    profiler->step.ended = system_seconds();
    if (profiler->action == ACTION_RECORD) recording_keep(recording, profiler->step);
    pause_recording(profiler);
    if (recording->steps.count < profiler->schedule.active) {
        if (recording->kept_spans < MOST_SPANS) return 0;
        profiler->schedule.active = recording->steps.count;
        log_warning("the profiler's recording is full after %d steps, so its cycles end there",
                    recording->steps.count);
    }
    end_cycle(profiler);
    return system_seconds() - profiler->step.ended;
}

void profiler_close(Profiler *profiler) {
    if (!profiler) return;
    pause_recording(profiler);
    int count = profiler->recording->steps.count;
    if (count) {
        log_info("the run ended after %d of the profiler's %lld active steps", count,
                 (long long)profiler->schedule.active);
        end_cycle(profiler);
    } else if (!profiler->has_reported) {
        log_warning("there is no profile: the run ended before step %lld, the first to be recorded",
                    (long long)first_recorded(profiler));
    }
}
