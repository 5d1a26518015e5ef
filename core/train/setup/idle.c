// Finds the settings that nothing reads.
#include "core/train/setup/idle.h"

#include "core/base/log.h"
#include "core/config/resolve.h"
#include "core/optim/optimizer.h"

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
    const Settings *settings = settings_of(config);
    const Composition *composition = &config->composition;
    const struct {
        const char *key, *its_switch; // the latter lies within the former
        bool is_read;
        const char *reason, *hint;
    } groups[] = {
        {"profiler", "profiler.active", settings->profiler.active, "the profiler is off",
         "add profiler=default, or profiler.active=STEPS"},
        {"lora", "lora.target_modules", settings->lora.target_modules.count,
         "no layer has an adapter", "name some, as in lora.target_modules=[q_proj,v_proj]"},
        {"remote_backup", "remote_backup.destination", settings->remote_backup.destination,
         "there is no backup", "add remote_backup.destination=URL"},
        {"sweep", NULL, composition->in_sweep, "this is no sweep", "add -m"},
        {"use_ema", NULL, settings->ema_decay, "the run keeps no average", "add ema_decay=0.999"},
        {"strict", NULL, settings->load_checkpoint_path || settings->load_parts.count,
         "no weights are loaded", "add load_checkpoint_path=RUN"},
    };
    for (int i = 0; i < composition->typed.count; i++)
        for (int g = 0; g < COUNT_OF(groups); g++) {
            const TypedOverride *typed = &composition->typed.items[i];
            const char *its_switch = groups[g].its_switch;
            bool may_switch = its_switch && key_is_within(its_switch, typed->path);
            if (groups[g].is_read || may_switch || !key_is_within(typed->path, groups[g].key))
                continue;
            fail_at(error, typed->origin, "%s would do nothing, since %s", typed->path,
                    groups[g].reason);
            return error_hint(error, "%s", groups[g].hint);
        }
    return true;
}

bool idle_check_data(const Setup *setup, Error *error) {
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

// Scripts pass `results_dir` to every command, so this costs only a warning.
static void warn_of_two_places(Arena *arena, const Config *config) {
    const Settings *settings = settings_of(config);
    if (settings->run_dir && composition_typed(&config->composition, "run_dir") &&
        typed_for_itself(arena, config, "results_dir") && !settings->load_checkpoint_path &&
        !settings->load_parts.count && !config->composition.in_sweep)
        log_warning("results_dir does nothing, since run_dir names the run's folder");
}

bool idle_check_config(Arena *arena, const Config *config, Error *error) {
    warn_of_two_places(arena, config);
    return composition_check_choices(&config->composition, error) &&
           check_length(arena, config, error) && check_switched_on(config, error) &&
           check_download(config, error);
}

// Scripts move between machines, so these cost only a warning.
static void warn_of_other_hardware(const Setup *setup) {
    const Settings *settings = setup->settings;
    bool is_on_cpu = !device_own_memory(setup->device), is_alone = ranks_count() == 1;
    if (is_on_cpu && (settings->tf32 || !settings->deterministic))
        log_warning("%s does nothing on a CPU", settings->tf32 ? "tf32" : "deterministic=false");
    if (is_alone && (settings->ranks.balance || settings->ranks.average_every_steps))
        log_warning("ranks.%s does nothing on one rank",
                    settings->ranks.balance ? "balance" : "average_every_steps");
}

static bool check_metrics(const Setup *setup, Error *error) {
    const TypedOverride *typed = composition_typed(&setup->config->composition, "metrics");
    if (!typed || !setup->settings->metrics.count || setup->validation.count ||
        modes_keys(setup->arena, setup->modes, setup->course, SPLIT_TEST).count)
        return true;
    fail_at(error, typed->origin,
            "metrics would do nothing, since the data has no validation or test split");
    return error_hint(error, "%s", dataset_validation_hint(setup->dataset));
}

bool idle_check_program(const Setup *setup, Error *error) {
    warn_of_other_hardware(setup);
    return check_precision(setup, error) && check_lr(setup, error) &&
           check_learners(setup, error) && check_validation(setup, error) &&
           check_metrics(setup, error);
}
