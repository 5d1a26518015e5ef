// Losses that change how much, when or where another loss counts.
#include "core/losses/weights.h"

typedef struct {
    const Instance *loss;
    double weight;
} Weighted;

static const Field weighted_fields[] = {
    FIELD_COMPONENT(Weighted, loss, &loss_kind, REQUIRED, "the loss inside"),
    FIELD_FLOAT(Weighted, weight, REQUIRED, "its factor"),
    {0},
};

static void add_weighted(Arena *arena, LossTerm term, LossTermList *terms) {
    const Weighted *wrapper = term.loss->self;
    term.weight *= wrapper->weight;
    term.loss = wrapper->loss;
    loss_add_terms(arena, term, terms);
}

const LossType weighted_loss = {
    COMPONENT("weighted", Weighted, weighted_fields, "a loss times a number"),
    .add_terms = add_weighted,
};

static void add_curve(Arena *arena, LossTerm *term, WeightCurve curve) {
    curve.next = term->curves;
    term->curves = arena_copy(arena, &curve, sizeof curve);
}

typedef struct {
    const Instance *loss;
    double start;
} Phase;

static const Field phase_fields[] = {
    FIELD_COMPONENT(Phase, loss, &loss_kind, null, "the loss of this phase; null is none"),
    FIELD_FLOAT(Phase, start, 0, "epochs or steps before it; it lasts until the next", .min = 0),
    {0},
};

static const Component phase_record = COMPONENT("phase", Phase, phase_fields, "a part of the run");

typedef struct {
    InstanceList phases;
    CurveInterval interval;
} Phased;

static const Field phased_fields[] = {
    FIELD_RECORDS(Phased, phases, &phase_record, REQUIRED, "the phases, by name"),
    FIELD_CHOICE(Phased, interval, "epoch", "what `start` counts", WORDS("epoch", "step")),
    {0},
};

static const Phase *phase_at(const Phased *phased, int index) {
    return phased->phases.items[index]->self;
}

static bool check_phased(const Instance *instance, Error *error) {
    const Phased *phased = instance->self;
    bool has_loss = false;
    for (int i = 0; i < phased->phases.count; i++) {
        has_loss |= phase_at(phased, i)->loss != NULL;
        for (int j = 0; j < i; j++) {
            if (phase_at(phased, i)->start != phase_at(phased, j)->start) continue;
            instance_fail(phased->phases.items[i], "start", error, "the phase %s starts then too",
                          phased->phases.items[j]->name);
            return error_hint(error, "give each its own start, or join them in a container");
        }
    }
    return has_loss || instance_fail(instance, "phases", error, "needs a phase with a loss");
}

static void add_phases(Arena *arena, LossTerm whole, LossTermList *terms) {
    const Phased *phased = whole.loss->self;
    for (int i = 0; i < phased->phases.count; i++) {
        const Phase *phase = phase_at(phased, i);
        if (!phase->loss) continue;
        WeightCurve window = {CURVE_WINDOW, phased->interval, phase->start, NAN};
        for (int j = 0; j < phased->phases.count; j++)
            if (phase_at(phased, j)->start > phase->start)
                window.end = fmin(window.end, phase_at(phased, j)->start);
        LossTerm term = whole;
        term.loss = phase->loss;
        add_curve(arena, &term, window);
        loss_add_part(arena, term, phased->phases.items[i]->name, terms);
    }
}

const LossType phased_loss = {
    COMPONENT("phased", Phased, phased_fields, "one loss after another, by epoch or step",
              .check = check_phased),
    .add_terms = add_phases,
};

typedef struct {
    const Instance *loss;
    double start_weight, end_weight, start, end;
    CurveInterval interval;
    CurveShape curve;
    bool balance;
    double momentum;
} Moving;

static const Field moving_fields[] = {
    FIELD_COMPONENT(Moving, loss, &loss_kind, REQUIRED, "the loss inside"),
    FIELD_FLOAT(Moving, start_weight, 1, "its factor until `start`"),
    FIELD_FLOAT(Moving, end_weight, 1, "its factor from `end` on"),
    FIELD_FLOAT(Moving, start, 0, "epochs or steps before the factor moves", .min = 0),
    FIELD_FLOAT(Moving, end, null, "epochs or steps before it rests; null is the run's last step",
                .above = 0, .unset = NAN),
    FIELD_CHOICE(Moving, interval, "epoch", "what `start` and `end` count", WORDS("epoch", "step")),
    FIELD_CHOICE(Moving, curve, "linear", "how it moves", WORDS("linear", "cosine", "exponential")),
    FIELD_BOOL(Moving, balance, false, "also divide each term inside by its running magnitude"),
    FIELD_FLOAT(Moving, momentum, 0.01, "a step's share in that magnitude", .above = 0, .max = 1),
    {0},
};

static bool check_moving(const Instance *instance, Error *error) {
    static const char *const of_schedule[] = {"start", "end", "interval", "curve"};
    const Moving *moving = instance->self;
    bool needs_schedule = !moving->balance;
    for (int i = 0; i < COUNT_OF(of_schedule); i++)
        needs_schedule |= instance_has(instance, of_schedule[i]);
    if (needs_schedule && moving->start_weight == moving->end_weight) {
        instance_fail(instance, NULL, error, "start_weight and end_weight are both %g",
                      moving->end_weight);
        return error_hint(error, "make them differ, or set balance: true with no schedule");
    }
    if (!moving->balance && instance_has(instance, "momentum"))
        return instance_fail(instance, "momentum", error, "does nothing without balance: true");
    if (moving->end <= moving->start)
        return instance_fail(instance, "end", error, "must lie after start, %g", moving->start);
    if (moving->curve == CURVE_EXPONENTIAL && moving->start_weight * moving->end_weight <= 0)
        return instance_fail(instance, "curve", error, "an exponential cannot reach or cross 0");
    return true;
}

static void add_moving(Arena *arena, LossTerm term, LossTermList *terms) {
    const Moving *moving = term.loss->self;
    add_curve(arena, &term,
              (WeightCurve){moving->curve, moving->interval, moving->start, moving->end,
                            moving->start_weight, moving->end_weight});
    if (moving->balance) term.balance_momentum = moving->momentum;
    term.loss = moving->loss;
    loss_add_terms(arena, term, terms);
}

const LossType moving_weighted_loss = {
    COMPONENT("moving_weighted", Moving, moving_fields,
              "a loss whose weight follows a schedule, or its own running magnitude",
              .check = check_moving),
    .add_terms = add_moving,
};

typedef struct {
    const Instance *loss;
    const char *mask_key;
    bool invert;
} Masked;

static const Field masked_fields[] = {
    FIELD_COMPONENT(Masked, loss, &loss_kind, REQUIRED, "the loss inside"),
    FIELD_STRING(Masked, mask_key, "mask", "where the mask is read; 0 or NaN leaves an item out"),
    FIELD_BOOL(Masked, invert, false, "count the items whose mask is 0 instead"),
    {0},
};

static bool check_masked(const Instance *instance, Error *error) {
    const Masked *masked = instance->self;
    Arena *arena = arena_new();
    LossTermList terms = loss_terms(arena, masked->loss);
    bool twice = false;
    for (int i = 0; i < terms.count; i++)
        twice |= terms.items[i].mask_key != NULL;
    arena_free(arena);
    return !twice ||
           instance_fail(instance, "loss", error, "is masked already; a term takes one mask");
}

static void add_masked(Arena *arena, LossTerm term, LossTermList *terms) {
    const Masked *masked = term.loss->self;
    term.mask_key = masked->mask_key;
    term.mask_inverted = masked->invert;
    term.loss = masked->loss;
    loss_add_terms(arena, term, terms);
}

const LossType masked_loss = {
    COMPONENT("masked", Masked, masked_fields, "a loss over the items that a mask picks",
              .check = check_masked),
    .add_terms = add_masked,
};
