// Fixed-point arithmetic, one decimal digit at a time.
#include "core/config/decimal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { PRECISION = 28 };

Decimal decimal_of(double finite) {
    char text[DECIMAL_DIGITS + 2];
    snprintf(text, sizeof text, "%0*.*f", DECIMAL_DIGITS + 1, DECIMAL_DIGITS - DECIMAL_WHOLE_DIGITS,
             fabs(finite));
    Decimal x;
    for (int i = 0; i < DECIMAL_DIGITS; i++)
        x.digits[i] =
            (int8_t)((text[i + (i >= DECIMAL_WHOLE_DIGITS)] - '0') * (finite < 0 ? -1 : 1));
    return x;
}

// The last digit's, if all are 0.
static int leading_index(const Decimal *x) {
    int i = 0;
    while (i < DECIMAL_DIGITS - 1 && !x->digits[i])
        i++;
    return i;
}

static int sign_of(const Decimal *x) {
    return x->digits[leading_index(x)] < 0 ? -1 : 1;
}

double decimal_to_double(const Decimal *x) {
    char text[DECIMAL_DIGITS + 16];
    for (int i = 0; i < DECIMAL_DIGITS; i++)
        text[i] = (char)('0' + abs(x->digits[i]));
    snprintf(text + DECIMAL_DIGITS, 16, "e%d", DECIMAL_WHOLE_DIGITS - DECIMAL_DIGITS);
    return sign_of(x) * strtod(text, NULL);
}

int decimal_compare(const Decimal *a, const Decimal *b) {
    for (int i = 0; i < DECIMAL_DIGITS; i++)
        if (a->digits[i] != b->digits[i]) return a->digits[i] < b->digits[i] ? -1 : 1;
    return 0;
}

// Brings each digit to between 0 and 9 times `sign`.
static void carry(Decimal *x, int sign) {
    for (int i = DECIMAL_DIGITS - 1, carried = 0; i >= 0; i--) {
        int size = sign * x->digits[i] + carried;
        carried = size < 0 ? -1 : size / 10;
        x->digits[i] = (int8_t)(sign * (size - 10 * carried));
    }
}

void decimal_add(Decimal *sum, const Decimal *term) {
    for (int i = 0; i < DECIMAL_DIGITS; i++)
        sum->digits[i] = (int8_t)(sum->digits[i] + term->digits[i]);
    int sign = sign_of(sum);
    carry(sum, sign);

    int cut = leading_index(sum) + PRECISION;
    if (cut >= DECIMAL_DIGITS) return;
    int first_lost = abs(sum->digits[cut]);
    bool breaks_tie = sum->digits[cut - 1] % 2 != 0;
    for (int i = cut; i < DECIMAL_DIGITS; i++) {
        breaks_tie |= i > cut && sum->digits[i];
        sum->digits[i] = 0;
    }
    if (first_lost + breaks_tie <= 5) return;
    sum->digits[cut - 1] = (int8_t)(sum->digits[cut - 1] + sign);
    carry(sum, sign);
}
