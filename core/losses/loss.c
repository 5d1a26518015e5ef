// Turns a configured loss into terms, and terms into graph code.
#include "core/losses/loss.h"

#include "core/losses/weights.h"
#include "core/nn/nn.h"

typedef struct {
    enum { REDUCE_MEAN, REDUCE_SUM, REDUCE_BATCHMEAN } reduction;
    const char *pred_key, *target_key;
} Common;

static const Field common_fields[] = {
    FIELD_CHOICE(Common, reduction, "mean",
                 "how a batch's items combine; batchmean divides their sum by the samples",
                 WORDS("mean", "sum", "batchmean")),
    FIELD_STRING(Common, pred_key, "pred", "where the prediction is read"),
    FIELD_STRING(Common, target_key, "target", "where the target is read"),
    {0},
};

const Kind loss_kind = {"loss", "what training minimises", common_fields, sizeof(Common),
                        .is_yardstick = true};

void loss_add_terms(Arena *arena, LossTerm term, LossTermList *terms) {
    const LossType *type = term.loss->type;
    const Common *common = term.loss->common;
    if (instance_has(term.loss, "pred_key")) term.pred_key = common->pred_key;
    if (instance_has(term.loss, "target_key")) term.target_key = common->target_key;
    if (instance_has(term.loss, "reduction")) {
        term.averaged = common->reduction != REDUCE_SUM;
        term.by_sample = common->reduction == REDUCE_BATCHMEAN;
    }
    if (type->describe) type->describe(term.loss->self, &term);
    if (type->add_terms) {
        type->add_terms(arena, term, terms);
    } else {
        PUSH(arena, terms, term);
    }
}

void loss_add_part(Arena *arena, LossTerm term, const char *name, LossTermList *terms) {
    term.name = term.name ? str_format(arena, "%s/%s", term.name, name) : name;
    loss_add_terms(arena, term, terms);
}

LossTermList loss_terms(Arena *arena, const Instance *loss) {
    LossTermList terms = {0};
    LossTerm whole = {
        .weight = 1, .loss = loss, .pred_key = "pred", .target_key = "target", .averaged = true};
    loss_add_terms(arena, whole, &terms);
    // Under a weight that moves, the total no longer shows the term, so it needs a name in the log.
    LossTerm *first = terms.items;
    if (!first->name && loss_weight_moves(first)) first->name = first->loss->component->name;
    return terms;
}

// Whether the key is missing while the batch is counted, or is the same for each of its pieces.
static bool comes_from_model(const char *key) {
    return key && (str_equal(key, "pred") || str_starts_with(key, "pred/") ||
                   str_starts_with(key, "model/") || str_starts_with(key, POST_PROCESSED));
}

static bool reads_freely(const LossTerm *term) {
    return ((const LossType *)term->loss->type)->value;
}

bool loss_takes_logits(const LossTerm *term) {
    return (term->is_yes_or_no || term->takes_logs || term->has_labels) && !reads_freely(term);
}

Tensor loss_probabilities(const LossTerm *term, Tensor logits) {
    logits = k_float(logits);
    if (term->has_labels) return k_softmax(logits, loss_class_axis(term, logits));
    return term->takes_logs ? k_exp(logits) : k_sigmoid(logits);
}

static bool is_counted_in_pieces(const LossTerm *term) {
    if (reads_freely(term) && !term->has_labels)
        return !term->mask_key || comes_from_model(term->mask_key);
    return comes_from_model(term->target_key) || comes_from_model(term->mask_key);
}

bool loss_depends_on_pieces(const LossTerm *term) {
    if (term->pools_samples) return true;
    if (!term->averaged || term->by_sample) return str_starts_with(term->pred_key, "model/");
    return is_counted_in_pieces(term) && (term->mask_key || term->has_labels);
}

static Tensor mask_of(const LossTerm *term, const Container *container) {
    if (!term->mask_key) return NULL;
    Tensor mask = k_float(container_get(container, term->mask_key));
    Tensor zero = k_scalar(container->graph, 0);
    return term->mask_inverted ? k_equal(mask, zero) : k_less(zero, k_abs(mask));
}

static Tensor sample_count(const Container *container) {
    return k_scalar(container->graph, (double)k_dim(container_first_input(container), 0));
}

// NULL if every item counts.
static Tensor kept_by(const LossTerm *term, const Container *container) {
    Tensor mask = mask_of(term, container);
    Tensor labels = term->has_labels ? container_get(container, term->target_key) : NULL;
    if (!labels || labels->dtype != DTYPE_I32) return mask;
    Tensor kept = loss_kept_labels(term, labels);
    return mask ? k_mul(kept, loss_fit_mask(mask, kept)) : kept;
}

static Tensor item_count(const LossTerm *term, const Container *container) {
    const LossType *type = term->loss->type;
    if (type->value) {
        Tensor kept = kept_by(term, container);
        return kept ? k_sum_all(kept) : sample_count(container);
    }
    Tensor target = container_get(container, term->target_key), mask = mask_of(term, container);
    if (type->count) return type->count(term, target, mask);
    Shape items = type->per_element ? target->shape : SHAPE(k_dim(target, 0));
    if (!mask) return k_scalar(container->graph, (double)shape_count(items));
    return loss_total(k_broadcast(k_scalar(container->graph, 1), items), mask);
}

static Tensor sum_of_elements(const LossTerm *term, Tensor pred, Tensor target, Tensor mask) {
    const LossType *type = term->loss->type;
    target = k_float(match_target(target, pred->shape, pred));
    if (mask) { // a missing value may stand where the mask is 0
        Tensor usable = loss_fit_mask(mask, target);
        if (!term->is_yes_or_no) usable = k_maximum(k_is_finite(target), usable);
        target = k_where(usable, target, k_scalar(pred->graph, 0));
    }
    return loss_total(type->per_element(term->loss->self, pred, target), mask);
}

static Tensor ratio_or_zero(Tensor a, Tensor count) {
    Tensor zero = k_scalar(a->graph, 0);
    return k_where(k_less(zero, count), k_div(a, count), zero);
}

// The items' shape is unknown while the batch is counted, so the count is that of the samples or of
// the mask.
static Tensor sum_of_value(const LossTerm *term, const Container *container) {
    Tensor value =
        ((const LossType *)term->loss->type)->value(term, container, kept_by(term, container));
    return term->averaged && !term->by_sample ? k_mul(value, loss_count(term, container)) : value;
}

Tensor loss_target(const LossTerm *term, Tensor target) {
    if (!term->target_scale.data) return target;
    target = k_mul(k_float(target), k_array(target->graph, term->target_scale));
    return k_add(target, k_array(target->graph, term->target_shift));
}

static Tensor sum_against_target(const LossTerm *term, const Container *container) {
    const LossType *type = term->loss->type;
    Tensor (*get)(const Container *, const char *) =
        term->in_pixels ? container_get_pixels : container_get;
    Tensor pred =
        k_float((loss_takes_logits(term) ? container_get_logits : get)(container, term->pred_key));
    Tensor target = loss_target(term, get(container, term->target_key));
    // Rounding may take a 0 just below itself.
    if (term->target_scale.data) target = k_maximum(target, k_scalar(container->graph, 0));
    Tensor sum = (type->per_element ? sum_of_elements : type->sum)(term, pred, target,
                                                                   mask_of(term, container));
    if (term->averaged && !term->by_sample && is_counted_in_pieces(term)) {
        Tensor scale = ratio_or_zero(sample_count(container), item_count(term, container));
        sum = k_mul(sum, k_stop_gradient(scale));
    }
    return sum;
}

Tensor loss_sum(const LossTerm *term, const Container *container) {
    Place outer = graph_enter_component(container->graph, term->loss);
    Tensor sum = (reads_freely(term) ? sum_of_value : sum_against_target)(term, container);
    graph_enter(container->graph, outer);
    return sum;
}

Tensor loss_count(const LossTerm *term, const Container *container) {
    Place outer = graph_enter_component(container->graph, term->loss);
    Tensor count = term->by_sample || is_counted_in_pieces(term) ? sample_count(container)
                                                                 : item_count(term, container);
    graph_enter(container->graph, outer);
    return count;
}

Tensor loss_share(const LossTerm *term, Tensor sum, Tensor count) {
    Tensor scale = k_scalar(sum->graph, term->weight);
    return k_mul(sum, term->averaged ? ratio_or_zero(scale, count) : scale);
}

// Whether `longer` is `shape` with a last axis of size 1.
static bool adds_unit_axis(Shape longer, Shape shape) {
    if (longer.rank != shape.rank + 1 || longer.dims[shape.rank] != 1) return false;
    longer.rank--;
    return shape_equal(longer, shape);
}

Tensor match_target(Tensor target, Shape shape, Tensor pred) {
    if (shape_equal(target->shape, shape)) return target;
    if (adds_unit_axis(target->shape, shape)) return k_squeeze(target, shape.rank);
    if (adds_unit_axis(shape, target->shape)) return k_unsqueeze(target, shape.rank - 1);
    Graph *graph = target->graph;
    if (failed(&graph->error)) return graph->poison; // the hint below is not for that error
    Tensor poison = graph_fail(
        graph, "the prediction %s needs targets of shape %s, but they are %s",
        shape_text(pred->shape).text, shape_text(shape).text, shape_text(target->shape).text);
    error_hint(&graph->error, "check the model's last layers against the data");
    return poison;
}

Tensor loss_fit_mask(Tensor mask, Tensor items) {
    Shape given = mask->shape;
    int rank = items->shape.rank;
    if (given.rank == rank + 1 && given.rank > 1 && given.dims[1] == 1) mask = k_squeeze(mask, 1);
    if (given.rank == rank - 1 && given.rank > 1) mask = k_unsqueeze(mask, nn_class_axis(items));
    for (int axis = 1; given.rank == 1 && axis < rank; axis++)
        mask = k_unsqueeze(mask, axis);
    bool fits = mask->shape.rank == rank;
    for (int axis = 0; fits && axis < rank; axis++)
        fits = k_dim(mask, axis) == k_dim(items, axis) || (axis > 0 && k_dim(mask, axis) == 1);
    if (fits) return mask;
    return graph_fail(items->graph,
                      "a mask of shape %s does not fit this loss's items, of shape %s",
                      shape_text(given).text, shape_text(items->shape).text);
}

Tensor loss_total(Tensor items, Tensor mask) {
    return k_sum_all(mask ? k_mul(items, loss_fit_mask(mask, items)) : items);
}

// The floor keeps the logarithm and its gradient finite in the branch that is not taken.
Tensor loss_power(Tensor x, double exponent) {
    Graph *graph = x->graph;
    if (exponent == 0) return k_scalar(graph, 1);
    Tensor power = k_exp(k_mul_scalar(k_log(k_maximum(x, k_scalar(graph, 1e-20))), exponent));
    return k_where(k_less_equal(x, k_scalar(graph, 0)), k_scalar(graph, 0), power);
}

Tensor loss_values(Graph *graph, FloatList values) {
    return k_array(graph, (Array){DTYPE_F64, SHAPE(values.count), values.items});
}

Tensor loss_per_class(FloatList values, const char *field, Tensor pred, int axis) {
    int64_t classes = k_dim(pred, axis);
    if (values.count != classes) {
        return graph_fail(pred->graph, "%s has %d number%s, but the prediction %s has %lld class%s",
                          field, values.count, values.count == 1 ? "" : "s",
                          shape_text(pred->shape).text, (long long)classes,
                          classes == 1 ? "" : "es");
    }
    Shape shape = {pred->shape.rank - axis};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i == 0 ? classes : 1;
    return k_reshape(loss_values(pred->graph, values), shape);
}
