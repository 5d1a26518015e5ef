// A loss that is written as a formula. The formula's form says whether a batch can run in pieces.
#include "core/base/log.h"
#include "core/losses/loss.h"
#include "core/nn/formula/formula_graph.h"

typedef struct {
    FormulaFields fields;
    int64_t ignore_index;
    int data_units;
} ExpressionLoss;

enum { NOT_SAID = -1 };

static const Field fields[] = {
    FIELD_INCLUDE(ExpressionLoss, fields, formula_fields),
    FIELD_INT(ExpressionLoss, ignore_index, -100, "a label that counts in no mean or sum",
              .min = INT32_MIN, .max = INT32_MAX),
    FIELD_BOOL(ExpressionLoss, data_units, null,
               "whether pred and target have a table's own units; else they are standardised",
               .unset = NOT_SAID),
    {0},
};

typedef enum {
    FORM_CONSTANT, // the same for any batch
    FORM_ITEMS,    // each sample has values of its own
    FORM_MEANS,    // a weighted sum of means of those
    FORM_SUMS,     // or of their sums
    FORM_POOLED,   // anything else
} Form;

static Form join_pointwise(Form a, Form b) {
    return a > FORM_ITEMS || b > FORM_ITEMS ? FORM_POOLED : a > b ? a : b;
}

static Form join(Form a, const char *symbol, Form b) {
    bool adds = str_equal(symbol, "+") || str_equal(symbol, "-");
    if (adds && a == b) return a;
    if (adds && (a == FORM_CONSTANT ? b : b == FORM_CONSTANT ? a : FORM_POOLED) == FORM_MEANS)
        return FORM_MEANS;
    if (str_equal(symbol, "*") && a == FORM_CONSTANT) return b;
    if ((str_equal(symbol, "*") || str_equal(symbol, "/")) && b == FORM_CONSTANT) return a;
    return join_pointwise(a, b);
}

static Form form_of_name(const Formula *name) {
    bool is_fixed = name->value || str_starts_with(name->name, "model/") ||
                    str_equal(name->name, "...") || str_equal(name->name, "step") ||
                    str_equal(name->name, "epoch");
    return is_fixed ? FORM_CONSTANT : FORM_ITEMS;
}

static Form form_of(const Formula *formula) {
    if (formula->type == FORMULA_NAME) return form_of_name(formula);
    if (formula->type == FORMULA_SIGN) return form_of(formula->parts.items[0]);
    Form form = FORM_CONSTANT;
    for (int i = 0; i < formula->parts.count; i++) {
        const Formula *part = formula->parts.items[i];
        form = formula->type != FORMULA_SERIES ? join_pointwise(form, form_of(part))
               : i                             ? join(form, part->symbol, form_of(part))
                                               : form_of(part);
    }
    if (form != FORM_ITEMS) return form;
    const char *function = formula_function(formula);
    if (formula_is_total(formula) && str_equal(function, "mean")) return FORM_MEANS;
    if (formula_is_total(formula) && str_equal(function, "sum")) return FORM_SUMS;
    if (formula_joins_samples(formula)) return FORM_POOLED;
    return str_equal(function, "size") ? FORM_CONSTANT : FORM_ITEMS;
}

static bool takes_labels(const Formula *formula) {
    const char *function = formula_function(formula);
    bool wants_them = str_equal(function, "cross_entropy") || str_equal(function, "one_hot");
    for (int i = 0; i < formula->parts.count; i++) {
        const Formula *part = formula->parts.items[i];
        if (takes_labels(part) ||
            (wants_them && part->type == FORMULA_NAME && str_equal(part->name, "target")))
            return true;
    }
    return false;
}

static void describe(const void *self, LossTerm *term) {
    Arena *arena = arena_new();
    const Formula *formula = formula_of(arena, self);
    Form form = form_of(formula);
    if (form != FORM_ITEMS) {
        term->averaged = form != FORM_SUMS;
        term->by_sample = false;
    }
    term->pools_samples = form == FORM_POOLED;
    term->has_labels = takes_labels(formula);
    term->ignore_index = ((const ExpressionLoss *)self)->ignore_index;
    arena_free(arena);
}

static bool check(const Instance *instance, Error *error) {
    if (!formula_check(instance, error)) return false;
    Arena *arena = arena_new();
    const Formula *formula = formula_of(arena, instance->self);
    if (instance_has(instance, "reduction") && form_of(formula) != FORM_ITEMS)
        instance_fail(instance, "reduction", error,
                      "would do nothing, since the formula gives one number");
    if (instance_has(instance, "ignore_index") && !takes_labels(formula))
        instance_fail(instance, "ignore_index", error,
                      "would do nothing, since the formula takes no labels");
    arena_free(arena);
    return !failed(error);
}

typedef struct {
    FormulaKeys keys;
    const LossTerm *term;
    Tensor mask;
} Reader;

// Ignored labels do not bear on items that have been reduced past them; a mask that is asked for
// must fit.
static Tensor reduce(const Reader *reader, Quantity items, bool averages) {
    Tensor x = k_float(items.value), zero = k_scalar(x->graph, 0), mask = reader->mask;
    Tensor count = k_scalar(x->graph, (double)shape_count(x->shape));
    if (mask && items.has_batch && (reader->term->mask_key || x->shape.rank >= mask->shape.rank)) {
        mask = k_broadcast(loss_fit_mask(mask, x), x->shape);
        x = k_where(mask, x, zero);
        count = k_maximum(k_sum_all(mask), k_scalar(x->graph, 1));
    }
    return averages ? k_div(k_sum_all(x), count) : k_sum_all(x);
}

static Tensor masked_total(FormulaBuilder *builder, const Formula *call) {
    const char *function = formula_function(call);
    if (!str_equal(function, "mean") && !str_equal(function, "sum"))
        return formula_call(builder, call).value;
    return reduce(builder->context, formula_build(builder, call->parts.items[0]),
                  str_equal(function, "mean"));
}

static bool is_pred_or_target(const Formula *formula) {
    return formula->type == FORMULA_NAME &&
           (str_equal(formula->name, "pred") || str_equal(formula->name, "target"));
}

// Whether other units would do more than scale it: it reads pred or target other than by their
// difference, or has a constant that is no factor or exponent, as a tolerance is.
static bool depends_on_units(const Formula *formula) {
    Formula *const *parts = formula->parts.items;
    const char *symbol = formula->type == FORMULA_SERIES ? parts[1]->symbol : "";
    if (str_equal(symbol, "-") && formula->parts.count == 2 && is_pred_or_target(parts[0]) &&
        is_pred_or_target(parts[1]))
        return false;
    bool multiplies = *symbol == '*' || *symbol == '/';
    for (int i = 0; i < formula->parts.count; i++)
        if (form_of(parts[i]) == FORM_CONSTANT ? !multiplies : depends_on_units(parts[i]))
            return true;
    return is_pred_or_target(formula);
}

static bool wants_data_units(const LossTerm *term, const Container *container) {
    int wanted = ((const ExpressionLoss *)term->loss->self)->data_units;
    bool is_standardized = container->unit_scale.data && str_equal(term->target_key, "target");
    if (wanted == NOT_SAID && is_standardized &&
        depends_on_units(formula_of(container->graph->arena, term->loss->self)))
        log_warning("the formula's pred and target are standardised, so 0 is their mean and 1 "
                    "their deviation; "
                    "set %s.data_units to true for the file's units, or to false to keep them",
                    term->loss->path);
    if (wanted == true && !is_standardized)
        graph_fail(container->graph,
                   "data_units would do nothing, since its target is no table's column of numbers");
    return wanted == true;
}

static Tensor value(const LossTerm *term, const Container *container, Tensor mask) {
    Graph *graph = container->graph;
    Reader reader = {
        {container, term->pred_key, term->target_key, wants_data_units(term, container)},
        term,
        mask};
    FormulaBuilder builder = {graph, formula_read_container, masked_total, &reader};
    const Formula *formula = formula_of(graph->arena, term->loss->self);
    formula_warn_of_estimates(&reader.keys, formula);
    Quantity result = formula_build(&builder, formula);
    return reduce(&reader, result, term->averaged && !term->by_sample);
}

const LossType expression_loss = {
    COMPONENT("expression", ExpressionLoss, fields, "a formula of pred, target and any other key",
              .main_field = "formula", .check = check),
    .value = value,
    .describe = describe,
};
