// Turns a config into a run that is ready to start, and refuses what would silently do nothing.
#include "core/train/setup.h"

#include "core/base/log.h"
#include "core/base/system.h"
#include "core/config/resolve.h"
#include "core/optim/optimizer.h"
#include "core/train/inherited.h"
#include "core/train/memory_plan.h"
#include "core/train/ports.h"
#include "core/train/run_tokenizer.h"
#include "core/train/selection.h"

#include <limits.h>

// A checkpoint needs no server, so its config says what the server has settled.
static void keep_settled_fields(Arena *arena, const Config *config, const Dataset *dataset) {
    Value *saved = value_find(config->tree, dataset->instance->path);
    for (int i = 0; i < dataset->settled->children.count; i++)
        value_put(arena, saved, value_copy(arena, dataset->settled->children.items[i]));
}

static Dataset *open_dataset(Arena *arena, const Config *config, const ModeOutline *mode,
                             DatasetOptions options, Error *error) {
    options.needs = task_data_needs(arena, options.registry, settings_of(config));
    options.needs.keys = ports_wanted(arena, config->tree);
    options.needs.starts_from_weights = settings_of(config)->load_checkpoint_path;
    if (options.trained) options.tokenizer.ready = options.trained->tokenizer;
    if (!options.tokenizer.ready && !options.tokenizer.make)
        options.tokenizer = tokenizer_source(arena, options.registry, config, false);
    if (mode->name) options.needs.targets = mode->has_labels ? TARGETS_CLASSES : TARGETS_NUMBERS;
    if (mode->dataset) return dataset_open(arena, mode->dataset, options, error);
    instance_fail(config->settings, "dataset", error, "the config names none");
    error_hint(error, "write one under `dataset:`; `kiln list dataset` shows the choices");
    return NULL;
}

Dataset *setup_dataset(Arena *arena, const Config *config, DatasetOptions options, Error *error) {
    const Course *course = course_of(arena, config, error);
    return course ? open_dataset(arena, config, &course->modes.items[course->main], options, error)
                  : NULL;
}

// The override that set the key, unless an interpolation passes its value on.
static const TypedOverride *typed_for_itself(Arena *arena, const Config *config, const char *key) {
    const TypedOverride *typed = composition_typed(&config->composition, key);
    StringList targets = {0};
    if (typed) resolve(arena, config->composition.context, &targets, NEW(arena, Error));
    for (int i = 0; i < targets.count; i++)
        if (str_equal(targets.items[i], key)) return NULL;
    return typed;
}

static bool check_length(Arena *arena, const Config *config, Error *error) {
    const char *key = settings_length_key(arena, settings_of(config));
    const TypedOverride *typed = typed_for_itself(arena, config, "num_epochs");
    if (typed && !str_equal(key, "num_epochs"))
        return fail_at(error, typed->origin,
                       "num_epochs would do nothing, since %s gives the run's length", key);
    typed = typed_for_itself(arena, config, key);
    int64_t max_steps = settings_of(config)->max_steps;
    if (!typed || !max_steps) return true;
    fail_at(error, typed->origin, "%s would do nothing, since max_steps is set (%lld)", key,
            (long long)max_steps);
    return error_hint(error, "change max_steps, or add max_steps=null");
}

static bool check_download(const Config *config, Error *error) {
    static const char *const keys[] = {"dataset.edition", "dataset.shards"};
    for (int i = 0; i < COUNT_OF(keys) && !value_is_null(value_find(config->tree, "dataset.path"));
         i++) {
        const TypedOverride *typed = composition_typed(&config->composition, keys[i]);
        if (typed && str_equal(typed->path, keys[i]))
            return fail_at(error, typed->origin,
                           "%s would do nothing, since dataset.path names the files", keys[i]);
    }
    return true;
}

static bool check_switched_on(const Config *config, Error *error) {
    const Composition *composition = &config->composition;
    for (int i = 0; i < composition->typed.count; i++) {
        const TypedOverride *typed = &composition->typed.items[i];
        if (!settings_of(config)->profiler.active && str_starts_with(typed->path, "profiler.") &&
            !str_equal(typed->path, "profiler.active")) {
            fail_at(error, typed->origin, "%s would do nothing, since the profiler is off",
                    typed->path);
            return error_hint(error, "add profiler=default, or profiler.active=STEPS");
        }
        if (!settings_of(config)->lora.target_modules.count &&
            str_starts_with(typed->path, "lora.") &&
            !str_equal(typed->path, "lora.target_modules")) {
            fail_at(error, typed->origin, "%s would do nothing, since no layer has an adapter",
                    typed->path);
            return error_hint(error, "name some, as in lora.target_modules=[q_proj,v_proj]");
        }
        if (!settings_of(config)->remote_backup.destination &&
            str_starts_with(typed->path, "remote_backup.") &&
            !str_equal(typed->path, "remote_backup.destination")) {
            fail_at(error, typed->origin, "%s would do nothing, since there is no backup",
                    typed->path);
            return error_hint(error, "add remote_backup.destination=URL");
        }
        if (!composition->in_sweep && key_is_within(typed->path, "sweep")) {
            fail_at(error, typed->origin, "%s would do nothing, since this is no sweep",
                    typed->path);
            return error_hint(error, "add -m");
        }
    }
    return true;
}

static bool check_text_settings(const Setup *setup, Error *error) {
    const Settings *settings = setup->settings;
    if (setup->dataset->signature.tokenizer) return true;
    const Composition *composition = &setup->config->composition;
    for (int i = 0; i < composition->typed.count; i++) {
        const TypedOverride *typed = &composition->typed.items[i];
        if (key_is_within(typed->path, "generation"))
            return fail_at(error, typed->origin,
                           "%s would do nothing, since the dataset holds no text", typed->path);
    }
    const Instance *idle = settings->tokenizer ? settings->tokenizer : settings->chat_format;
    return !idle ||
           instance_fail(idle, NULL, error, "would do nothing, since the dataset holds no text");
}

static bool check_precision(const Setup *setup, Error *error) {
    const Composition *composition = &setup->config->composition;
    DType dtype = device_dtype(setup->device);
    for (int i = 0; i < composition->typed.count; i++) {
        const TypedOverride *typed = &composition->typed.items[i];
        if (key_is_within(typed->path, "loss_scaler") && dtype != DTYPE_F16)
            return fail_at(error, typed->origin,
                           "%s would do nothing, since only float16 needs a scale", typed->path);
        if (key_is_within(typed->path, "float32_layers") && dtype == DTYPE_F32 &&
            setup->settings->float32_layers.count)
            return fail_at(error, typed->origin, "%s would do nothing, since dtype is float32",
                           typed->path);
    }
    return true;
}

static bool check_lr(const Setup *setup, Error *error) {
    const TypedOverride *typed = typed_for_itself(setup->arena, setup->config, "lr");
    if (!typed || isnan(setup->settings->lr)) return true;
    for (int i = 0; i < setup->program->learners.count; i++) {
        const Schedule *schedule = &setup->program->learners.items[i]->schedule;
        if (!schedule->ignores_lr && schedule->lr == setup->settings->lr) return true;
    }
    const Learner *first = setup->program->learners.items[0];
    const Instance *owner = first->schedule.lr == setup->settings->lr ? first->schedule.scheduler
                                                                      : first->update->optimizer;
    fail_at(error, typed->origin, "lr would do nothing, since the %s has a rate of its own",
            owner->path);
    if (owner->kind == &scheduler_kind)
        return error_hint(error, "set that one: see `kiln help %s`", owner->component->name);
    return error_hint(error, "set %s.lr instead", owner->path);
}

static bool check_learners(const Setup *setup, Error *error) {
    const Settings *settings = setup->settings;
    bool weighs = false, shares = false, is_used = false;
    for (int s = 0; s < setup->program->steps.count; s++) {
        const Step *step = setup->program->steps.items[s];
        for (int u = 0; u < step->updates.count; u++) {
            const Updater *updater = step->updates.items[u].updater;
            is_used |= updater->update->optimizer == settings->optimizer;
            weighs |= updater->weighed > 0;
            for (int i = 0; i < updater->reached.count && updater->weighed; i++)
                shares |= !updater->needs_pareto || updater->reached.items[i].by_term;
        }
    }
    if (!is_used && instance_has(setup->config->settings, "optimizer"))
        return instance_fail(settings->optimizer, NULL, error,
                             "would do nothing, since each mode has an optimizer node");
    return !settings->loss_weighting || (weighs && shares) ||
           instance_fail(settings->loss_weighting, NULL, error, "would do nothing, since %s",
                         weighs ? "the terms share no parameter that is trained"
                                : "the config gives no loss of several terms");
}

static bool check_validation(const Setup *setup, Error *error) {
    const struct {
        const char *key;
        int64_t value;
    } intervals[] = {{"validation_interval", setup->settings->validation_interval},
                     {"validation_interval_steps", setup->settings->validation_interval_steps}};
    for (int i = 0; i < COUNT_OF(intervals) && !setup->validation.count; i++) {
        const TypedOverride *typed =
            typed_for_itself(setup->arena, setup->config, intervals[i].key);
        if (!typed || !intervals[i].value) continue;
        fail_at(error, typed->origin, "%s would do nothing, since the data has no validation split",
                intervals[i].key);
        return error_hint(error, "%s", dataset_validation_hint(setup->dataset));
    }
    return true;
}

static const json_t *saved_value(const Checkpoint *resumed, const char *key) {
    return resumed ? json_object_get(json_object_get(resumed->manifest, "choices"), key) : NULL;
}

static int64_t saved_ranks(const Checkpoint *resumed) {
    return max_i64(json_integer_value(saved_value(resumed, "ranks")), 1);
}

// 0 if there is none, and 1 for true. What suited another number of ranks counts as none.
static int64_t saved_choice(const Checkpoint *resumed, const char *key) {
    if (saved_ranks(resumed) != ranks_count()) return 0;
    const json_t *choice = saved_value(resumed, key);
    return max_i64(json_is_true(choice), json_integer_value(choice));
}

// A value that the config fixed is no choice: setting it to `auto` later chooses afresh.
void setup_record_choices(const Setup *setup, CheckpointDraft *draft) {
    json_t *choices = json_object();
    if (ranks_count() > 1) json_object_set_new(choices, "ranks", json_integer(ranks_count()));
    if (!setup->settings->device)
        json_object_set_new(choices, "device", json_string(device_name(setup->device)));
    if (!setup->settings->dtype)
        json_object_set_new(choices, "dtype", json_string(dtype_name(device_dtype(setup->device))));
    if (!setup->settings->threads && !device_own_memory(setup->device))
        json_object_set_new(choices, "threads", json_integer(device_threads(setup->device)));
    if (!setup->settings->micro_batch_size)
        json_object_set_new(choices, "micro_batch_size",
                            json_integer(setup->program->choice.micro_batch_size));
    if (setup->settings->recompute == RECOMPUTE_AUTO)
        json_object_set_new(choices, "recompute", json_boolean(setup->program->choice.recompute));
    json_object_set_new(draft->manifest, "choices", choices);
}

// A run that has had float32 keeps it. A half type stays only where it is the faster one.
static bool open_device(Setup *setup, Backends backends, const Checkpoint *resumed, Error *error) {
    const Settings *settings = setup->settings;
    EarlierDevice earlier = {json_string_value(saved_value(resumed, "device")),
                             (int)min_i64(saved_choice(resumed, "threads"), INT_MAX)};
    if (!settings->threads && earlier.threads > system_core_count()) {
        log_warning("the run had %d threads and has fewer cores now, so rounding may differ",
                    earlier.threads);
        earlier.threads = 0;
    }
    if (resumed && saved_ranks(resumed) != ranks_count())
        log_info("the run had %lld rank%s and has %d now: the samples come in the same order, and "
                 "rounding will differ",
                 (long long)saved_ranks(resumed), saved_ranks(resumed) == 1 ? "" : "s",
                 ranks_count());
    Device *device = setup->device =
        device_for(setup->arena, backends, setup->config->settings, earlier, error);
    if (!device) return false;
    if (!settings->device && earlier.device && !str_equal(earlier.device, device_name(device)))
        log_warning("the run was on %s and is now on %s, so rounding will differ", earlier.device,
                    device_name(device));
    const char *dtype = json_string_value(saved_value(resumed, "dtype"));
    bool had_float32 = dtype && training_dtype_named(dtype) == DTYPE_F32;
    return device_take_precision(device, setup->task,
                                 had_float32 ? DTYPE_F32 : device_best_dtype(device), error) &&
           check_precision(setup, error);
}

// The first mode that has that one's dataset.
static int first_on_data(const Course *course, int mode) {
    int first = 0;
    while (course->modes.items[first].dataset != course->modes.items[mode].dataset)
        first++;
    return first;
}

static bool open_modes(Setup *setup, DatasetOptions options, const Checkpoint *resumed,
                       Error *error) {
    Arena *arena = setup->arena;
    const Course *course = setup->course;
    const Signature **signatures = NEW_ARRAY(arena, const Signature *, course->modes.count);
    setup->modes = (ModeList){NEW_ARRAY(arena, Mode, course->modes.count), course->modes.count};
    for (int i = 0; i < course->modes.count; i++) {
        int first = first_on_data(course, i);
        options.inherited =
            inherited_signature(arena, options.registry, setup->config, course, i, resumed, error);
        if (failed(error)) return false;
        Dataset *dataset =
            first < i ? setup->modes.items[first].dataset
                      : open_dataset(arena, setup->config, &course->modes.items[i], options, error);
        if (!dataset) return false;
        if (dataset->settled) keep_settled_fields(arena, setup->config, dataset);
        setup->modes.items[i] = (Mode){dataset, .shares_data = first < i};
        signatures[i] = &dataset->signature;
    }
    setup->dataset = setup->modes.items[course->main].dataset;
    Task **tasks = check_text_settings(setup, error)
                       ? tasks_open(arena, options.registry, setup->config, course, signatures,
                                    setup->settings->batch_size, error)
                       : NULL;
    if (!tasks || !selection_check(setup->task = tasks[course->main], error)) return false;
    for (int i = 0; i < course->modes.count; i++) {
        Mode *mode = &setup->modes.items[i];
        mode->task = tasks[i];
        if (!task_load_fixed_networks(mode->task, error) ||
            !task_check_labels(mode->task, mode->dataset, error))
            return false;
    }
    return true;
}

static bool open_sources(Setup *setup, Error *error) {
    int64_t *batches = NEW_ARRAY(setup->arena, int64_t, setup->modes.count);
    for (int i = 0; i < setup->modes.count; i++) {
        Mode *mode = &setup->modes.items[i];
        mode->source = batch_source_open(mode->task, mode->dataset, setup->device, error);
        if (!mode->source) return false;
        batches[i] = mode->source->steps_per_epoch;
    }
    setup->timetable = timetable_new(setup->arena, setup->settings, setup->course, batches,
                                     setup->modes.items->source->epochs);
    setup->progress.total_steps = setup->timetable->total_steps;
    setup->progress.total_epochs = setup->timetable->total_epochs;
    return true;
}

// `micro` is 0 if each rank runs its share whole.
static void warn_about_mixing(const Task *task, const LayerRow *row, int64_t micro, int64_t share) {
    bool is_norm = str_equal(row->type, "batch_norm");
    const char *name = is_norm ? "batch norm" : row->type;
    if (micro)
        log_warning("the %s at layer %s sees micro-batches of %lld, not the whole batch, so "
                    "the result depends on that size",
                    name, row->path, (long long)micro);
    else if (share && !(is_norm && task->settings->ranks.sync_batch_norm))
        log_warning("the %s at layer %s sees one rank's %lld samples, not the whole batch, so the "
                    "result depends on the number of ranks%s",
                    name, row->path, (long long)share,
                    is_norm ? "; ranks.sync_batch_norm=true joins them" : "");
}

static void warn_about_pieces(const Setup *setup, const Mode *mode, int64_t micro) {
    const Task *task = mode->task;
    const Shares *shares = &mode->source->shares;
    int64_t share = shares_divide(shares, shares->batch_size) ? shares->shares[0] : 0;
    if (!share && ranks_count() > 1)
        log_warning("a batch of %lld is too small for %d ranks, so each does all of the work",
                    (long long)shares->batch_size, ranks_count());
    task_warn_about_terms(task, setup->progress.total_steps,
                          setup->timetable->spans.items->steps_per_epoch, micro ? micro : share);
    for (int m = 0; m < task->models.count; m++) {
        const Model *model = task->models.items[m];
        for (int i = model->table.count - 1; i >= 0 && model->mixing_layer; i--) {
            if (!str_equal(model->table.items[i].path, model->mixing_layer)) continue;
            warn_about_mixing(task, &model->table.items[i], micro, share);
            break;
        }
    }
}

static bool fit_memory(Setup *setup, const Checkpoint *resumed, Error *error) {
    int64_t largest = setup->settings->micro_batch_size;
    if (!largest) largest = saved_choice(resumed, "micro_batch_size");
    if (!largest) largest = setup->settings->batch_size;
    bool automatic = setup->settings->recompute == RECOMPUTE_AUTO;
    bool recompute = automatic ? saved_choice(resumed, "recompute") : setup->settings->recompute;
    if (!memory_plan_fit(setup, (MemoryChoice){largest, recompute}, error)) return false;
    if (automatic && recompute && setup->program->choice.recompute)
        log_info("recomputing activations, as the run has so far");
    else if (automatic && setup->program->choice.recompute)
        log_info("recomputing activations, which is slower, to keep training within %s",
                 bytes_text(setup->memory.limit).text);

    int64_t micro = setup->program->choice.micro_batch_size;
    bool whole = micro >= memory_plan_batch_size(setup);
    if (!whole && micro < largest)
        log_info("micro-batches of %lld keep training within %s", (long long)micro,
                 bytes_text(setup->memory.limit).text);
    for (int i = 0; i < setup->modes.count; i++)
        warn_about_pieces(setup, &setup->modes.items[i], whole ? 0 : micro);
    program_warn_of_untrained(setup->program);
    setup->validation = modes_keys(setup->arena, setup->modes, setup->course, SPLIT_VAL);
    return true;
}

static bool start_observers(Setup *setup, Error *error) {
    Arena *arena = setup->arena;
    Progress *progress = &setup->progress;
    const Mode *main = &setup->modes.items[setup->course->main];
    if (setup->modes.count > 1)
        progress->usual_monitor = row_find(setup->validation, "val/loss") ? "val/loss" : NULL;
    else if (setup->validation.count && !setup->task->type->is_generative)
        progress->usual_monitor = evaluator_ranking_key(main->evaluator, SPLIT_VAL);
    else if (main->source->keys.count)
        progress->usual_monitor = main->source->keys.items[0].key;
    row_extend(arena, &progress->logged, setup->program->keys);
    row_extend(arena, &progress->logged, main->source->keys);
    row_extend(arena, &progress->logged, setup->validation);
    progress->run =
        (RunParts){setup->task,  setup->dataset,   setup->device,
                   setup->modes, setup->timetable, .batch_size = setup->workshop->batch_size};
    progress->keep = DEFAULT_CHECKPOINTS_KEPT;

    for (int i = 0; i < setup->program->learners.count; i++) {
        const Schedule *schedule = &setup->program->learners.items[i]->schedule;
        if (schedule->monitor &&
            !progress_require_key(progress, schedule->monitor, schedule->scheduler, error))
            return false;
    }
    return callbacks_open(arena, setup->settings->callbacks, progress, &setup->callbacks, error);
}

// Of a new run: a resumed one may have been steered.
static bool check_timetable(const Setup *setup, Error *error) {
    timetable_warn(setup->timetable, setup->settings->thaw);
    InstanceList untimed = setup->timetable->untimed_thaws;
    return !untimed.count || setup->progress.can_thaw ||
           instance_fail(untimed.items[0], NULL, error,
                         "needs `step` or `epoch`, or a trend whose action is thaw");
}

Setup *setup_open(Arena *arena, const Registry *registry, Backends backends, const Config *config,
                  const Checkpoint *resumed, Error *error) {
    Setup *setup = NEW(arena, Setup);
    *setup = (Setup){.arena = arena, .config = config, .settings = settings_of(config)};
    if (!composition_check_choices(&config->composition, error) ||
        !check_length(arena, config, error) || !check_switched_on(config, error) ||
        !check_download(config, error))
        return NULL;
    DatasetOptions options = {
        registry, .tokenizer.ready = resumed ? checkpoint_tokenizer(arena, resumed, error) : NULL};
    bool ready = !failed(error) && (setup->course = course_of(arena, config, error)) &&
                 open_modes(setup, options, resumed, error) &&
                 open_device(setup, backends, resumed, error) && open_sources(setup, error) &&
                 fit_memory(setup, resumed, error) && check_lr(setup, error) &&
                 check_learners(setup, error) && check_validation(setup, error) &&
                 start_observers(setup, error) && (resumed || check_timetable(setup, error));
    return ready ? setup : NULL;
}

Setup *setup_open_task(Arena *arena, const Registry *registry, Backends backends,
                       const Config *config, Error *error) {
    Setup *setup = NEW(arena, Setup);
    *setup = (Setup){.arena = arena, .config = config, .settings = settings_of(config)};
    bool ready =
        (setup->course = course_of(arena, config, error)) &&
        open_modes(setup, (DatasetOptions){registry}, NULL, error) &&
        (setup->device = device_for(arena, backends, config->settings, (EarlierDevice){0}, error));
    return ready ? setup : NULL;
}
