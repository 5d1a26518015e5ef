// Turns a config into a run that is ready to start.
#include "core/train/setup/setup.h"

#include "core/base/log.h"
#include "core/base/system.h"
#include "core/train/setup/choices.h"
#include "core/train/setup/idle.h"
#include "core/train/setup/inherited.h"
#include "core/train/setup/memory_plan.h"
#include "core/train/setup/run_tokenizer.h"
#include "core/train/task/ports.h"
#include "core/train/task/selection.h"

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

// A run that has had float32 keeps it. A half type stays only where it is the faster one.
static bool open_device(Setup *setup, Backends backends, const Checkpoint *resumed, Error *error) {
    const Settings *settings = setup->settings;
    EarlierDevice earlier = {chosen_text(resumed, "device"),
                             (int)min_i64(chosen_number(resumed, "threads"), INT_MAX)};
    if (!settings->threads && earlier.threads > system_core_count()) {
        log_warning("the run had %d threads and has fewer cores now, so rounding may differ",
                    earlier.threads);
        earlier.threads = 0;
    }
    if (resumed && chosen_ranks(resumed) != ranks_count())
        log_info("the run had %lld rank%s and has %d now: the samples come in the same order, and "
                 "rounding will differ",
                 (long long)chosen_ranks(resumed), chosen_ranks(resumed) == 1 ? "" : "s",
                 ranks_count());
    Device *device = setup->device =
        device_for(setup->arena, backends, setup->config->settings, earlier, error);
    if (!device) return false;
    if (!settings->device && earlier.device && !str_equal(earlier.device, device_name(device)))
        log_warning("the run was on %s and is now on %s, so rounding will differ", earlier.device,
                    device_name(device));
    const char *dtype = chosen_text(resumed, "dtype");
    bool had_float32 = dtype && training_dtype_named(dtype) == DTYPE_F32;
    return device_take_precision(device, setup->task,
                                 had_float32 ? DTYPE_F32 : device_best_dtype(device), error);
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
    Task **tasks = idle_check_data(setup, error)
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
    if (!largest) largest = chosen_number(resumed, "micro_batch_size");
    if (!largest) largest = setup->settings->batch_size;
    bool automatic = setup->settings->recompute == RECOMPUTE_AUTO;
    bool recompute = automatic ? chosen_number(resumed, "recompute") : setup->settings->recompute;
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

// A scheduler has PyTorch's defaults, which go the wrong way for a value that should rise.
static bool check_monitor(const Progress *progress, const Schedule *schedule, Error *error) {
    const Instance *scheduler = schedule->scheduler;
    const Scalar *logged = progress_require_key(progress, schedule->monitor, scheduler, error);
    if (!logged || !logged->higher_is_better || instance_has(scheduler, "mode")) return logged;
    instance_fail(scheduler, "monitor", error, "a higher %s is better, but `mode` defaults to min",
                  logged->key);
    return error_hint(error, "add %s.mode=max", scheduler->path);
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
        if (schedule->monitor && !check_monitor(progress, schedule, error)) return false;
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
    if (!idle_check_config(arena, config, error)) return NULL;
    DatasetOptions options = {
        registry, .tokenizer.ready = resumed ? checkpoint_tokenizer(arena, resumed, error) : NULL};
    bool ready = !failed(error) && (setup->course = course_of(arena, config, error)) &&
                 open_modes(setup, options, resumed, error) &&
                 open_device(setup, backends, resumed, error) && open_sources(setup, error) &&
                 fit_memory(setup, resumed, error) && idle_check_program(setup, error) &&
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
