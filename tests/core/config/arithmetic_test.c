// The expressions of ${eval:...}. tests/peers holds random ones to Python.
#include "core/config/arithmetic.h"
#include "tests/core/config/trees.h"

static const struct {
    const char *expression, *result;
} computed[] = {
    {"0.1 * 512 / 256", "0.2"},
    {"2 + 3 * 4 ** 2", "50"},
    {"-2 ** 2", "-4"},
    {"2 ** -1", "0.5"},
    {"2 ** 3 ** 2", "512"},
    {"8 / 2", "4.0"},
    {"[-7 // 2, -7 % 2, 7.5 // -2, 7.5 % -2]", "[-4, 1, -4.0, -0.5]"},
    {"1e-3 + 1_000 - -.5", "1000.501"},
    {"[round(2.5), round(2.675, 2), round(1250, -2), int(-2.9)]", "[2, 2.67, 1200, -2]"},
    {"math.ceil(50000 / 128) * max(1, min([3, 2]))", "782"},
    {"[sqrt(16), log(8, 2), abs(-3), len([1, 2]), sum([1, 2.5])]", "[4.0, 3.0, 3, 2, 3.5]"},
    {"1 / 0 if 0 else 'none'", "none"},
    {"[1 < 2 <= 2, 3 > 2 > 2, not 1 == 1.0, 0 and 1 / 0, None or 5]", "[true, false, false, 0, 5]"},
    {"[64] * 2 + [[1, 2][-1]]", "[64, 64, 2]"},
    {"True + 1", "2"},
    {"[pow(2, 3), math.pow(2, 3)]", "[8, 8.0]"},
};

TEST_EACH(an_expression_has_the_value_and_type_that_python_gives, computed) {
    const Value *result =
        arithmetic_evaluate(test_arena, computed[_i].expression, &(int){0}, test_error);
    ASSERT_OK(result);
    ck_assert_str_eq(flat(result), computed[_i].result);
}

static const struct {
    const char *expression, *words;
} refused[] = {
    {"lr * 2", "a key is written ${lr}"},
    {"__import__('os')", "there is no function named __import__"},
    {"(1).real", "expected an operator"},
    {"[x for x in [1]]", "expected ] at `for"},
    {"x + 1", "x has no meaning"},
    {"[1, 2][0:1]", "a slice has no meaning"},
    {"1 +", "expected a value at the end"},
    {"(1", "expected )"},
    {"1 // 0", "division by zero"},
    {"None * 2", "cannot take null and 2"},
    {"sqrt(-1)", "no finite result"},
    {"log(8, 0)", "no finite result"},
    {"min()", "cannot take the arguments []"},
    {"[1][1]", "no item 1"},
    {"9 ** 9 ** 9", "does not fit in 64 bits"},
    {"[[0] * 5000] * 5000", "limit of 5000 values"},
};

TEST_EACH(what_is_no_arithmetic_is_refused, refused) {
    ASSERT_FAILS(arithmetic_evaluate(test_arena, refused[_i].expression, &(int){0}, test_error),
                 ERROR_CONFIG, refused[_i].words);
}

static const struct {
    const char *piece;
    int times;
    const char *words;
} endless[] = {
    {"(", 5000, "64 levels"},           {"2**", 3000, "64 levels"},
    {"1 if 1 else ", 500, "64 levels"}, {"sum([.1] * 4999) + ", 400, "limit of 200000 values"},
    {"1+", 6000, "10000 characters"},
};

TEST_EACH(an_endless_expression_is_refused, endless) {
    const char *text =
        str_format(test_arena, "%s0", repeated(endless[_i].piece, endless[_i].times));
    ASSERT_FAILS(arithmetic_evaluate(test_arena, text, &(int){0}, test_error), ERROR_CONFIG,
                 endless[_i].words);
}
