// What the range test makes of a curve.
#include "core/train/lr_range.h"
#include "tests/support/test.h"

// Each takes the logarithm of the rate.
static double valley(double x) {
    return 1 + 1 / (1 + exp(4 * (x + 4))) + exp(3 * (x + 1));
}

static double negative_valley(double x) {
    return valley(x) - 5;
}

static double level(double x) {
    return 2;
}

static double slope(double x) {
    return 3 - x;
}

static double cliff(double x) {
    return x < -5.8 ? 2 : NAN;
}

static const struct {
    double (*loss)(double x);
    RangeVerdict verdict;
} curves[] = {{valley, RANGE_FOUND},
              {negative_valley, RANGE_FOUND},
              {level, RANGE_FLAT},
              {slope, RANGE_STILL_FALLS},
              {cliff, RANGE_DIVERGES_AT_ONCE}};

TEST_EACH(only_a_valley_gives_a_suggestion_and_noise_is_none, curves) {
    RangeTest test = {1e-6, 1, 121};
    for (int i = 0; i < test.steps && !test.has_diverged; i++) {
        double x = -6 + i / 20.0, loss = curves[_i].loss(x) + 0.05 * sin(i * i);
        PUSH(test_arena, &test.points, (RangePoint){pow(10, x), loss});
        test.has_diverged = isnan(loss);
    }
    lr_range_judge(&test);
    ck_assert_int_eq(test.verdict, curves[_i].verdict);
    ck_assert((test.suggestion > 0) == (test.verdict == RANGE_FOUND));
    if (!test.suggestion) return;
    ck_assert_double_eq_tol(log10(test.steepest), -4, 0.25);
    ck_assert(test.suggestion > test.steepest && test.suggestion < test.limit / 2);
}
