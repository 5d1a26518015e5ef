// Running statistics, and when they move.
#include "tests/support/workbench.h"

static Array run(Build *build, const char *model, const double *values) {
    return evaluate(build_yaml(build, model, given(build->graph, DTYPE_F32, SHAPE(2, 1), values)));
}

static void expect_statistics(Store *store, double mean, double variance, double batches) {
    expect_values(value_of(store_find(store, "running_mean")), &mean);
    expect_values(value_of(store_find(store, "running_var")), &variance);
    expect_values(value_of(store_find(store, "num_batches_tracked")), &batches);
}

TEST(training_moves_the_statistics_and_evaluation_uses_them) {
    Build *build = new_build(NULL, true);
    expect_values(run(build, "batch_norm", NUMBERS(10, 30)), NUMBERS(-1, 1));
    expect_statistics(build->store, 2, 0.9 + 0.1 * 200, 1);
    Array evaluated = run(new_build(build->store, false), "batch_norm", NUMBERS(2, 3));
    expect_values(evaluated, NUMBERS(0, 1 / sqrt(20.9)));
    expect_statistics(build->store, 2, 20.9, 1);
}

TEST(a_null_momentum_averages_all_batches) {
    Store *store = store_new(test_arena, 0);
    run(new_build(store, true), "{batch_norm: {momentum: null}}", NUMBERS(0, 2));
    run(new_build(store, true), "{batch_norm: {momentum: null}}", NUMBERS(3, 7));
    expect_statistics(store, 3, 5, 2);
}

static bool freeze_all(void *context, const char *name) {
    return true;
}

static const char *const variants[] = {"batch_norm", "{batch_norm: {affine: false}}"};

TEST_EACH(a_frozen_batch_norm_keeps_and_uses_its_statistics, variants) {
    Build *build = new_build(NULL, true);
    build->is_frozen = freeze_all;
    expect_values(run(build, variants[_i], NUMBERS(10, 30)), NUMBERS(10, 30));
    expect_statistics(build->store, 0, 1, 0);
    ck_assert_ptr_null(build->mixing_layer);
}
