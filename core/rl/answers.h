// Has a language model answer problems, and the rewards judge what it writes.
#pragma once

#include "core/rl/reward.h"
#include "core/train/trained/writer.h"

// One that samples as the settings say, or else takes the likeliest tokens.
Writer *answers_writer(const Task *task, const Problems *problems, bool explores,
                       Workshop *workshop, Error *error);

typedef struct {
    int64_t count;
    const Problem **problems;
    uint64_t first_number; // see Completion

    Completion *completions;
    double *rewards;
} Answers;

// Fills in the rest, in `arena`, and the `values` of rewards_add_keys. It is collective: each rank
// writes some of the answers, and the leader has them judged.
bool answers_write(Writer *writer, InstanceList rewards, Arena *arena, Answers *answers, Row values,
                   Error *error);

Trial *answer_trial_open(const Task *task, const Dataset *dataset, InstanceList rewards,
                         Workshop *workshop, Error *error);
