// What is written reads back the same.
#include "core/base/random.h"
#include "core/config/resolve.h"
#include "tests/core/config/trees.h"

#include <math.h>

static const char document[] = "a: 1\n"
                               "shape: [1, 28, 28]\n"
                               "layers:\n"
                               "  - relu\n"
                               "  - conv:\n"
                               "      eps: 1.0e-05\n"
                               "    bias: null\n"
                               "  - - \"007\"\n"
                               "    - {}\n"
                               "3: -.inf\n";

TEST(yaml_is_written_in_block_style) {
    ck_assert_str_eq(yaml_format(test_arena, tree(document)), document);
}

TEST(json_is_indented_and_spells_floats_as_python_does) {
    ck_assert_str_eq(json_format(test_arena, tree("{1: [1e-5, 2.0, .nan], b: \"\\\"\\n\", c: {}}")),
                     "{\n  \"1\": [\n    1e-05,\n    2.0,\n    NaN\n  ],\n"
                     "  \"b\": \"\\\"\\n\",\n  \"c\": {}\n}\n");
}

static void assert_round_trip(const Value *value) {
    const Value *escaped = resolve_escape(test_arena, value);
    const char *texts[] = {yaml_format(test_arena, escaped), flat(escaped)};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        const Value *read = resolve(test_arena, (ResolveContext){tree(texts[i])}, NULL, test_error);
        ASSERT_OK(read);
        ck_assert_msg(str_equal(json_format(test_arena, read), json_format(test_arena, value)),
                      "changed by reading: %s", texts[i]);
    }
}

TEST(any_string_survives_as_a_key_and_as_a_value) {
    static const char *const pieces[] = {"a",
                                         "1",
                                         "-",
                                         ".",
                                         ":",
                                         " ",
                                         "#",
                                         "'",
                                         "\"",
                                         "\\",
                                         "\n",
                                         "\t",
                                         "\r",
                                         "${",
                                         "}",
                                         "[",
                                         ",",
                                         "?",
                                         "&",
                                         "*",
                                         "no",
                                         "null",
                                         "1e3",
                                         "<<",
                                         "é",
                                         "\x7f",
                                         "\xc2\x85",
                                         "\xc2\xa0",
                                         "\xe2\x80\xa8",
                                         "\xef\xbb\xbf",
                                         "~",
                                         "---",
                                         "|",
                                         "%",
                                         "!",
                                         "🔥"};
    for (uint64_t trial = 0; trial < 3000; trial++) {
        Text text = {.arena = test_arena};
        for (uint64_t i = 0; i < trial % 5; i++)
            text_append(&text, pieces[random_derive(trial, i) % COUNT_OF(pieces)]);
        Value *map = value_new(test_arena, VALUE_MAP, (Origin){0});
        const char *string = text_string(&text);
        value_set(test_arena, map, string, value_string(test_arena, string, (Origin){0}));
        assert_round_trip(map);
    }
}

TEST(any_float_survives_to_the_bit) {
    for (uint64_t trial = 0; trial < 1000; trial++) {
        uint64_t bits = random_derive(trial, 0);
        double number;
        memcpy(&number, &bits, sizeof number);
        if (trial % 2) number = ldexp((double)(int64_t)bits, (int)(trial % 100) - 90);
        const Value *read = tree(flat(value_float(test_arena, number, (Origin){0})));
        ck_assert(read->type == VALUE_FLOAT && (read->number == number || isnan(number)));
    }
}
