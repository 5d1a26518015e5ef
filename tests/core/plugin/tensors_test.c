// The tensor functions of kiln.h keep their meanings.
#include "core/plugin/kiln.h"
#include "tests/support/workbench.h"

static KilnTensor input(Shape shape, const double *values) {
    return (KilnTensor)given(graph_new(test_arena), DTYPE_F32, shape, values);
}

static void expect(KilnTensor x, Shape shape, const double *values) {
    ck_assert_str_eq(shape_text(((Tensor)x)->shape).text, shape_text(shape).text);
    expect_values(evaluate((Tensor)x), values);
}

static const struct {
    KilnTensor (*function)(KilnTensor x);
    double x, want;
} unary[] = {
    {kiln_detach, 2, 2},       {kiln_neg, 2, -2},
    {kiln_abs, -2, 2},         {kiln_sign, -2, -1},
    {kiln_floor, -1.5, -2},    {kiln_square, -3, 9},
    {kiln_sqrt, 9, 3},         {kiln_exp, 1, M_E},
    {kiln_log, 2, M_LN2},      {kiln_erf, 1, 0.84270079},
    {kiln_sin, M_PI / 6, 0.5}, {kiln_cos, M_PI / 3, 0.5},
    {kiln_tanh, M_LN2, 0.6},   {kiln_relu, -2, 0},
    {kiln_softplus, 0, M_LN2}, {kiln_sigmoid, M_LN2, 2.0 / 3},
};

TEST_EACH(a_function_of_one_tensor_has_its_value, unary) {
    expect(unary[_i].function(input(SHAPE(1), &unary[_i].x)), SHAPE(1), &unary[_i].want);
}

static const struct {
    KilnTensor (*function)(KilnTensor a, KilnTensor b);
    double want[3];
} binary[] = {
    {kiln_add, {3, 4, 6}},   {kiln_sub, {-1, 0, 2}},    {kiln_mul, {2, 4, 8}},
    {kiln_div, {0.5, 1, 2}}, {kiln_maximum, {2, 2, 4}}, {kiln_minimum, {1, 2, 2}},
    {kiln_less, {1, 0, 0}},  {kiln_equal, {0, 1, 0}},
};

TEST_EACH(a_function_of_two_tensors_broadcasts, binary) {
    KilnTensor x = input(SHAPE(3), NUMBERS(1, 2, 4));
    expect(binary[_i].function(x, kiln_scalar(x, 2)), SHAPE(3), binary[_i].want);
}

TEST(whole_powers_take_negative_numbers_and_others_give_zero_there) {
    KilnTensor x = input(SHAPE(2), NUMBERS(-2, 4));
    expect(kiln_pow(x, 3), SHAPE(2), NUMBERS(-8, 64));
    expect(kiln_pow(x, -1), SHAPE(2), NUMBERS(-0.5, 0.25));
    expect(kiln_pow(x, 0), SHAPE(2), NUMBERS(1, 1));
    expect(kiln_pow(x, 18), SHAPE(2), NUMBERS(0x1p18, 0x1p36));
    expect(kiln_mul_scalar(kiln_pow(x, -21), 0x1p21), SHAPE(2), NUMBERS(-1, 0x1p-21));
    KilnTensor small = input(SHAPE(3), NUMBERS(-1, 0, -0.5));
    expect(kiln_pow(small, 1e15 + 1), SHAPE(3), NUMBERS(-1, 0, 0));
    expect(kiln_pow(small, 1e30), SHAPE(3), NUMBERS(1, 0, 0));
    expect(kiln_pow(x, 1.5), SHAPE(2), NUMBERS(0, 8));
}

TEST(reductions_keep_their_axis) {
    KilnTensor x = input(SHAPE(2, 2), NUMBERS(1, 3, 2, 2));
    expect(kiln_sum(x, 0), SHAPE(1, 2), NUMBERS(3, 5));
    expect(kiln_mean(x, -1), SHAPE(2, 1), NUMBERS(2, 2));
    expect(kiln_max(x, 1), SHAPE(2, 1), NUMBERS(3, 2));
    expect(kiln_logsumexp(kiln_log(x), 1), SHAPE(2, 1), NUMBERS(2 * M_LN2, 2 * M_LN2));
    expect(kiln_softmax(kiln_log(x), 1), SHAPE(2, 2), NUMBERS(0.25, 0.75, 0.5, 0.5));
    expect(kiln_exp(kiln_log_softmax(kiln_log(x), 0)), SHAPE(2, 2),
           NUMBERS(1.0 / 3, 0.6, 2.0 / 3, 0.4));
}

TEST(shapes_are_rearranged_as_in_pytorch) {
    const double *values = NUMBERS(1, 2, 3, 4, 5, 6);
    KilnTensor x = input(SHAPE(2, 3), values), flat = kiln_flatten(x, 0, -1);
    expect(kiln_unflatten(flat, 0, KILN_SHAPE(3, -1)), SHAPE(3, 2), values);
    expect(kiln_squeeze(kiln_unsqueeze(kiln_unsqueeze(x, 0), -1), 0), SHAPE(2, 3, 1), values);
    expect(kiln_transpose(x, 0, 1), SHAPE(3, 2), NUMBERS(1, 4, 2, 5, 3, 6));
    expect(kiln_cat(kiln_narrow(x, 1, -1, 1), kiln_narrow(x, 1, 0, 1), 1), SHAPE(2, 2),
           NUMBERS(3, 1, 6, 4));
    expect(kiln_mul(kiln_arange(x, 1), kiln_size(x, 0)), SHAPE(1, 3), NUMBERS(0, 2, 4));
    ck_assert(kiln_dim(x, -1) == 3 && kiln_shape(x).rank == 2 && kiln_shape(x).dims[0] == 2);
}

TEST(constants_choices_and_products_have_their_values) {
    KilnTensor x = input(SHAPE(1, 1, 2), NUMBERS(0, 3));
    KilnTensor vector = kiln_vector(x, (KilnFloats){NUMBERS(5, 7), 2});
    expect(kiln_where(x, vector, kiln_add_scalar(x, -1)), SHAPE(1, 1, 2), NUMBERS(-1, 7));
    expect(kiln_clamp(kiln_mul_scalar(x, 2), 1, 4), SHAPE(1, 1, 2), NUMBERS(1, 4));
    expect(kiln_matmul(x, kiln_unsqueeze(vector, 1)), SHAPE(1, 1, 1), NUMBERS(21));
    expect(kiln_matmul(x, kiln_transpose(x, 1, 2)), SHAPE(1, 1, 1), NUMBERS(9));
}
