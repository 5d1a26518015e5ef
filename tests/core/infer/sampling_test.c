#include "core/infer/sampling.h"
#include "tests/support/test.h"

#include <math.h>

// Of the probabilities 0.1, 0.4, 0.2 and 0.3.
static const struct {
    Sampling sampling;
    double shares[4];
} cases[] = {
    {{1, 0, 1}, {0.1, 0.4, 0.2, 0.3}},
    {{0, 0, 1}, {0, 1, 0, 0}},
    {{0.5, 0, 1}, {1 / 30.0, 16 / 30.0, 4 / 30.0, 9 / 30.0}},
    {{1, 2, 1}, {0, 4 / 7.0, 0, 3 / 7.0}},
    {{1, 9, 0.75}, {0, 4 / 9.0, 2 / 9.0, 3 / 9.0}},
    {{1, 3, 0.75}, {0, 4 / 7.0, 0, 3 / 7.0}},
    {{1e-30, 0, 1e-9}, {0, 1, 0, 0}},
};

TEST_EACH(tokens_are_drawn_in_their_shares, cases) {
    enum { DRAWS = 630 };
    float logits[] = {logf(1), logf(4), logf(2), logf(3)};
    double counts[4] = {0};
    for (int i = 0; i < DRAWS; i++)
        counts[sample_token(logits, 4, cases[_i].sampling, (i + 0.5) / DRAWS)]++;
    for (int id = 0; id < 4; id++)
        ck_assert_double_eq_tol(counts[id] / DRAWS, cases[_i].shares[id], 1e-9);
}
