// A loss is a weighted sum of terms. A term is a sum over items divided by their count, and the
// count needs the targets alone. So a batch can be counted whole and then run in pieces:
//
//     count = loss_count(term, whole_batch);                 // once, without the model
//     share = loss_share(term, loss_sum(term, piece), count); // per piece; the shares add up
#pragma once

#include "core/graph/ops.h"
#include "core/nn/container.h"
#include "core/registry/registry.h"

typedef struct {
    const char *name; // NULL for a loss that is its own only term
    double weight;
    const Instance *loss;
    const char *pred_key, *target_key;
    bool averaged; // false under `reduction: sum`, which divides by nothing

    // Whether the targets are class labels. They must then be int32, and each one either
    // `ignore_index` or below loss_class_count; or float32 probabilities in the prediction's
    // shape, which is what mixup makes of labels. Other targets may have any type.
    bool has_labels;
    int64_t ignore_index;
    int class_dim; // of the prediction; 0 picks it by rank, as loss_class_axis says
} LossTerm;

typedef LIST(LossTerm) LossTermList;

extern const Kind loss_kind;
extern const void *const builtin_losses[];

LossTermList loss_terms(Arena *arena, const Instance *loss);

// These build float32 scalars, and record failures in the graph at the loss's config line.

// The term's items added up, without its weight. 0 if there are none.
Tensor loss_sum(const LossTerm *term, const Container *container);
// The number of items: elements, kept labels, or the sum of their class weights. Reads the target.
Tensor loss_count(const LossTerm *term, const Container *container);
// weight * sum / count, or weight * sum if the term is not averaged. A count of 0 gives 0.
Tensor loss_share(const LossTerm *term, Tensor sum, Tensor count);

// For a term with labels: the axis of the classes, which is the last of [batch, time, classes] and
// otherwise axis 1, and its size.
int loss_class_axis(const LossTerm *term, Tensor pred);
int64_t loss_class_count(const LossTerm *term, const Container *container);

// For those who write losses and metrics.

// `target` in `shape`. Fails unless the two differ by no more than a last axis of size 1, since
// broadcasting would silently compare every sample with every other.
Tensor match_target(Tensor target, Shape shape, Tensor pred);
// The same for labels, which have the shape of `pred` without its class axis.
Tensor loss_labels_for(Tensor labels, Tensor pred, int axis);
// 1 for each label that counts, and 0 for each that the term ignores.
Tensor loss_kept_labels(const LossTerm *term, Tensor labels);
// Whether a term with labels has been given probabilities in their place.
bool loss_has_probabilities(Tensor target, Tensor pred);
// The number of kept labels, or of distributions if the target holds probabilities.
Tensor loss_count_labels(const LossTerm *term, Tensor target);
// A field's numbers as a vector.
Tensor loss_values(Graph *graph, FloatList values);
// The same, one per class, shaped to broadcast along `axis` of `pred`.
Tensor loss_per_class(FloatList values, const char *field, Tensor pred, int axis);

// A loss has `per_element`, or `sum` and `count`, or `add_terms`.
typedef struct {
    Component component;
    // Both are float32, in one shape.
    Tensor (*per_element)(const void *self, Tensor pred, Tensor target);

    Tensor (*sum)(const LossTerm *term, Tensor pred, Tensor target);
    Tensor (*count)(const LossTerm *term, Tensor target);
    // Optional: fills in what the term says about labels.
    void (*describe)(const void *self, LossTerm *term);

    // For a loss made of others: calls loss_add_terms on each, with its own variant of `term`.
    void (*add_terms)(Arena *arena, LossTerm term, LossTermList *terms);
} LossType;

// Adds the terms of `term.loss`, which inherit the name, weight and keys of `term`.
void loss_add_terms(Arena *arena, LossTerm term, LossTermList *terms);

// What to do about targets that hold a number for each class where a label is due.
extern const char loss_labels_hint[];
