// Computes on config values.
#include "core/config/operators.h"

#include "core/config/python.h"

#include <math.h>
#include <stdlib.h>

static const Operand division_by_zero = {.fault = "division by zero"};
static const Operand overflow = {.fault = "an integer does not fit in 64 bits"};

static Operand integer(Arena *arena, int64_t x) {
    return (Operand){value_int(arena, x, (Origin){0})};
}

static Operand real(Arena *arena, double x) {
    return (Operand){value_float(arena, x, (Origin){0})};
}

static Operand integer_power(Arena *arena, int64_t base, int64_t exponent) {
    int64_t result = 1;
    for (; exponent; exponent /= 2) {
        if (exponent % 2 && __builtin_mul_overflow(result, base, &result)) return overflow;
        if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) return overflow;
    }
    return integer(arena, result);
}

static Operand apply_to_integers(Arena *arena, const char *symbol, int64_t a, int64_t b) {
    if (str_equal(symbol, "**")) return integer_power(arena, a, b);
    __int128 wide = a, result;
    if (*symbol == '/' || *symbol == '%') {
        if (!b) return division_by_zero;
        __int128 quotient = wide / b - (wide % b != 0 && (a < 0) != (b < 0));
        result = *symbol == '/' ? quotient : wide - quotient * b;
    } else {
        result = *symbol == '+' ? wide + b : *symbol == '-' ? wide - b : wide * b;
    }
    return result == (int64_t)result ? integer(arena, (int64_t)result) : overflow;
}

// A result of math.h, which says by NaN or infinity that there is none.
static Operand checked(Arena *arena, const char *name, double argument, double result) {
    if (isfinite(result) || !isfinite(argument)) return real(arena, result);
    return (Operand){.fault = str_format(arena, "%s has no finite result here", name)};
}

static Operand apply_to_reals(Arena *arena, const char *symbol, double a, double b) {
    if (str_equal(symbol, "**")) return checked(arena, symbol, a + b, pow(a, b));
    if (*symbol != '/' && *symbol != '%')
        return real(arena, *symbol == '+' ? a + b : *symbol == '-' ? a - b : a * b);
    if (b == 0) return division_by_zero;
    if (str_equal(symbol, "/")) return real(arena, a / b);
    double rest = fmod(a, b), quotient = (a - rest) / b;
    bool wraps = rest != 0 && (rest < 0) != (b < 0);
    if (*symbol == '%') return real(arena, wraps ? rest + b : copysign(rest, b));
    quotient = round(quotient - wraps);
    return real(arena, quotient == 0 ? copysign(0, a / b) : quotient);
}

static Operand mismatch(Arena *arena, const char *symbol, const Value *a, const Value *b) {
    return (Operand){.fault = str_format(arena, "%s cannot take %s and %s", symbol,
                                         value_describe(a).text, value_describe(b).text)};
}

static bool is_nan(const Value *value) {
    return value->type == VALUE_FLOAT && isnan(value->number);
}

static Operand compare(Arena *arena, const char *symbol, const Value *a, const Value *b) {
    int order = !value_equal(a, b);
    bool is_equality = *symbol == '=' || *symbol == '!';
    if (!is_equality && !python_compare(a, b, &order)) return mismatch(arena, symbol, a, b);
    bool holds = is_nan(a) || is_nan(b) ? *symbol == '!'
                 : *symbol == '!'       ? order != 0
                 : order == 0           ? symbol[1] == '='
                                        : *symbol == (order < 0 ? '<' : '>');
    return (Operand){value_bool(arena, holds, (Origin){0})};
}

// `times` of the list `a`, and then `b` if it is not NULL.
static Operand join_lists(Arena *arena, const Value *a, int64_t times, const Value *b) {
    if ((double)(value_count(a) - 1) * (double)times + (double)(b ? value_count(b) : 0) >
        VALUE_MAX_KEYS)
        return (Operand){
            .fault = str_format(arena, "a list grows past the limit of %d values", VALUE_MAX_KEYS)};
    Value *list = value_new(arena, VALUE_LIST, (Origin){0});
    for (int64_t i = 0; times > 0 && i < times * a->children.count; i++)
        value_append(arena, list, a->children.items[i % a->children.count]);
    for (int i = 0; b && i < b->children.count; i++)
        value_append(arena, list, b->children.items[i]);
    return (Operand){list};
}

static Operand apply_to_others(Arena *arena, const char *symbol, const Value *a, const Value *b) {
    if (*symbol == '+' && a->type == VALUE_STRING && b->type == VALUE_STRING)
        return (Operand){
            value_string(arena, str_format(arena, "%s%s", a->text, b->text), (Origin){0})};
    if (*symbol == '+' && a->type == VALUE_LIST && b->type == VALUE_LIST)
        return join_lists(arena, a, 1, b);
    const Value *list = a->type == VALUE_LIST ? a : b, *number = list == a ? b : a;
    if (list->type != VALUE_LIST || number->type != VALUE_INT) return mismatch(arena, symbol, a, b);
    if (str_equal(symbol, "*")) return join_lists(arena, list, number->integer, NULL);
    if (*symbol != '[' || list != a) return mismatch(arena, symbol, a, b);
    const Value *item = value_get(list, str_format(arena, "%lld", (long long)number->integer));
    return (Operand){item,
                     item ? NULL : str_format(arena, "the list has no item %s", number->text)};
}

Operand operator_apply(Arena *arena, const char *symbol, Operand a, Operand b) {
    if (a.fault || b.fault) return a.fault ? a : b;
    const Value *x = python_number(arena, a.value), *y = python_number(arena, b.value);
    if (strchr("<>=!", *symbol)) return compare(arena, symbol, x, y);
    if (!value_is_number(x) || !value_is_number(y) || *symbol == '[')
        return apply_to_others(arena, symbol, x, y);
    bool stays_whole = !str_equal(symbol, "/") && !(str_equal(symbol, "**") && y->number < 0);
    if (x->type == VALUE_INT && y->type == VALUE_INT && stays_whole)
        return apply_to_integers(arena, symbol, x->integer, y->integer);
    return apply_to_reals(arena, symbol, x->number, y->number);
}

typedef struct Function Function;

struct Function {
    const char *name;
    // Returns no value and no fault for arguments that it cannot take.
    Operand (*run)(Arena *arena, const Function *function, ValueList arguments);
    double (*math)(double);
    int most_arguments;
};

static Operand cast(Arena *arena, const Function *function, ValueList x) {
    return (Operand){
        python_cast(arena, *function->name == 'i' ? VALUE_INT : VALUE_FLOAT, x.items[0])};
}

static Operand of_real(Arena *arena, const Function *function, ValueList x) {
    const Value *first = python_number(arena, x.items[0]), *base = x.items[x.count - 1];
    if (!value_is_number(first) || (x.count > 1 && !value_is_number(base))) return (Operand){0};
    double result = function->math(first->number);
    if (x.count > 1) result /= base->number > 0 ? function->math(base->number) : NAN;
    return checked(arena, function->name, first->number, result);
}

static Operand to_whole(Arena *arena, const Function *function, ValueList x) {
    const Value *first = python_number(arena, x.items[0]);
    if (first->type != VALUE_FLOAT) return (Operand){first->type == VALUE_INT ? first : NULL};
    return (Operand){
        python_cast(arena, VALUE_INT, real(arena, function->math(first->number)).value)};
}

static Operand round_to(Arena *arena, const Function *function, ValueList x) {
    if (x.count == 1) return to_whole(arena, function, x);
    const Value *first = python_number(arena, x.items[0]), *digits = x.items[1];
    if (!value_is_number(first) || digits->type != VALUE_INT) return (Operand){0};
    if (digits->integer >= 0 && first->type == VALUE_INT) return (Operand){first};
    int places = (int)min_i64(digits->integer, 400);
    double unit = pow(10, -fmax(digits->number, -308));
    Operand rounded =
        real(arena, digits->integer < 0
                        ? nearbyint(first->number / unit) * unit
                        : strtod(str_format(arena, "%.*f", places, first->number), NULL));
    return (Operand){python_cast(arena, first->type, rounded.value)};
}

static Operand absolute(Arena *arena, const Function *function, ValueList x) {
    const Value *first = python_number(arena, x.items[0]);
    if (!value_is_number(first)) return (Operand){0};
    return operator_apply(arena, "*", (Operand){first},
                          integer(arena, signbit(first->number) ? -1 : 1));
}

// That of `math` always gives a float.
static Operand power(Arena *arena, const Function *function, ValueList x) {
    const Value *base = x.items[0];
    if (x.count != 2 || !value_is_number(base)) return (Operand){0};
    Operand first = str_equal(function->name, "pow") ? (Operand){base} : real(arena, base->number);
    return operator_apply(arena, "**", first, (Operand){x.items[1]});
}

static Operand extreme(Arena *arena, const Function *function, ValueList x) {
    if (x.count == 1) x = x.items[0]->children;
    const Value *best = x.count ? x.items[0] : NULL;
    int wanted = str_equal(function->name, "max") ? 1 : -1;
    for (int i = 1, order; i < x.count; i++) {
        if (!python_compare(x.items[i], best, &order)) return (Operand){0};
        if (order == wanted) best = x.items[i];
    }
    return (Operand){best};
}

static Operand sum(Arena *arena, const Function *function, ValueList x) {
    if (x.items[0]->type != VALUE_LIST) return (Operand){0};
    Operand total = integer(arena, 0);
    for (int i = 0; i < x.items[0]->children.count; i++)
        total = operator_apply(arena, "+", total, (Operand){x.items[0]->children.items[i]});
    return total;
}

static Operand length(Arena *arena, const Function *function, ValueList x) {
    return x.items[0]->type == VALUE_LIST ? integer(arena, x.items[0]->children.count)
                                          : (Operand){0};
}

static const Function functions[] = {
    {"int", cast, NULL, 1},
    {"float", cast, NULL, 1},
    {"abs", absolute, NULL, 1},
    {"round", round_to, nearbyint, 2},
    {"floor", to_whole, floor, 1},
    {"ceil", to_whole, ceil, 1},
    {"min", extreme, NULL, INT32_MAX},
    {"max", extreme, NULL, INT32_MAX},
    {"sum", sum, NULL, 1},
    {"len", length, NULL, 1},
    {"pow", power, NULL, 2},
    {"math.pow", power, NULL, 2},
    {"sqrt", of_real, sqrt, 1},
    {"exp", of_real, exp, 1},
    {"log", of_real, log, 2},
    {"log2", of_real, log2, 1},
    {"log10", of_real, log10, 1},
};

StringList operator_functions(Arena *arena) {
    StringList names = {0};
    for (int i = 0; i < COUNT_OF(functions); i++)
        PUSH(arena, &names, functions[i].name);
    return names;
}

Operand operator_call(Arena *arena, const char *name, Operand arguments) {
    if (arguments.fault) return arguments;
    const Function *function = functions;
    while (!str_equal(function->name, name))
        function++;
    ValueList x = arguments.value->children;
    Operand result = {0};
    if (x.count && x.count <= function->most_arguments) result = function->run(arena, function, x);
    if (result.value || result.fault) return result;
    Text text = {.arena = arena};
    text_printf(&text, "%s cannot take the arguments ", name);
    python_write(&text, arguments.value);
    return (Operand){.fault = text_string(&text)};
}
