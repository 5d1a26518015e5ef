// Computes a formula on values.
#include "core/config/arithmetic.h"

#include "core/config/formula.h"
#include "core/config/operators.h"
#include "core/config/python.h"

typedef struct {
    Arena *arena;
    const char *text;
    int *work;
    Error *error;
} Calculator;

static const Operand abandoned = {.fault = "it cannot be computed"};

static Operand compute(Calculator *self, const Formula *formula);

static Operand counted(Calculator *self, Operand x) {
    if (x.fault || (*self->work += (int)value_count(x.value)) <= VALUE_MAX_COUNT) return x;
    fail(self->error, ERROR_CONFIG,
         "the config's expressions go through more than the limit of %d values", VALUE_MAX_COUNT);
    return abandoned;
}

static Operand apply(Calculator *self, const char *symbol, Operand a, Operand b) {
    return counted(self, operator_apply(self->arena, symbol, counted(self, a), counted(self, b)));
}

static Operand refuse(Calculator *self, const char *what) {
    fail(self->error, ERROR_CONFIG, "%.60s has no meaning in `%.200s`", what, self->text);
    return abandoned;
}

static bool has_truth(Operand x, bool truth) {
    return !x.fault && python_truth(x.value) == truth;
}

static Operand compute_items(Calculator *self, const Formula *formula) {
    Value *list = value_new(self->arena, VALUE_LIST, (Origin){0});
    Operand result = {list};
    for (int i = 0; i < formula->parts.count; i++) {
        const Formula *part = formula->parts.items[i];
        Operand item = part->keyword ? refuse(self, "a named argument") : compute(self, part);
        if (!item.fault) value_append(self->arena, list, (Value *)item.value);
        if (item.fault && !result.fault) result = item;
    }
    return result;
}

static Operand compute_call(Calculator *self, const Formula *call) {
    const char *name = call->name;
    if (str_starts_with(name, "math.") && !str_equal(name, "math.pow")) name += strlen("math.");
    StringList functions = operator_functions(self->arena);
    if (strings_contain(functions, name))
        return operator_call(self->arena, name, counted(self, compute_items(self, call)));
    fail(self->error, ERROR_CONFIG, "there is no function named %.60s", call->name);
    hint_nearest(self->error, name, functions);
    return abandoned;
}

// `and` and `or` give the first operand whose truth decides, or else the last.
static Operand combine(Calculator *self, Operand left, const Formula *part) {
    const char *symbol = part->symbol;
    if (str_equal(symbol, "@")) return refuse(self, symbol);
    if (str_equal(symbol, "["))
        return part->parts.count == 1
                   ? apply(self, symbol, left, compute(self, part->parts.items[0]))
                   : refuse(self, "anything but one index");
    Operand right = compute(self, part);
    bool is_and = str_equal(symbol, "and");
    if (is_and || str_equal(symbol, "or")) return has_truth(left, is_and) ? right : left;
    return apply(self, symbol, left, right);
}

static Operand compute_from_first(Calculator *self, const Formula *formula, Operand x) {
    Formula *const *parts = formula->parts.items;
    Operand result = x;
    for (int i = 1; i < formula->parts.count && formula->type == FORMULA_SERIES; i++)
        result = combine(self, result, parts[i]);
    for (int i = 1; i < formula->parts.count && formula->type == FORMULA_COMPARISON; i++) {
        Operand right = compute(self, parts[i]);
        if (i == 1 || has_truth(result, true)) result = apply(self, parts[i]->symbol, x, right);
        x = right;
    }
    if (formula->type == FORMULA_CONDITIONAL) {
        Operand condition = compute(self, parts[1]), no = compute(self, parts[2]);
        return condition.fault ? condition : python_truth(condition.value) ? x : no;
    }
    if (!formula->value || x.fault) return result;
    if (formula->type == FORMULA_TRUTH)
        return (Operand){
            value_bool(self->arena, has_truth(x, formula->value->boolean), (Origin){0})};
    if (x.value->type == VALUE_LIST) return (Operand){.fault = "a list has no sign"};
    return apply(self, "*", (Operand){formula->value}, x);
}

static Operand compute(Calculator *self, const Formula *formula) {
    if (failed(self->error)) return abandoned;
    switch (formula->type) {
    case FORMULA_VALUE: return (Operand){formula->value};
    case FORMULA_LIST: return compute_items(self, formula);
    case FORMULA_SLICE: return refuse(self, "a slice");
    case FORMULA_CALL: return compute_call(self, formula);
    case FORMULA_NAME:
        if (formula->value) return (Operand){formula->value};
        refuse(self, formula->name);
        error_hint(self->error, "a key is written ${%.60s}, and text needs quotes", formula->name);
        return abandoned;
    default: return compute_from_first(self, formula, compute(self, formula->parts.items[0]));
    }
}

// What is computed on the way may be far larger than the result, and is not kept.
static Value *kept(Arena *arena, const Value *value) {
    Value *copy = value_copy_bare(arena, value);
    copy->text = value->text ? str_copy(arena, value->text) : NULL;
    for (int i = 0; i < value->children.count; i++)
        value_append(arena, copy, kept(arena, value->children.items[i]));
    return copy;
}

Value *arithmetic_evaluate(Arena *arena, const char *text, int *work, Error *error) {
    Calculator calculator = {arena_new(), text, work, error};
    const Formula *formula = formula_parse(calculator.arena, text, NULL, error);
    Operand result = formula ? compute(&calculator, formula) : abandoned;
    Value *value = NULL;
    if (!result.value || failed(error))
        fail(error, ERROR_CONFIG, "%s in `%.200s`", result.fault ? result.fault : "", text);
    else if (value_count(result.value) > VALUE_MAX_KEYS + 1)
        fail(error, ERROR_CONFIG, "a list grows past the limit of %d values", VALUE_MAX_KEYS);
    else
        value = kept(arena, result.value);
    arena_free(calculator.arena);
    return value;
}
