// Rewards: the kind of component that judges a language model's answers.
#pragma once

#include "core/data/text/problems.h"
#include "core/train/row.h"

typedef struct {
    const Problem *problem;
    const char *text; // of the model's answer
    int64_t tokens;   // likewise, without one that ends it
} Attempt;

// A reward has `score` or `score_all`. Failures are ERROR_DATA.
typedef struct {
    Component component;
    double (*score)(const void *self, Attempt attempt);
    bool (*score_all)(const Instance *instance, const Attempt *attempts, int64_t count,
                      double *scores, Error *error);
    // Optional: what a problem lacks for it, such as "an answer"; or NULL.
    const char *(*lacks)(const Problem *problem);
} RewardType;

extern const Kind reward_kind;
extern const void *const builtin_rewards[];

// Fails at the first problem that one of the rewards cannot judge.
bool rewards_check(InstanceList rewards, const Problems *problems, Error *error);
// Adds the keys PREFIXreward, PREFIXreward/NAME for each, and PREFIXcompletion_length.
void rewards_add_keys(Arena *arena, InstanceList rewards, const char *prefix, Row *row);
// Writes each attempt's weighted sum to `totals`, and the attempts' means to those keys' `values`.
bool rewards_score(InstanceList rewards, const Attempt *attempts, int64_t count, double *totals,
                   Scalar *values, Error *error);
