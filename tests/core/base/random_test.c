#include "core/base/random.h"
#include "tests/support/test.h"

static const int64_t counts[] = {1, 2, 63, 64, 65, 1000, 4097};

TEST_EACH(a_permutation_visits_each_index_once, counts) {
    bool *seen = NEW_ARRAY(test_arena, bool, counts[_i]);
    for (int64_t i = 0; i < counts[_i]; i++) {
        int64_t place = random_permute(7, i, counts[_i]);
        ck_assert(place >= 0 && place < counts[_i] && !seen[place]);
        seen[place] = true;
    }
}

TEST(an_index_is_equally_likely_to_go_anywhere) {
    int hits[5] = {0};
    for (uint64_t key = 0; key < 10000; key++)
        hits[random_permute(key, 2, 5)]++;
    for (int i = 0; i < 5; i++)
        ck_assert_double_eq_tol(hits[i], 2000, 150);
}

TEST(normal_numbers_have_mean_zero_and_variance_one) {
    double sum = 0, squares = 0;
    for (uint64_t i = 0; i < 100000; i++) {
        double value = random_normal(3, i);
        sum += value;
        squares += value * value;
    }
    ck_assert_double_eq_tol(sum / 100000, 0, 0.01);
    ck_assert_double_eq_tol(squares / 100000, 1, 0.02);
}
