// A loss that is written as a formula. The formula's form says whether a batch can run in pieces.
#include "core/losses/loss.h"
#include "core/nn/formula/formula_graph.h"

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
    term->ignore_index = INT32_MIN;
    arena_free(arena);
}

static bool check(const Instance *instance, Error *error) {
    if (!formula_check(instance, error)) return false;
    Arena *arena = arena_new();
    bool reduces = form_of(formula_of(arena, instance->self)) != FORM_ITEMS;
    arena_free(arena);
    return !reduces || !instance_has(instance, "reduction") ||
           instance_fail(instance, "reduction", error,
                         "would do nothing, since the formula gives one number");
}

// A lone mean or sum is left to the term, so that a mask applies inside it.
static Tensor items(const LossTerm *term, const Container *container) {
    Graph *graph = container->graph;
    const Formula *formula = formula_of(graph->arena, term->loss->self);
    Form form = form_of(formula);
    if ((form == FORM_MEANS || form == FORM_SUMS) && formula_is_total(formula))
        formula = formula->parts.items[0];
    FormulaKeys keys = {container, term->pred_key, term->target_key};
    FormulaBuilder builder = {graph, formula_read_container, .context = &keys};
    Quantity result = formula_build(&builder, formula);
    Tensor value = k_float(result.value);
    if (result.has_batch) return value;
    if (term->mask_key)
        return graph_fail(graph, "cannot be masked, since its formula gives one number");
    int64_t samples = k_dim(container_first_input(container), 0);
    double shares = (double)shape_count(value->shape) * (double)(form == FORM_SUMS ? samples : 1);
    return k_broadcast(k_mul_scalar(k_sum_all(value), 1 / shares), SHAPE(samples));
}

const LossType expression_loss = {
    COMPONENT("expression", FormulaFields, formula_fields,
              "a formula of pred, target and any other key", .main_field = "formula",
              .check = check),
    .items = items,
    .describe = describe,
};
