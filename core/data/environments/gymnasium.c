// The user's own environments, which run in Python behind the bridge.
#include "core/base/system.h"
#include "core/config/yaml.h"
#include "core/data/environments/bridge.h"
#include "core/data/environments/environment.h"

#include <stdlib.h>

enum { MOST_OBSERVED_FIELDS = 24, MOST_BYTES_IN_A_STEP = 1 << 30 };

typedef struct {
    WorldFields world;
    BridgeOptions bridge;
    const Value *kwargs;
} Gymnasium;

static const Field fields[] = {
    FIELD_STRING(Gymnasium, bridge.id, null,
                 "ID, MODULE:ID, MODULE:CLASS, or MODULE:FUNCTION, which takes num_envs and gives "
                 "a vector environment",
                 .name = "id", .reaches_outside = true),
    FIELD_VALUE(Gymnasium, kwargs, null, "for gymnasium.make_vec, or for that function",
                .reaches_outside = true),
    FIELD_PATH(Gymnasium, bridge.python, auto,
               "runs the bridge; auto is $KILN_PYTHON, else python3", .name = "python",
               .reaches_outside = true),
    FIELD_STRING(Gymnasium, bridge.address, null,
                 "of a bridge that runs already, as tcp://HOST:PORT", .name = "address",
                 .reaches_outside = true),
    FIELD_FLOAT(Gymnasium, bridge.timeout, 300, "seconds to wait for each of its answers",
                .name = "timeout_sec", .above = 0, .nullable = true),
    FIELD_INCLUDE(Gymnasium, world, world_fields),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Gymnasium *self = instance->self;
    if (!self->bridge.id && !self->bridge.address)
        return instance_fail(instance, NULL, error,
                             "needs an `id`, such as CartPole-v1, or the `address` of a bridge");
    if (self->kwargs && self->kwargs->type != VALUE_MAP)
        return instance_fail(instance, "kwargs", error, "needs a mapping of names to values");
    static const char *const own[] = {"num_envs", "max_episode_steps"};
    for (int i = 0; i < COUNT_OF(own); i++)
        if (value_get(self->kwargs, own[i]) && (!i || self->world.max_episode_steps))
            return instance_fail(instance, "kwargs", error,
                                 "its %s would do nothing, since the dataset's own stands", own[i]);
    if (!self->bridge.address || (!self->kwargs && !self->bridge.python)) return true;
    instance_fail(instance, self->kwargs ? "kwargs" : "python", error,
                  "would do nothing, since the bridge at `address` runs already");
    return error_hint(error, "give that on the bridge's own command line");
}

typedef struct {
    World world;
    Bridge *bridge;
} BridgedWorld;

typedef struct {
    Environments environments;
    const BridgedWorld *world;
    const char *slot; // the bridge keeps a set of environments in each
    json_int_t lease; // by which it knows that they are still this client's
} Bridged;

static json_t *request_new(const char *call, const WorldFields *world, const char *slot,
                           int64_t count) {
    return json_pack("{s:s, s:s, s:I, s:I}", "call", call, "slot", slot, "num_envs",
                     (json_int_t)count, "max_episode_steps", (json_int_t)world->max_episode_steps);
}

static bool fail_malformed(Error *error) {
    fail(error, ERROR_DATA, "the bridge's reply is not of the form that kiln knows");
    return error_hint(error, "run the bridge that `kiln bridge` prints");
}

static bool take_frame(FrameList *frames, Array to, Error *error) {
    if (!frames->count || frames->items[0].size != (size_t)array_bytes(to))
        return fail_malformed(error);
    memcpy(to.data, frames->items[0].data, frames->items[0].size);
    *frames = (FrameList){frames->items + 1, frames->count - 1};
    return true;
}

static bool take_observation(const Bridged *self, FrameList *frames, const Array *to,
                             Error *error) {
    const Signature *signature = self->world->world.signature;
    for (int i = 0; i < observation_count(signature); i++) {
        if (!take_frame(frames, to[i], error)) return false;
        const SampleField *field = &signature->fields[i];
        int64_t misfit = sample_field_misfit(field, to[i]);
        if (misfit >= 0)
            return fail(error, ERROR_DATA, "the environment's `%s` holds %s",
                        observation_key(field),
                        sample_field_misfit_text(field, to[i], misfit).text);
    }
    return true;
}

static bool reset(Environments *all, uint64_t key, Error *error) {
    Bridged *self = (Bridged *)all;
    Arena *arena = arena_new();
    json_t *request = request_new("reset", self->world->world.fields, self->slot, all->count);
    json_object_set_new(request, "seed", json_integer((json_int_t)(key >> 34)));
    FrameList frames;
    const json_t *reply =
        bridge_call(self->world->bridge, arena, request, (Bytes){0}, &frames, error);
    self->lease = json_integer_value(json_object_get(reply, "lease"));
    if (reply) take_observation(self, &frames, all->seen, error);
    arena_free(arena);
    return !failed(error);
}

static bool take_effects(const Bridged *self, Arena *arena, FrameList frames, Error *error) {
    const Environments *all = &self->environments;
    Array table = array_new(arena, DTYPE_F64, SHAPE(all->count, 4));
    if (!take_frame(&frames, table, error) || !take_observation(self, &frames, all->seen, error))
        return false;
    bool has_last = false;
    for (int64_t i = 0; i < all->count; i++) {
        const double *row = array_rows(table, i, 1).data;
        if (!isfinite(row[0]))
            return fail(error, ERROR_DATA, "the environment's reward is %g", row[0]);
        Ending ending = row[1] == EPISODE_TRUNCATED ? EPISODE_TRUNCATED
                        : row[1] != 0               ? EPISODE_TERMINATED
                                                    : EPISODE_GOES_ON;
        all->effects[i] = (Effect){row[0], ending, row[2], row[3] != 0};
        has_last |= ending == EPISODE_TRUNCATED;
    }
    return !has_last || take_observation(self, &frames, all->last_seen, error);
}

static bool step(Environments *all, Array actions, const bool *takes_part, Error *error) {
    const Bridged *self = (Bridged *)all;
    Arena *arena = arena_new();
    json_t *request =
        json_pack("{s:s, s:s, s:I}", "call", "step", "slot", self->slot, "lease", self->lease);
    FrameList frames;
    if (bridge_call(self->world->bridge, arena, request,
                    (Bytes){actions.data, (size_t)array_bytes(actions)}, &frames, error))
        take_effects(self, arena, frames, error);
    arena_free(arena);
    return !failed(error);
}

static Environments *make(const World *world, Arena *arena, int64_t count, bool for_trial) {
    Bridged *self = NEW(arena, Bridged);
    *self = (Bridged){environments_new(arena, world->signature, count), (const BridgedWorld *)world,
                      for_trial ? "trial" : "train"};
    self->environments.reset = reset;
    self->environments.step = step;
    return &self->environments;
}

static bool check_signature(const Signature *signature, int64_t num_envs, Error *error) {
    int count = observation_count(signature);
    if (count < 1 || count != signature->count - 1) return fail_malformed(error);
    if (count > MOST_OBSERVED_FIELDS)
        return fail(error, ERROR_DATA, "the observation has %d parts, and at most %d are taken",
                    count, MOST_OBSERVED_FIELDS);
    const SampleField *action = &signature->fields[count];
    for (const SampleField *field = signature->fields; field <= action; field++) {
        bool is_named = field == action || str_starts_with(field->name, "input");
        bool needs_bounds = field == action || (field->dtype == DTYPE_I32 && !field->is_text);
        if (!is_named || field->is_image || (needs_bounds && !field->low))
            return fail_malformed(error);
        if (str_equal(field->name, "input/pred") || signature_find(signature, field->name) != field)
            return fail(error, ERROR_DATA,
                        "the observation's key `%s` is taken; rename it with a wrapper",
                        observation_key(field));
        if (sample_field_bytes(field) > MOST_BYTES_IN_A_STEP / num_envs)
            return fail(error, ERROR_DATA, "%lld environments' `%s` would take more than %s",
                        (long long)num_envs, field->name, bytes_text(MOST_BYTES_IN_A_STEP).text);
    }
    return true;
}

static bool describe(Dataset *dataset, Bridge *bridge, Error *error) {
    const Gymnasium *self = dataset->instance->self;
    FrameList frames;
    const json_t *reply =
        bridge_call(bridge, dataset->arena,
                    request_new("describe", &self->world, "train", self->world.num_envs),
                    (Bytes){0}, &frames, error);
    if (!reply) return false;
    const char *served = json_string_value(json_object_get(reply, "id"));
    if (served && self->bridge.id && !str_equal(served, self->bridge.id)) {
        instance_fail(dataset->instance, "id", error, "the bridge at %s serves %s",
                      self->bridge.address, served);
        return error_hint(error, "with %s.id=null, kiln takes what it serves",
                          dataset->instance->path);
    }
    const Signature *signature = signature_from_json(
        dataset->arena, json_object_get(reply, "signature"), "the bridge", error);
    if (signature) dataset->signature = *signature;
    return signature && check_signature(signature, self->world.num_envs, error);
}

static bool open_gymnasium(Dataset *dataset, Error *error) {
    Arena *arena = dataset->arena;
    const Gymnasium *self = dataset->instance->self;
    BridgeOptions options = self->bridge;
    if (!options.python) options.python = getenv("KILN_PYTHON");
    if (!options.python || !*options.python) options.python = "python3";
    options.kwargs = self->kwargs ? json_format_inline(arena, self->kwargs) : "{}";
    BridgedWorld *world = NEW(arena, BridgedWorld);
    *world =
        (BridgedWorld){{.is_elsewhere = true, .make = make}, bridge_open(arena, options, error)};
    if (world->bridge && describe(dataset, world->bridge, error))
        return world_open(dataset, &world->world, 0, error);
    // There is no run yet that its loss could stop.
    if (error->kind == ERROR_STOPPED && system_check_stop("", &(Error){0}))
        error->kind = ERROR_DATA;
    return false;
}

const DatasetType gymnasium_dataset = {
    COMPONENT("gymnasium", Gymnasium, fields, "environment: any of Gymnasium's, or your own",
              .check = check),
    .open = open_gymnasium,
    .is_environment = true,
};
