// Plays and counts episodes.
#include "core/rl/episodes.h"

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/base/system.h"

enum { MOST_AT_ONCE = 64, SUSPICIOUS = 5000, ENDLESS = 200000 };

void episodes_add(EpisodeTally *tally, Episode episode) {
    running_moments_add(&tally->reward, episode.reward);
    running_moments_add(&tally->length, episode.length);
    if (!isnan(episode.success)) running_moments_add(&tally->success, episode.success);
}

void episodes_add_keys(Arena *arena, const char *prefix, Row *row) {
    static const char *const names[] = {"episode_return", "episode_length", "success_rate"};
    for (int i = 0; i < COUNT_OF(names); i++)
        PUSH(arena, row,
             (Scalar){str_format(arena, "%s%s", prefix, names[i]), NAN, .higher_is_better = true});
}

void episodes_report(const EpisodeTally *tally, Scalar *values) {
    RunningMoments all[] = {tally->reward, tally->length, tally->success};
    for (int i = 0; i < COUNT_OF(all); i++)
        values[i].value = all[i].count ? all[i].mean : NAN;
}

typedef struct {
    Trial trial;
    const Dataset *dataset;
    Player *player;
    int64_t *playing; // each environment's episode, by its number in the split
    bool has_warned;
} EpisodeTrial;

// A policy that does not explore can go round in circles for ever.
static bool check_length(EpisodeTrial *self, Episode episode, Error *error) {
    const Instance *instance = self->dataset->instance;
    if (episode.length < SUSPICIOUS || self->dataset->world->fields->max_episode_steps) return true;
    if (!self->has_warned)
        log_warning("an episode has lasted %d steps; if the environment has no time limit, set "
                    "%s.max_episode_steps",
                    SUSPICIOUS, instance->path);
    self->has_warned = true;
    return episode.length < ENDLESS ||
           instance_fail(instance, "max_episode_steps", error,
                         "is needed, since an episode has not ended in %d steps", ENDLESS);
}

// Each environment has its share of the episodes. Taking the first to end would favour short ones.
static bool play(Trial *trial, SplitId split, int64_t count, Error *error) {
    EpisodeTrial *self = (EpisodeTrial *)trial;
    Player *player = self->player;
    int64_t width = player->environments->count;
    for (int64_t i = 0; i < width; i++)
        self->playing[i] = i;
    uint64_t key = random_derive(dataset_split_seed(self->dataset), str_hash(split_names[split]));
    if (!player_reset(player, key, error)) return false;
    EpisodeTally tally = {0};
    while (tally.reward.count < (double)count) {
        if (!system_check_stop("the episodes", error) || !player_decide(player, error) ||
            !player_advance(player, error))
            return false;
        for (int64_t i = 0; i < width; i++) {
            const PlayerTurn *turn = &player->turns[i];
            if (!check_length(self, turn->episode, error)) return false;
            if (!turn->ends || !turn->effect.ending) continue;
            if (self->playing[i] < count) episodes_add(&tally, turn->episode);
            self->playing[i] += width;
        }
    }
    episodes_report(&tally, trial->keys.items);
    return true;
}

static bool check_same_world(const Task *task, const Dataset *dataset, Error *error) {
    const Signature *known = task->signature, *given = &dataset->signature;
    bool is_same = observation_count(known) == observation_count(given);
    for (int i = 0; is_same && i <= observation_count(known); i++) {
        const SampleField *a = &known->fields[i], *b = &given->fields[i];
        is_same = str_equal(a->name, b->name) && !a->low == !b->low;
        for (int64_t at = 0; is_same && a->low && at < shape_count(a->shape); at++)
            is_same = a->low[at] == b->low[at] && a->high[at] == b->high[at];
    }
    return is_same || fail(error, ERROR_DATA,
                           "the environment's observation or action is not the one that the policy "
                           "was trained on");
}

Trial *episode_trial_open(const Task *task, const Dataset *dataset, Workshop *workshop,
                          Error *error) {
    Arena *arena = workshop->arena;
    const World *world = dataset->world;
    if (!check_same_world(task, dataset, error)) return NULL;
    int64_t width =
        world->is_elsewhere ? world->fields->num_envs : min_i64(MOST_AT_ONCE, workshop->batch_size);
    EpisodeTrial *self = NEW(arena, EpisodeTrial);
    *self = (EpisodeTrial){
        {.run = play},
        dataset,
        player_new(arena, task, task->context, world->make(world, arena, width, true), false),
        NEW_ARRAY(arena, int64_t, width)};
    memcpy(self->trial.counts, world->fields->episodes, sizeof self->trial.counts);
    episodes_add_keys(arena, "", &self->trial.keys);
    return player_compile(self->player, workshop, error) ? &self->trial : NULL;
}
