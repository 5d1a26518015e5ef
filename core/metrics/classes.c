// Lays a batch's predictions and labels out as rows.
#include "core/metrics/classes.h"

#include "core/nn/nn.h"

static const LossTerm usual_labels = {.ignore_index = -100};

bool scores_are_logits(MetricInput input) {
    return container_scores(input.container, input.pred_key).logits;
}

// [..., classes, ...] -> [items, classes]
static Tensor as_rows(Tensor x, int axis) {
    if (failed(&x->graph->error)) return x;
    Axes order = {0};
    for (int i = 0; i < x->shape.rank; i++)
        if (i != axis) order.items[order.count++] = i;
    order.items[order.count++] = axis;
    return k_reshape(k_permute(x, order), SHAPE(-1, k_dim(x, axis)));
}

static Tensor as_column(Tensor x) {
    return k_reshape(k_float(x), SHAPE(-1, 1));
}

// The two as the loss compares them.
static MetricInput as_in_loss(MetricInput input) {
    input.pred = container_get_logits(input.container, input.pred_key);
    if (input.probabilities) input.target = loss_target(input.probabilities, input.target);
    return input;
}

static bool asks_yes_or_no(MetricInput input) {
    if (input.probabilities && input.probabilities->is_divergence) return false;
    return !input.labels && shape_count(input.pred->shape) == shape_count(input.target->shape);
}

static Tally yes_or_no(MetricInput input) {
    Tensor scores = k_float(input.pred), target = input.target;
    if (!input.probabilities && input.container->unit_scale.data &&
        str_equal(input.target_key, "target"))
        graph_fail(scores->graph, "is for classes, but the targets are numbers to estimate");
    if (scores->shape.rank == 1) scores = k_unsqueeze(scores, 1);
    if (scores->shape.rank == target->shape.rank - 1 && k_dim(target, 1) == 1)
        scores = k_unsqueeze(scores, 1);
    target = k_float(match_target(target, scores->shape, scores));
    int axis = nn_class_axis(scores);
    Tensor labels = k_less(k_scalar(scores->graph, 0.5), target);
    if (input.probabilities &&
        input.probabilities->mask_key) { // unknown answers lie outside 0 to 1
        Tensor is_known = k_less(k_abs(k_add_scalar(target, -0.5)), k_scalar(scores->graph, 0.501));
        labels = k_where(is_known, labels, k_scalar(scores->graph, -1));
    }
    return (Tally){.guesses = as_rows(scores, axis),
                   .labels = as_rows(labels, axis),
                   .classes = k_dim(scores, axis),
                   .ignore_index = -1,
                   .yes_or_no = true};
}

static Tally with_labels(Tensor guesses, Tensor labels, const LossTerm *term, int64_t classes) {
    labels = as_column(labels);
    labels = k_where(loss_kept_labels(term, labels), labels, k_scalar(labels->graph, -1));
    return (Tally){.guesses = guesses,
                   .labels = labels,
                   .classes = classes,
                   .ignore_index = term->ignore_index};
}

// With `choose`, the guesses are the classes of the highest scores.
static Tally of_scores(MetricInput input, bool choose) {
    const LossTerm *term = input.labels ? input.labels : &usual_labels;
    Tensor scores = k_float(input.pred), labels = input.target;
    int axis = loss_class_axis(term, scores);
    if (loss_has_probabilities(labels, scores)) labels = k_squeeze(k_argmax(labels, axis), axis);
    labels = loss_labels_for(labels, scores, axis);
    Tensor guesses = choose ? as_column(k_argmax(scores, axis)) : as_rows(scores, axis);
    return with_labels(guesses, labels, term, k_dim(scores, axis));
}

Tally tally_classes(MetricInput input) {
    input = as_in_loss(input);
    if (asks_yes_or_no(input)) {
        Tally tally = yes_or_no(input);
        Tensor least = k_scalar(input.pred->graph, scores_are_logits(input) ? 0 : 0.5);
        tally.guesses = k_less(least, tally.guesses);
        return tally;
    }
    if (!input.labels || input.pred->dtype != DTYPE_I32) return of_scores(input, true);
    Tensor labels = match_target(input.target, input.pred->shape, input.pred);
    return with_labels(as_column(input.pred), labels, input.labels,
                       loss_class_count(input.labels, input.container));
}

Tally tally_scores(MetricInput input) {
    input = as_in_loss(input);
    if (input.pred->dtype == DTYPE_I32)
        graph_fail(input.pred->graph,
                   "needs a score for each class, and `%s` holds only the choice", input.pred_key);
    return asks_yes_or_no(input) ? yes_or_no(input) : of_scores(input, false);
}
