// A weighted sum of named losses.
#include "core/losses/loss.h"

typedef struct {
    const Instance *loss;
    double weight;
    const char *pred_key, *target_key;
} Part;

static const Field part_fields[] = {
    FIELD_COMPONENT(Part, loss, &loss_kind, REQUIRED, "the term's loss"),
    FIELD_FLOAT(Part, weight, 1, "its factor in the sum"),
    FIELD_STRING(Part, pred_key, null, "where it reads the prediction; null is the container's"),
    FIELD_STRING(Part, target_key, null, "where it reads the target; null is the container's"),
    {0},
};

static const Component part_record = COMPONENT("term", Part, part_fields, "one term of a loss");

typedef struct {
    InstanceList components;
} Sum;

static const Field fields[] = {
    FIELD_RECORDS(Sum, components, &part_record, REQUIRED, "the terms, by name"),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Sum *sum = instance->self;
    if (sum->components.count > 0) return true;
    return instance_fail(instance, "components", error, "needs at least one term");
}

static void add_terms(Arena *arena, LossTerm whole, LossTermList *terms) {
    const Sum *sum = whole.loss->self;
    for (int i = 0; i < sum->components.count; i++) {
        const char *name = sum->components.items[i]->name;
        const Part *part = sum->components.items[i]->self;
        LossTerm term = whole;
        term.weight *= part->weight;
        term.loss = part->loss;
        if (part->pred_key) term.pred_key = part->pred_key;
        if (part->target_key) term.target_key = part->target_key;
        loss_add_part(arena, term, name, terms);
    }
}

const LossType container_loss = {
    COMPONENT("container", Sum, fields, "a weighted sum of named terms", .check = check),
    .add_terms = add_terms,
};
