// Rewards that compare an answer with the data's own, or measure it.
#include "core/rl/reward.h"
#include "core/train/trained/question_file.h"

static const char *lacks_number(const Problem *problem) {
    return problem->answer && !isnan(final_number(problem->answer)) ? NULL
                                                                    : "an answer with a number";
}

static double same_number(const void *self, Attempt attempt) {
    return final_number(attempt.text) == final_number(attempt.problem->answer);
}

const RewardType gsm8k_reward = {
    COMPONENT_WITHOUT_FIELDS("gsm8k",
                             "1 if the number after ####, or else the last, is the answer's"),
    .score = same_number,
    .lacks = lacks_number,
};

static const char *lacks_answer(const Problem *problem) {
    return problem->answer ? NULL : "an answer";
}

static double same_text(const void *self, Attempt attempt) {
    Bytes given = utf8_strip(bytes_of_text(attempt.text)),
          wanted = utf8_strip(bytes_of_text(attempt.problem->answer));
    return given.size == wanted.size && memcmp(given.data, wanted.data, given.size) == 0;
}

const RewardType exact_match_reward = {
    COMPONENT_WITHOUT_FIELDS("exact_match",
                             "1 if the text is the answer's, but for space around it"),
    .score = same_text,
    .lacks = lacks_answer,
};

typedef struct {
    int64_t target;
} Length;

static const Field length_fields[] = {
    FIELD_INT(Length, target, 0, "the tokens that an answer should have", .min = 0),
    {0},
};

static double nearness(const void *self, Attempt attempt) {
    return -fabs((double)(attempt.tokens - ((const Length *)self)->target));
}

const RewardType length_reward = {
    COMPONENT("length", Length, length_fields, "-1 for each token more or fewer than the target"),
    .score = nearness,
};
