// Tests of the JSON helpers.
#include "core/formats/json.h"
#include "tests/support/test.h"

#include <math.h>

TEST(a_json_file_keeps_its_order_and_exact_numbers) {
    json_t *value =
        json_own(test_arena, json_pack("{s:f, s:I, s:o}", "z", 0.1 + 0.2, "a",
                                       (json_int_t)INT64_MAX, "m", json_from_number(NAN)));
    ASSERT_OK(json_write_file("a.json", value, test_error));
    const json_t *read = json_read_file(test_arena, "a.json", test_error);
    ck_assert_str_eq(json_line(test_arena, read),
                     "{\"z\":0.30000000000000004,\"a\":9223372036854775807,\"m\":null}");
}

TEST(reals_are_written_with_the_fewest_digits_and_text_is_left_alone) {
    json_t *value = json_pack("[f, f, f, s, s, f]", 0.1, 3.0, -1.5e-7, "\"", "0.10", 0.1 + 0.2);
    ck_assert_str_eq(json_line(test_arena, json_own(test_arena, value)),
                     "[0.1,3.0,-1.5e-07,\"\\\"\",\"0.10\",0.30000000000000004]");
}

TEST(bad_json_is_named_with_its_line) {
    test_write("a.json", "{\n\"a\": 1,\n\"b\" 2}");
    ASSERT_FAILS(json_read_file(test_arena, "a.json", test_error), ERROR_DATA,
                 "a.json: bad JSON on line 3");
}

TEST(text_that_is_not_utf8_is_mended_for_json) {
    const json_t *value = json_own(test_arena, json_from_text("caf\xe9 ü\xf0\x9f"));
    ck_assert_str_eq(json_string_value(value), "caf\xef\xbf\xbd ü\xef\xbf\xbd");
}

TEST(json_of_another_form_is_neither_strings_nor_a_shape) {
    const json_t *mixed = json_own(test_arena, json_pack("[s, i]", "a", 1));
    StringList strings;
    Shape shape;
    ck_assert(!json_to_strings(test_arena, mixed, &strings) && !json_to_shape(mixed, &shape));
    ck_assert(!json_to_strings(test_arena, NULL, &strings) && !json_to_shape(NULL, &shape));
}
