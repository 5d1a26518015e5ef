// Matches patterns against parameters' names.
#include "core/train/selection.h"

#include <fnmatch.h>
#include <stdio.h>

static bool matches_path(const char *pattern, const char *prefix, const char *name) {
    char path[1024];
    snprintf(path, sizeof path, "%s%s%s", prefix, prefix[0] ? "." : "", name);
    while (fnmatch(pattern, path, 0) != 0) {
        char *dot = strrchr(path, '.');
        if (!dot) return false;
        *dot = '\0';
    }
    return true;
}

// A glob such as `*e*` must not pick everything by matching the model's name.
static bool matches(const Task *task, const Model *model, const char *pattern, const char *name) {
    size_t length = strlen(model->name);
    if (str_starts_with(pattern, model->name) && (!pattern[length] || pattern[length] == '.') &&
        matches_path(pattern, model->name, name))
        return true;
    return model == task->models.items[0] && matches_path(pattern, "", name);
}

static bool matches_any(const Task *task, const Model *model, StringList patterns,
                        const char *name) {
    for (int i = 0; i < patterns.count; i++)
        if (matches(task, model, patterns.items[i], name)) return true;
    return false;
}

bool selection_is_frozen(const Task *task, const Model *model, const char *name) {
    return matches_any(task, model, task->settings->freeze, name);
}

static const Instance *find_group(const Task *task, const Model *model, const char *name) {
    InstanceList groups = task->settings->optimizer_groups;
    for (int i = 0; i < groups.count; i++) {
        const OptimizerGroup *group = groups.items[i]->self;
        if (matches_any(task, model, group->params, name)) return groups.items[i];
    }
    return NULL;
}

OptimizerGroup selection_group(const Task *task, const Model *model, const char *name) {
    const Instance *group = find_group(task, model, name);
    return group ? *(const OptimizerGroup *)group->self
                 : (OptimizerGroup){.lr_scale = 1, .weight_decay = NAN};
}

// `group` is NULL for a pattern of `freeze`, which may also pick a batch norm's statistics alone.
static bool check_pattern(const Task *task, const Instance *group, const char *pattern,
                          Error *error) {
    Arena *arena = arena_new();
    StringList names = {0};
    bool matched = false, effective = false;
    for (int m = 0; m < task->models.count; m++) {
        const Model *model = task->models.items[m];
        for (int i = 0; i < model->store->variables.count; i++) {
            const Variable *variable = model->store->variables.items[i];
            if (variable->role == VARIABLE_PARAMETER) PUSH(arena, &names, variable->name);
            bool is_statistic = !group && str_ends_with(variable->name, "running_mean");
            if (variable->role != VARIABLE_PARAMETER && !is_statistic) continue;
            if (!matches(task, model, pattern, variable->name)) continue;
            matched = true;
            effective |=
                !group || (!variable->frozen && find_group(task, model, variable->name) == group);
        }
    }
    if (!matched) {
        instance_fail(group ? group : task->root, group ? "params" : "freeze", error,
                      "%s matches no parameter", pattern);
        hint_nearest(error, pattern, names);
    } else if (!effective) {
        instance_fail(group, "params", error,
                      "all that %s matches is frozen or in an earlier group", pattern);
        error_hint(error, "the first match wins: put the narrower group first");
    }
    arena_free(arena);
    return effective;
}

bool selection_check(const Task *task, Error *error) {
    const Settings *settings = task->settings;
    for (int i = 0; i < settings->freeze.count; i++)
        if (!check_pattern(task, NULL, settings->freeze.items[i], error)) return false;
    for (int g = 0; g < settings->optimizer_groups.count; g++) {
        const Instance *instance = settings->optimizer_groups.items[g];
        const OptimizerGroup *group = instance->self;
        if (!group->params.count) return instance_fail(instance, "params", error, "is empty");
        for (int i = 0; i < group->params.count; i++)
            if (!check_pattern(task, instance, group->params.items[i], error)) return false;
    }
    return true;
}
