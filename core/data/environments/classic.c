// Four problems of classic control, with the dynamics, rewards and limits that Gymnasium gives
// them.
#include "core/data/environments/simulator.h"

#define CLASSIC_DATASET(name, help)                                                        \
    static bool open_##name(Dataset *dataset, Error *error) {                              \
        return simulator_open(dataset, &(name), 0, error);                                 \
    }                                                                                      \
    const DatasetType name##_dataset = {COMPONENT(#name, WorldFields, world_fields, help), \
                                        .open = open_##name, .is_environment = true}

#define SEEN(count)           \
    {                         \
        "input", DTYPE_F32, { \
            1, {              \
                count         \
            }                 \
        }                     \
    }

static void show(void *field, const double *values, int count) {
    for (int i = 0; i < count; i++)
        ((float *)field)[i] = (float)values[i];
}

static double square(double x) {
    return x * x;
}

// To [-pi, pi).
static double wrap(double angle) {
    return angle - 2 * M_PI * floor((angle + M_PI) / (2 * M_PI));
}

static Effect effect_of(double reward, bool terminated) {
    return (Effect){reward, terminated ? EPISODE_TERMINATED : EPISODE_GOES_ON};
}

// Barto, Sutton and Anderson (1983). The state is the cart's place and the pole's angle, each
// followed by its rate.

static void start_cartpole(const void *self, double *state, uint64_t key, Error *error) {
    for (int i = 0; i < 4; i++)
        state[i] = draw_between(key, (uint64_t)i, -0.05, 0.05);
}

static Effect step_cartpole(const void *self, double *state, const float *action, Error *error) {
    const double gravity = 9.8, pole_mass = 0.1, mass = 1.1, half_length = 0.5, dt = 0.02;
    double force = action[0] == 1 ? 10 : -10, sine = sin(state[2]), cosine = cos(state[2]);
    double push = (force + pole_mass * half_length * square(state[3]) * sine) / mass;
    double turn = (gravity * sine - cosine * push) /
                  (half_length * (4.0 / 3 - pole_mass * square(cosine) / mass));
    double rates[] = {state[1], push - pole_mass * half_length * turn * cosine / mass, state[3],
                      turn};
    for (int i = 0; i < 4; i++)
        state[i] += dt * rates[i];
    return effect_of(1, fabs(state[0]) > 2.4 || fabs(state[2]) > 12 * M_PI / 180);
}

static void observe_cartpole(const void *self, const double *state, void *const *fields,
                             Error *error) {
    show(fields[0], state, 4);
}

static const Simulator cartpole = {
    {2, {SEEN(4), DISCRETE_ACTION(2)}}, 4, 500, start_cartpole, step_cartpole, observe_cartpole};

CLASSIC_DATASET(cartpole, "environment: balance a pole on a cart, as in CartPole-v1");

// The state is the angle from upright, and its rate. Mass and length are 1. The torque's effect is
// rounded to float32, as NumPy rounds it.

static void start_pendulum(const void *self, double *state, uint64_t key, Error *error) {
    state[0] = draw_between(key, 0, -M_PI, M_PI);
    state[1] = draw_between(key, 1, -1, 1);
}

static Effect step_pendulum(const void *self, double *state, const float *action, Error *error) {
    const double gravity = 10, dt = 0.05;
    double cost = square(wrap(state[0])) + 0.1 * square(state[1]) + 0.001 * square(action[0]);
    state[1] = clamp(state[1] + dt * (1.5 * gravity * sin(state[0]) + 3 * action[0]), -8, 8);
    state[0] += dt * state[1];
    return effect_of(-cost, false);
}

static void observe_pendulum(const void *self, const double *state, void *const *fields,
                             Error *error) {
    show(fields[0], (double[]){cos(state[0]), sin(state[0]), state[1]}, 3);
}

static const Simulator pendulum = {
    {2, {SEEN(3), {"action", DTYPE_F32, {1, {1}}, .low = BOUNDS(-2), .high = BOUNDS(2)}}},
    2,
    200,
    start_pendulum,
    step_pendulum,
    observe_pendulum};

CLASSIC_DATASET(pendulum, "environment: swing a pendulum up and hold it, as in Pendulum-v1");

// Sutton and Barto's book. The state is the two joints' angles, and then their rates. Each link's
// mass, length and moment of inertia are 1, and its centre of mass is at its middle.

static void start_acrobot(const void *self, double *state, uint64_t key, Error *error) {
    for (int i = 0; i < 4; i++)
        state[i] = draw_between(key, (uint64_t)i, -0.1, 0.1);
}

static void acrobot_rates(const double *state, double torque, double *rates) {
    const double gravity = 9.8;
    double inertia = 3.5 + cos(state[1]), coupling = 1.25 + 0.5 * cos(state[1]);
    double bend = 0.5 * sin(state[1]), outer = 0.5 * gravity * sin(state[0] + state[1]);
    double inner =
        -bend * state[3] * (state[3] + 2 * state[2]) + 1.5 * gravity * sin(state[0]) + outer;
    rates[0] = state[2];
    rates[1] = state[3];
    rates[3] = (torque + coupling / inertia * inner - bend * square(state[2]) - outer) /
               (1.25 - square(coupling) / inertia);
    rates[2] = -(coupling * rates[3] + inner) / inertia;
}

// One step of the classic Runge-Kutta method.
static Effect step_acrobot(const void *self, double *state, const float *action, Error *error) {
    static const double dt = 0.2, reach[] = {0, 0.5, 0.5, 1}, weight[] = {1, 2, 2, 1};
    double rates[4] = {0}, probe[4], sum[4] = {0};
    for (int stage = 0; stage < 4; stage++) {
        for (int i = 0; i < 4; i++)
            probe[i] = state[i] + dt * reach[stage] * rates[i];
        acrobot_rates(probe, action[0] - 1, rates);
        for (int i = 0; i < 4; i++)
            sum[i] += weight[stage] * rates[i];
    }
    for (int joint = 0; joint < 2; joint++) {
        double fastest = (joint ? 9 : 4) * M_PI;
        state[joint] = wrap(state[joint] + dt / 6 * sum[joint]);
        state[2 + joint] = clamp(state[2 + joint] + dt / 6 * sum[2 + joint], -fastest, fastest);
    }
    bool is_up = -cos(state[0]) - cos(state[0] + state[1]) > 1;
    return effect_of(is_up ? 0 : -1, is_up);
}

static void observe_acrobot(const void *self, const double *state, void *const *fields,
                            Error *error) {
    show(fields[0],
         (double[]){cos(state[0]), sin(state[0]), cos(state[1]), sin(state[1]), state[2], state[3]},
         6);
}

static const Simulator acrobot = {
    {2, {SEEN(6), DISCRETE_ACTION(3)}}, 4, 500, start_acrobot, step_acrobot, observe_acrobot};

CLASSIC_DATASET(acrobot, "environment: swing a chain of two links up, as in Acrobot-v1");

// Moore (1990). The state is the car's place and its speed.

static void start_mountain_car(const void *self, double *state, uint64_t key, Error *error) {
    state[0] = draw_between(key, 0, -0.6, -0.4);
}

static Effect step_mountain_car(const void *self, double *state, const float *action,
                                Error *error) {
    const double wall = -1.2, flag = 0.5;
    state[1] =
        clamp(state[1] + (0.001 * (action[0] - 1) - 0.0025 * cos(3 * state[0])), -0.07, 0.07);
    state[0] = clamp(state[0] + state[1], wall, 0.6);
    if (state[0] == wall && state[1] < 0) state[1] = 0;
    return effect_of(-1, state[0] >= flag && state[1] >= 0);
}

static void observe_mountain_car(const void *self, const double *state, void *const *fields,
                                 Error *error) {
    show(fields[0], state, 2);
}

static const Simulator mountain_car = {{2, {SEEN(2), DISCRETE_ACTION(3)}},
                                       2,
                                       200,
                                       start_mountain_car,
                                       step_mountain_car,
                                       observe_mountain_car};

CLASSIC_DATASET(mountain_car, "environment: rock a weak car up a hill, as in MountainCar-v0");
