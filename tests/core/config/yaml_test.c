// Reading YAML: origins, encodings, refusals and limits. Hydra's cases cover the scalars.
#include "core/base/file.h"
#include "tests/core/config/trees.h"

TEST(keys_and_values_know_their_line_and_column) {
    const Value *value =
        value_find(tree("\xef\xbb\xbf# note\r\na:\r\n  größe:   7\r\n"), "a.größe");
    ck_assert_str_eq(value->origin.source->name, "test.yaml");
    ck_assert_int_eq(value->origin.line, 3);
    ck_assert_int_eq(value->key_origin.column, 3);
    ck_assert_int_eq(value->origin.column, 12);
}

static const struct {
    const char *yaml, *words;
    int line;
} refused[] = {
    {"a:\n\tb: 1\n", "replace the tab", 2},
    {"a:\n  b: 1\n\tc: 2\n", "replace the tab", 3},
    {"a: 1\nb: 2\na: 3\n", "also on line 1", 3},
    {"```yaml\na: 1\n```\n", "Markdown fence", 1},
    {"a: 1\nb:\u00a0x\nc: 2\n", "no-break space", 3},
    {"a: 1\n---\nb: 2\n", "one YAML document", 2},
    {"a: &x [1, *x]\n", "cycle", 1},
    {"a: 1\nb: *.png\n", "invalid YAML", 2},
    {"a: [${b}]\n", "needs quotes", 1},
    {"a: 1\nb: caf\xe9\n", "UTF-8", 2},
    {"a: 9223372036854775808\n", "64 bits", 1},
    {"a: !!python/object:os.system {}\n", "not supported", 1},
    {"a: !!int x\n", "not supported", 1},
    {"a: \"x\\0y\"\n", "NUL", 1},
    {"[1]: 2\n", "a key cannot be a list", 1},
    {"a:\n  <<: 3\n", "merges mappings", 2},
};

TEST_EACH(bad_yaml_is_refused_with_its_line, refused) {
    ck_assert(!yaml_parse(test_arena, "bad.yaml", refused[_i].yaml, test_error));
    ck_assert_str_eq(test_error->file, "bad.yaml");
    ck_assert_int_eq(test_error->line, refused[_i].line);
    test_expect_error(ERROR_CONFIG, refused[_i].words, __FILE__, __LINE__);
}

TEST(an_alias_bomb_is_refused) {
    Text text = {.arena = test_arena};
    text_append(&text, "a0: &a0 [x, x]\n");
    for (int i = 1; i < 50; i++)
        text_printf(&text, "a%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
    ASSERT_FAILS(yaml_parse(test_arena, "bomb", text.data, test_error), ERROR_CONFIG,
                 "limit of 200000 values");
}

TEST(deep_nesting_is_refused_even_through_aliases) {
    ASSERT_FAILS(yaml_parse(test_arena, "deep", repeated("[", 100000), test_error), ERROR_CONFIG,
                 "limit of 64 levels");
    const char *open = repeated("[", 40), *close = repeated("]", 40);
    const char *text = str_format(test_arena, "a: &a %s%s\nb: %s*a%s\n", open, close, open, close);
    ASSERT_FAILS(yaml_parse(test_arena, "deep", text, test_error), ERROR_CONFIG, "64 levels");
}

TEST(a_file_may_be_utf16_but_not_binary) {
    static const char little[] = "\xff\xfe"
                                 "a\0:\0 \0\xe9\0\r\0\n\0";
    ASSERT_OK(file_write("wide.yaml", little, sizeof little - 1, test_error));
    ck_assert_str_eq(flat(yaml_read(test_arena, "wide.yaml", test_error)), "{a: é}");
    ASSERT_OK(file_write("model.yaml", "PK\3\4\0\0", 6, test_error));
    ASSERT_FAILS(yaml_read(test_arena, "model.yaml", test_error), ERROR_CONFIG, "not a text file");
    ASSERT_FAILS(yaml_read(test_arena, "absent.yaml", test_error), ERROR_CONFIG, "absent.yaml");
}
