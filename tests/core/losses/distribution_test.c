// Values and intervals of the losses that fit distributions, against tables.
#include "core/losses/distribution.h"
#include "tests/support/workbench.h"

#define DF_3 0.5413248546129181 // 2 + softplus of this is 3
#define DF_30 28.0

static const struct {
    const char *loss;
    int parts;
    double output[3];
    double value; // for a target of 3
    double estimate, lower, upper;
} cases[] = {
    {"gaussian_nll", 2, {1, M_LN2}, M_LN2 + 0.5, 1, 1 - 2 * 1.6448536, 1 + 2 * 1.6448536},
    {"{gaussian_nll: {full: true, coverage: 0.99}}", 2, {3}, 0.9189385, 3, 0.4241707, 5.5758293},
    {"{student_t_nll: {df: 1}}", 2, {2}, 1.8378771, 2, 2 - 6.3137515, 2 + 6.3137515},
    {"student_t_nll", 3, {3, 0, DF_3}, 1.0008888, 3, 3 - 2.3533634, 3 + 2.3533634},
    {"{student_t_nll: {coverage: 0.999}}", 3, {3, 0, DF_30}, 0.9272703, 3, -0.6459586, 6.6459586},
    {"quantile", 3, {1, 2, 7}, (0.1 + 0.5 + 0.2) / 3, 2, 1, 7},
    {"{quantile: {quantiles: [0.2, 0.6]}}", 2, {8, 4}, (4 + 0.4) / 2, 5, 4, 8},
};

TEST_EACH(a_distribution_has_the_published_density_and_quantiles, cases) {
    const Instance *loss = make_component(&loss_kind, cases[_i].loss);
    for (int what = 0; what < 4; what++) {
        Graph *graph = graph_new(test_arena);
        Container container = {graph};
        Tensor output = given(graph, DTYPE_F32, SHAPE(1, cases[_i].parts), cases[_i].output);
        container_set(&container, "pred", output);
        container_set(&container, "target", given(graph, DTYPE_F32, SHAPE(1), NUMBERS(3)));
        Interval interval = distribution_interval(loss, output, (Shape){0});
        Tensor got[] = {loss_sum(loss_terms(test_arena, loss).items, &container), interval.estimate,
                        interval.lower, interval.upper};
        double want[] = {cases[_i].value, cases[_i].estimate, cases[_i].lower, cases[_i].upper};
        ck_assert_double_eq_tol(array_get(evaluate(got[what]), 0), want[what], 2e-5);
    }
}

TEST(a_mask_hides_missing_targets_from_a_distribution) {
    const char *yaml = "{masked: {loss: {gaussian_nll: {eps: 1e-12}}, mask_key: mask}}";
    const LossTerm *term = loss_terms(test_arena, make_component(&loss_kind, yaml)).items;
    Graph *graph = graph_new(test_arena);
    Container container = {graph};
    container_set(&container, "pred", given(graph, DTYPE_F32, SHAPE(1, 4), NUMBERS(5, 1, 0, 0)));
    container_set(&container, "target", given(graph, DTYPE_F32, SHAPE(1, 2), NUMBERS(NAN, 3)));
    container_set(&container, "mask", given(graph, DTYPE_F32, SHAPE(1, 2), NUMBERS(0, 1)));
    Tensor mean = loss_share(term, loss_sum(term, &container), loss_count(term, &container));
    expect_values(evaluate(mean), NUMBERS(2));
}

TEST(a_distribution_says_how_many_outputs_it_needs) {
    Graph *graph = graph_new(test_arena);
    distribution_interval(make_component(&loss_kind, "student_t_nll"),
                          given(graph, DTYPE_F32, SHAPE(4, 2), NULL), SHAPE(2));
    ASSERT_FAILS(graph_check(graph, test_error), ERROR_CONFIG, "needs 3 outputs for each target");
    ASSERT_FAILS(try_component(&loss_kind, "{quantile: {quantiles: [0.9, 0.1]}}"), ERROR_CONFIG,
                 "rising order");
}
