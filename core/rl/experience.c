// Collects turns into a table, whose rows go environment by environment. The spare rows hold the
// observations that end a stretch of turns without ending its episode, for the critic to value.
#include "core/rl/experience.h"

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/base/system.h"
#include "core/rl/episodes.h"
#include "core/rl/observation.h"
#include "core/rl/surrogate.h"
#include "core/rl/table.h"

enum { RECENT_EPISODES = 100, LARGEST_REWARD = 10, NOTHING_FOLLOWS = -1 };

const Field experience_fields[] = {
    FIELD_INT(ExperienceFields, total_timesteps, 100000,
              "the run's length in turns, over all environments", .min = 1, .max = 1e15),
    FIELD_INT(ExperienceFields, n_steps, 2048, "turns of each environment in a rollout", .min = 1,
              .max = 1 << 24),
    FIELD_INT(ExperienceFields, n_epochs, 10, "passes over each rollout", .min = 1, .max = 1000),
    FIELD_FLOAT(ExperienceFields, gamma, 0.99, "discount for each turn", .min = 0, .max = 1),
    FIELD_FLOAT(ExperienceFields, gae_lambda, 0.95, "0 trusts the critic, and 1 the rewards",
                .min = 0, .max = 1),
    FIELD_BOOL(ExperienceFields, normalize_rewards, false,
               "divide them by the running deviation of the discounted return"),
    {0},
};

typedef struct {
    Rollouts rollouts;
    ExperienceFields fields;
    const Task *task;
    Player *player;
    RolloutTable *table;
    Scorer scorer;
    int64_t width;      // environments
    bool *is_recording; // for each: whether the turn under way has a row

    bool is_playing, is_whole;
    int64_t rows;    // that are in use
    int64_t *filled; // by each environment
    double *rewards;
    int64_t *next; // the row of the observation that followed each turn
    uint8_t *endings;
    Episode *recent;
    int64_t episodes;
    double *discounted; // each environment's return so far
    RunningMoments *returns;
    ArrayList arrays; // those, for saving
} Experience;

void experience_declare(Task *task, const Policy *policy) {
    const SampleField own[] = {{CHOICE_KEY, DTYPE_F32, policy->choice},
                               {LOG_PROB_KEY, DTYPE_F32, SHAPE(policy->draws)},
                               {VALUE_KEY, DTYPE_F32},
                               {ADVANTAGE_KEY, DTYPE_F32},
                               {RETURN_KEY, DTYPE_F32}};
    task->batch.count = observation_count(task->signature);
    for (int i = 0; i < COUNT_OF(own) && task->batch.count < MAX_SAMPLE_FIELDS; i++)
        task->batch.fields[task->batch.count++] = own[i];
}

static void copy_row(Array to, int64_t row, Array from, int64_t index) {
    from = array_rows(from, index, 1);
    memcpy(array_rows(to, row, 1).data, from.data, (size_t)array_bytes(from));
}

// Returns the column after the observation's.
static int record(const Experience *self, int64_t row, const Array *seen, int64_t index) {
    int count = self->task->inputs.count;
    for (int i = 0; i < count; i++)
        copy_row(self->table->columns[i], row, seen[i], index);
    return count;
}

static void begin_turn(Experience *self, int64_t index) {
    self->is_recording[index] = self->filled[index] < self->fields.n_steps;
    if (!self->is_recording[index]) return;
    int64_t row = index * self->fields.n_steps + self->filled[index];
    int column = record(self, row, self->player->environments->seen, index);
    copy_row(self->table->columns[column], row, self->player->choices, index);
}

static void end_turn(Experience *self, int64_t index) {
    const Environments *all = self->player->environments;
    const PlayerTurn *turn = &self->player->turns[index];
    Ending ending = turn->effect.ending;
    if (ending) self->recent[self->episodes++ % RECENT_EPISODES] = turn->episode;
    self->discounted[index] = self->fields.gamma * self->discounted[index] + turn->effect.reward;
    running_moments_add(self->returns, self->discounted[index]);
    if (ending) self->discounted[index] = 0;
    if (!self->is_recording[index]) return;
    int64_t row = index * self->fields.n_steps + self->filled[index]++;
    self->rewards[row] = turn->effect.reward;
    self->endings[row] = (uint8_t)ending;
    self->next[row] = ending == EPISODE_TERMINATED ? NOTHING_FOLLOWS : row + 1;
    if (ending == EPISODE_TRUNCATED || (!ending && self->filled[index] == self->fields.n_steps))
        record(self, self->next[row] = self->rows++, ending ? all->last_seen : all->seen, index);
}

static bool is_full(const Experience *self) {
    for (int64_t i = 0; i < self->width; i++)
        if (self->filled[i] < self->fields.n_steps) return false;
    return true;
}

static void empty(Experience *self) {
    memset(self->filled, 0, (size_t)self->width * sizeof *self->filled);
    memset(self->is_recording, 0, (size_t)self->width);
    self->rows = self->rollouts.split->count;
    self->is_whole = false;
}

// The statistics take in a rollout before it is scored, and then hold still while it is learned.
static bool play(Experience *self, int64_t index, Error *error) {
    Player *player = self->player;
    uint64_t key = random_derive((uint64_t)self->task->settings->seed, str_hash("environments"));
    if (!self->is_playing && !player_reset(player, random_derive(key, (uint64_t)index), error))
        return false;
    self->is_playing = true;
    if (is_full(self)) return true;
    while (!is_full(self)) {
        int64_t decisions = player->decisions;
        if (!system_check_stop("the rollout", error) || !player_decide(player, error)) return false;
        for (int64_t i = 0; i < self->width; i++)
            if (player->turns[i].begins) begin_turn(self, i);
        if (!player_advance(player, error)) {
            player->decisions = decisions; // so that a resumed run draws these actions again
            return false;
        }
        for (int64_t i = 0; i < self->width; i++)
            if (player->turns[i].ends) end_turn(self, i);
    }
    return observation_measure(self->task, player->device, self->rollouts.split, error);
}

// As Stable-Baselines3's VecNormalize.
static void normalize_rewards(Experience *self) {
    int64_t count = self->rollouts.split->count;
    double deviation = sqrt(self->returns->variance + 1e-8);
    for (int64_t row = 0; row < count; row++)
        self->rewards[row] =
            fmax(-LARGEST_REWARD, fmin(self->rewards[row] / deviation, LARGEST_REWARD));
}

// Returns the share of the returns' variance that the critic explains.
static double estimate_advantages(const Experience *self) {
    const float *values = table_column(self->table, VALUE_KEY);
    float *advantages = table_column(self->table, ADVANTAGE_KEY),
          *returns = table_column(self->table, RETURN_KEY);
    int64_t count = self->rollouts.split->count;
    double gamma = self->fields.gamma, advantage = 0;
    RunningMoments errors = {0}, targets = {0};
    for (int64_t row = count - 1; row >= 0; row--) {
        int64_t next = self->next[row];
        if (next == NOTHING_FOLLOWS || next >= count) advantage = 0;
        double surprise =
            self->rewards[row] + (next == NOTHING_FOLLOWS ? 0 : gamma * values[next]) - values[row];
        advantage = surprise + gamma * self->fields.gae_lambda * advantage;
        advantages[row] = (float)advantage;
        returns[row] = (float)(advantage + values[row]);
        running_moments_add(&errors, advantage);
        running_moments_add(&targets, returns[row]);
    }
    return targets.variance > 0 ? 1 - errors.variance / targets.variance : NAN;
}

static bool play_and_assess(Experience *self, int64_t index, Error *error) {
    Rollouts *rollouts = &self->rollouts;
    if (self->is_whole) empty(self);
    if (!play(self, index, error) || !scorer_run(&self->scorer, self->rows, error)) return false;
    if (self->fields.normalize_rewards) normalize_rewards(self);
    rollouts->values.items[rollouts->values.count - 1].value = estimate_advantages(self);
    EpisodeTally tally = {0};
    for (int64_t i = 0; i < min_i64(self->episodes, RECENT_EPISODES); i++)
        episodes_add(&tally, self->recent[i]);
    episodes_report(&tally, rollouts->values.items);
    rollouts->counters.items[0].value = (double)((index + 1) * rollouts->split->count);
    return self->is_whole = true;
}

// Of the model, a rollout changes the observations' statistics.
static bool broadcast_buffers(const Experience *self, Error *error) {
    VariableList all = self->task->models.items[0]->store->variables;
    for (int i = 0; i < all.count; i++)
        if (all.items[i]->role == VARIABLE_BUFFER &&
            !device_broadcast(self->player->device, (VariableList){&all.items[i], 1}, error))
            return false;
    return true;
}

// The environments are the leader's, so a run plays the same episodes on any number of ranks.
static bool collect(Rollouts *rollouts, int64_t index, Error *error) {
    Experience *self = (Experience *)rollouts;
    if (ranks_lead()) play_and_assess(self, index, error);
    return ranks_agree(error) && table_broadcast(self->table, error) &&
           broadcast_buffers(self, error) && row_broadcast(rollouts->values, error);
}

static bool compile(Rollouts *rollouts, Workshop *workshop, Error *error) {
    Experience *self = (Experience *)rollouts;
    return player_compile(self->player, workshop, error) &&
           scorer_compile(&self->scorer, workshop, error);
}

static bool is_sound(const Experience *self) {
    int64_t count = self->rollouts.split->count, recorded = 0;
    bool sound = self->episodes >= 0;
    for (int64_t i = 0; i < self->width; i++) {
        sound &= self->filled[i] >= 0 && self->filled[i] <= self->fields.n_steps;
        recorded += sound ? self->filled[i] : 0;
    }
    for (int64_t row = 0; row < count; row++)
        sound &= self->next[row] >= NOTHING_FOLLOWS && self->next[row] < 2 * count;
    return sound && self->rows >= count && self->rows <= count + recorded;
}

static void sync_state(Rollouts *rollouts, State state) {
    Experience *self = (Experience *)rollouts;
    state_bool(state, "playing", &self->is_playing);
    state_bool(state, "whole", &self->is_whole);
    state_int(state, "rows", &self->rows);
    state_int(state, "episodes", &self->episodes);
    state_arrays(state, "environments", self->player->state);
    state_arrays(state, "turns", self->arrays);
    if (failed(state.error)) return;
    if (state.source && !is_sound(self)) {
        fail(state.error, ERROR_DATA, "%s: the rollout is damaged", state.source->path);
        return;
    }
    Arena *arena = arena_new();
    ArrayList columns = {0};
    table_list(self->table, self->rows, arena, &columns);
    state_arrays(state, "rollout", columns);
    arena_free(arena);
    if (!state.source || self->player->environments->state.count) return;
    log_info("the environments run outside kiln, so they begin new episodes");
    self->is_playing = false;
    memset(self->discounted, 0, (size_t)self->width * sizeof *self->discounted);
    if (!is_full(self)) empty(self);
}

static void allocate_state(Experience *self, Arena *arena) {
    ArrayList *saved = &self->arrays;
    Shape by_row = SHAPE(self->rollouts.split->count), by_environment = SHAPE(self->width);
    self->filled = arrays_add(arena, saved, "filled", DTYPE_I64, by_environment);
    self->rewards = arrays_add(arena, saved, "reward", DTYPE_F64, by_row);
    self->next = arrays_add(arena, saved, "next", DTYPE_I64, by_row);
    self->endings = arrays_add(arena, saved, "ending", DTYPE_U8, by_row);
    self->recent = arrays_add(arena, saved, "recent_episodes", DTYPE_F64,
                              SHAPE(RECENT_EPISODES, EPISODE_NUMBERS));
    self->discounted = arrays_add(arena, saved, "discounted", DTYPE_F64, by_environment);
    self->returns = arrays_add(arena, saved, "return_moments", DTYPE_F64,
                               SHAPE(sizeof(RunningMoments) / sizeof(double)));
}

Rollouts *experience_open(const Task *task, const Dataset *dataset, const Policy *policy,
                          ExperienceFields fields, void (*assess)(TaskPass *pass), Error *error) {
    Arena *arena = task->arena;
    const World *world = dataset->world;
    int64_t width = world->fields->num_envs, count = width * fields.n_steps;
    RolloutTable *table = table_new(task, count, count, error);
    if (!table) return NULL;
    Experience *self = NEW(arena, Experience);
    *self = (Experience){
        .rollouts = {table->split, .passes = fields.n_epochs, .per_epoch = 1,
                     .epochs = ceil_div(fields.total_timesteps, count), .compile = compile,
                     .collect = collect, .sync = sync_state},
        .fields = fields,
        .task = task,
        .player = player_new(arena, task, policy, world->make(world, arena, width, false), true),
        .table = table,
        .scorer = {task,
                   table,
                   assess,
                   {{"pred/log_prob", LOG_PROB_KEY}, {"pred/value", VALUE_KEY}}},
        .width = width,
        .is_recording = NEW_ARRAY(arena, bool, width),
        .rows = count,
    };
    allocate_state(self, arena);
    episodes_add_keys(arena, "train/", &self->rollouts.values);
    PUSH(arena, &self->rollouts.values, (Scalar){"train/explained_variance", NAN, true});
    PUSH(arena, &self->rollouts.counters, (Scalar){"timesteps"});
    return &self->rollouts;
}
