// Telling trends apart.
#include "core/callbacks/slope.h"
#include "tests/support/test.h"

static const struct {
    double values[5];
    bool higher_is_better;
    TrendState state;
} cases[] = {
    {{5, 4, 3, 2, 1}, false, TREND_IMPROVING},
    {{5, 4, 3, 2, 1}, true, TREND_DIVERGING},
    {{-5, -4, -3, -2, -1}, true, TREND_IMPROVING},
    {{9, 0.6, 0.5, 0.52, 0.4}, false, TREND_IMPROVING},
    {{1.004, 1.003, 1.002, 1.001, 1}, false, TREND_CONVERGED},
    {{0, 0, 0, 0, 0}, false, TREND_CONVERGED},
    {{1.2, 0.8, 1.3, 0.7, 1.1}, false, TREND_STALLED},
    {{1, 1, 1, 1, 1e6}, false, TREND_DIVERGING},
    {{3, 2, NAN, 1, 0}, false, TREND_DIVERGING},
};

TEST_EACH(a_change_counts_only_beyond_the_tolerance_and_the_noise, cases) {
    Reading readings[5];
    for (int i = 0; i < 5; i++)
        readings[i] = (Reading){100 * i, cases[_i].values[i]};
    ck_assert_int_eq(trend_of(readings, 5, cases[_i].higher_is_better, 0.01).state,
                     cases[_i].state);
}

TEST(the_slope_is_per_step_however_the_readings_are_spaced) {
    Reading readings[] = {{10, 7}, {20, 5}, {45, 0}};
    ck_assert_double_eq_tol(trend_of(readings, 3, false, 0).slope, -0.2, 1e-12);
}
