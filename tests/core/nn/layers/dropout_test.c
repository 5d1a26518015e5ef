// What dropout keeps, and how its masks relate.
#include "tests/support/workbench.h"

enum { WIDTH = 4000 };

static Array drop_ones(const char *model, bool training, int64_t rows, const double *counter) {
    Build *build = new_build(NULL, training);
    build->random_counter = given(build->graph, DTYPE_I32, SHAPE(3), counter);
    Tensor ones = k_add_scalar(given(build->graph, DTYPE_F32, SHAPE(rows, WIDTH), NULL), 1);
    return evaluate(build_yaml(build, model, ones));
}

static const struct {
    const char *model;
    bool training;
    double share, value;
} cases[] = {
    {"{dropout: {p: 0.2}}", true, 0.8, 1.25},
    {"{dropout: {p: 0.2}}", false, 1, 1},
    {"{dropout: {p: 1}}", true, 0, 0},
    {"{repeat: {times: 2, layers: [dropout]}}", true, 0.25, 4}, // the two masks are independent
};

TEST_EACH(dropout_keeps_its_share_and_the_mean, cases) {
    Array output = drop_ones(cases[_i].model, cases[_i].training, 1, NULL);
    int kept = 0;
    for (int i = 0; i < WIDTH; i++) {
        double value = array_get(output, i);
        ck_assert(value == 0 || value == cases[_i].value);
        kept += value != 0;
    }
    ck_assert_double_eq_tol((double)kept / WIDTH, cases[_i].share, 0.03);
}

TEST(a_mask_depends_on_the_step_but_not_on_how_the_batch_is_cut) {
    size_t row = WIDTH * sizeof(float);
    const char *whole = drop_ones("dropout", true, 2, NUMBERS(5, 6, 0)).data;
    const char *second = drop_ones("dropout", true, 1, NUMBERS(5, 6, 1)).data;
    const char *later = drop_ones("dropout", true, 1, NUMBERS(7, 6, 1)).data;
    ck_assert(memcmp(whole + row, second, row) == 0);
    ck_assert(memcmp(second, later, row) != 0);
}

TEST(stochastic_depth_drops_whole_samples) {
    enum { ROWS = 200 };
    Array output = drop_ones("{stochastic_depth: {p: 0.2}}", true, ROWS, NULL);
    int kept = 0;
    for (int64_t row = 0; row < ROWS; row++) {
        double value = array_get(output, row * WIDTH);
        ck_assert((value == 0 || value == 1.25) &&
                  array_get(output, (row + 1) * WIDTH - 1) == value);
        kept += value != 0;
    }
    ck_assert_double_eq_tol((double)kept / ROWS, 0.8, 0.1);
}

TEST(in_batch_mode_it_draws_once_for_all_micro_batches) {
    const char *model = "{stochastic_depth: {p: 0.5, mode: batch}}";
    int kept = 0;
    for (int step = 0; step < 20; step++) {
        Array first = drop_ones(model, true, 2, NUMBERS(step, 6, 0));
        double value = array_get(drop_ones(model, true, 1, NUMBERS(step, 6, 2)), 0);
        ck_assert(array_get(first, 0) == value && array_get(first, WIDTH) == value);
        kept += value == 2;
    }
    ck_assert(kept > 3 && kept < 17);
}
