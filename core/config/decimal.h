// As much of Python's `decimal` as Hydra's ranges use: exact conversion from a double, and sums
// that are rounded to 28 digits, with ties to even.
#pragma once

#include "core/base/common.h"

// Any finite double fits, and so does the sum of two.
enum { DECIMAL_WHOLE_DIGITS = 310, DECIMAL_DIGITS = DECIMAL_WHOLE_DIGITS + 1074 };

// The first digit is the largest. All have the sign of the number.
typedef struct {
    int8_t digits[DECIMAL_DIGITS];
} Decimal;

Decimal decimal_of(double finite);
double decimal_to_double(const Decimal *x);
void decimal_add(Decimal *sum, const Decimal *term);
// -1, 0 or 1, as `a` is less than, equal to or greater than `b`.
int decimal_compare(const Decimal *a, const Decimal *b);
