// Matches patterns against parameters' names.
#include "core/train/task/selection.h"

#include "core/optim/optimizer.h"
#include "core/train/task/adapters.h"

#include <stdio.h>

static bool matches_path(const char *pattern, const char *prefix, const char *name) {
    char path[1024];
    snprintf(path, sizeof path, "%s%s%s", prefix, prefix[0] ? "." : "", name);
    return str_picks_path(pattern, path);
}

// Each mode's task has a model of its own, on the same store.
static bool is_first(const Task *task, const Model *model) {
    return model->store == task->models.items[0]->store;
}

// A glob such as `*e*` must not pick everything by matching the model's name.
static bool matches(const Task *task, const Model *model, const char *pattern, const char *name) {
    size_t length = strlen(model->name);
    if (str_starts_with(pattern, model->name) && (!pattern[length] || pattern[length] == '.') &&
        matches_path(pattern, model->name, name))
        return true;
    return is_first(task, model) && matches_path(pattern, "", name);
}

bool selection_picks(const Task *task, const Model *model, StringList patterns, const char *name) {
    for (int i = 0; i < patterns.count; i++)
        if (matches(task, model, patterns.items[i], name)) return true;
    return false;
}

// As in peft, a pattern may also leave out the start of the path.
static bool matches_module(const Task *task, const Model *model, StringList patterns,
                           const char *path) {
    for (; patterns.count && path; path = strchr(path, '.'), path += path != NULL)
        if (selection_picks(task, model, patterns, path)) return true;
    return false;
}

bool selection_has_adapter(const Task *task, const Model *model, const char *path) {
    const LoraSettings *lora = &task->settings->lora;
    return is_first(task, model) && matches_module(task, model, lora->target_modules, path) &&
           !matches_module(task, model, lora->modules_to_save, path);
}

bool selection_is_frozen(const Task *task, const Model *model, const char *name) {
    const LoraSettings *lora = &task->settings->lora;
    for (int i = 0; i < task->settings->thaw.count; i++)
        if (selection_picks(task, model, thaw_patterns(task->settings->thaw.items[i]), name))
            return false;
    if (lora->target_modules.count && is_first(task, model) && !is_adapter(name) &&
        !matches_module(task, model, lora->modules_to_save, name))
        return true;
    return selection_picks(task, model, task->settings->freeze, name);
}

bool selection_is_held(const Task *task, const Model *model, const Holding *holding,
                       const char *name) {
    return holding && (selection_picks(task, model, holding->frozen, name) ||
                       (selection_picks(task, model, holding->waiting, name) &&
                        !selection_picks(task, model, holding->thawed, name)));
}

bool selection_is_moved(const Task *task, const Model *model, const Update *update,
                        const char *name) {
    return !update->params.count || selection_picks(task, model, update->params, name);
}

static const Instance *find_group(const Task *task, const Model *model, const char *name) {
    InstanceList groups = task->settings->optimizer_groups;
    for (int i = 0; i < groups.count; i++) {
        const OptimizerGroup *group = groups.items[i]->self;
        if (selection_picks(task, model, group->params, name)) return groups.items[i];
    }
    return NULL;
}

OptimizerGroup selection_group(const Task *task, const Model *model, const char *name) {
    const Instance *group = find_group(task, model, name);
    return group ? *(const OptimizerGroup *)group->self
                 : (OptimizerGroup){.lr_scale = 1, .weight_decay = NAN};
}

// `group` is NULL unless the owner is an optimizer group. Other patterns may also pick a batch
// norm's statistics alone.
static bool check_pattern(const Task *task, const Instance *owner, const char *field,
                          const Instance *group, const char *pattern, Error *error) {
    Arena *arena = arena_new();
    StringList names = {0};
    bool matched = false, effective = false;
    for (int m = 0; m < task->models.count; m++) {
        const Model *model = task->models.items[m];
        for (int i = 0; i < model->store->variables.count; i++) {
            const Variable *variable = model->store->variables.items[i];
            if (variable->role == VARIABLE_PARAMETER)
                PUSH(arena, &names,
                     m ? key_join(arena, model->name, variable->name) : variable->name);
            bool is_statistic = !group && str_ends_with(variable->name, "running_mean");
            if (variable->role != VARIABLE_PARAMETER && !is_statistic) continue;
            if (!matches(task, model, pattern, variable->name)) continue;
            matched = true;
            effective |=
                !group || (!variable->frozen && find_group(task, model, variable->name) == group);
        }
    }
    if (!matched) {
        instance_fail(owner, field, error, "%s matches no parameter", pattern);
        hint_nearest(error, pattern, names);
    } else if (!effective) {
        instance_fail(group, "params", error,
                      "all that %s matches is frozen or in an earlier group", pattern);
        error_hint(error, "the first match wins: put the narrower group first");
    }
    arena_free(arena);
    return effective;
}

static bool check_modules(const Task *task, const char *field, StringList patterns,
                          bool of_adapters, Error *error) {
    const Model *model = task->models.items[0];
    VariableList variables = model->store->variables;
    for (int p = 0; p < patterns.count; p++) {
        bool matched = false;
        for (int i = 0; i < variables.count && !matched; i++)
            matched = is_adapter(variables.items[i]->name) == of_adapters &&
                      matches_module(task, model, (StringList){&patterns.items[p], 1},
                                     variables.items[i]->name);
        if (matched) continue;
        StringList names = {0};
        for (int i = 0; i < model->table.count; i++) {
            const LayerRow *row = &model->table.items[i];
            const char *dot = strrchr(row->path, '.'), *name = dot ? dot + 1 : row->path;
            if (row->parameters && (!of_adapters || str_equal(row->type, "linear")) &&
                !strings_contain(names, name))
                PUSH(task->arena, &names, name);
        }
        instance_fail(task->root, field, error, "%s matches no %s", patterns.items[p],
                      of_adapters ? "linear layer with a weight of its own" : "parameter");
        if (str_equal(patterns.items[p], "all-linear"))
            return error_hint(error, "name the block that holds them, such as `layers` or `h`");
        if (str_equal(patterns.items[p], "lm_head"))
            return error_hint(error, "a tied head shares the weight of the embedding");
        return hint_nearest(error, patterns.items[p], names);
    }
    return true;
}

static bool check_optimizer_is_used(const Update *update, Error *error) {
    VariableList variables = update->model->store->variables;
    bool delegates = false;
    for (int i = 0; i < variables.count; i++) {
        const Variable *variable = variables.items[i];
        if (variable->role != VARIABLE_PARAMETER || variable->frozen) continue;
        if (optimizer_for(update->optimizer, variable) == update->optimizer) return true;
        delegates = true;
    }
    return !delegates || instance_fail(update->optimizer, NULL, error,
                                       "%s would do nothing, since no hidden matrix is trained",
                                       update->optimizer->component->name);
}

bool selection_check_patterns(const Task *task, const Instance *owner, const char *field,
                              StringList patterns, Error *error) {
    for (int i = 0; i < patterns.count; i++)
        if (!check_pattern(task, owner, field, NULL, patterns.items[i], error)) return false;
    return true;
}

static bool check_course(const Task *task, Error *error) {
    const Settings *settings = task->settings;
    for (int i = 0; i < settings->thaw.count; i++) {
        const Instance *thaw = settings->thaw.items[i];
        selection_check_patterns(task, thaw, instance_has(thaw, "params") ? "params" : NULL,
                                 thaw_patterns(thaw), error);
    }
    for (int i = 0; i < settings->phases.count; i++) {
        const Instance *phase = settings->phases.items[i];
        selection_check_patterns(task, phase, "freeze",
                                 ((const PhaseSettings *)phase->self)->freeze, error);
    }
    for (int i = 0; i < settings->nodes.count; i++) {
        const Instance *node = settings->nodes.items[i];
        selection_check_patterns(task, node, "params", ((const NodeSettings *)node->self)->params,
                                 error);
    }
    return !failed(error);
}

bool selection_check(const Task *task, Error *error) {
    const Settings *settings = task->settings;
    if (!check_modules(task, "lora.target_modules", settings->lora.target_modules, true, error) ||
        !check_modules(task, "lora.modules_to_save", settings->lora.modules_to_save, false, error))
        return false;
    for (int i = 0; i < task->updates.count; i++)
        if (!check_optimizer_is_used(task->updates.items[i], error)) return false;
    if (!selection_check_patterns(task, task->root, "freeze", settings->freeze, error) ||
        !check_course(task, error))
        return false;
    for (int g = 0; g < settings->optimizer_groups.count; g++) {
        const Instance *instance = settings->optimizer_groups.items[g];
        const OptimizerGroup *group = instance->self;
        if (!group->params.count) return instance_fail(instance, "params", error, "is empty");
        for (int i = 0; i < group->params.count; i++)
            if (!check_pattern(task, instance, "params", instance, group->params.items[i], error))
                return false;
    }
    return true;
}
