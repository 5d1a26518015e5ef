// A loss is a weighted sum of terms. A term is a sum over items divided by their count, and the
// count needs the targets alone. So a batch can be counted whole and then run in pieces:
//
//     count = loss_count(term, whole_batch);                 // once, without the model
//     share = loss_share(term, loss_sum(term, piece), count); // per piece; the shares add up
//
// Where the model makes the target or the mask, the count is that of the samples, and each piece
// scales its sum to suit.
#pragma once

#include "core/graph/ops.h"
#include "core/nn/container.h"
#include "core/registry/registry.h"

typedef struct WeightCurve WeightCurve;   // core/losses/weights.h
typedef struct FixedNetwork FixedNetwork; // core/losses/fixed_network.h

typedef struct {
    const char *name; // NULL for a loss that is its own only term
    double weight;
    const Instance *loss;
    const char *pred_key, *target_key;
    bool averaged;         // false under `reduction: sum`, which divides by nothing
    bool by_sample;        // under `reduction: batchmean`, which divides by the number of samples
    bool in_pixels;        // reads both tensors with container_get_pixels
    bool pools_samples;    // its value for a batch is no sum over the samples
    bool is_measure;       // it is only logged: see Penalty
    FixedNetwork *network; // that the term runs; usually NULL

    // From wrappers.
    const char *mask_key; // NULL if every item counts
    bool mask_inverted;
    const WeightCurve *curves; // further factors of the weight, which move as the run goes on
    double balance_momentum;   // if not 0, the term is divided by its running magnitude

    // Whether the targets are class labels. They must then be int32, and each one either
    // `ignore_index` or below loss_class_count; or float32 probabilities in the prediction's
    // shape, which is what mixup makes of labels. Other targets may have any type.
    bool has_labels;
    int64_t ignore_index;
    int class_dim; // of the prediction; 0 picks it by rank, as loss_class_axis says

    bool is_yes_or_no;  // each element is a logit, and its target a probability
    bool takes_logs;    // each element is the logarithm of a probability, and its target is one
    bool is_divergence; // its prediction and its target are each a distribution over the classes
    // Set by the task, where the data normalises such targets: target * scale + shift undoes it.
    Array target_scale, target_shift;
    const char *squashed_by; // set by the task: what has made probabilities of its logits already
} LossTerm;

typedef LIST(LossTerm) LossTermList;

extern const Kind loss_kind;
extern const void *const builtin_losses[];

LossTermList loss_terms(Arena *arena, const Instance *loss);

// The first term that takes this key, or any if it is NULL, as class labels; NULL if there is none.
const LossTerm *loss_label_term(LossTermList terms, const char *target_key);
// The first that takes this key as probabilities, or as labels; NULL if there is none.
const LossTerm *loss_probability_term(LossTermList terms, const char *target_key);
// The first yes-or-no term; NULL if there is none.
const LossTerm *loss_yes_or_no_term(LossTermList terms);
// Whether the term's gradient changes when a batch is cut into pieces.
bool loss_depends_on_pieces(const LossTerm *term);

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

// Whether the term makes probabilities of its prediction before it compares that with the target.
bool loss_takes_logits(const LossTerm *term);
// For such a term: those probabilities.
Tensor loss_probabilities(const LossTerm *term, Tensor logits);
// The term's target as the term takes it: without mean and std, if it is probabilities.
Tensor loss_target(const LossTerm *term, Tensor target);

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
// Labels or probabilities as probabilities. An ignored label gives zeros.
Tensor loss_as_probabilities(const LossTerm *term, Tensor target, Tensor pred, int axis);
// The count of a cross-entropy: the kept labels' class weights, which may be left empty, or the
// number of distributions if the target holds probabilities.
Tensor loss_count_labels(const LossTerm *term, Tensor target, FloatList weight, Tensor mask);
// A mask, shaped to broadcast over `items`. It may lack their channels, or all but the samples.
Tensor loss_fit_mask(Tensor mask, Tensor items);
// The sum of the items, each times its entry of the mask, which may be NULL.
Tensor loss_total(Tensor items, Tensor mask);
// x^exponent where x is positive, and otherwise 0 with no gradient; but x^0 is 1.
Tensor loss_power(Tensor x, double exponent);
// A field's numbers as a vector.
Tensor loss_values(Graph *graph, FloatList values);
// The same, one per class, shaped to broadcast along `axis` of `pred`.
Tensor loss_per_class(FloatList values, const char *field, Tensor pred, int axis);

// A loss has `per_element`, or `sum`, or `value`, or `add_terms`.
typedef struct {
    Component component;
    // Both are float32, in one shape.
    Tensor (*per_element)(const void *self, Tensor pred, Tensor target);

    // `mask` holds 1 or 0, or is NULL. Without `count`, the items are the samples.
    Tensor (*sum)(const LossTerm *term, Tensor pred, Tensor target, Tensor mask);
    Tensor (*count)(const LossTerm *term, Tensor target, Tensor mask);
    // For a loss that reads what it likes: the mean of the items that the mask keeps; or their sum,
    // if the term is not averaged or is so by sample. The mask also leaves out ignored labels.
    Tensor (*value)(const LossTerm *term, const Container *container, Tensor mask);
    // Optional: fills in what else the term says, as about labels.
    void (*describe)(const void *self, LossTerm *term);

    // For a loss made of others: calls loss_add_terms on each, with its own variant of `term`.
    void (*add_terms)(Arena *arena, LossTerm term, LossTermList *terms);
} LossType;

// Adds the terms of `term.loss`, which inherit the name, weight and keys of `term`.
void loss_add_terms(Arena *arena, LossTerm term, LossTermList *terms);

// The same for a part that has a name of its own.
void loss_add_part(Arena *arena, LossTerm term, const char *name, LossTermList *terms);

// The fields that losses of labels share, through FIELD_INCLUDE.
typedef struct {
    int64_t ignore_index;
    int dim;
} LabelFields;

extern const Field loss_label_fields[];
// For `.check` and `.describe` of a loss whose struct begins with its LabelFields.
bool loss_check_labels(const Instance *instance, Error *error);
void loss_describe_labels(const void *self, LossTerm *term);
// For `.describe` of a yes-or-no loss.
void loss_describe_yes_or_no(const void *self, LossTerm *term);

// What to do about targets that hold a number for each class where a label is due.
extern const char loss_labels_hint[];
