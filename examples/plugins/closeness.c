// A reward: it gives part of the credit to an answer that is a number near the right one.
#include "kiln.h"

#include <stdlib.h>

typedef struct {
    double tolerance;
} Closeness;

static const KilnField fields[] = {
    KILN_FLOAT(Closeness, tolerance, 5, "the distance that gets half of the credit", .above = 0),
    {0},
};

static bool judge(const void *self, const KilnAttempt *attempt, double *score, KilnError *error) {
    const Closeness *reward = self;
    char *end;
    double right = strtod(attempt->answer, &end);
    if (end == attempt->answer) return kiln_error(error, "the answer is no number: %s", end);
    double given = strtod(attempt->completion, &end);
    if (end != attempt->completion && isfinite(given))
        *score = 1 / (1 + fabs(given - right) / reward->tolerance);
    return true;
}

static const KilnReward closeness = {
    KILN_COMPONENT("closeness", Closeness, fields,
                   "1 for the right number, and less for a near one"),
    .score = judge,
    .needs_answer = true,
};

KILN_PLUGIN(plugin) {
    kiln_add_reward(plugin, &closeness);
}
