// The training loop: a step, then its validation, row, callbacks and checkpoint.
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/train/journal/cut.h"
#include "core/train/task/non_finite.h"
#include "core/train/trainer_state.h"

enum { MOST_SKIPPED_IN_A_ROW = 5, MOST_SKIP_WARNINGS = 10 };

// What one rank may want, and all must then do.
enum { WISH_SAVE = 1, WISH_FINISH = 2, WISH_STOP = 4, WISH_STEER = 8 };

static bool stop_requested(const Trainer *trainer) {
    return trainer->hooks.stop && *trainer->hooks.stop;
}

static double run_seconds(const Trainer *trainer) {
    return system_seconds() - trainer->clock_zero;
}

static bool tell(Trainer *trainer, Event event, Error *error) {
    Progress *progress = trainer->progress;
    if (!ranks_lead()) return true;
    bool are_content = callbacks_tell(trainer->setup->callbacks, event, progress, error);
    trainer->wishes |= progress->save * WISH_SAVE | progress->stop * WISH_FINISH |
                       steer_is_wanted(progress->steer) * WISH_STEER;
    return are_content;
}

static bool handle_skipped_step(Trainer *trainer, const StepOutcome *outcome, Error *error) {
    const Setup *setup = trainer->setup;
    int64_t index = outcome->index, streak = ++trainer->skipped_streak;
    bool fatal = streak >= MOST_SKIPPED_IN_A_ROW || streak == trainer->progress->total_steps;
    if (!fatal && (++trainer->warnings > MOST_SKIP_WARNINGS || !ranks_lead())) return true;
    Arena *arena = arena_new();
    const char *samples = non_finite_samples(arena, trainer->source->split, &outcome->batch);
    const char *cause = fatal ? step_diagnose(trainer->step, arena, outcome, error) : NULL;
    if (cause) {
        fail(error, ERROR_RUN,
             "the loss or gradient is not finite at step %lld, %lld in a row: %s; %s",
             (long long)index + 1, (long long)streak, cause, samples);
        if (device_dtype(setup->device) == DTYPE_F16)
            error_hint(error, "float16 ends at 65504: try dtype=bfloat16, or float32_layers");
        error_hint(error, "check those samples, lower lr, or set clip_grad_norm");
    } else if (!fatal) {
        const char *which =
            trainer->step->updates.count == 1
                ? ""
                : str_format(arena, " in the %s",
                             outcome->skipped->update->owner ? outcome->skipped->update->owner
                                                             : "model");
        log_warning(
            "step %lld changed nothing%s, since its loss or gradient is not finite; %.200s%s",
            (long long)index + 1, which, samples, strlen(samples) > 200 ? "..." : "");
    }
    arena_free(arena);
    return !fatal;
}

// Takes in the outcomes of all but the last `ahead` steps. While steps are being skipped it takes
// all, so that the one that ends the run can still be examined.
static bool catch_up(Trainer *trainer, int ahead, Error *error) {
    Step *step = trainer->step;
    while (step &&
           step->uncollected > (trainer->skipped_streak || step->needs_outcomes ? 0 : ahead)) {
        const StepOutcome *outcome = step_collect(step, error);
        if (!outcome || (outcome->skipped && !handle_skipped_step(trainer, outcome, error)))
            return false;
        if (outcome->held_back) batch_source_abandon(trainer->source);
        if (!outcome->skipped) trainer->skipped_streak = 0;
        window_add(&trainer->window, outcome->values, outcome->skipped || outcome->backed_off,
                   outcome->batch.size, outcome->flops);
        trainer->progress->loss = outcome->values.items[0].value;
    }
    return true;
}

static bool save(Trainer *trainer, Error *error) {
    bool is_new = trainer->unsaved, was_stopped = trainer->progress->stop;
    if (!catch_up(trainer, 0, error) || !program_rejoin(trainer->setup->program, error) ||
        !trainer_save(trainer, error) || (is_new && !tell(trainer, EVENT_CHECKPOINT, error)))
        return false;
    trainer->progress->stop = was_stopped; // until the other ranks have heard of the wish
    trainer->progress->save = false;
    trainer->wishes &= ~WISH_SAVE;
    return true;
}

// It belongs to the phase's first step, so a resume from before that does not repeat it.
static void note_phase(const Progress *progress, const char *name) {
    Arena *arena = arena_new();
    journal_add(progress->run.journal,
                (LogEntry){ENTRY_NOTE, progress->step + 1, progress->epoch, progress->seconds,
                           .text = str_format(arena, "phase %s", name)});
    arena_free(arena);
}

static bool turn_to(Trainer *trainer, Moment moment, Error *error) {
    const Setup *setup = trainer->setup;
    Step *step = program_step(setup->program, moment);
    if (step != trainer->step && !catch_up(trainer, 0, error)) return false;
    trainer->progress->run.step = trainer->step = step;
    trainer->source = setup->modes.items[moment.mode].source;
    const Instance *phase = moment.span->phase->instance;
    if (!phase || moment.span->start != trainer->progress->step) return true;
    log_info("phase %s, until step %lld", phase->name, (long long)moment.span->end);
    if (ranks_lead() && moment.span->start) note_phase(trainer->progress, phase->name);
    return true;
}

static bool run_step(Trainer *trainer, const Batch *batch, Moment moment, Error *error) {
    const Setup *setup = trainer->setup;
    const Shares *shares = &trainer->source->shares;
    Balance *balance = &trainer->balances[moment.mode];
    bool balances = setup->settings->ranks.balance && batch->size == shares->batch_size &&
                    shares_divide(shares, batch->size);
    if (balances) balance_begin_step(balance, setup->device);
    bool done = step_run(trainer->step, batch, trainer->progress->step, moment.epoch, error);
    return balances ? balance_end_step(balance, setup->device, trainer->source, error) : done;
}

// `step` counts from 1.
static bool validation_is_due(const Setup *setup, Moment moment, int64_t step) {
    int64_t steps = setup->settings->validation_interval_steps;
    int64_t epochs = setup->settings->validation_interval;
    if (!epochs && !steps) epochs = 1;
    Progress then = {.step = step, .epoch = moment.epoch + 1, .epoch_ended = moment.ends_epoch};
    return setup->validation.count && (moment.ends_phase || progress_is_at(&then, steps, epochs));
}

static bool row_is_due(const Setup *setup, Moment moment, int64_t step) {
    return moment.ends_phase || step % setup->settings->log_interval == 0 ||
           validation_is_due(setup, moment, step);
}

// The window keeps the values, so that a signal before their row does not lose them.
static bool measure(Trainer *trainer, Error *error) {
    Progress *progress = trainer->progress;
    progress->seconds = run_seconds(trainer);
    if (!callbacks_measure(trainer->setup->callbacks, progress, error)) return false;
    window_add(&trainer->window, progress->measured, false, 0, 0);
    return true;
}

// The time limit ends a rollout, but not the first, so that every start gets somewhere.
static const Batch *next_batch(const Trainer *trainer, Error *error) {
    double limit = trainer->setup->settings->max_wall_time_sec;
    if (limit && trainer->has_stepped && trainer->source->rollouts && ranks_lead())
        system_stop_at(trainer->hooks.began + limit);
    const Batch *batch = batch_source_next(trainer->source, error);
    system_stop_at(0);
    return batch;
}

static bool take_step(Trainer *trainer, Error *error) {
    Progress *progress = trainer->progress;
    Moment moment = timetable_at(trainer->setup->timetable, progress->step);
    progress->epoch = moment.epoch + 1;
    progress->has_row = row_is_due(trainer->setup, moment, progress->step + 1);
    progress->epoch_ended = progress->validated = false;
    progress->row.count = 0;
    if (!turn_to(trainer, moment, error) ||
        (moment.starts_epoch && !tell(trainer, EVENT_EPOCH_START, error)) ||
        !tell(trainer, EVENT_STEP_START, error))
        return false;
    profiler_begin_step(trainer->profiler);
    const Batch *batch = next_batch(trainer, error);
    if (!batch) return false;
    profiler_note_batch(trainer->profiler, batch->size);
    if (batch->size && !run_step(trainer, batch, moment, error)) return false;
    // The time that a report takes stays out of samples_per_sec.
    trainer->window.began += profiler_end_step(trainer->profiler);
    if (!catch_up(trainer, progress->step + 1 < progress->total_steps, error)) return false;
    progress->step++;
    trainer->logged = false;
    trainer->unsaved = trainer->has_stepped = true;
    return !progress->has_row || !ranks_lead() || measure(trainer, error);
}

static bool evaluate_split(const Trainer *trainer, SplitId id, Row *results, Error *error) {
    const Progress *progress = trainer->progress;
    results->count = 0;
    const Setup *setup = trainer->setup;
    if (!modes_evaluate(setup->modes, setup->course,
                        timetable_at(setup->timetable, progress->step - 1), id, progress->step,
                        results, error))
        return false;
    if (ranks_lead() && results->count && !isfinite(results->items[0].value))
        log_warning("%s is not finite at step %lld; `kiln eval` names the cause",
                    results->items[0].key, (long long)progress->step);
    return true;
}

// Nothing changes before the validation has ended, so one that is stopped can be run again.
static bool log_step(Trainer *trainer, Error *error) {
    Setup *setup = trainer->setup;
    Progress *progress = trainer->progress;
    Moment moment = timetable_at(setup->timetable, progress->step - 1);
    progress->epoch = moment.epoch + 1;
    progress->epoch_ended = moment.ends_epoch;
    progress->validated = validation_is_due(setup, moment, progress->step);
    progress->row.count = 0;
    bool has_row = progress->has_row = row_is_due(setup, moment, progress->step);
    int64_t average_every_steps = setup->settings->ranks.average_every_steps;
    if ((has_row && !catch_up(trainer, 0, error)) ||
        ((has_row || progress_is_at(progress, average_every_steps, 0)) &&
         !program_rejoin(setup->program, error)))
        return false;
    double step_ended = progress->seconds = run_seconds(trainer);
    if (progress->validated) {
        if (!tell(trainer, EVENT_VALIDATION_START, error) ||
            !evaluate_split(trainer, SPLIT_VAL, &trainer->validation, error))
            return false;
        progress->seconds = run_seconds(trainer);
    }
    if (has_row) {
        window_close(&trainer->window, step_ended, setup->arena, &progress->row);
        trainer->window.began = progress->seconds;
        batch_source_log(setup->modes.items[moment.mode].source, setup->arena, &progress->row);
        PUSH(setup->arena, &progress->row,
             (Scalar){"lr", program_lr(setup->program, progress->step - 1)});
        if (progress->validated) row_extend(setup->arena, &progress->row, trainer->validation);
        program_observe(setup->program, progress->step, progress->row);
    }
    trainer->logged = trainer->unsaved = true;
    return true;
}

static bool out_of_time(const Trainer *trainer) {
    double limit = trainer->setup->settings->max_wall_time_sec;
    if (!limit || trainer_is_finished(trainer) || trainer->wishes & WISH_STOP ||
        system_seconds() - trainer->hooks.began < limit)
        return false;
    log_info("max_wall_time_sec (%g) has passed", limit);
    return true;
}

// The time limit is looked at after a whole step, so that every start gets somewhere.
static void consult_callbacks(Trainer *trainer, Error *error) {
    Progress *progress = trainer->progress;
    bool are_content = (!progress->validated || tell(trainer, EVENT_VALIDATION_END, error)) &&
                       tell(trainer, EVENT_STEP_END, error) &&
                       (!progress->epoch_ended || tell(trainer, EVENT_EPOCH_END, error));
    if (progress->row.count)
        progress_log(progress, (LogEntry){ENTRY_SCALARS, .scalars = progress->row});
    if (!are_content) return;
    if (progress->row.count && !journal_check(trainer->journal, error)) {
        trainer_hint_resume(error);
        return;
    }
    if (trainer->hooks.watch) trainer->hooks.watch(trainer->hooks.context, progress);
    trainer->wishes |= out_of_time(trainer) * WISH_STOP;
}

static bool confer(Trainer *trainer, Error *error) {
    Progress *progress = trainer->progress;
    trainer->wishes |= stop_requested(trainer) * WISH_STOP;
    if (!ranks_agree_on(&trainer->wishes, error)) return false;
    if (trainer->wishes & WISH_FINISH && !progress->stop) progress->stop = trainer->unsaved = true;
    if (!(trainer->wishes & WISH_STEER)) return true;
    if (!ranks_broadcast(0, &progress->steer, sizeof progress->steer, error)) return false;
    steering_apply(&trainer->steering, progress->steer, progress->step);
    trainer_note_length(trainer);
    progress->steer = (Steer){0};
    trainer->wishes &= ~WISH_STEER;
    return true;
}

// While the ranks' weights differ, a wish waits: to average them early would change the run.
static bool wishes(const Trainer *trainer, unsigned wish) {
    return trainer->wishes & wish && !(trainer->step && trainer->step->has_strayed);
}

static void loop(Trainer *trainer, Error *error) {
    if (!confer(trainer, error)) return;
    while (!trainer_is_finished(trainer) && !wishes(trainer, WISH_STOP)) {
        if ((trainer->logged && !take_step(trainer, error)) || !log_step(trainer, error)) return;
        if (ranks_lead()) consult_callbacks(trainer, error);
        if (!confer(trainer, error)) return;
        if (wishes(trainer, WISH_SAVE) && !(save(trainer, error) && confer(trainer, error))) return;
    }
}

// A resumed run saves at once if its config has changed, so that a kill does not undo the change.
static bool begin(Trainer *trainer, Error *error) {
    Arena *arena = trainer->setup->arena;
    const Launch *launch = trainer->launch;
    const char *earlier = launch->earlier_folder;
    trainer->progress->run.folder = launch->folder->path;
    trainer->progress->run.journal = trainer->journal = journal_open(
        arena, launch->folder->path, earlier, (Milestone){trainer->progress->step, trainer->logged},
        trainer->setup->device, error);
    if (!trainer->journal || (launch->checkpoint && !trainer_save(trainer, error))) return false;
    if (earlier && !path_is_same(earlier, launch->folder->path) &&
        !run_folder_inherit_best(launch->folder, earlier, trainer->progress->best.step, error))
        return false;
    if (launch->checkpoint && !trainer->progress->best.step &&
        !run_folder_retire_best(launch->folder, error))
        return false;
    trainer->window.tokens_per_sample = trainer->setup->task->tokens_per_sample;
    if (trainer->window.tokens_per_sample)
        trainer->window.peak_flops = device_peak_flops(trainer->setup->device);
    double so_far = trainer->progress->seconds = journal_time_so_far(trainer->journal);
    trainer->clock_zero = system_seconds() - so_far;
    trainer->window.began = so_far;
    trainer->backup = backup_start(launch);
    trainer->loggers = loggers_start(trainer->setup->settings->loggers, launch->folder->path);
    if (trainer->hooks.begun) trainer->hooks.begun(launch->folder->path);
    trainer->profiler = profiler_open(trainer->setup, launch->folder->path,
                                      trainer->hooks.show_profile, trainer->hooks.profile_context);
    trainer->progress->epoch =
        timetable_at(trainer->setup->timetable, trainer->progress->step - 1).epoch + 1;
    return tell(trainer, EVENT_RUN_START, error);
}

static bool run_test(Trainer *trainer, Error *error) {
    const Setup *setup = trainer->setup;
    const Progress *progress = trainer->progress;
    bool tests = modes_keys(setup->arena, setup->modes, setup->course, SPLIT_TEST).count;
    bool has_passed_best = progress->best.step && progress->best.step != progress->step;
    if (ranks_lead() && (tests || (progress->wants_best && has_passed_best))) {
        const char *best = trainer_load_best(trainer, error);
        if (best && tests) log_info("testing %s", best);
    }
    if (!tests) return !failed(error);
    return ranks_agree(error) && trainer_share_weights(trainer, error) &&
           evaluate_split(trainer, SPLIT_TEST, &trainer->test, error);
}

// Work that was stopped is no failure. Unless a signal asked for that, the user is told the cause.
static void excuse_stop(const Trainer *trainer, Error *error) {
    if (error->kind != ERROR_STOPPED || ranks_have_parted()) return;
    if (ranks_lead() && !stop_requested(trainer) && !out_of_time(trainer))
        log_warning("%s", error->message);
    *error = (Error){0};
}

static RunStatus train(Trainer *trainer, Error *error) {
    if (ranks_lead() && !begin(trainer, error)) return RUN_FAILED;
    loop(trainer, error);
    excuse_stop(trainer, error);
    // A sample that cannot be read leaves the state sound, and the work so far worth keeping.
    if (error->kind == ERROR_DATA && trainer->progress->step && !ranks_have_parted() &&
        save(trainer, NEW(trainer->setup->arena, Error)))
        log_info("saved at step %lld: mend the cause, then --resume",
                 (long long)trainer->progress->step);
    // The checkpoint comes first: after a signal, time may be short.
    if (!failed(error)) save(trainer, error);
    profiler_close(trainer->profiler);
    if (failed(error)) return RUN_FAILED;
    if (trainer_is_finished(trainer) && run_test(trainer, error)) return RUN_FINISHED;
    excuse_stop(trainer, error);
    return failed(error) ? RUN_FAILED : RUN_STOPPED;
}

// The run is saved and summed up, so nothing can fail it any more.
static void take_leave(Trainer *trainer, const Summary *summary) {
    Arena *arena = trainer->setup->arena;
    Progress *progress = trainer->progress;
    if (progress->status == RUN_FINISHED) callbacks_conclude(trainer->setup->callbacks, progress);
    loggers_finish(trainer->loggers);
    LogEntry last = {0};
    if (summary->last_row) log_entry_from_json(arena, summary->last_row, true, &last);
    progress->row = last.scalars;
    row_extend(arena, &progress->row, summary->test);
    Error trouble = {0};
    if (!tell(trainer, EVENT_RUN_END, &trouble)) log_warning("%s", trouble.message);
    backup_finish(trainer->backup);
}

RunStatus trainer_run(Trainer *trainer, Error *error) {
    Summary summary = {.status = train(trainer, error)};
    if (!ranks_lead()) return summary.status;
    summary.progress = trainer->progress;
    const char *folder = trainer->launch->folder->path;
    if (trainer->journal && journal_flush(trainer->journal, &(Error){0}))
        summary.last_row =
            journal_row_up_to(trainer->setup->arena, folder, trainer->progress->step);
    summary.test = trainer->test;
    summary.tables = modes_tables(trainer->setup->arena, trainer->setup->modes);
    summary.device = device_description(trainer->setup->device);
    summary.failure = failed(error) ? error->message : NULL;
    summary_end(trainer->launch->folder, &trainer->launch->recipe, &summary, error);
    trainer->progress->status = failed(error) ? RUN_FAILED : summary.status;
    if (trainer->journal) take_leave(trainer, &summary);
    return trainer->progress->status;
}
