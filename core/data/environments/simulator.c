// Steps many copies of a simulator, and ends and begins their episodes.
#include "core/data/environments/simulator.h"

#include "core/base/random.h"

typedef struct {
    World world;
    const Simulator *simulator;
} SimulatedWorld;

typedef struct {
    Environments environments;
    const SimulatedWorld *world;
    int fields; // of the observation
    uint64_t key;
    double *states;
    int64_t *episodes; // each one's number, which with the key decides how it starts
    int64_t *steps;    // taken in it
    Array *before;     // if a step can fail: a copy of each array of the state
} Simulation;

double draw_between(uint64_t key, uint64_t index, double low, double high) {
    return low + (high - low) * random_uniform(key, index);
}

static double *state_of(const Simulation *self, int64_t index) {
    return self->states + index * self->world->simulator->state_size;
}

static bool observe(const Simulation *self, int64_t index, const Array *arrays, Error *error) {
    void *fields[MAX_SAMPLE_FIELDS];
    for (int i = 0; i < self->fields; i++)
        fields[i] = array_rows(arrays[i], index, 1).data;
    self->world->simulator->observe(self->world->world.fields, state_of(self, index), fields,
                                    error);
    return !failed(error);
}

static bool begin_episode(Simulation *self, int64_t index, int64_t episode, Error *error) {
    const Simulator *simulator = self->world->simulator;
    self->episodes[index] = episode;
    self->steps[index] = 0;
    memset(state_of(self, index), 0, sizeof(double) * (size_t)simulator->state_size);
    simulator->start(self->world->world.fields, state_of(self, index),
                     random_derive(self->key, (uint64_t)episode), error);
    return !failed(error);
}

static bool reset(Environments *all, uint64_t key, Error *error) {
    Simulation *self = (Simulation *)all;
    self->key = key;
    for (int64_t i = 0; i < all->count; i++)
        if (!begin_episode(self, i, i, error) || !observe(self, i, all->seen, error)) return false;
    return true;
}

static bool step_one(Simulation *self, int64_t index, const float *action, Error *error) {
    Environments *all = &self->environments;
    const Simulator *simulator = self->world->simulator;
    int64_t limit = self->world->world.fields->max_episode_steps;
    Effect effect =
        simulator->step(self->world->world.fields, state_of(self, index), action, error);
    if (failed(error)) return false;
    if (!simulator->tells_success) effect.success = NAN;
    if (++self->steps[index] >= (limit ? limit : simulator->max_episode_steps) && !effect.ending) {
        effect.ending = EPISODE_TRUNCATED;
        if (!observe(self, index, all->last_seen, error)) return false;
    }
    all->effects[index] = effect;
    return (!effect.ending ||
            begin_episode(self, index, self->episodes[index] + all->count, error)) &&
           observe(self, index, all->seen, error);
}

static void copy_state(const Simulation *self, bool back) {
    for (int i = 0; self->before && i < self->environments.state.count; i++) {
        Array now = self->environments.state.items[i].array, before = self->before[i];
        memcpy(back ? now.data : before.data, back ? before.data : now.data,
               (size_t)array_bytes(now));
    }
}

static bool step(Environments *all, Array actions, const bool *takes_part, Error *error) {
    Simulation *self = (Simulation *)all;
    copy_state(self, false);
    for (int64_t i = 0; i < all->count; i++) {
        if (!takes_part[i] || step_one(self, i, array_rows(actions, i, 1).data, error)) continue;
        copy_state(self, true);
        return false;
    }
    return true;
}

static void advise(const Environments *all, Array actions) {
    const Simulation *self = (const Simulation *)all;
    for (int64_t i = 0; i < all->count; i++)
        self->world->simulator->advise(state_of(self, i), array_rows(actions, i, 1).data);
}

static Environments *make(const World *world, Arena *arena, int64_t count, bool for_trial) {
    Simulation *self = NEW(arena, Simulation);
    *self = (Simulation){environments_new(arena, world->signature, count),
                         (const SimulatedWorld *)world, observation_count(world->signature)};
    Environments *all = &self->environments;
    const Simulator *simulator = self->world->simulator;
    all->reset = reset;
    all->step = step;
    all->advise = simulator->advise ? advise : NULL;
    self->states =
        arrays_add(arena, &all->state, "state", DTYPE_F64, SHAPE(count, simulator->state_size));
    self->episodes = arrays_add(arena, &all->state, "episode", DTYPE_I64, SHAPE(count));
    self->steps = arrays_add(arena, &all->state, "steps", DTYPE_I64, SHAPE(count));
    PUSH(arena, &all->state, (NamedArray){"key", {DTYPE_I64, SHAPE(1), &self->key}});
    for (int i = 0; i < self->fields; i++)
        PUSH(arena, &all->state, (NamedArray){world->signature->fields[i].name, all->seen[i]});
    if (simulator->can_fail) self->before = NEW_ARRAY(arena, Array, all->state.count);
    for (int i = 0; self->before && i < all->state.count; i++)
        self->before[i] =
            array_new(arena, all->state.items[i].array.dtype, all->state.items[i].array.shape);
    return all;
}

bool simulator_open(Dataset *dataset, const Simulator *simulator, int64_t expert_episodes,
                    Error *error) {
    SimulatedWorld *world = NEW(dataset->arena, SimulatedWorld);
    *world = (SimulatedWorld){{.make = make}, simulator};
    dataset->signature = simulator->signature;
    return world_open(dataset, &world->world, expert_episodes, error);
}
