// Finding, setting and comparing values.
#include "tests/core/config/trees.h"

TEST(a_dotted_path_reaches_through_mappings_and_lists) {
    Value *root = tree("{a: {b: [5, {c: 6}]}, 7: seven}");
    ck_assert_int_eq(value_find(root, "a.b.1.c")->integer, 6);
    ck_assert_int_eq(value_find(root, "a.b.-2")->integer, 5);
    ck_assert_str_eq(value_find(root, "7")->text, "seven");
    ck_assert_ptr_eq(value_find(root, ""), root);
    const char *absent[] = {"a.b.2", "a.b.x", "a.b.0.c", "a.bb", "x.y"};
    for (int i = 0; i < COUNT_OF(absent); i++)
        ck_assert_ptr_null(value_find(root, absent[i]));
}

TEST(setting_a_path_makes_its_parents_and_keeps_the_order) {
    Value *root = tree("{a: 1, b: [x, y], c: null}");
    value_set_path(test_arena, root, "c.d.e", value_string(test_arena, "two", (Origin){0}));
    value_set_path(test_arena, root, "b.1", value_string(test_arena, "new", (Origin){0}));
    value_set(test_arena, root, "a", value_float(test_arena, 3, (Origin){0}));
    ck_assert_str_eq(flat(root), "{a: 3.0, b: [x, new], c: {d: {e: two}}}");
}

TEST(a_large_mapping_finds_its_keys_after_copies_removals_and_assignments) {
    Value *map = tree("{}"), *twin = tree("{}");
    for (int i = 0; i < 128; i++)
        value_set(test_arena, map, str_format(test_arena, "k%d", i),
                  value_int(test_arena, i, (Origin){0}));
    Value *copy = value_copy(test_arena, map);
    value_assign(twin, map);
    value_set(test_arena, twin, "twin", tree("-1"));
    value_set(test_arena, map, "own", tree("-2"));
    value_remove(copy, "k0");
    value_set(test_arena, copy, "k0", tree("-3"));
    ck_assert(!value_get(map, "twin") && !value_get(twin, "own") && !value_get(copy, "own"));
    ck_assert_int_eq(value_get(twin, "twin")->integer, -1);
    ck_assert_int_eq(value_get(map, "own")->integer, -2);
    ck_assert_int_eq(value_index(copy, "k0"), 127);
    ck_assert_int_eq(value_get(copy, "k100")->integer, 100);
}

static const struct {
    const char *before, *after, *changes;
} differences[] = {
    {"{a: 1, b: .nan}", "{b: .nan, a: 1.0}", ""},
    {"{a: {b: 1, c: 2}}", "{a: {b: '1', d: 2}}", "a.b 1>\"1\";a.c 2>-;a.d ->2;"},
    {"{a: [1, 2]}", "{a: [1, 3]}", "a [1, 2]>[1, 3];"},
    {"{a: [{b: 1}, {b: 2}]}", "{a: [{b: 1}, {b: 3}]}", "a.1.b 2>3;"},
    {"{a: [{b: 1}]}", "{a: []}", "a [{b: 1}]>[];"},
    {"{a: true}", "{a: 1}", "a true>1;"},
};

TEST_EACH(a_diff_names_each_place_that_differs, differences) {
    ChangeList changes =
        value_diff(test_arena, tree(differences[_i].before), tree(differences[_i].after));
    Text text = {.arena = test_arena};
    for (int i = 0; i < changes.count; i++) {
        Change change = changes.items[i];
        text_printf(&text, "%s %s>%s;", change.path, change.before ? flat(change.before) : "-",
                    change.after ? flat(change.after) : "-");
    }
    ck_assert_str_eq(text_string(&text), differences[_i].changes);
}
