// Reads numbers: plain ones quickly, and those that a spreadsheet has formatted.
#include "core/base/utf8.h"
#include "core/formats/table/cell.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

enum { LONGEST_NUMBER = 400, EXACT_POWERS = 22, MOST_DIGITS = 19 };

static bool is_digit(char sign) {
    return sign >= '0' && sign <= '9';
}

static const char *take_digits(const char *at, uint64_t *digits) {
    uint64_t sum = *digits;
    for (; is_digit(*at); at++)
        sum = 10 * sum + (uint64_t)(*at - '0');
    *digits = sum;
    return at;
}

// One operation on exact operands rounds once (Clinger 1990). Going through a long double rounds
// twice, which errs only if the first result lies halfway between two doubles.
static bool scale_exactly(uint64_t digits, int64_t exponent, double *number) {
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (llabs(exponent) > EXACT_POWERS) return false;
    double power = powers[llabs(exponent)];
    if (digits >> DBL_MANT_DIG == 0) {
        *number = exponent < 0 ? (double)(int64_t)digits / power : (double)(int64_t)digits * power;
        return true;
    }
    long double wide = exponent < 0 ? (long double)digits / power : (long double)digits * power;
    *number = (double)wide;
    long double beyond = wide + (wide - *number);
    return LDBL_MANT_DIG >= 64 && (beyond == wide || (double)beyond != beyond);
}

static bool read_slowly(const char *text, const char *end, char mark, double *number) {
    char copy[LONGEST_NUMBER];
    if (end - text >= LONGEST_NUMBER) return false;
    *(char *)mempcpy(copy, text, (size_t)(end - text)) = '\0';
    char *point = strchr(copy, mark);
    if (point) *point = '.';
    *number = strtod(copy, NULL);
    return true;
}

static const char *take_exponent(const char *at, int64_t *exponent) {
    const char *first = at + 1 + (at[1] == '-' || at[1] == '+');
    uint64_t size = 0;
    const char *end = take_digits(first, &size);
    if (end == first || end - first > 4) return at;
    *exponent += at[1] == '-' ? -(int64_t)size : (int64_t)size;
    return end;
}

const char *number_scan(const char *text, char mark, double *number, int *traits) {
    const char *first = text + (*text == '-' || *text == '+');
    uint64_t digits = 0;
    const char *at = take_digits(first, &digits);
    int64_t count = at - first, exponent = 0;
    *traits = *at == mark ? HAS_MARK : count > 1 && *first == '0' ? HAS_LEADING_ZERO : 0;
    if (*at == mark) {
        const char *fraction = at + 1;
        at = take_digits(fraction, &digits);
        exponent = fraction - at;
        count -= exponent;
    }
    if (!count) return NULL;
    if ((*at | 0x20) == 'e') at = take_exponent(at, &exponent);
    for (const char *zero = first; count > MOST_DIGITS && (*zero == '0' || *zero == mark); zero++)
        count -= *zero == '0';
    if ((count > MOST_DIGITS || !scale_exactly(digits, exponent, number)) &&
        !read_slowly(first, at, mark, number))
        return NULL;
    if (*text == '-') *number = -*number;
    return at;
}

// Moves past the first of the words, up to a NULL, that is next.
static bool take(const char **at, const char *const *words) {
    for (; *words; words++) {
        if (!str_starts_with(*at, *words)) continue;
        *at += strlen(*words);
        return true;
    }
    return false;
}

#define TAKE(at, ...) take(at, (const char *const[]){__VA_ARGS__, NULL})
#define SPACES " ", "\u00a0", "\u202f", "\u2009"
#define CURRENCIES "$", "€", "£", "¥", "₹"
#define MINUSES "-", "\u2212"

// Copies the whole part without what parts its thousands. Groups have three digits, or in India
// two, before a last one of three.
static bool take_groups(const char **at, char mark, char **to, int *traits) {
    static const char digits[] = "0123456789";
    size_t size = strspn(*at, digits);
    bool may_group = size >= 1 && size <= 3 && **at != '0', is_grouped = false;
    for (;;) {
        *to = mempcpy(*to, *at, size);
        const char *next = *at += size;
        if (!may_group || !TAKE(&next, mark == '.' ? "," : ".", "'", "\u2019", SPACES) ||
            !is_digit(*next))
            return !is_grouped || size == 3;
        *traits |= **at == ',' || **at == '.' ? HAS_MARK : 0;
        size = strspn(next, digits);
        if (size != 3 && (size != 2 || **at != ',')) return false;
        is_grouped = true;
        *at = next;
    }
}

// The accounting format shows zero as a dash beside the currency.
static bool is_accountants_zero(const char *at) {
    int currencies = 0, dashes = 0;
    while (*at) {
        if (TAKE(&at, CURRENCIES))
            currencies++;
        else if (TAKE(&at, MINUSES, "\u2013"))
            dashes++;
        else if (!TAKE(&at, SPACES))
            return false;
    }
    return currencies == 1 && dashes == 1;
}

static bool parse_formatted(const char *at, char mark, double *number, int *traits) {
    char plain[LONGEST_NUMBER], *to = plain;
    bool in_brackets = TAKE(&at, "("), is_negative = TAKE(&at, MINUSES);
    if (TAKE(&at, CURRENCIES)) {
        TAKE(&at, SPACES);
        in_brackets = in_brackets || TAKE(&at, "(");
        is_negative = is_negative || TAKE(&at, MINUSES);
    }
    if (!is_negative) TAKE(&at, "+");
    *traits = HAS_ORNAMENT;
    if (strcasecmp(at, "inf") == 0 || strcasecmp(at, "infinity") == 0) {
        *number = is_negative ? -INFINITY : INFINITY;
        return true;
    }
    if (!take_groups(&at, mark, &to, traits)) return false;
    int own;
    memcpy(to, at, strlen(at) + 1);
    const char *end =
        *plain == '-' || *plain == '+' ? NULL : number_scan(plain, mark, number, &own);
    if (!end) return false;
    *traits |= own;
    at += end - to;
    TAKE(&at, SPACES);
    if (TAKE(&at, "%")) {
        *traits |= HAS_PERCENT;
        // Moving the exponent, unlike dividing, gives the number that the spreadsheet held.
        memcpy(plain + (end - plain), "e-2", sizeof "e-2");
        if (*number_scan(plain, mark, number, &own)) *number /= 100;
    } else {
        TAKE(&at, CURRENCIES);
    }
    is_negative = is_negative || TAKE(&at, MINUSES);
    if (in_brackets || is_negative) *number = -*number;
    return (!in_brackets || (!is_negative && TAKE(&at, ")"))) && !*at;
}

bool number_parse(const char *text, char mark, double *number, int *traits) {
    const char *end = number_scan(text, mark, number, traits);
    if (end && !*end) return true;
    char copy[LONGEST_NUMBER / 2];
    Bytes bare = utf8_strip(bytes_of_text(text));
    if (bare.size >= sizeof copy) return false;
    *(char *)mempcpy(copy, bare.data, bare.size) = '\0';
    if (parse_formatted(copy, mark, number, traits)) return true;
    *number = 0;
    *traits = HAS_ORNAMENT;
    return is_accountants_zero(copy);
}

bool number_is_too_long(const char *text) {
    text += *text == '-';
    size_t digits = strspn(text, "0123456789");
    return digits > DBL_DIG && !text[digits];
}
