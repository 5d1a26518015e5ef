// The reward kind, and the weighted sum of several.
#include "core/rl/reward.h"

typedef struct {
    double weight;
} Common;

static const Field common_fields[] = {
    FIELD_FLOAT(Common, weight, 1, "its factor in the sum of the rewards"),
    {0},
};

const Kind reward_kind = {"reward", "judges a language model's answers", common_fields,
                          sizeof(Common), .is_yardstick = true};

extern const RewardType gsm8k_reward, exact_match_reward, regex_reward, length_reward,
    command_reward;

const void *const builtin_rewards[] = {&gsm8k_reward,  &exact_match_reward, &regex_reward,
                                       &length_reward, &command_reward,     NULL};

bool rewards_check(InstanceList rewards, const Problems *problems, Error *error) {
    for (int r = 0; r < rewards.count; r++) {
        const RewardType *type = rewards.items[r]->type;
        for (SplitId id = 0; id < SPLIT_COUNT && type->lacks; id++) {
            for (int i = 0; i < problems->splits[id].count; i++) {
                const Problem *problem = &problems->splits[id].items[i];
                const char *lack = type->lacks(problem);
                if (lack)
                    return fail(error, ERROR_DATA, "%s: the reward %s needs %s", problem->place,
                                rewards.items[r]->name, lack);
            }
        }
    }
    return true;
}

void rewards_add_keys(Arena *arena, InstanceList rewards, const char *prefix, Row *row) {
    PUSH(arena, row, (Scalar){str_format(arena, "%sreward", prefix), NAN, true});
    for (int r = 0; r < rewards.count; r++) {
        const Common *common = rewards.items[r]->common;
        PUSH(arena, row,
             (Scalar){str_format(arena, "%sreward/%s", prefix, rewards.items[r]->name), NAN,
                      common->weight >= 0});
    }
    PUSH(arena, row, (Scalar){str_format(arena, "%scompletion_length", prefix), NAN});
}

static double mean_of(const double *values, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

bool rewards_score(InstanceList rewards, const Attempt *attempts, int64_t count, double *totals,
                   Scalar *values, Error *error) {
    Arena *arena = arena_new();
    double *scores = NEW_ARRAY(arena, double, count);
    memset(totals, 0, sizeof(double) * (size_t)count);
    for (int r = 0; r < rewards.count && !failed(error); r++) {
        const Instance *reward = rewards.items[r];
        const RewardType *type = reward->type;
        if (type->score_all) type->score_all(reward, attempts, count, scores, error);
        for (int64_t i = 0; i < count; i++) {
            if (type->score) scores[i] = type->score(reward->self, attempts[i]);
            totals[i] += ((const Common *)reward->common)->weight * scores[i];
        }
        values[1 + r].value = mean_of(scores, count);
    }
    for (int64_t i = 0; i < count; i++)
        scores[i] = (double)attempts[i].tokens;
    values[0].value = mean_of(totals, count);
    values[1 + rewards.count].value = mean_of(scores, count);
    arena_free(arena);
    return !failed(error);
}
