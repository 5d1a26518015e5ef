// What all datasets of environments share.
#include "core/data/environments/environment.h"

#include "core/data/environments/demonstrations.h"

const Field world_fields[] = {
    FIELD_INT(WorldFields, num_envs, 8, "environments that step together in a rollout", .min = 1,
              .max = 1 << 16),
    FIELD_INT(WorldFields, max_episode_steps, auto,
              "after which an episode is truncated; auto is the environment's own", .min = 1,
              .max = INT32_MAX),
    FIELD_INT(WorldFields, episodes[SPLIT_VAL], 0, "played in each validation",
              .name = "val_episodes", .min = 0, .max = INT32_MAX),
    FIELD_INT(WorldFields, episodes[SPLIT_TEST], 100, "played at the end, and by `kiln eval`",
              .name = "test_episodes", .min = 0, .max = INT32_MAX),
    FIELD_PATH(WorldFields, demonstrations, null,
               "for behavior_cloning: arrays with a row for each step, named as the observation, "
               "`action` and `episode`"),
    {0},
};

int observation_count(const Signature *signature) {
    return signature_index(signature, "action");
}

const char *observation_key(const SampleField *field) {
    return str_starts_with(field->name, "input/") ? field->name + strlen("input/") : field->name;
}

Environments environments_new(Arena *arena, const Signature *signature, int64_t count) {
    Environments all = {count, .effects = NEW_ARRAY(arena, Effect, count)};
    for (int i = 0; i < observation_count(signature); i++) {
        const SampleField *field = &signature->fields[i];
        all.seen[i] = array_new(arena, field->dtype, shape_prepend(count, field->shape));
        all.last_seen[i] = array_new(arena, field->dtype, all.seen[i].shape);
    }
    return all;
}

bool world_open(Dataset *dataset, World *world, int64_t expert_episodes, Error *error) {
    static const char *const of_pictures[] = {"image_size", "transforms", "val_transforms", NULL};
    static const char *const of_samples[] = {"demonstrations", "expert_episodes", "val_fraction",
                                             NULL};
    const Instance *instance = dataset->instance;
    world->fields = instance->self;
    world->signature = &dataset->signature;
    dataset->world = world;
    if (!instance_refuse(instance, of_pictures, "a policy sees what its environment shows", error))
        return false;
    return dataset->options.needs.form == NEEDS_DEMONSTRATIONS
               ? demonstrations_open(dataset, expert_episodes, error)
               : instance_refuse(instance, of_samples, "the task learns from no demonstrations",
                                 error);
}
