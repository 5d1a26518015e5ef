// The components that are built into the program.
#include "cli/command.h"

#include "core/callbacks/callbacks.h"
#include "core/infer/postprocessor.h"
#include "core/loggers/loggers.h"
#include "core/losses/weighting.h"
#include "core/metrics/metric.h"
#include "core/models/models.h"
#include "core/nn/flow/flow.h"
#include "core/optim/optimizer.h"
#include "core/optim/scheduler.h"
#include "core/plugin/keeper.h"
#include "core/rl/reward.h"
#include "core/tasks/tasks.h"
#include "core/text/chat.h"
#include "core/text/tokenizers.h"

Registry *builtin_registry(Arena *arena) {
    Registry *registry = registry_new(arena);
    registry_add(registry, &task_kind, builtin_tasks);
    registry_add(registry, &dataset_kind, builtin_datasets);
    registry_add(registry, &transform_kind, builtin_transforms);
    registry_add(registry, &tokenizer_kind, builtin_tokenizers);
    registry_add(registry, &chat_format_kind, builtin_chat_formats);
    registry_add(registry, &layer_kind, builtin_flows);
    registry_add(registry, &layer_kind, builtin_layers);
    registry_add(registry, &layer_kind, builtin_models);
    registry_add(registry, &loss_kind, builtin_losses);
    registry_add(registry, &weighting_kind, builtin_weightings);
    registry_add(registry, &reward_kind, builtin_rewards);
    registry_add(registry, &metric_kind, builtin_metrics);
    registry_add(registry, &postprocessor_kind, builtin_postprocessors);
    registry_add(registry, &optimizer_kind, builtin_optimizers);
    registry_add(registry, &scheduler_kind, builtin_schedulers);
    registry_add(registry, &callback_kind, builtin_callbacks);
    registry_add(registry, &logger_kind, builtin_loggers);
    registry_set_finder(registry, keeper_find_file);
    return registry;
}

static bool is_name_or_plural(const char *word, const char *name) {
    if (!str_starts_with(word, name)) return false;
    const char *ending = word + strlen(name);
    return !ending[0] || str_equal(ending, str_ends_with(name, "s") ? "es" : "s");
}

const Kind *kind_find(const Registry *registry, const char *word) {
    KindList kinds = registry_kinds(registry);
    for (int i = 0; i < kinds.count; i++)
        if (is_name_or_plural(word, kinds.items[i]->name)) return kinds.items[i];
    return is_name_or_plural(word, "model") ? &layer_kind : NULL;
}
