// Turns a configured loss into terms, and terms into graph code.
#include "core/losses/loss.h"

#include "core/nn/nn.h"

typedef struct {
    enum { REDUCE_MEAN, REDUCE_SUM } reduction;
    const char *pred_key, *target_key;
} Common;

static const Field common_fields[] = {
    FIELD_CHOICE(Common, reduction, "mean", "how a batch's items combine", WORDS("mean", "sum")),
    FIELD_STRING(Common, pred_key, "pred", "where the prediction is read"),
    FIELD_STRING(Common, target_key, "target", "where the target is read"),
    {0},
};

const Kind loss_kind = {"loss", "what training minimises", common_fields, sizeof(Common)};

void loss_add_terms(Arena *arena, LossTerm term, LossTermList *terms) {
    const LossType *type = term.loss->type;
    const Common *common = term.loss->common;
    if (instance_has(term.loss, "pred_key")) term.pred_key = common->pred_key;
    if (instance_has(term.loss, "target_key")) term.target_key = common->target_key;
    if (instance_has(term.loss, "reduction")) term.averaged = common->reduction == REDUCE_MEAN;
    if (type->describe) type->describe(term.loss->self, &term);
    if (type->add_terms) {
        type->add_terms(arena, term, terms);
    } else {
        PUSH(arena, terms, term);
    }
}

LossTermList loss_terms(Arena *arena, const Instance *loss) {
    LossTermList terms = {0};
    LossTerm whole = {
        .weight = 1, .loss = loss, .pred_key = "pred", .target_key = "target", .averaged = true};
    loss_add_terms(arena, whole, &terms);
    return terms;
}

Tensor loss_sum(const LossTerm *term, const Container *container) {
    const LossType *type = term->loss->type;
    Place outer = graph_enter_component(container->graph, term->loss);
    Tensor pred = k_float(container_get(container, term->pred_key));
    Tensor target = container_get(container, term->target_key);
    Tensor sum;
    if (type->per_element) {
        target = k_float(match_target(target, pred->shape, pred));
        sum = k_sum_all(type->per_element(term->loss->self, pred, target));
    } else {
        sum = type->sum(term, pred, target);
    }
    graph_enter(container->graph, outer);
    return sum;
}

Tensor loss_count(const LossTerm *term, const Container *container) {
    const LossType *type = term->loss->type;
    Place outer = graph_enter_component(container->graph, term->loss);
    Tensor target = container_get(container, term->target_key);
    Tensor count = type->count ? type->count(term, target)
                               : k_scalar(container->graph, (double)shape_count(target->shape));
    graph_enter(container->graph, outer);
    return count;
}

Tensor loss_share(const LossTerm *term, Tensor sum, Tensor count) {
    Graph *graph = sum->graph;
    Tensor scale = k_scalar(graph, term->weight);
    if (term->averaged) {
        Tensor zero = k_scalar(graph, 0);
        scale = k_where(k_less(zero, count), k_div(scale, count), zero);
    }
    return k_mul(sum, scale);
}

int loss_class_axis(const LossTerm *term, Tensor pred) {
    int rank = pred->shape.rank;
    int axis = term->class_dim + (term->class_dim < 0 ? rank : 0);
    if (!nn_require_rank(pred, 2, MAX_RANK, "[batch, classes, ...] or [batch, time, classes]")) {
        return 0;
    }
    if (term->class_dim == 0) return nn_class_axis(pred);
    if (axis >= 1 && axis < rank) return axis;
    graph_fail(pred->graph, "dim %d is not an axis after the first of the prediction %s",
               term->class_dim, shape_text(pred->shape).text);
    return 0;
}

int64_t loss_class_count(const LossTerm *term, const Container *container) {
    Place outer = graph_enter_component(container->graph, term->loss);
    Tensor pred = container_get(container, term->pred_key);
    int64_t classes = k_dim(pred, loss_class_axis(term, pred));
    graph_enter(container->graph, outer);
    return classes;
}

const char loss_labels_hint[] = "store one-hot targets as class numbers, with argmax; for several "
                                "yes-or-no targets, set loss=bce_with_logits";

Tensor loss_labels_for(Tensor labels, Tensor pred, int axis) {
    Shape shape = {0};
    for (int i = 0; i < pred->shape.rank; i++) {
        if (i != axis) shape.dims[shape.rank++] = pred->shape.dims[i];
    }
    bool has_class_axis = labels->shape.rank == pred->shape.rank && k_dim(labels, axis) > 1;
    if (!has_class_axis || failed(&labels->graph->error)) return match_target(labels, shape, pred);
    Tensor poison = graph_fail(
        labels->graph, "the prediction %s needs labels of shape %s, but they are %s",
        shape_text(pred->shape).text, shape_text(shape).text, shape_text(labels->shape).text);
    error_hint(&labels->graph->error, "%s", loss_labels_hint);
    return poison;
}

Tensor loss_kept_labels(const LossTerm *term, Tensor labels) {
    Graph *graph = labels->graph;
    Tensor ignored = k_equal(k_float(labels), k_scalar(graph, (double)term->ignore_index));
    return k_sub(k_scalar(graph, 1), ignored);
}

bool loss_has_probabilities(Tensor target, Tensor pred) {
    return target->dtype == DTYPE_F32 && shape_equal(target->shape, pred->shape);
}

Tensor loss_count_labels(const LossTerm *term, Tensor target) {
    if (target->dtype != DTYPE_F32) return k_sum_all(loss_kept_labels(term, target));
    int64_t classes = k_dim(target, loss_class_axis(term, target));
    return k_scalar(target->graph, (double)shape_count(target->shape) / (double)classes);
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

Tensor loss_values(Graph *graph, FloatList values) {
    return k_array(graph, (Array){DTYPE_F64, SHAPE(values.count), values.items});
}

Tensor loss_per_class(FloatList values, const char *field, Tensor pred, int axis) {
    int64_t classes = k_dim(pred, axis);
    if (values.count != classes) {
        return graph_fail(pred->graph, "%s has %d numbers, but the prediction %s has %lld classes",
                          field, values.count, shape_text(pred->shape).text, (long long)classes);
    }
    Shape shape = {pred->shape.rank - axis};
    for (int i = 0; i < shape.rank; i++)
        shape.dims[i] = i == 0 ? classes : 1;
    return k_reshape(loss_values(pred->graph, values), shape);
}
