// Steps of each optimizer on one number.
#include "core/optim/optimizer.h"
#include "tests/support/workbench.h"

typedef struct {
    const Instance *optimizer;
    Store *state;
    ParameterGradient entry;
} Trial;

static Trial trial_of(const char *yaml, double start) {
    Variable weight = {"w", .shape = SHAPE(1), .init = init_constant(start)};
    ParameterGradient entry = {store_add(store_new(test_arena, 0), weight), NULL, 1, NAN};
    return (Trial){make_component(&optimizer_kind, yaml), store_new(test_arena, 0), entry};
}

// Returns the weight after a step at the rate 0.1.
static double take_step(Trial trial, double gradient, bool kept) {
    Graph *graph = graph_new(test_arena);
    trial.entry.gradient = given(graph, DTYPE_F32, SHAPE(1), &gradient);
    Tensor lr = k_scalar(graph, 0.1);
    BindingList results = optimizer_step(trial.optimizer, trial.state, &trial.entry, 1, lr, NULL);
    for (int i = 0; kept && i < results.count; i++) {
        k_write(results.items[i].variable, results.items[i].value);
    }
    return array_get(evaluate(k_read(graph, trial.entry.parameter)), 0);
}

// The weights are PyTorch's, in float64: from 1, after the gradients 2, -0.01 and 0.5.
static const struct {
    const char *optimizer, *state;
    double weight;
} cases[] = {
    {"sgd", "step", 0.751},
    {"{sgd: {maximize: true, weight_decay: 0.5}}", "step", 1.086925},
    {"{sgd: {momentum: 0.9, dampening: 0.5}}", "step w.momentum_buffer", 0.43395},
    {"{sgd: {momentum: 0.9, nesterov: true}}", "step w.momentum_buffer", 0.21991},
    {"{adam: {weight_decay: 0.5}}", "step w.exp_avg w.exp_avg_sq", 0.7421183},
    {"{adam: {betas: [0, 0.5], amsgrad: true}}", "step w.exp_avg w.exp_avg_sq w.max_exp_avg_sq",
     0.86754048},
    {"adamw", "step w.exp_avg w.exp_avg_sq", 0.76516236},
    {"rmsprop", "step w.square_avg", -0.23981122},
    {"{rmsprop: {centered: true, momentum: 0.5}}", "step w.square_avg w.grad_avg w.momentum_buffer",
     -0.99785921},
};

TEST_EACH(an_optimizer_has_the_steps_and_state_of_pytorch_whatever_is_skipped, cases) {
    Trial trial = trial_of(cases[_i].optimizer, 1);
    take_step(trial, NAN, false);
    take_step(trial, 2, true);
    take_step(trial, INFINITY, false);
    take_step(trial, -0.01, true);
    ck_assert_double_eq_tol(take_step(trial, 0.5, true), cases[_i].weight, 1e-6);
    StringList names = {0};
    for (int i = 0; i < trial.state->variables.count; i++) {
        PUSH(test_arena, &names, trial.state->variables.items[i]->name);
    }
    ck_assert_str_eq(str_join(test_arena, names, " "), cases[_i].state);
}

TEST(the_first_step_of_adam_is_the_rate_even_with_betas_near_one) {
    Trial trial = trial_of("{adam: {betas: [0.9999, 0.999999]}}", 0);
    ck_assert_double_eq_tol(take_step(trial, 3, true), -0.1, 1e-7);
}

TEST(a_group_scales_the_rate_and_replaces_the_weight_decay) {
    Trial trial = trial_of("{sgd: {weight_decay: 100}}", 1);
    trial.entry.lr_scale = 0.5;
    trial.entry.weight_decay = 1;
    ck_assert_double_eq_tol(take_step(trial, 2, true), 1 - 0.05 * 3, 1e-6);
}

TEST(the_rate_is_the_optimizers_own_then_the_setting_then_the_default) {
    ck_assert_double_eq(optimizer_lr(make_component(&optimizer_kind, "{sgd: {lr: 2}}"), 3), 2);
    ck_assert_double_eq(optimizer_lr(make_component(&optimizer_kind, "sgd"), 3), 3);
    ck_assert_double_eq(optimizer_lr(make_component(&optimizer_kind, "rmsprop"), NAN), 0.01);
}

TEST(nesterov_without_momentum_is_refused) {
    ASSERT_FAILS(try_component(&optimizer_kind, "{sgd: {nesterov: true}}"), ERROR_CONFIG,
                 "needs a momentum");
}
