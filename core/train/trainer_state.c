// Starts, saves and restores a trainer.
#include "core/train/trainer_state.h"

#include "core/base/log.h"
#include "core/registry/kept.h"
#include "core/train/muster.h"
#include "core/train/run/lookup.h"
#include "core/train/setup/choices.h"

void trainer_note_length(const Trainer *trainer) {
    trainer->progress->total_steps = trainer->setup->timetable->total_steps;
    trainer->progress->total_epochs = trainer->setup->timetable->total_epochs;
}

bool trainer_is_finished(const Trainer *trainer) {
    const Progress *progress = trainer->progress;
    return trainer->logged && (progress->stop || progress->step >= progress->total_steps);
}

// No timing is part of this, so the same run gives the same file however it was interrupted.
static bool sync_all(Trainer *trainer, State state) {
    Setup *setup = trainer->setup;
    state_bool(state, "finished_early", &trainer->progress->stop);
    state_int(state, "skipped_streak", &trainer->skipped_streak);
    steering_sync(&trainer->steering, state_child(state, "steering"));
    modes_sync(setup->modes, state);
    window_sync(&trainer->window, state_child(state, "window"));
    task_sync(setup->task, state);
    program_sync(setup->program, state);
    callbacks_sync(setup->callbacks, trainer->progress, state_child(state, "callbacks"));
    return !failed(state.error);
}

bool trainer_hint_resume(Error *error) {
    return error_hint(error, "earlier checkpoints are intact: mend that, then --resume");
}

bool trainer_save(Trainer *trainer, Error *error) {
    if (!trainer->unsaved || !ranks_lead()) return true;
    const Setup *setup = trainer->setup;
    const Progress *progress = trainer->progress;
    Milestone milestone = {progress->step, trainer->logged,
                           progress->step && progress->best.step == progress->step,
                           trainer_is_finished(trainer)};
    Arena *arena = arena_new();
    CheckpointDraft *draft = checkpoint_draft(
        arena, milestone, config_format(arena, setup->config->tree), setup->task->signature);
    json_t *manifest = draft->manifest;
    json_object_set_new(manifest, "epoch",
                        json_integer(timetable_at(setup->timetable, progress->step - 1).epoch + 1));
    json_object_set_new(manifest, "total_steps", json_integer(progress->total_steps));
    json_object_set_new(
        manifest, "lr",
        json_from_number(program_lr(setup->program, max_i64(progress->step - 1, 0))));
    json_object_set_new(manifest, "data_fingerprint", json_string(trainer->fingerprint));
    json_object_set_new(manifest, "best", best_to_json(progress->best));
    json_object_set_new(manifest, "recipe", recipe_to_json(&trainer->launch->recipe));
    choices_record(setup, draft);
    for (int i = 0; i < setup->modes.count && setup->modes.count > 1; i++)
        checkpoint_add_mode(draft, setup->modes.items[i].task->mode,
                            setup->modes.items[i].task->signature);
    AttachmentList files = setup->config->attachments;
    for (int i = 0; i < files.count; i++)
        checkpoint_add_asset(draft, files.items[i].name, files.items[i].bytes);
    KeptFiles kept = registry_kept_files(setup->config->registry);
    for (int i = 0; i < kept.count; i++)
        if (kept.items[i]->kept.size)
            checkpoint_add_asset(draft, kept.items[i]->name, kept.items[i]->kept);
    bool saved = sync_all(trainer, state_saving(draft, setup->device, error)) &&
                 journal_flush(trainer->journal, error) &&
                 run_folder_save(trainer->launch->folder, draft, milestone, progress->keep, error);
    arena_free(arena);
    trainer->unsaved = !saved;
    if (saved) backup_offer(trainer->backup);
    return saved || trainer_hint_resume(error);
}

static bool check_data(const Trainer *trainer, const Checkpoint *checkpoint, Error *error) {
    const char *before =
        json_string_value(json_object_get(checkpoint->manifest, "data_fingerprint"));
    if (!before || !str_equal(before, trainer->fingerprint)) {
        fail(error, ERROR_DATA, "the dataset is not the one that %s was trained on",
             checkpoint->path);
        return error_hint(error,
                          "restore the data, or start a new run from these weights with "
                          "load_checkpoint_path=%s",
                          checkpoint->path);
    }
    return true;
}

static bool check_length(const Setup *setup, const Checkpoint *checkpoint, Error *error) {
    return checkpoint->milestone.step <= setup->progress.total_steps ||
           instance_fail(
               setup->config->settings,
               setup->settings->max_steps ? "max_steps"
                                          : settings_length_key(setup->arena, setup->settings),
               error, "the run would end at step %lld, and is at step %lld already",
               (long long)setup->progress.total_steps, (long long)checkpoint->milestone.step);
}

static void report_stretch(const Trainer *trainer, const json_t *manifest) {
    const Progress *progress = trainer->progress;
    json_int_t before = json_integer_value(json_object_get(manifest, "total_steps"));
    if (before == progress->total_steps || progress->step == progress->total_steps) return;
    Arena *arena = trainer->setup->arena;
    const char *from =
        str_format(arena, "%.4g", json_number_value(json_object_get(manifest, "lr")));
    const char *to = str_format(arena, "%.4g", program_lr(trainer->setup->program, progress->step));
    log_info("the schedule now spans %lld steps, not %lld%s", (long long)progress->total_steps,
             (long long)before,
             str_equal(from, to)
                 ? ""
                 : str_format(arena, ": the learning rate goes from %s to %s", from, to));
}

static bool restore(Trainer *trainer, Checkpoint *checkpoint, Error *error) {
    const Launch *launch = trainer->launch;
    // Bests that were measured by another loss or metric are no yardstick.
    if (launch->yardstick_changed)
        json_object_del(json_object_get(checkpoint->manifest, "state"), "callbacks");
    if (!check_data(trainer, checkpoint, error) ||
        !sync_all(trainer, state_restoring(checkpoint, trainer->setup->device, error)))
        return false;
    trainer_note_length(trainer);
    if (!check_length(trainer->setup, checkpoint, error)) return false;
    timetable_warn(trainer->setup->timetable, trainer->setup->settings->thaw);
    if (launch->lr_changed) steering_restore_lr(&trainer->steering);
    if (trainer->steering.lr_scale != 1)
        log_info(
            "trends have lowered the learning rate to %g of the schedule's; a new lr undoes that",
            trainer->steering.lr_scale);
    checkpoint_close(checkpoint);
    trainer->progress->step = checkpoint->milestone.step;
    // A run that is cut short to end right here still owes its last row and validation.
    bool owes_row =
        trainer->progress->step == trainer->progress->total_steps && trainer->window.counts[0];
    trainer->logged = checkpoint->milestone.logged && !owes_row;
    trainer->unsaved = launch->changed || !launch->folder;
    if (launch->reopened) trainer->progress->stop = false;
    report_stretch(trainer, checkpoint->manifest);
    return true;
}

Trainer *trainer_open(Setup *setup, Launch *launch, TrainerHooks hooks, Error *error) {
    Trainer *trainer = NEW(setup->arena, Trainer);
    Row averaged = {0};
    row_extend(setup->arena, &averaged, setup->program->keys);
    row_extend(setup->arena, &averaged, setup->progress.measured);
    *trainer = (Trainer){
        .setup = setup,
        .launch = launch,
        .hooks = hooks,
        .progress = &setup->progress,
        .fingerprint = modes_fingerprint(setup->arena, setup->modes, error),
        .steering = {setup->timetable, setup->program, 1},
        .window = window_new(setup->arena, averaged),
        .balances = NEW_ARRAY(setup->arena, Balance, setup->modes.count),
        .logged = true,
        .unsaved = true,
    };
    bool ready =
        trainer->fingerprint && (launch->checkpoint ? restore(trainer, launch->checkpoint, error)
                                                    : setup_first_weights(setup, error));
    return ready ? trainer : NULL;
}

bool trainer_share_weights(const Trainer *trainer, Error *error) {
    const Setup *setup = trainer->setup;
    for (int i = 0; i < setup->task->models.count; i++) {
        const Model *model = setup->task->models.items[i];
        if (!device_broadcast(setup->device, model->store->variables, error) ||
            (model->average && !device_broadcast(setup->device, model->average->variables, error)))
            return false;
    }
    return true;
}

bool trainer_muster(Trainer *trainer, Error *error) {
    Setup *setup = trainer->setup;
    int64_t micro = setup->program->choice.micro_batch_size;
    if (!muster_work(trainer->fingerprint, setup->device, error) ||
        !ranks_take_least(&micro, error))
        return false;
    program_limit_pieces(setup->program, micro);
    device_connect(setup->device, error);
    return ranks_agree(error) &&
           (trainer->launch->checkpoint || trainer_share_weights(trainer, error));
}

const char *trainer_load_best(Trainer *trainer, Error *error) {
    const Setup *setup = trainer->setup;
    Arena *arena = arena_new();
    const Checkpoint *best = lookup_checkpoint(
        arena, setup->task->registry, trainer->launch->folder->path, (ConfigRequest){0}, error);
    const char *name = best ? str_format(setup->arena, "%s (step %lld)", best->path,
                                         (long long)best->milestone.step)
                            : NULL;
    if (best && best->milestone.step != trainer->progress->step)
        task_sync(setup->task, state_restoring(best, setup->device, error));
    arena_free(arena);
    return failed(error) ? NULL : name;
}
