// Weights that move as a run goes on.
#include "core/losses/weights.h"
#include "tests/support/workbench.h"

// Runs of 5 steps, with 2 to an epoch.
static const struct {
    const char *loss;
    double weights[5], settled;
} curves[] = {
    {"{moving_weighted: {loss: l1, start_weight: 0}}", {0, 0.25, 0.5, 0.75, 1}, 1},
    {"{moving_weighted: {loss: l1, end_weight: 3, start: 0.5, end: 1.5}}", {1, 1, 2, 3, 3}, 3},
    {"{moving_weighted: {loss: l1, end_weight: 16, curve: exponential}}", {1, 2, 4, 8, 16}, 16},
    {"{moving_weighted: {loss: l1, end_weight: 0, curve: cosine, end: 3, interval: step}}",
     {1, 0.75, 0.25, 0, 0},
     0},
    {"{phased: {phases: {off: {start: 2}, on: {loss: l1, start: 1}}}}", {0, 0, 1, 1, 0}, 0},
    {"{weighted: {weight: 4, loss: {phased: {interval: step, phases: {late: {start: 2, "
     "loss: {moving_weighted: {loss: l1, start_weight: 0}}}}}}}}",
     {0, 0, 2, 3, 4},
     4},
};

TEST_EACH(a_weight_is_the_product_of_the_curves_around_its_term, curves) {
    LossTermList terms = loss_terms(test_arena, make_component(&loss_kind, curves[_i].loss));
    ck_assert_ptr_nonnull(terms.items[0].name);
    for (int step = 0; step < 5; step++)
        ck_assert_double_eq_tol(loss_weight_at(terms.items, (RunTime){step, 2, 5}, 0),
                                curves[_i].weights[step], 1e-12);
    ck_assert_double_eq(loss_settled_weight(terms.items), curves[_i].settled);
}

TEST(a_running_magnitude_starts_at_the_first_value_and_skips_empty_batches) {
    LossTerm term = {.weight = 3, .balance_momentum = 0.25};
    ck_assert_double_eq(loss_next_magnitude(&term, 0, -8), 8);
    ck_assert_double_eq(loss_next_magnitude(&term, 8, 0), 8);
    ck_assert_double_eq(loss_next_magnitude(&term, 8, 4), 7);
    ck_assert_double_eq(loss_weight_at(&term, (RunTime){0, 1, 1}, 0), 0);
    ck_assert_double_eq(loss_weight_at(&term, (RunTime){0, 1, 1}, 6), 0.5);
}
