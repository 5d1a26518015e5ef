// The functions of Hydra's override grammar.
#include "core/base/random.h"
#include "core/config/domain.h"
#include "core/config/python.h"

#include <math.h>
#include <strings.h>

enum { MOST_NAMES = 3 };

typedef struct Function Function;

typedef struct {
    Arena *arena;
    const Function *function;
    LIST(Domain) positional;
    Domain named[MOST_NAMES]; // in the order of the function's names; zeroed if it is not given
    int unnamed;              // how many of those were given by position; a name may come again
    Origin origin;
    Error *error;
} Call;

struct Function {
    const char *name, *usage;
    bool (*run)(Call *call, Domain *result);
    const char *names[MOST_NAMES];
    bool is_variadic; // else positional arguments stand for the named ones
    ValueType type;   // of a cast
};

static bool misused(const Call *call) {
    fail_at(call->error, call->origin, "%s cannot take these arguments", call->function->name);
    return error_hint(call->error, "write %s", call->function->usage);
}

static Value *list_of(const Call *call, Value *const *items, int count) {
    Value *list = value_new(call->arena, VALUE_LIST, call->origin);
    for (int i = 0; i < count; i++)
        value_append(call->arena, list, items[i]);
    return list;
}

static bool choice(Call *call, Domain *result) {
    if (call->positional.count == 1 && call->positional.items[0].type == DOMAIN_CHOICE) {
        *result = call->positional.items[0];
        return true;
    }
    *result = (Domain){DOMAIN_CHOICE, list_of(call, NULL, 0)};
    for (int i = 0; i < call->positional.count; i++) {
        if (call->positional.items[i].type != DOMAIN_ONE) return misused(call);
        value_append(call->arena, result->value, call->positional.items[i].value);
    }
    return call->positional.count || misused(call);
}

// What a function works on: one of its first `names` named arguments, its one positional argument,
// or the choice among several.
static bool take_subject(Call *call, int names, Domain *subject) {
    for (int i = 0; i < names; i++) {
        Domain named = call->named[i];
        if (!named.value) continue;
        const char *name = call->function->names[i];
        bool is_list = named.type == DOMAIN_ONE && named.value->type == VALUE_LIST;
        if (str_equal(name, "sweep") ? named.type == DOMAIN_ONE
                                     : str_equal(name, "list") && !is_list)
            return misused(call);
        PUSH(call->arena, &call->positional, named);
    }
    if (call->positional.count != 1) return choice(call, subject);
    *subject = call->positional.items[0];
    return true;
}

static Value *cast_scalar(const Call *call, const Value *value) {
    ValueType type = call->function->type;
    if (value->type == VALUE_NULL && type != VALUE_BOOL) return NULL;
    if (type == VALUE_STRING) {
        Text text = {.arena = call->arena};
        if (value->type == VALUE_BOOL)
            text_append(&text, value->boolean ? "true" : "false");
        else
            python_write(&text, value);
        return value_string(call->arena, text_string(&text), value->origin);
    }
    if (type != VALUE_BOOL) return python_cast(call->arena, type, value);
    if (value->type != VALUE_STRING)
        return value_bool(call->arena, python_truth(value), value->origin);
    bool is_true = strcasecmp(value->text, "true") == 0;
    return is_true || strcasecmp(value->text, "false") == 0
               ? value_bool(call->arena, is_true, value->origin)
               : NULL;
}

static bool cast_tree(const Call *call, Value *value) {
    for (int i = 0; i < value->children.count; i++)
        if (!cast_tree(call, value->children.items[i])) return false;
    if (value_is_container(value)) return true;
    const Value *result = cast_scalar(call, value);
    if (!result)
        return fail_at(call->error, call->origin, "cannot cast %s to %s",
                       value_describe(value).text, call->function->name);
    value_assign(value, result);
    return true;
}

static bool check_step(const Call *call, const Domain *domain) {
    return domain->type != DOMAIN_RANGE || domain->value->children.items[2]->number != 0 ||
           fail_at(call->error, call->origin, "the step of a range cannot be 0");
}

static bool cast(Call *call, Domain *result) {
    if (!take_subject(call, 1, result)) return false;
    bool to_number = call->function->type == VALUE_INT || call->function->type == VALUE_FLOAT;
    if (result->type == DOMAIN_GLOB || (result->type > DOMAIN_CHOICE && !to_number))
        return misused(call);
    result->shuffled = false; // as in Hydra
    return cast_tree(call, result->value) && check_step(call, result);
}

static bool numbers(const Call *call, DomainType type, Value *const *items, int count,
                    Domain *result) {
    *result = (Domain){type, list_of(call, NULL, 0)};
    for (int i = 0; i < count; i++) {
        const Value *item = items[i] ? python_number(call->arena, items[i]) : NULL;
        if (!value_is_number(item) || !isfinite(item->number)) return misused(call);
        value_append(call->arena, result->value, value_copy(call->arena, item));
    }
    return check_step(call, result);
}

static bool range(Call *call, Domain *result) {
    Value *start = call->named[0].value, *stop = call->named[1].value, *step = call->named[2].value;
    if (value_is_null(stop)) {
        stop = start;
        start = value_int(call->arena, 0, call->origin);
    }
    if (!step) step = value_int(call->arena, 1, call->origin);
    return numbers(call, DOMAIN_RANGE, (Value *[]){start, stop, step}, 3, result);
}

static bool interval(Call *call, Domain *result) {
    Value *ends[] = {call->named[0].value, call->named[1].value};
    return numbers(call, DOMAIN_INTERVAL, ends, 2, result) && cast_tree(call, result->value);
}

static bool glob(Call *call, Domain *result) {
    *result = (Domain){DOMAIN_GLOB, list_of(call, NULL, 0)};
    for (int i = 0; i < 2; i++) {
        Value *patterns = call->named[i].value;
        if (!value_is(patterns, VALUE_LIST))
            patterns = list_of(call, &patterns, i == 0 || !value_is_null(patterns));
        for (int j = 0; j < patterns->children.count; j++)
            if (!value_is(patterns->children.items[j], VALUE_STRING)) return misused(call);
        value_append(call->arena, result->value, patterns);
    }
    return true;
}

static bool tag(Call *call, Domain *result) {
    if (call->named[0].value) PUSH(call->arena, &call->positional, call->named[0]);
    int tags = call->positional.count - 1;
    if (tags < 0) return misused(call);
    *result = call->positional.items[tags];
    result->logarithmic = false;
    for (int i = 0; i < tags; i++) {
        if (!value_is(call->positional.items[i].value, VALUE_STRING)) return misused(call);
        const char *name = call->positional.items[i].value->text;
        result->logarithmic |= str_equal(name, "log");
        if (!str_equal(name, "log")) result->other_tag = name;
    }
    return (result->type != DOMAIN_ONE && result->type != DOMAIN_GLOB) || misused(call);
}

// A list's order is a function of the override's text, so a command always means one config.
static bool shuffle(Call *call, Domain *result) {
    if (!take_subject(call, 2, result)) return false;
    result->shuffled = result->type != DOMAIN_ONE;
    if (result->shuffled) return result->type <= DOMAIN_RANGE || misused(call);
    ValueList items = result->value->children;
    bool is_list = result->value->type == VALUE_LIST;
    result->value = list_of(call, &result->value, !is_list);
    uint64_t key = str_hash(call->origin.source ? call->origin.source->text : "");
    for (int i = 0; is_list && i < items.count; i++)
        value_append(call->arena, result->value, items.items[random_permute(key, i, items.count)]);
    return true;
}

// By insertion, which keeps equal values in their order.
static bool sort_values(const Call *call, ValueList values, int direction) {
    for (int i = 1; i < values.count; i++) {
        for (int j = i, order; j > 0; j--) {
            Value *before = values.items[j - 1], *after = values.items[j];
            if (!python_compare(before, after, &order))
                return fail_at(call->error, call->origin, "sort cannot compare %s with %s",
                               value_describe(before).text, value_describe(after).text);
            if (order * direction <= 0) break;
            values.items[j - 1] = after;
            values.items[j] = before;
        }
    }
    return true;
}

// a + times * b
static Value *shifted(const Call *call, const Value *a, int times, const Value *b) {
    int64_t term, sum;
    if (a->type == VALUE_INT && b->type == VALUE_INT &&
        !__builtin_mul_overflow(b->integer, times, &term) &&
        !__builtin_add_overflow(a->integer, term, &sum))
        return value_int(call->arena, sum, call->origin);
    return value_float(call->arena, a->number + times * b->number, call->origin);
}

// Hydra's rule: the values change if the step does not divide the distance.
static bool turn_range(const Call *call, int direction, Domain *range) {
    Value *const *parts = range->value->children.items;
    if ((parts[0]->number - parts[1]->number) * direction <= 0) return true;
    int times = parts[2]->number < 0 ? -direction : direction;
    Value *turned[] = {shifted(call, parts[1], times, parts[2]),
                       shifted(call, parts[0], times, parts[2]),
                       shifted(call, parts[2], -2, parts[2])};
    bool shuffled = range->shuffled;
    if (!numbers(call, DOMAIN_RANGE, turned, 3, range)) return false;
    range->shuffled = shuffled;
    return true;
}

static bool sort(Call *call, Domain *result) {
    const Value *reverse = call->named[2].value;
    if (!take_subject(call, 2, result)) return false;
    if (result->type > DOMAIN_RANGE || (reverse && reverse->type != VALUE_BOOL))
        return misused(call);
    int direction = reverse && reverse->boolean ? -1 : 1;
    if (result->type == DOMAIN_RANGE) return turn_range(call, direction, result);
    return result->value->type != VALUE_LIST ||
           sort_values(call, result->value->children, direction);
}

static const Function functions[] = {
    {"int", "int(VALUE), with a value, a list or a sweep", cast, {"value"}, true, VALUE_INT},
    {"float", "float(VALUE), with a value, a list or a sweep", cast, {"value"}, true, VALUE_FLOAT},
    {"str", "str(VALUE), with a value, a list or a choice", cast, {"value"}, true, VALUE_STRING},
    {"bool", "bool(VALUE), with a value, a list or a choice", cast, {"value"}, true, VALUE_BOOL},
    {"choice", "choice(A,B,...), with no sweep among them", choice, {0}, true},
    {"range", "range(STOP) or range(START,STOP,STEP)", range, {"start", "stop", "step"}},
    {"interval", "interval(START,END)", interval, {"start", "end"}, false, VALUE_FLOAT},
    {"glob", "glob(PATTERN) or glob([A,B],exclude=C)", glob, {"include", "exclude"}},
    {"tag", "tag(log,interval(START,END))", tag, {"sweep"}, true},
    {"shuffle", "shuffle(A,B,...), or give it a list or range", shuffle, {"sweep", "list"}, true},
    {"sort",
     "sort(A,B,...,reverse=true), or give it a list or range",
     sort,
     {"sweep", "list", "reverse"},
     true},
};

// What `A,B` is a call of.
static const Function comma_list = {"a list of values", "A,B,..., with no sweep among them", choice,
                                    .is_variadic = true};

static const Function *find_function(const char *name) {
    for (int i = 0; i < COUNT_OF(functions); i++)
        if (str_equal(functions[i].name, name)) return &functions[i];
    return NULL;
}

bool domain_has_function(const char *name) {
    return find_function(name);
}

// `slot` is the index of a positional argument, or negative.
static bool bind(Call *call, const Value *name, int slot, Domain argument) {
    const Function *function = call->function;
    // Hydra drops an argument's quotes, so choice('1','2') sweeps over numbers, unlike '1','2'.
    if (function != &comma_list) argument.value->quote = 0;
    if (!name && slot < 0) return misused(call);
    if (!name && function->is_variadic) {
        PUSH(call->arena, &call->positional, argument);
        return true;
    }
    for (int i = 0; i < MOST_NAMES && function->names[i]; i++) {
        if (name ? !str_equal(function->names[i], name->text) : i != slot) continue;
        if (i < call->unnamed || (!function->is_variadic && argument.type != DOMAIN_ONE)) break;
        call->named[i] = argument;
        call->unnamed += !name;
        return true;
    }
    return misused(call);
}

static bool evaluate_call(Call *call, const Expression *expression, Domain *result) {
    const char *name = expression->name ? expression->name->scalar->text : NULL;
    call->function = name ? find_function(name) : &comma_list;
    if (!call->function) {
        StringList known = {0};
        for (int i = 0; i < COUNT_OF(functions); i++)
            PUSH(call->arena, &known, functions[i].name);
        fail_at(call->error, call->origin, "there is no function named %s", name);
        return hint_nearest(call->error, name, known);
    }
    bool after_name = false;
    for (int i = 0; i < expression->parts.count; i++) {
        const Expression *part = expression->parts.items[i];
        Domain argument;
        if (!domain_evaluate(call->arena, part, call->origin, &argument, call->error) ||
            !bind(call, part->key, after_name ? -1 : i, argument))
            return false;
        after_name |= part->key != NULL;
    }
    return call->function->run(call, result);
}

bool domain_evaluate(Arena *arena, const Expression *expression, Origin origin, Domain *domain,
                     Error *error) {
    *domain = (Domain){DOMAIN_ONE, expression->scalar};
    if (expression->type == EXPRESSION_SCALAR) return true;
    if (expression->type == EXPRESSION_CALL)
        return evaluate_call(&(Call){arena, .origin = origin, .error = error}, expression, domain);
    domain->value =
        value_new(arena, expression->type == EXPRESSION_MAP ? VALUE_MAP : VALUE_LIST, origin);
    for (int i = 0; i < expression->parts.count; i++) {
        Domain child;
        if (!domain_evaluate(arena, expression->parts.items[i], origin, &child, error))
            return false;
        if (child.type != DOMAIN_ONE) {
            fail_at(error, origin, "a sweep cannot lie inside a list or mapping");
            return error_hint(error, "sweep over whole ones, as in [1,2],[3,4], or over KEY.0");
        }
        expression_place(arena, domain->value, expression->parts.items[i], child.value);
    }
    return true;
}
