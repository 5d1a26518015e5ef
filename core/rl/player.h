// Lets a policy act in a set of environments. A turn is one decision, and the steps that take its
// chunk of actions. Environments that run elsewhere cannot wait, so their turns need not coincide.
//
//     player_decide(player, error);  // then some turns begin
//     player_advance(player, error); // then some turns end
#pragma once

#include "core/data/environments/environment.h"
#include "core/rl/policy.h"
#include "core/train/task/feed.h"

typedef struct {
    double reward, length, success; // the last is NaN if the environment does not tell it
} Episode;

enum { EPISODE_NUMBERS = sizeof(Episode) / sizeof(double) };

typedef struct {
    bool begins, ends;
    Effect effect;   // once it ends: that of its last step, with the rewards of all
    Episode episode; // so far; it is whole if the effect has an ending

    // Private.
    int64_t steps;
} PlayerTurn;

typedef struct {
    const Task *task;
    const Policy *policy;
    Environments *environments;
    bool explores;
    PlayerTurn *turns;
    Array choices;   // the latest, if it explores: they hold for the turns that begin
    ArrayList state; // all that there is to save between turns, if the environments can be

    // Private.
    Device *device;
    Clock *clock;
    Feed *feed;
    Plan *plan;
    Variable *choice, *decided;
    Array fresh, chunks, actions;
    bool *is_acting;
    Episode *episodes;
    int64_t decisions;
} Player;

Player *player_new(Arena *arena, const Task *task, const Policy *policy, Environments *environments,
                   bool explores);
bool player_compile(Player *player, Workshop *workshop, Error *error);
// Begins new episodes.
bool player_reset(Player *player, uint64_t key, Error *error);
bool player_decide(Player *player, Error *error);
bool player_advance(Player *player, Error *error);
