#include "core/base/file.h"
#include "tests/support/test.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

static const char *contents(const char *path) {
    Bytes bytes;
    ASSERT_OK(file_read(test_arena, path, &bytes, test_error));
    return (const char *)bytes.data;
}

TEST(a_failed_write_keeps_the_old_file_and_leaves_nothing_else) {
    test_write("out/file", "old");
    static const char data[1 << 16];
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, limit.rlim_max});
    bool written = file_write("out/file", data, sizeof data, test_error);
    setrlimit(RLIMIT_FSIZE, &limit);
    ASSERT_FAILS(written, ERROR_RUN, "cannot write out/file: File too large");
    ck_assert_str_eq(contents("out/file"), "old");
    ck_assert_int_eq(folder_list(test_arena, "out").count, 1);
}

TEST(a_sweep_removes_partial_files_alone) {
    test_write("out/whole", "kept");
    ASSERT_OK(atomic_open(test_arena, "out/partial", test_error));
    atomic_sweep("out");
    ck_assert_str_eq(str_join(test_arena, folder_list(test_arena, "out"), " "), "whole");
}

TEST(a_folder_is_neither_read_nor_replaced_as_a_file) {
    Bytes bytes;
    ASSERT_OK(folder_make("a/b/", test_error));
    ASSERT_FAILS(file_map(test_arena, "a/b", &bytes, test_error), ERROR_DATA, "a/b is a folder");
    ASSERT_FAILS(file_write("a/b", "", 0, test_error), ERROR_RUN, "not a regular file");
}

TEST(released_bytes_keep_their_values_in_a_file_and_on_the_heap) {
    enum { SIZE = 5 * FILE_STRETCH + 17 };
    uint8_t *heap = arena_alloc(test_arena, SIZE);
    for (int i = 0; i < SIZE; i++)
        heap[i] = (uint8_t)(1 + i % 251);
    Bytes mapped;
    ASSERT_OK(file_write("file", heap, SIZE, test_error));
    ASSERT_OK(file_map(test_arena, "file", &mapped, test_error));
    ck_assert(file_is_mapped(mapped.data + SIZE - 1) && !file_is_mapped(heap));
    file_release(mapped);
    file_release((Bytes){heap, SIZE});
    ck_assert(mapped.size == SIZE && heap[SIZE / 2] && memcmp(mapped.data, heap, SIZE) == 0);
}

static const struct {
    const char *text;
    bool is_noticed;
} rewritings[] = {{"abcdef", false}, {"abcdefgh", false}, {"abcdeF", true}, {"abc", true}};

TEST_EACH(a_watched_file_that_is_written_anew_or_cut_within_a_page_is_noticed, rewritings) {
    Bytes bytes;
    test_write("file", "abcdef");
    ASSERT_OK(file_map(test_arena, "file", &bytes, test_error));
    file_watch(bytes.data + 1);
    FILE *in_place = fopen("file", "w");
    ck_assert(in_place && fputs(rewritings[_i].text, in_place) >= 0 && fclose(in_place) == 0);
    file_guard_begin(test_error);
    file_guard_end();
    if (rewritings[_i].is_noticed)
        ASSERT_FAILS(!failed(test_error), ERROR_DATA, "file changed");
    else
        ASSERT_OK(!failed(test_error));
}
