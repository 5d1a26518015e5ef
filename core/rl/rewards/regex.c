// The reward for an answer's form.
#include "core/rl/reward.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef struct {
    const char *pattern;
} Regex;

static const Field fields[] = {
    FIELD_STRING(Regex, pattern, REQUIRED,
                 "in PCRE2's syntax; ^ and $ hold it to the whole answer"),
    {0},
};

static pcre2_code *compile(const Instance *instance, Error *error) {
    const Regex *self = instance->self;
    int problem;
    PCRE2_SIZE offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)self->pattern, PCRE2_ZERO_TERMINATED,
                      PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF, &problem, &offset, NULL);
    if (code) return code;
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(problem, reason, sizeof reason);
    instance_fail(instance, "pattern", error, "%s, at byte %zu", (const char *)reason, offset);
    return NULL;
}

static bool check(const Instance *instance, Error *error) {
    pcre2_code_free(compile(instance, error));
    return !failed(error);
}

static bool score_all(const Instance *instance, const Attempt *attempts, int64_t count,
                      double *scores, Error *error) {
    pcre2_code *code = compile(instance, error);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    for (int64_t i = 0; i < count && !failed(error); i++) {
        int result = pcre2_match(code, (PCRE2_SPTR)attempts[i].text, PCRE2_ZERO_TERMINATED, 0, 0,
                                 match, NULL);
        scores[i] = result >= 0;
        if (result < PCRE2_ERROR_NOMATCH)
            fail(error, ERROR_DATA, "%s.pattern takes too long on an answer to %s", instance->path,
                 attempts[i].problem->place);
    }
    pcre2_match_data_free(match);
    pcre2_code_free(code);
    return !failed(error);
}

const RewardType regex_reward = {
    COMPONENT("regex", Regex, fields, "1 if the pattern is found in the answer", .check = check),
    .score_all = score_all,
};
