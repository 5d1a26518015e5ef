// Walks a formula's tree: names, indices and conditions.
#include "core/nn/formula/formula_graph.h"

#include "core/base/log.h"

#include <ctype.h>

const Field formula_fields[] = {
    FIELD_STRING(FormulaFields, formula, REQUIRED, "in Python's syntax, with PyTorch's functions"),
    {0},
};

static size_t word_length(const char *text) {
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '.')
        length++;
    return length;
}

static bool is_one_of(const char *word, size_t length, const char *const *words) {
    for (; *words; words++)
        if (strlen(*words) == length && strncmp(word, *words, length) == 0) return true;
    return false;
}

// A slash belongs to a key where it follows one's first word, with no blanks. Before a number, a
// call or a name that is a tensor by itself, it divides.
static size_t rest_of_key(const char *name, const char *rest) {
    static const char *const heads[] = {"input",          "target",  "pred", "model",
                                        "post_processed", "rollout", NULL};
    static const char *const tensors[] = {"x", "input", "target", "pred", NULL};
    if (*rest != '/' || !is_one_of(name, strlen(name), heads)) return 0;
    size_t length = word_length(rest + 1);
    bool is_path = str_equal(name, "model") || str_equal(name, "post_processed");
    bool divides =
        !length || rest[1 + length] == '(' ||
        (!is_path && (strchr("0123456789.", rest[1]) || is_one_of(rest + 1, length, tensors)));
    return divides ? 0 : 1 + length;
}

static bool check_calls(Arena *arena, const Formula *formula, Error *error) {
    if (formula->type == FORMULA_CALL && !formula_check_call(arena, formula, error)) return false;
    for (int i = 0; i < formula->parts.count; i++)
        if (!check_calls(arena, formula->parts.items[i], error)) return false;
    return true;
}

bool formula_check(const Instance *instance, Error *error) {
    Arena *arena = arena_new();
    Error *inner = NEW(arena, Error);
    const char *text = ((const FormulaFields *)instance->self)->formula;
    const Formula *formula = formula_parse(arena, text, rest_of_key, inner);
    if (!formula || !check_calls(arena, formula, inner)) {
        instance_fail(instance, "formula", error, "%s", inner->message);
        error_hint(error, "%s", inner->hint);
    }
    arena_free(arena);
    return !failed(error);
}

const Formula *formula_of(Arena *arena, const FormulaFields *fields) {
    return formula_parse(arena, fields->formula, rest_of_key, &(Error){0});
}

bool formula_number(const Formula *formula, double *number) {
    if (formula->type == FORMULA_SIGN) {
        bool is_number = formula_number(formula->parts.items[0], number);
        *number *= formula->value->number;
        return is_number;
    }
    bool is_bool = value_is(formula->value, VALUE_BOOL);
    if (formula->parts.count || (!is_bool && !value_is_number(formula->value))) return false;
    *number = is_bool ? formula->value->boolean : formula->value->number;
    return true;
}

static Tensor read_compared(const FormulaKeys *keys, const char *key) {
    Tensor x = container_get(keys->container, key);
    return keys->in_data_units && str_equal(keys->target_key, "target")
               ? container_in_data_units(keys->container, key, x)
               : x;
}

Tensor formula_read_container(FormulaBuilder *builder, const char *key, bool required) {
    const FormulaKeys *keys = builder->context;
    if (str_equal(key, "pred")) return read_compared(keys, keys->pred_key);
    if (str_equal(key, "target")) return read_compared(keys, keys->target_key);
    Tensor value = container_find(keys->container, key);
    if (!value)
        value = container_find(keys->container, str_format(builder->graph->arena, "pred/%s", key));
    return value || !required ? value : container_get(keys->container, key);
}

// The name that a formula only negates, indexes or scales; else NULL. With a shift, a sigmoid may
// well be a soft threshold of probabilities.
static const char *scaled_name(const Formula *formula) {
    if (formula->type == FORMULA_NAME) return formula->name;
    if (formula->type != FORMULA_SIGN && formula->type != FORMULA_SERIES) return NULL;
    const char *name = NULL;
    for (int i = 0; i < formula->parts.count; i++) {
        const Formula *part = formula->parts.items[i];
        if (i && !strings_contain((StringList){(const char *[]){"*", "/", "["}, 3}, part->symbol))
            return NULL;
        if (!name) name = scaled_name(part);
    }
    return name;
}

void formula_warn_of_estimates(const FormulaKeys *keys, const Formula *formula) {
    static const char *take_logits[] = {"sigmoid", "softmax", "log_softmax", "cross_entropy"};
    for (int i = 0; i < formula->parts.count; i++)
        formula_warn_of_estimates(keys, formula->parts.items[i]);
    const char *function = formula_function(formula);
    if (!strings_contain((StringList){take_logits, COUNT_OF(take_logits)}, function)) return;
    const char *name = scaled_name(formula->parts.items[0]);
    if (!name) return;
    const char *key = str_equal(name, "pred") ? keys->pred_key : name;
    if (!container_entry(keys->container, key))
        key = str_format(keys->container->graph->arena, "pred/%s", key);
    const char *logits_key = container_scores(keys->container, key).logits_key;
    if (logits_key)
        log_warning("a formula takes the %s of `%s`, which is no logits, but the estimate made of "
                    "them; for the logits, write %s",
                    function, name, logits_key);
}

static Quantity refuse(FormulaBuilder *builder, const char *what) {
    return (Quantity){graph_fail(builder->graph, "its formula has %s", what)};
}

static Quantity build_name(FormulaBuilder *builder, const Formula *name) {
    double number = 0;
    bool is_constant = formula_number(name, &number);
    Tensor value = builder->read(builder, name->name, !is_constant);
    if (!value) return (Quantity){k_scalar(builder->graph, number)};
    return (Quantity){value, value->shape.rank && !str_starts_with(name->name, "model/")};
}

static Quantity build_list(FormulaBuilder *builder, const Formula *list) {
    Array array = array_new(builder->graph->arena, DTYPE_F32, SHAPE(list->parts.count));
    for (int i = 0; i < list->parts.count; i++) {
        double number = 0;
        if (!formula_number(list->parts.items[i], &number))
            return refuse(builder, "a list of something other than numbers");
        array_set(array, i, number);
    }
    return list->parts.count ? (Quantity){k_array(builder->graph, array)}
                             : refuse(builder, "an empty list");
}

int formula_use_axis(FormulaBuilder *builder, Quantity x, int axis) {
    if (!k_dim(x.value, axis) || failed(&builder->graph->error)) return 0;
    if (x.has_batch && axis == -x.value->shape.rank) {
        graph_fail(builder->graph, "in its formula, dim %d of %s is the batch", axis,
                   shape_text(x.value->shape).text);
        error_hint(&builder->graph->error, "write dim=0 if that is meant");
    }
    if (axis < 0) axis += x.value->shape.rank;
    builder->mixes_samples |= x.has_batch && axis == 0;
    builder->mixes_positions |= x.has_batch && axis == 1 && x.value->shape.rank > 2;
    return axis;
}

static bool is_none(const Formula *formula) {
    return value_is(formula->value, VALUE_NULL);
}

static bool is_ellipsis(const Formula *formula) {
    return formula->type == FORMULA_NAME && str_equal(formula->name, "...");
}

// Where an index points on an axis of `size`; `open` if it is left out.
static int64_t position(FormulaBuilder *builder, const Formula *index, int64_t size, int64_t open) {
    double number = 0;
    if (is_none(index)) return open;
    if (!formula_number(index, &number) || number != floor(number) || fabs(number) > INT32_MAX) {
        refuse(builder, "an index that is no whole number");
        return 0;
    }
    return (int64_t)number + (number < 0 ? size : 0);
}

static Tensor cut(FormulaBuilder *builder, Quantity x, int axis, const Formula *index) {
    int64_t size = k_dim(x.value, axis), start, end;
    if (index->type == FORMULA_SLICE) {
        if (is_none(index->parts.items[0]) && is_none(index->parts.items[1])) return x.value;
        start = max_i64(position(builder, index->parts.items[0], size, 0), 0);
        end = min_i64(position(builder, index->parts.items[1], size, size), size);
    } else {
        start = position(builder, index, size, 0);
        end = start + 1;
    }
    if (x.has_batch && axis == 0)
        return refuse(builder, "an index into the batch; begin with `:`, as in pred[:, 0]").value;
    if (start < 0 || start >= end || end > size)
        return graph_fail(builder->graph, "its formula takes nothing of axis %d of %s", axis,
                          shape_text(x.value->shape).text);
    return k_slice(x.value, formula_use_axis(builder, x, axis), start, end - start);
}

static Quantity build_index(FormulaBuilder *builder, Quantity x, const Formula *indices) {
    int axis = 0;
    for (int i = 0; i < indices->parts.count; i++) {
        const Formula *index = indices->parts.items[i];
        if (is_ellipsis(index)) {
            int later = 0;
            for (int j = i + 1; j < indices->parts.count; j++)
                later += !is_none(indices->parts.items[j]);
            axis = (int)max_i64(axis, x.value->shape.rank - later);
        } else if (is_none(index) && (axis || !x.has_batch)) {
            x.value = k_unsqueeze(x.value, axis++);
        } else {
            x.value = cut(builder, x, axis, index);
            if (index->type == FORMULA_SLICE)
                axis++;
            else
                x.value = k_squeeze(x.value, axis);
        }
    }
    return x;
}

static Quantity build_series(FormulaBuilder *builder, const Formula *series) {
    Quantity left = formula_build(builder, series->parts.items[0]), result = left;
    for (int i = 1; i < series->parts.count; i++) {
        const Formula *part = series->parts.items[i];
        if (str_equal(part->symbol, "[")) {
            left = result = build_index(builder, left, part);
            continue;
        }
        Quantity right = formula_build(builder, part),
                 both = formula_operate(part->symbol, left, right);
        bool chains = series->type == FORMULA_COMPARISON;
        result = chains && i > 1 ? formula_operate("*", result, both) : both;
        left = chains ? right : result;
    }
    return result;
}

static Quantity constant(FormulaBuilder *builder, double number) {
    return (Quantity){k_scalar(builder->graph, number)};
}

Quantity formula_build(FormulaBuilder *builder, const Formula *formula) {
    Formula *const *parts = formula->parts.items;
    double number = 0;
    if (failed(&builder->graph->error)) return (Quantity){builder->graph->poison};
    if (formula->type == FORMULA_NAME) return build_name(builder, formula);
    if (formula_number(formula, &number) && (!parts || parts[0]->type == FORMULA_VALUE))
        return constant(builder, number);
    switch (formula->type) {
    case FORMULA_LIST: return build_list(builder, formula);
    case FORMULA_SERIES:
    case FORMULA_COMPARISON: return build_series(builder, formula);
    case FORMULA_SIGN:
        return formula_operate("*", formula_build(builder, parts[0]),
                               constant(builder, formula->value->number));
    case FORMULA_TRUTH:
        return formula_operate(formula->value->boolean ? "!=" : "==",
                               formula_build(builder, parts[0]), constant(builder, 0));
    case FORMULA_CONDITIONAL: {
        Formula *arguments[] = {parts[1], parts[0], parts[2]};
        return formula_call(builder, &(Formula){FORMULA_CALL, .name = "where", {arguments, 3}});
    }
    case FORMULA_CALL:
        return builder->total && formula_is_total(formula)
                   ? (Quantity){builder->total(builder, formula)}
                   : formula_call(builder, formula);
    default: return refuse(builder, "text where a number is needed");
    }
}
