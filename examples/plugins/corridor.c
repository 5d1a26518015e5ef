// An environment: a corridor with a goal at one end, and a slippery floor.
#include "kiln.h"

typedef struct {
    int length;
    double slip;
} Corridor;

typedef struct {
    int place, goal; // the goal is at -length or at length
} Walker;

static const KilnField fields[] = {
    KILN_INT(Corridor, length, 4, "steps from the middle to either end", .min = 1, .max = 1000),
    KILN_FLOAT(Corridor, slip, 0.1, "the chance that a step gets nowhere", .min = 0, .below = 1),
    {0},
};

static bool describe(const void *self, KilnSpaces *spaces, KilnError *error) {
    const Corridor *corridor = self;
    spaces->observation = (KilnType){KILN_DTYPE_FLOAT32, KILN_SHAPE(2)};
    spaces->choices = 2; // left and right
    spaces->max_episode_steps = 4 * corridor->length;
    return true;
}

static bool reset(const void *self, void *state, uint64_t key, KilnError *error) {
    const Corridor *corridor = self;
    Walker *walker = state;
    walker->goal = kiln_uniform(key, 0) < 0.5 ? -corridor->length : corridor->length;
    return true;
}

static bool step(const void *self, void *state, const float *action, uint64_t key,
                 KilnOutcome *outcome, KilnError *error) {
    const Corridor *corridor = self;
    Walker *walker = state;
    if (kiln_uniform(key, 0) >= corridor->slip) walker->place += action[0] == 1 ? 1 : -1;
    outcome->terminated = walker->place == walker->goal || walker->place == -walker->goal;
    outcome->reward = walker->place == walker->goal;
    return true;
}

static bool observe(const void *self, const void *state, void *to, KilnError *error) {
    const Corridor *corridor = self;
    const Walker *walker = state;
    float *seen = to;
    seen[0] = (float)walker->place / (float)corridor->length;
    seen[1] = (float)walker->goal / (float)corridor->length;
    return true;
}

static const KilnEnvironment corridor = {
    KILN_COMPONENT("corridor", Corridor, fields, "environment: walk to the goal in a corridor"),
    .state_size = sizeof(Walker),
    .describe = describe,
    .reset = reset,
    .step = step,
    .observe = observe,
};

KILN_PLUGIN(plugin) {
    kiln_add_environment(plugin, &corridor);
}
