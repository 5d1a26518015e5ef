// Sums, counts and shapes of losses.
#include "core/graph/autodiff.h"
#include "core/losses/loss.h"
#include "tests/support/workbench.h"

#define LN2 0.6931471805599453
#define LN3 1.0986122886681098

static LossTerm only_term(const char *yaml) {
    LossTermList terms = loss_terms(test_arena, make_component(&loss_kind, yaml));
    ck_assert_int_eq(terms.count, 1);
    return terms.items[0];
}

static Container batch(const LossTerm *term, Shape pred_shape, const double *pred,
                       Shape target_shape, const double *target) {
    Graph *graph = graph_new(test_arena);
    Container container = {graph};
    DType target_type = term->has_labels ? DTYPE_I32 : DTYPE_F32;
    container_set(&container, "pred", given(graph, DTYPE_F32, pred_shape, pred));
    container_set(&container, "target", given(graph, target_type, target_shape, target));
    return container;
}

static Tensor mean_of(const LossTerm *term, const Container *container) {
    return loss_share(term, loss_sum(term, container), loss_count(term, container));
}

// The logits [0, ln 3] give the probabilities 1/4 and 3/4.
static const struct {
    const char *loss;
    double pred[4], target[4], value;
} values[] = {
    {"mse", {1, 2, 3, 4}, {1, 0, 4, 1}, 14.0 / 4},
    {"{mse: {reduction: sum}}", {1, 2, 3, 4}, {1, 0, 4, 1}, 14},
    {"l1", {1, 2, 3, 4}, {1, 0, 4, 1}, 6.0 / 4},
    {"{huber: {delta: 2}}", {1, 2, 3, 4}, {1, 0, 4, 1}, (2 + 0.5 + 4) / 4},
    {"bce_with_logits", {0, 0, 200, -200}, {1, 0, 0, 0}, (2 * LN2 + 200) / 4},
    {"{bce_with_logits: {pos_weight: [3, 5]}}", {0}, {1, 1, 0, 1}, 14 * LN2 / 4},
    {"{sigmoid_focal: {alpha: null}}", {0, 0, 200, -200}, {1, 0, 1, 0}, LN2 / 8},
    {"kl_div", {-LN2, -LN2, -LN2, -LN2}, {1, 0, 0.5, 0.5}, LN2 / 4},
    {"{masked: {loss: l1, mask_key: target}}", {1, 2, 3, 4}, {2, NAN, 0, 1}, 2},
    {"{masked: {loss: l1, mask_key: target, invert: true}}", {1, 2, 3, 4}, {2, 0, 0, 1}, 2.5},
    {"focal", {0, LN3, 0, 0}, {0, 1}, (9.0 / 8 + 0.25) * LN2 / 2},
    {"{dice: {smooth: 1}}", {0, LN3, 0, 0}, {0, -100}, (1 - (1.5 / 2.25 + 1 / 1.75) / 2) / 2},
    {"cross_entropy", {0, LN3, 0, 0}, {0, 1}, 3 * LN2 / 2},
    {"cross_entropy", {0, LN3, 0, 0}, {0, -100}, 2 * LN2},
    {"{cross_entropy: {ignore_index: 0}}", {0, LN3, 0, 0}, {0, 1}, LN2},
    {"{cross_entropy: {weight: [1, 4]}}", {0, LN3, 0, 0}, {0, 1}, 6 * LN2 / 5},
    {"{cross_entropy: {label_smoothing: 1}}", {0, LN3, 0, 0}, {0, -100}, 2 * LN2 - LN3 / 2},
};

TEST_EACH(a_loss_has_the_value_of_its_formula, values) {
    LossTerm term = only_term(values[_i].loss);
    Shape target = term.has_labels ? SHAPE(2) : SHAPE(2, 2);
    Container container = batch(&term, SHAPE(2, 2), values[_i].pred, target, values[_i].target);
    expect_values(evaluate(mean_of(&term, &container)), &values[_i].value);
}

TEST_EACH(the_shares_of_pieces_add_up_under_a_count_from_the_targets_alone, values) {
    LossTerm term = only_term(values[_i].loss);
    Shape row = term.has_labels ? (Shape){0} : SHAPE(2);
    Container whole = batch(&term, SHAPE(1), NULL, shape_prepend(2, row), values[_i].target);
    double count = array_get(evaluate(loss_count(&term, &whole)), 0), total = 0;
    for (int i = 0; i < 2; i++) {
        Container piece = batch(&term, SHAPE(1, 2), values[_i].pred + 2 * i, shape_prepend(1, row),
                                values[_i].target + shape_count(row) * i);
        Tensor share = loss_share(&term, loss_sum(&term, &piece), k_scalar(piece.graph, count));
        total += array_get(evaluate(share), 0);
    }
    ck_assert_double_eq_tol(total, values[_i].value, 1e-5);
}

static const struct {
    const char *loss;
    double value;
} soft[] = {
    {"cross_entropy", (3 * LN2 - LN3 / 2) / 2},
    {"{cross_entropy: {weight: [1, 4]}}", (9 * LN2 - 2 * LN3) / 2},
    {"{cross_entropy: {weight: [1, 4], label_smoothing: 1}}", (7.5 * LN2 - 2 * LN3) / 2},
    {"{focal: {gamma: 0}}", (3 * LN2 - LN3 / 2) / 2},
    {"{dice: {smooth: 1, include_background: false}}", 1 - (1.75 / 2.25 + 2 / 2.5) / 2},
};

TEST_EACH(a_loss_of_labels_takes_probabilities_in_their_place, soft) {
    LossTerm term = only_term(soft[_i].loss);
    Container container = batch(&term, SHAPE(2, 2), NUMBERS(0, LN3, 0, 0), SHAPE(2), NULL);
    container_set(&container, "target",
                  given(container.graph, DTYPE_F32, SHAPE(2, 2), NUMBERS(0.5, 0.5, 0, 1)));
    expect_values(evaluate(mean_of(&term, &container)), &soft[_i].value);
}

TEST(a_batch_with_no_targets_has_no_loss_and_no_gradient) {
    LossTerm term = only_term("{cross_entropy: {label_smoothing: 0.1, weight: [1, 2]}}");
    Container container = batch(&term, SHAPE(1, 2), NUMBERS(1, 2), SHAPE(1), NUMBERS(-100));
    Tensor pred = container_get(&container, "pred"), loss = mean_of(&term, &container), gradient;
    k_gradients(loss, &pred, 1, &gradient);
    expect_values(evaluate(loss), NUMBERS(0));
    expect_values(evaluate(gradient), NUMBERS(0, 0));
}

static const struct {
    const char *loss;
    Shape pred, target;
    int classes;
    const char *error;
} shapes[] = {
    {"mse", {2, {3, 1}}, {1, {3}}},
    {"mse", {1, {3}}, {2, {3, 1}}},
    {"mse", {2, {3, 3}}, {1, {3}}, .error = "needs targets of shape [3, 3], but they are [3]"},
    {"l1", {2, {3, 2}}, {2, {3, 1}}, .error = "[3, 1]"},
    {"cross_entropy", {2, {3, 5}}, {2, {3, 1}}, 5},
    {"cross_entropy", {3, {3, 4, 5}}, {2, {3, 4}}, 5},
    {"{cross_entropy: {dim: 1}}", {3, {3, 4, 5}}, {2, {3, 5}}, 4},
    {"cross_entropy", {4, {3, 4, 5, 6}}, {3, {3, 5, 6}}, 4},
    {"cross_entropy", {4, {3, 4, 5, 6}}, {1, {3}}, .error = "needs targets of shape [3, 5, 6]"},
    {"cross_entropy", {1, {3}}, {1, {3}}, .error = "[batch, classes"},
    {"{cross_entropy: {dim: 2}}", {2, {3, 5}}, {1, {3}}, .error = "dim 2 is not an axis"},
    {"{cross_entropy: {weight: [1, 2]}}", {2, {3, 5}}, {1, {3}}, .error = "has 5 classes"},
    {"dice", {2, {3, 1}}, {1, {3}}, .error = "two classes or more"},
    {"ssim", {4, {1, 1, 8, 8}}, {4, {1, 1, 8, 8}}, .error = "needs data_range"},
    {"{ssim: {data_range: 1}}", {4, {1, 1, 5, 8}}, {4, {1, 1, 5, 8}}, .error = "at least 6 pixels"},
    {"{ms_ssim: {data_range: 1}}", {4, {1, 1, 8, 8}}, {4, {1, 1, 8, 8}}, .error = "at least 176"},
    {"image_gradient", {2, {3, 3}}, {2, {3, 3}}, .error = "[batch, channels, height, width]"},
    {"{mse: {target_key: traget}}", {1, {3}}, {1, {3}}, .error = "did you mean target"},
};

TEST_EACH(targets_must_match_the_prediction_without_broadcasting, shapes) {
    LossTerm term = only_term(shapes[_i].loss);
    Container container = batch(&term, shapes[_i].pred, NULL, shapes[_i].target, NULL);
    Tensor loss = mean_of(&term, &container);
    if (shapes[_i].error) {
        ASSERT_FAILS(graph_check(container.graph, test_error), ERROR_CONFIG, shapes[_i].error);
        return;
    }
    int classes = shapes[_i].classes;
    expect_values(evaluate(loss), NUMBERS(classes ? log(classes) : 0));
    if (classes) ck_assert_int_eq(loss_class_count(&term, &container), classes);
}

static const struct {
    const char *loss;
    Shape pred, target, mask;
    double count;
} masks[] = {
    {"mse", {4, {2, 3, 2, 1}}, {4, {2, 3, 2, 1}}, {4, {2, 1, 2, 1}}, 9},
    {"mse", {4, {2, 3, 2, 1}}, {4, {2, 3, 2, 1}}, {3, {2, 2, 1}}, 9},
    {"mse", {4, {2, 3, 2, 1}}, {4, {2, 3, 2, 1}}, {1, {2}}, 6},
    {"mse", {3, {2, 2, 5}}, {3, {2, 2, 5}}, {2, {2, 2}}, 15},
    {"cross_entropy", {4, {2, 3, 2, 1}}, {3, {2, 2, 1}}, {4, {2, 1, 2, 1}}, 3},
    {"mse", {2, {2, 3}}, {2, {2, 3}}, {2, {2, 2}}},
};

TEST_EACH(a_mask_may_lack_the_channels_or_all_but_the_samples, masks) {
    LossTerm term = only_term(str_format(test_arena, "{masked: {loss: %s}}", masks[_i].loss));
    Container container = batch(&term, masks[_i].pred, NULL, masks[_i].target, NULL);
    container_set(&container, "mask",
                  given(container.graph, DTYPE_U8, masks[_i].mask, NUMBERS(1, 0, 255, 1)));
    Tensor count = loss_count(&term, &container);
    loss_sum(&term, &container);
    if (masks[_i].count)
        expect_values(evaluate(count), &masks[_i].count);
    else
        ASSERT_FAILS(graph_check(container.graph, test_error), ERROR_CONFIG, "does not fit");
}

static const struct {
    const char *loss;
    double value;
    bool depends_on_pieces;
} of_the_model[] = {
    {"gaussian_kl", (1 + 4 + (2 - 1 - LN2) + (3 - 1 - LN3)) / 4},
    {"{l1: {pred_key: pred/mean, target_key: pred/log_var}}", (3 + LN2 + LN3) / 4},
    {"{masked: {loss: l1, mask_key: pred/mean, pred_key: pred/mean, target_key: input}}", 1.5,
     true},
};

TEST_EACH(a_term_that_reads_the_model_alone_is_counted_in_samples, of_the_model) {
    LossTerm term = only_term(of_the_model[_i].loss);
    Graph *graph = graph_new(test_arena);
    Container container = {graph};
    container_set(&container, "input", given(graph, DTYPE_F32, SHAPE(2, 2), NULL));
    Tensor count = loss_count(&term, &container);
    container_set(&container, "pred/mean",
                  given(graph, DTYPE_F32, SHAPE(2, 2), NUMBERS(1, 0, 2, 0)));
    container_set(&container, "pred/log_var",
                  given(graph, DTYPE_F32, SHAPE(2, 2), NUMBERS(0, LN2, 0, LN3)));
    expect_values(evaluate(loss_share(&term, loss_sum(&term, &container), count)),
                  &of_the_model[_i].value);
    ck_assert_int_eq(loss_depends_on_pieces(&term), of_the_model[_i].depends_on_pieces);
}

static const struct {
    const char *loss, *error;
} idle[] = {
    {"{ssim: {kernel_size: 7}}", "has a size of 11"},
    {"{ssim: {gaussian_kernel: false, sigma: 1}}", "a uniform window has none"},
    {"{gaussian_kl: {target_key: input}}", "has no target"},
    {"{masked: {loss: {masked: {loss: l1}}}}", "is masked already"},
    {"{phased: {phases: {a: {loss: l1}, b: {loss: mse}}}}", "the phase a starts then too"},
    {"{phased: {phases: {a: {start: 1}}}}", "needs a phase with a loss"},
    {"{moving_weighted: {loss: l1}}", "are both 1"},
    {"{moving_weighted: {loss: l1, balance: true, end: 3}}", "are both 1"},
    {"{moving_weighted: {loss: l1, end_weight: 2, momentum: 0.1}}", "without balance"},
    {"{moving_weighted: {loss: l1, end_weight: 2, start: 3, end: 3}}", "must lie after start"},
    {"{moving_weighted: {loss: l1, end_weight: 0, curve: exponential}}", "cannot reach or cross 0"},
};

TEST_EACH(a_field_that_could_not_take_effect_is_refused, idle) {
    ASSERT_FAILS(try_component(&loss_kind, idle[_i].loss), ERROR_CONFIG, idle[_i].error);
}

TEST(a_container_names_weighs_and_routes_its_terms) {
    const char *yaml = "container:\n"
                       "  target_key: input\n"
                       "  components:\n"
                       "    pixel: {loss: mse}\n"
                       "    more:\n"
                       "      weight: 2\n"
                       "      pred_key: pred/edges\n"
                       "      loss: {container: {components: {edge: {loss: l1, weight: 3}}}}\n";
    LossTermList terms = loss_terms(test_arena, make_component(&loss_kind, yaml));
    Text text = {.arena = test_arena};
    for (const LossTerm *term = terms.items; term < terms.items + terms.count; term++) {
        text_printf(&text, "%s = %g %s(%s, %s); ", term->name, term->weight,
                    term->loss->component->name, term->pred_key, term->target_key);
    }
    ck_assert_str_eq(text.data,
                     "pixel = 1 mse(pred, input); more/edge = 6 l1(pred/edges, input); ");
}
