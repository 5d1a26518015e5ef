// Post-processors that turn logits into choices or probabilities, and that change values' range.
#include "core/infer/postprocessor.h"

#include "core/base/log.h"
#include "core/losses/loss.h"

typedef struct {
    int dim;
} AlongClasses;

static const Field class_fields[] = {
    FIELD_INT(AlongClasses, dim, auto,
              "the axis of the classes; auto is the last of [batch, time, classes], else 1",
              .min = -MAX_RANK, .max = MAX_RANK),
    {0},
};

static bool check_dim(const Instance *instance, Error *error) {
    return ((const AlongClasses *)instance->self)->dim != 0 || !instance_has(instance, "dim") ||
           instance_fail(instance, "dim", error, "axis 0 holds the samples, not the classes");
}

static int class_axis(const AlongClasses *along, Tensor x) {
    return loss_class_axis(&(LossTerm){.class_dim = along->dim}, x);
}

static Tensor argmax(const void *self, PostprocessorInput input) {
    int axis = class_axis(self, input.x);
    return k_squeeze(k_argmax(k_float(input.x), axis), axis);
}

const PostprocessorType argmax_postprocessor = {
    COMPONENT("argmax", AlongClasses, class_fields, "the class with the highest value",
              .check = check_dim),
    .apply = argmax,
    .takes_logits = true,
};

static Tensor softmax(const void *self, PostprocessorInput input) {
    return k_softmax(k_float(input.x), class_axis(self, input.x));
}

const PostprocessorType softmax_postprocessor = {
    COMPONENT("softmax", AlongClasses, class_fields, "each class's probability",
              .check = check_dim),
    .apply = softmax,
    .takes_logits = true,
};

static Tensor sigmoid(const void *self, PostprocessorInput input) {
    return k_sigmoid(k_float(input.x));
}

const PostprocessorType sigmoid_postprocessor = {
    COMPONENT_WITHOUT_FIELDS("sigmoid", "each logit's probability of yes"),
    .apply = sigmoid,
    .takes_logits = true,
};

static void warn_of_units(const char *name, PostprocessorInput input) {
    if (input.is_standardized)
        log_warning("%s reads `%s` standardised, where 0 is the column's mean; for the file's "
                    "units, put denormalize before it and read that",
                    name, input.key);
}

typedef struct {
    double threshold;
} Threshold;

static const Field threshold_fields[] = {
    FIELD_FLOAT(Threshold, threshold, auto,
                "the largest value that gives 0; auto is 0.5, which for logits is a probability",
                .unset = NAN),
    {0},
};

static Tensor threshold(const void *self, PostprocessorInput input) {
    double limit = ((const Threshold *)self)->threshold;
    Tensor x = input.x;
    if (isnan(limit) && input.scores.probabilities)
        x = input.scores.probabilities;
    else
        warn_of_units("threshold", input);
    return k_less(k_scalar(x->graph, isnan(limit) ? 0.5 : limit), k_float(x));
}

const PostprocessorType threshold_postprocessor = {
    COMPONENT("threshold", Threshold, threshold_fields, "1 above a value, and otherwise 0"),
    .apply = threshold,
};

typedef struct {
    double min, max;
} Clamp;

static const Field clamp_fields[] = {
    FIELD_FLOAT(Clamp, min, null, "the lower limit", .unset = NAN),
    FIELD_FLOAT(Clamp, max, null, "the upper limit", .unset = NAN),
    {0},
};

static bool check_clamp(const Instance *instance, Error *error) {
    const Clamp *limits = instance->self;
    if (isnan(limits->min) && isnan(limits->max))
        return instance_fail(instance, NULL, error, "needs min, max or both");
    if (limits->max < limits->min)
        return instance_fail(instance, "max", error, "lies below min, %g", limits->min);
    return true;
}

static Tensor clamp(const void *self, PostprocessorInput input) {
    const Clamp *limits = self;
    warn_of_units("clamp", input);
    Tensor x = k_float(input.x);
    if (!isnan(limits->min)) x = k_maximum(x, k_scalar(x->graph, limits->min));
    return isnan(limits->max) ? x : k_minimum(x, k_scalar(x->graph, limits->max));
}

const PostprocessorType clamp_postprocessor = {
    COMPONENT("clamp", Clamp, clamp_fields, "holds values between limits", .check = check_clamp),
    .apply = clamp,
    .keeps_units = true,
};

static Tensor denormalize(const void *self, PostprocessorInput input) {
    Tensor restored = input.units.restore(input.units.context, input.key, input.x);
    if (restored) return restored;
    return graph_fail(input.x->graph,
                      "would do nothing: the dataset does not normalise what `%s` stands for",
                      input.key);
}

const PostprocessorType denormalize_postprocessor = {
    COMPONENT_WITHOUT_FIELDS("denormalize",
                             "undoes the dataset's normalisation: images get pixels from 0 to 255"),
    .apply = denormalize,
    .restates = true,
};
