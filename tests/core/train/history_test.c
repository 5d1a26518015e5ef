// Cutting metrics.jsonl back to a checkpoint.
#include "core/train/history.h"
#include "tests/support/test.h"

#define ONE "{\"step\":1}\n"
#define TWO "{\"step\":2}\n"

static const struct {
    const char *before;
    Milestone from;
    const char *after;
} cases[] = {
    {ONE TWO, {2, .logged = true}, ONE TWO},
    {ONE TWO, {2, .logged = false}, ONE},
    {ONE TWO, {0, .logged = true}, ""},
    {ONE "{\"step\":2", {2, .logged = true}, ONE},
    {ONE "damaged\n" TWO "damaged\n", {5, .logged = true}, ONE "damaged\n" TWO},
};

TEST_EACH(rows_that_will_be_logged_again_and_torn_ends_are_cut_off, cases) {
    test_write("rows", cases[_i].before);
    History *history = history_open(test_arena, "rows", "rows", cases[_i].from, test_error);
    ASSERT_OK(history);
    ASSERT_OK(history_append(history, &(Progress){.step = 9, .epoch = 1}, test_error));
    Bytes bytes;
    ASSERT_OK(file_read(test_arena, "rows", &bytes, test_error));
    ck_assert_str_eq(
        (const char *)bytes.data,
        str_format(test_arena, "%s{\"step\":9,\"epoch\":1,\"time\":0.0}\n", cases[_i].after));
}
