// A plugin's environment, as a simulator.
#include "core/base/random.h"
#include "core/data/environments/simulator.h"
#include "core/plugin/adapter.h"

enum { MOST_STATE_BYTES = 1 << 24, MOST_ACTIONS = 1 << 16 };

// A simulator's row of state.
typedef struct {
    uint64_t key, steps;
    max_align_t own[];
} Episode;

// A failure counts as one of the data, after which the trainer saves.
static void heed(const Adapted *self, const char *function, bool succeeded, Error *error) {
    if (succeeded && !failed(error)) return;
    adapter_blame(self->instance, ERROR_DATA, error);
    error_context(error, "cannot %s the environment", function);
}

static void start(const void *self, double *state, uint64_t key, Error *error) {
    const Adapted *adapted = self;
    const KilnEnvironment *environment = adapted->described;
    Episode *episode = (Episode *)state;
    episode->key = key;
    bool succeeded = environment->reset(adapted->own, episode->own, random_derive(key, 0),
                                        error_for_plugin(error));
    heed(adapted, "reset", succeeded, error);
}

static Effect step(const void *self, double *state, const float *action, Error *error) {
    const Adapted *adapted = self;
    const KilnEnvironment *environment = adapted->described;
    Episode *episode = (Episode *)state;
    KilnOutcome outcome = {0};
    bool succeeded = environment->step(adapted->own, episode->own, action,
                                       random_derive(episode->key, ++episode->steps), &outcome,
                                       error_for_plugin(error));
    heed(adapted, "step", succeeded, error);
    return (Effect){outcome.reward, outcome.terminated ? EPISODE_TERMINATED : EPISODE_GOES_ON};
}

static void observe(const void *self, const double *state, void *const *fields, Error *error) {
    const Adapted *adapted = self;
    const KilnEnvironment *environment = adapted->described;
    bool succeeded = environment->observe(adapted->own, ((const Episode *)state)->own, fields[0],
                                          error_for_plugin(error));
    heed(adapted, "observe", succeeded, error);
}

static const double *repeated(Arena *arena, double value, int64_t count) {
    double *values = NEW_ARRAY(arena, double, count);
    for (int64_t i = 0; i < count; i++)
        values[i] = value;
    return values;
}

// Returns what is lacking, or NULL.
static const char *convert_action(Arena *arena, const KilnSpaces *spaces, SampleField *action) {
    int64_t size = spaces->choices ? spaces->choices : spaces->action_size;
    if (!spaces->choices == !spaces->action_size || size < 1 || size > MOST_ACTIONS)
        return "either `choices` or `action_size`, from 1 to 65536";
    if (spaces->choices) {
        *action = (SampleField){"action", DTYPE_I32, .low = repeated(arena, 0, 1),
                                .high = repeated(arena, (double)size - 1, 1)};
        return NULL;
    }
    *action = (SampleField){"action", DTYPE_F32, SHAPE(size),
                            .low = repeated(arena, spaces->action_low, size),
                            .high = repeated(arena, spaces->action_high, size)};
    return spaces->action_low < spaces->action_high ? NULL : "`action_low` below `action_high`";
}

static bool convert_spaces(const Dataset *dataset, const KilnSpaces *spaces, Simulator *simulator,
                           Error *error) {
    const Instance *instance = dataset->instance;
    SampleField *fields = simulator->signature.fields;
    const char *lack = sample_field_from_plugin("input", spaces->observation, &fields[0]);
    if (!lack && fields[0].dtype == DTYPE_I32)
        lack = "the dtype KILN_DTYPE_FLOAT32 or KILN_DTYPE_UINT8";
    // Policies take a picture's shortest axis for its channels.
    const int64_t *dims = spaces->observation.shape.dims;
    if (!lack && fields[0].dtype == DTYPE_U8 && dims[0] > min_i64(dims[1], dims[2]))
        lack = "the shape [channels, height, width] with channels the fewest, or else float32";
    if (lack) return instance_fail(instance, NULL, error, "its observation needs %s", lack);
    if ((lack = convert_action(dataset->arena, spaces, &fields[1])))
        return instance_fail(instance, NULL, error, "its spaces need %s", lack);
    simulator->max_episode_steps = spaces->max_episode_steps;
    return spaces->max_episode_steps > 0 || instance_has(instance, "max_episode_steps") ||
           instance_fail(instance, "max_episode_steps", error,
                         "needs a value, since the environment has no limit of its own");
}

static bool open_world(Dataset *dataset, Error *error) {
    const Adapted *self = dataset->instance->self;
    const KilnEnvironment *environment = self->described;
    KilnSpaces spaces = {0};
    if (!environment->describe(self->own, &spaces, error_for_plugin(error)) || failed(error))
        return adapter_blame(dataset->instance, ERROR_CONFIG, error);
    int64_t bytes = round_up((int64_t)(sizeof(Episode) + environment->state_size), sizeof(Episode));
    Simulator *simulator = NEW(dataset->arena, Simulator);
    *simulator = (Simulator){.signature.count = 2,
                             .state_size = (int)(bytes / (int64_t)sizeof(double)),
                             .start = start,
                             .step = step,
                             .observe = observe,
                             .can_fail = true};
    return convert_spaces(dataset, &spaces, simulator, error) &&
           simulator_open(dataset, simulator, 0, error);
}

void kiln_add_environment(KilnPlugin *plugin, const KilnEnvironment *environment) {
    static const DatasetType type = {.open = open_world, .is_environment = true};
    const char *omission = NULL;
    if (!environment->describe || !environment->reset || !environment->step ||
        !environment->observe)
        omission = "`describe`, `reset`, `step` and `observe`";
    else if (!environment->state_size || environment->state_size > MOST_STATE_BYTES)
        omission = "a `state_size` from 1 byte to 16 MiB";
    adapter_add(plugin, &environment->component,
                (Adaptation){&dataset_kind, &type, sizeof type, world_fields, omission});
}
