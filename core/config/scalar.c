// Converts scalars to and from text.
#include "core/config/scalar.h"

#include "core/base/utf8.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

static const char *const null_words[] = {"", "~", "null", "Null", "NULL", NULL};
static const char *const true_words[] = {"true", "True", "TRUE", "yes", "Yes",
                                         "YES",  "on",   "On",   "ON",  NULL};
static const char *const false_words[] = {"false", "False", "FALSE", "no",  "No",
                                          "NO",    "off",   "Off",   "OFF", NULL};

#define DIGITS "[0-9](_?[0-9])*"
#define UNSIGNED "(0|[1-9](_?[0-9])*)"

static regex_t int_pattern, float_pattern, int_word_pattern, float_word_pattern;
static pthread_once_t patterns_once = PTHREAD_ONCE_INIT;

static void compile_patterns(void) {
    regcomp(&int_pattern,
            "^[-+]?(0b_*[01][01_]*|0[0-7_]*|0x_*[0-9a-fA-F][0-9a-fA-F_]*|"
            "[1-9][0-9_]*(:[0-5]?[0-9])*)$",
            REG_EXTENDED | REG_NOSUB);
    regcomp(&float_pattern,
            "^([-+]?[0-9][0-9_]*\\.[0-9_]*([eE][-+][0-9]+)?|"
            "[-+]?" DIGITS "(\\.[0-9_]*)?[eE][-+]?[0-9]+|"
            "\\.[0-9][0-9_]*([eE][-+][0-9]+)?|[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\\.[0-9_]*|"
            "[-+]?\\.(inf|Inf|INF)|\\.(nan|NaN|NAN))$",
            REG_EXTENDED | REG_NOSUB);
    regcomp(&int_word_pattern, "^[-+]?" UNSIGNED "$", REG_EXTENDED | REG_NOSUB);
    regcomp(&float_word_pattern,
            "^[-+]?((" UNSIGNED "\\.?|" UNSIGNED "?\\." DIGITS ")(e[-+]?" DIGITS ")?|inf|nan)$",
            REG_EXTENDED | REG_NOSUB | REG_ICASE);
}

static bool is_among(const char *text, const char *const *words) {
    while (*words && !str_equal(text, *words))
        words++;
    return *words;
}

ValueType scalar_type(const char *text) {
    if (is_among(text, null_words)) return VALUE_NULL;
    if (is_among(text, true_words) || is_among(text, false_words)) return VALUE_BOOL;
    if (!strchr("+-.0123456789", *text)) return VALUE_STRING;
    pthread_once(&patterns_once, compile_patterns);
    if (regexec(&int_pattern, text, 0, NULL, 0) == 0) return VALUE_INT;
    return regexec(&float_pattern, text, 0, NULL, 0) == 0 ? VALUE_FLOAT : VALUE_STRING;
}

ValueType scalar_word_type(const char *text) {
    if (strcasecmp(text, "null") == 0) return VALUE_NULL;
    if (strcasecmp(text, "true") == 0 || strcasecmp(text, "false") == 0) return VALUE_BOOL;
    pthread_once(&patterns_once, compile_patterns);
    if (regexec(&int_word_pattern, text, 0, NULL, 0) == 0) return VALUE_INT;
    return regexec(&float_word_pattern, text, 0, NULL, 0) == 0 ? VALUE_FLOAT : VALUE_STRING;
}

// The text without its sign and underscores.
static char *digits_of(Arena *arena, const char *text) {
    char *digits = str_copy(arena, text + (*text == '-' || *text == '+')), *end = digits;
    for (const char *c = digits; *c; c++)
        if (*c != '_') *end++ = *c;
    *end = '\0';
    return digits;
}

// Colons separate digits in base 60: 1:30 is 90.
static bool read_int(char *digits, bool negative, int64_t *result) {
    bool binary = str_starts_with(digits, "0b");
    errno = 0;
    uint64_t size = strtoull(digits + 2 * binary, &digits, binary ? 2 : 0);
    while (*digits == ':') {
        if (size > INT64_MAX / 60) return false;
        size = size * 60 + strtoull(digits + 1, &digits, 10);
    }
    *result = (int64_t)(negative ? -size : size);
    return errno == 0 && size <= (uint64_t)INT64_MAX + negative;
}

static double read_float(char *digits) {
    if (strcasecmp(digits, ".inf") == 0) return INFINITY;
    if (strcasecmp(digits, ".nan") == 0) return NAN;
    double number = strtod(digits, &digits);
    while (*digits == ':')
        number = number * 60 + strtod(digits + 1, &digits);
    return number;
}

Value *scalar_read(Arena *arena, ValueType type, const char *text, Origin origin, Error *error) {
    Value *value = value_string(arena, text, origin);
    value->type = type;
    bool negative = *text == '-';
    if (type == VALUE_BOOL) {
        value->boolean = is_among(text, true_words) || strcasecmp(text, "true") == 0;
    } else if (type == VALUE_FLOAT) {
        value->number = copysign(read_float(digits_of(arena, text)), negative ? -1 : 1);
    } else if (type == VALUE_INT) {
        if (!read_int(digits_of(arena, text), negative, &value->integer)) {
            fail_at(error, origin, "the integer %.60s does not fit in 64 bits", text);
            error_hint(error, "put it in quotes if it is meant as text");
            return NULL;
        }
        value->number = (double)value->integer;
    }
    return value;
}

Value *scalar_of_key(Arena *arena, const Value *entry) {
    return scalar_read(arena, entry->key_type, entry->key, entry->key_origin, NEW(arena, Error));
}

bool text_is_utf8(const char *text) {
    return !text[utf8_valid_length(bytes_of_text(text))];
}

ShortText float_text(double number) {
    if (isnan(number)) return (ShortText){"nan"};
    if (isinf(number)) return number > 0 ? (ShortText){"inf"} : (ShortText){"-inf"};
    ShortText result;
    // A normal number that fewer than 15 digits give has zeros for the rest.
    int decimals = isnormal(number) ? DBL_DIG - 1 : 0;
    for (; decimals <= 16; decimals++) {
        snprintf(result.text, sizeof result.text, "%.*e", decimals, number);
        if (strtod(result.text, NULL) == number) break;
    }
    for (const char *last = strchr(result.text, 'e') - 1; decimals && *last == '0'; last--)
        decimals--;
    snprintf(result.text, sizeof result.text, "%.*e", decimals, number);
    int exponent = (int)strtol(strchr(result.text, 'e') + 1, NULL, 10);
    if (exponent >= -4 && exponent < 16)
        snprintf(result.text, sizeof result.text, "%.*f", (int)max_i64(decimals - exponent, 1),
                 number);
    return result;
}

const char *text_replaced(Arena *arena, const char *text, const char *old, const char *with) {
    Text out = {.arena = arena};
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        text_printf(&out, "%.*s%s", (int)(at - text), text, with);
    text_append(&out, text);
    return text_string(&out);
}
