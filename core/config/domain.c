// Counts, lists and samples the values of a sweep.
#include "core/config/domain.h"

#include "core/config/decimal.h"
#include "core/config/scalar.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>

static bool matches_any(const Value *patterns, const char *name) {
    for (int i = 0; i < patterns->children.count; i++)
        if (fnmatch(patterns->children.items[i]->text, name, FNM_NOESCAPE) == 0) return true;
    return false;
}

static Value *list_matches(Arena *arena, const Value *glob, StringList options) {
    Value *names = value_new(arena, VALUE_LIST, glob->origin);
    for (int i = 0; i < options.count; i++) {
        if (!matches_any(glob->children.items[0], options.items[i]) ||
            matches_any(glob->children.items[1], options.items[i]))
            continue;
        Value *name = value_string(arena, options.items[i], glob->origin);
        if (scalar_word_type(name->text) != VALUE_STRING) name->quote = '\'';
        value_append(arena, names, name);
    }
    return names;
}

// Hydra adds the steps up as Python decimals, whose rounding decides the last digit of a value, and
// whether `stop` is reached.
static Value *list_floats(Arena *arena, const Value *range, Error *error) {
    Value *const *bounds = range->children.items;
    Value *numbers = value_new(arena, VALUE_LIST, range->origin);
    Decimal at = decimal_of(bounds[0]->number), stop = decimal_of(bounds[1]->number),
            step = decimal_of(bounds[2]->number);
    for (; decimal_compare(&stop, &at) * bounds[2]->number > 0; decimal_add(&at, &step)) {
        if (numbers->children.count == SWEEP_MAX_JOBS) {
            fail_at(error, range->origin, "the range has more values than the limit of %d jobs",
                    SWEEP_MAX_JOBS);
            return NULL;
        }
        value_append(arena, numbers, value_float(arena, decimal_to_double(&at), range->origin));
    }
    return numbers;
}

bool domain_spell_out(Arena *arena, Domain *domain, StringList options, Error *error) {
    bool has_float = false;
    for (int i = 0; domain->type == DOMAIN_RANGE && i < domain->value->children.count; i++)
        has_float |= domain->value->children.items[i]->type == VALUE_FLOAT;
    if (!has_float && domain->type != DOMAIN_GLOB) return true;
    domain->type = DOMAIN_CHOICE;
    domain->value = has_float ? list_floats(arena, domain->value, error)
                              : list_matches(arena, domain->value, options);
    return domain->value;
}

int64_t domain_count(const Domain *domain) {
    ValueList parts = domain->value->children;
    if (domain->type == DOMAIN_CHOICE) return parts.count;
    __int128 step = parts.items[2]->integer;
    __int128 count =
        ((__int128)parts.items[1]->integer - parts.items[0]->integer + step - (step > 0 ? 1 : -1)) /
        step;
    return count < 0 ? 0 : count > INT64_MAX ? INT64_MAX : (int64_t)count;
}

Value *domain_at(Arena *arena, const Domain *domain, int64_t index) {
    Value *const *parts = domain->value->children.items;
    if (domain->type == DOMAIN_CHOICE) return parts[index];
    return value_int(arena, (int64_t)(parts[0]->integer + (__int128)index * parts[2]->integer),
                     domain->value->origin);
}

// Six digits are enough to tell trials apart, and few enough to read and retype.
Value *domain_sample(Arena *arena, const Domain *domain, double fraction) {
    const Value *first = domain->value->children.items[0];
    double start = first->number, end = domain->value->children.items[1]->number;
    double point = domain->logarithmic ? exp(log(start) * (1 - fraction) + log(end) * fraction)
                                       : start * (1 - fraction) + end * fraction;
    point = fmax(start, fmin(point, nextafter(end, start)));
    if (first->type == VALUE_INT) return value_int(arena, (int64_t)floor(point), first->origin);
    double rounded = strtod(str_format(arena, "%.5e", point), NULL);
    bool is_close = fabs(rounded - point) < (end - start) * 1e-4;
    return value_float(arena, is_close && rounded >= start && rounded < end ? rounded : point,
                       first->origin);
}
