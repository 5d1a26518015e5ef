// What Hydra's cases do not cover: origins, targets, messages and limits.
#include "core/config/resolve.h"
#include "tests/core/config/trees.h"

TEST(a_reference_takes_the_origin_of_its_target_and_is_listed) {
    StringList targets = {0};
    const Value *root = tree("a: ${b.c}\nb:\n  c: 1\nd: x${a}\n");
    const Value *resolved = resolve(test_arena, (ResolveContext){root}, &targets, test_error);
    ck_assert_str_eq(flat(resolved), "{a: 1, b: {c: 1}, d: x1}");
    ck_assert_int_eq(value_get(resolved, "a")->origin.line, 3);
    ck_assert_int_eq(value_get(resolved, "a")->key_origin.line, 1);
    ck_assert_str_eq(str_join(test_arena, targets, " "), "b b.c a");
}

TEST(an_empty_argument_is_empty_text_and_question_marks_in_text_are_not_missing) {
    const Value *root = tree("a: ${oc.env:KILN_TEST_UNSET,}\nb: ${a}??\?!\nc: ${b}${a}???");
    ck_assert_str_eq(flat(resolve(test_arena, (ResolveContext){root}, NULL, test_error)),
                     "{a: \"\", b: \"??\?!\", c: \"??\?!???\"}");
}

static const struct {
    const char *yaml, *words;
} refused[] = {
    {"rate: 1\nlr: ${rat}", "did you mean rate?"},
    {"a: ${..b}", "above the top"},
    {"a: ${}", "expected a key"},
    {"a: ${b c}", "invalid interpolation"},
    {"a: ${a.b}", "cycle"},
    {"a:\n  b: x${a}", "cycle"},
    {"a: ${oc.select:a,1}", "cycle"},
    {"a: ${oc.select:''}", "refers to the whole"},
    {"m: {a: '${oc.dict.values:m}'}", "cycle"},
    {"t: \\${oc.decode:${t}}\na: ${oc.decode:${t}}", "cycle"},
    {"m: {a: '${oc.create:${oc.select:m}}'}", "limit of 64 levels"},
    {"a: ${oc.envv:A}", "did you mean oc.env?"},
    {"a: ${oc.env:}", "takes a variable's name"},
    {"a: ${oc.env:KILN_TEST_UNSET}", "give a default"},
    {"a: ls ${HOME}", "${oc.env:HOME}, or \\${HOME}"},
    {"a: ls ${TMP_DIR:-/tmp}", "${oc.env:TMP_DIR}, or \\${TMP_DIR}"},
    {"lr: 1\na: ${LR}", "did you mean lr?"},
};

TEST_EACH(a_bad_interpolation_is_explained, refused) {
    ASSERT_FAILS(resolve(test_arena, (ResolveContext){tree(refused[_i].yaml)}, NULL, test_error),
                 ERROR_CONFIG, refused[_i].words);
}

static const struct {
    const char *before, *between, *after, *words;
    int lines;
} runaways[] = {
    {"", "", "", "limit of 16.0 MiB", 60},
    {"['", "', '", "']", "limit of 200000 values", 30},
    {"'${oc.select:absent,[", ",", "]}'", "limit of 200000 values", 60},
    {"'${oc.create:[", ",", "]}'", "limit of 200000 values", 60},
    {"'${oc.env:KILN_TEST_UNSET,[", ",", "]}'", "limit of", 60},
};

TEST_EACH(interpolations_that_double_at_each_line_are_refused, runaways) {
    Text text = {.arena = test_arena};
    text_append(&text, "a0: xx\n");
    for (int i = 1; i < runaways[_i].lines; i++)
        text_printf(&text, "a%d: %s${a%d}%s${a%d}%s\n", i, runaways[_i].before, i - 1,
                    runaways[_i].between, i - 1, runaways[_i].after);
    ASSERT_FAILS(resolve(test_arena, (ResolveContext){tree(text.data)}, NULL, test_error),
                 ERROR_CONFIG, runaways[_i].words);
}

TEST(keys_whose_sense_is_clear_are_refused_only_in_plain_composition) {
    const Value *root = tree("l: [1, 2]\nm: {0: x}\ni: 0\nall: ['${l.-1}', '${m.0}', '${l.${i}}']");
    const Value *resolved = resolve(test_arena, (ResolveContext){root}, NULL, test_error);
    ck_assert_str_eq(flat(value_get(resolved, "all")), "[2, x, 1]");
    ASSERT_FAILS(resolve(test_arena, (ResolveContext){root, .plain = true}, NULL, test_error),
                 ERROR_CONFIG, "indexes from 0");
}

TEST(endless_chains_and_nests_are_refused) {
    Text text = {.arena = test_arena};
    for (int i = 0; i < 1000; i++)
        text_printf(&text, "a%d: ${a%d}\n", i, i + 1);
    ASSERT_FAILS(resolve(test_arena, (ResolveContext){tree(text.data)}, NULL, test_error),
                 ERROR_CONFIG, "limit of 256");
    const Value *nested = value_string(test_arena, repeated("${", 100000), (Origin){0});
    ASSERT_FAILS(resolve(test_arena, (ResolveContext){nested}, NULL, test_error), ERROR_CONFIG,
                 "64 levels");
}
