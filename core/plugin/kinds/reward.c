// A plugin's reward.
#include "core/rl/reward.h"

#include "core/plugin/adapter.h"

static bool score_all(const Instance *instance, const Attempt *attempts, int64_t count,
                      double *scores, Error *error) {
    const Adapted *self = instance->self;
    const KilnReward *reward = self->described;
    for (int64_t i = 0; i < count; i++) {
        const Problem *problem = attempts[i].problem;
        KilnAttempt attempt = {problem->text, attempts[i].text, problem->answer, problem->record,
                               attempts[i].tokens};
        scores[i] = 0;
        bool scored = reward->score(self->own, &attempt, &scores[i], error_for_plugin(error));
        if (scored && !isfinite(scores[i])) fail(error, ERROR_DATA, "its score is %g", scores[i]);
        if (scored && !failed(error)) continue;
        adapter_blame(instance, ERROR_DATA, error);
        return error_context(error, "%s", problem->place);
    }
    return true;
}

static const char *lacks_answer(const Problem *problem) {
    return problem->answer ? NULL : "an answer";
}

void kiln_add_reward(KilnPlugin *plugin, const KilnReward *reward) {
    RewardType type = {.score_all = score_all, .lacks = reward->needs_answer ? lacks_answer : NULL};
    adapter_add(plugin, &reward->component,
                (Adaptation){&reward_kind, &type, sizeof type,
                             .omission = reward->score ? NULL : "`score`"});
}
