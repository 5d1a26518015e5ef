// Tests of reading and writing zip archives.
#include "core/formats/zipfile.h"
#include "tests/support/data.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <time.h>
#include <zip.h>

static const struct {
    const char *name, *text;
} contents[] = {
    {"manifest.json", "{\"step\": 7, \"step again\": 7, \"step once more\": 7}"},
    {"empty", ""},
    {"assets/ü.txt", "the last entry"},
};

static ZipEntries entries_in_pieces(void) {
    ZipEntries entries = {0};
    for (int i = 0; i < COUNT_OF(contents); i++) {
        const char *text = contents[i].text;
        size_t half = strlen(text) / 2;
        Pieces pieces = pieces_of(test_arena, text, half);
        PUSH(test_arena, &pieces, (Bytes){0});
        PUSH(test_arena, &pieces, (Bytes){(const uint8_t *)text + half, strlen(text) - half});
        PUSH(test_arena, &entries, (ZipEntry){contents[i].name, pieces});
    }
    return entries;
}

static Bytes stored_archive(void) {
    ASSERT_OK(zipfile_write("a.zip", entries_in_pieces(), test_error));
    return test_read("a.zip");
}

static Bytes deflated_archive(void) {
    zip_t *archive = zip_open("a.zip", ZIP_CREATE, NULL);
    for (int i = 0; i < COUNT_OF(contents); i++) {
        const char *text = contents[i].text;
        zip_file_add(archive, contents[i].name, zip_source_buffer(archive, text, strlen(text), 0),
                     0);
    }
    ck_assert_int_eq(zip_close(archive), 0);
    return test_read("a.zip");
}

static Bytes (*const archives[])(void) = {stored_archive, deflated_archive};

// False if the archive is refused; anything that it gives instead must be right.
static bool reads_rightly(Bytes bytes) {
    Arena *arena = arena_new();
    ZipFile *zip = zipfile_parse(arena, bytes, "a.zip", test_error);
    bool read = zip && zipfile_verify(zip, test_error);
    if (read) ck_assert_int_eq(zipfile_names(zip).count, COUNT_OF(contents));
    for (int i = 0; read && i < COUNT_OF(contents); i++) {
        Bytes content;
        ASSERT_OK(zipfile_read(zip, contents[i].name, &content, test_error));
        ck_assert_str_eq(str_copy_n(arena, (const char *)content.data, content.size),
                         contents[i].text);
    }
    arena_free(arena);
    return read;
}

TEST_EACH(zip_entries_come_back, archives) {
    ASSERT_OK(reads_rightly(archives[_i]()));
}

TEST_EACH(a_zip_cut_anywhere_is_refused, archives) {
    Bytes bytes = archives[_i]();
    for (size_t size = 0; size < bytes.size; size++)
        ASSERT_FAILS(reads_rightly(test_cut(bytes, size)), ERROR_DATA,
                     size < 4 ? "a.zip is " : "a.zip is cut short");
}

TEST_EACH(a_zip_with_any_bit_flipped_is_refused_or_right, archives) {
    Bytes bytes = archives[_i]();
    for (size_t bit = 0; bit < 8 * bytes.size; bit++)
        if (!reads_rightly(test_flip(bytes, bit)))
            test_expect_error(ERROR_DATA, "damaged", __FILE__, __LINE__);
}

TEST(a_stored_entry_is_mapped_and_checked_up_to_the_given_size) {
    Bytes bytes = stored_archive(), content;
    size_t at =
        (size_t)((const uint8_t *)memmem(bytes.data, bytes.size, "the last", 8) - bytes.data);
    bytes = test_flip(bytes, 8 * at);
    ZipFile *zip = zipfile_parse(test_arena, bytes, "a.zip", test_error);
    ASSERT_OK(zipfile_map(zip, "assets/ü.txt", 13, &content, test_error));
    ck_assert_ptr_eq(content.data, bytes.data + at);
    ASSERT_FAILS(zipfile_map(zip, "assets/ü.txt", 14, &content, test_error), ERROR_DATA,
                 "a.zip: assets/ü.txt: the entry is damaged: its checksum does not match");
}

TEST(a_missing_zip_entry_is_named) {
    stored_archive();
    ZipFile *zip = zipfile_open(test_arena, "a.zip", test_error);
    ck_assert(zipfile_has(zip, "empty") && !zipfile_has(zip, "model"));
    Bytes content;
    ASSERT_FAILS(zipfile_read(zip, "model", &content, test_error), ERROR_DATA,
                 "a.zip has no entry model");
}

static const char *const zones[] = {"UTC0", "EAST-13", "WEST+11"};

TEST_EACH(a_written_zip_is_stored_and_dated_1980_in_any_zone, zones) {
    setenv("TZ", zones[_i], 1);
    tzset();
    ck_assert_mem_eq(stored_archive().data + 8, "\0\0\0\0\x21\0", 6); // method, time and date
}

TEST(a_failed_zip_write_leaves_the_old_file_and_nothing_else) {
    stored_archive();
    Array large = test_ramp(DTYPE_U8, SHAPE(1 << 20));
    ZipEntry entry = {"large", pieces_of(test_arena, large.data, 1 << 20)};
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 19, limit.rlim_max});
    bool written = zipfile_write("a.zip", (ZipEntries){&entry, 1}, test_error);
    setrlimit(RLIMIT_FSIZE, &limit);
    ASSERT_FAILS(written, ERROR_RUN, "cannot write a.zip");
    ASSERT_FAILS(zipfile_write("a.zip", (ZipEntries){0}, test_error), ERROR_RUN, "no entries");
    ASSERT_OK(reads_rightly(test_read("a.zip")));
    ck_assert_int_eq(folder_list(test_arena, ".").count, 1);
}

// The context is the index of the piece that fails.
static bool fetch_letters(const void *context, int index, void *to, Error *error) {
    memset(to, 'a' + index, (size_t)index + 1);
    return index != *(const int *)context || fail(error, ERROR_RUN, "the device is gone");
}

TEST(pieces_are_fetched_as_they_are_written_and_a_failure_leaves_the_old_file) {
    int failing = -1;
    Bytes items[] = {{NULL, 1}, {(const uint8_t *)"--", 2}, {NULL, 3}, {NULL, 0}}, content;
    ZipEntry entry = {"letters", {items, COUNT_OF(items), .source = {fetch_letters, &failing}}};
    ASSERT_OK(zipfile_write("a.zip", (ZipEntries){&entry, 1}, test_error));
    failing = 2;
    ASSERT_FAILS(zipfile_write("a.zip", (ZipEntries){&entry, 1}, test_error), ERROR_RUN,
                 "the device is gone");
    ck_assert_int_eq(folder_list(test_arena, ".").count, 1);
    ASSERT_OK(zipfile_read(zipfile_open(test_arena, "a.zip", test_error), "letters", &content,
                           test_error));
    ck_assert_str_eq(str_copy_n(test_arena, (const char *)content.data, content.size), "a--ccc");
}
