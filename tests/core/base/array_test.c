#include "tests/support/test.h"

#include <math.h>

static const struct {
    DType dtype;
    double given, kept;
} roundings[] = {
    {DTYPE_F16, 65504, 65504},
    {DTYPE_F16, 65520, INFINITY},
    {DTYPE_F16, 2049, 2048},
    {DTYPE_F16, 2051, 2052},
    {DTYPE_F16, -0x1p-24, -0x1p-24},
    {DTYPE_F16, 0x1p-26, 0},
    {DTYPE_BF16, 257, 256},
    {DTYPE_BF16, 0x1.fep127, 0x1.fep127},
    {DTYPE_BF16, -1e39, -INFINITY},
    {DTYPE_U8, 300, 255},
    {DTYPE_U8, -1, 0},
    {DTYPE_I32, NAN, 0},
    {DTYPE_I32, -1e30, INT32_MIN},
    {DTYPE_I64, 0x1p40, 0x1p40},
};

TEST_EACH(floats_round_to_even_and_integers_saturate, roundings) {
    Array array = array_new(test_arena, roundings[_i].dtype, SHAPE(2));
    array_set(array, 1, roundings[_i].given);
    ck_assert(array_get(array, 1) == roundings[_i].kept);
}

TEST(half_precision_bits_have_their_standard_meaning) {
    uint16_t bits[] = {0xc500, 0x7e00};
    ck_assert_double_eq(array_get((Array){DTYPE_F16, SHAPE(2), bits}, 0), -5);
    ck_assert_double_eq(array_get((Array){DTYPE_BF16, SHAPE(2), bits}, 0), -2048);
    ck_assert(isnan(array_get((Array){DTYPE_F16, SHAPE(2), bits}, 1)));
}

TEST(sizes_saturate_instead_of_overflowing) {
    ck_assert_int_eq(array_bytes((Array){DTYPE_F32, SHAPE(INT64_C(1) << 31, INT64_C(1) << 31)}),
                     INT64_MAX);
}
