// The mean of something that the model computes, such as a penalty of its own.
#include "core/losses/loss.h"

static bool check(const Instance *instance, Error *error) {
    return !instance_has(instance, "target_key") ||
           instance_fail(instance, "target_key", error, "this loss has no target");
}

static void add_terms(Arena *arena, LossTerm term, LossTermList *terms) {
    term.target_key = term.pred_key;
    PUSH(arena, terms, term);
}

static Tensor per_element(const void *self, Tensor pred, Tensor same) {
    return pred;
}

const LossType mean_loss = {
    COMPONENT_WITHOUT_FIELDS("mean", "the mean of what pred_key names, with no target",
                             .check = check),
    .per_element = per_element,
    .add_terms = add_terms,
};
