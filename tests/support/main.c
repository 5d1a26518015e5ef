// Runs the registered tests, each as a Check test case named after its file. TEST_SHARE=K/N takes
// every Nth case from the Kth on, so that N processes can run side by side.
#include "tests/support/test.h"

#include "core/base/file.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    const TTest *test;
    int cases;
} Registered;

Arena *test_arena;
Error *test_error;
static Arena *registry_arena;
static LIST(Registered) registered;
static const char *scratch_root;

void test_register(const TTest *test, int cases) {
    if (!registry_arena) registry_arena = arena_new();
    PUSH(registry_arena, &registered, (Registered){test, cases});
}

void test_expect_error(ErrorKind kind, const char *words, const char *file, int line) {
    const Error *got = test_error;
    bool mentioned = strstr(got->message, words) || strstr(got->hint, words);
    ck_assert_msg(got->kind == kind && mentioned,
                  "%s:%d: want error %d with \"%s\", got %d: %s (%s)", file, line, kind, words,
                  got->kind, got->message, got->hint);
    *test_error = (Error){0};
}

void test_write(const char *path, const char *text) {
    ASSERT_OK(folder_make(path_parent(test_arena, path), test_error));
    ASSERT_OK(file_write(path, text, strlen(text), test_error));
}

static void set_up(void) {
    test_arena = arena_new();
    test_error = NEW(test_arena, Error);
    const char *folder = mkdtemp(path_join(test_arena, scratch_root, "XXXXXX"));
    ck_assert(folder && chdir(folder) == 0);
}

static void tear_down(void) {
    arena_free(test_arena);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    return remove(path);
}

static bool is_picked(const TTest *test, char **words) {
    for (char **word = words; *word; word++)
        if (strstr(test->file, *word) || strstr(test->name, *word)) return true;
    return !*words;
}

static bool is_in_share(int number) {
    char *rest = getenv("TEST_SHARE");
    if (!rest) return true;
    long place = strtol(rest, &rest, 10), count = *rest ? strtol(rest + 1, NULL, 10) : 0;
    return count > 0 && number % count == place;
}

int main(int argc, char **argv) {
    const char *temporary = getenv("TMPDIR");
    scratch_root =
        mkdtemp(path_join(registry_arena, temporary ? temporary : "/tmp", "kiln-XXXXXX"));
    if (!scratch_root) {
        perror("cannot make a temporary folder");
        return 1;
    }
    SRunner *runner = srunner_create(NULL);
    Suite *suite = suite_create("unit");
    for (int i = 0, number = 0; i < registered.count; i++) {
        const TTest *test = registered.items[i].test;
        if (!is_picked(test, argv + 1)) continue;
        TCase *group = tcase_create(test->file);
        tcase_add_checked_fixture(group, set_up, tear_down);
        tcase_set_timeout(group, 300);
        for (int row = 0; row < registered.items[i].cases; row++)
            if (is_in_share(number++)) tcase_add_loop_test(group, test, row, row + 1);
        suite_add_tcase(suite, group);
    }
    srunner_add_suite(runner, suite);
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    nftw(scratch_root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    return passed ? 0 : 1;
}
