// Tests of gzip, and of IDX, which usually comes in it.
#include "core/formats/gzip.h"
#include "core/formats/idx.h"
#include "tests/support/data.h"

#include <zlib.h>

// Adds a member to a.gz, and returns the whole file.
static Bytes append_member(const void *data, size_t size) {
    gzFile file = gzopen("a.gz", "ab");
    ck_assert_int_eq(gzwrite(file, data, (unsigned)size), (int)size);
    ck_assert_int_eq(gzclose(file), Z_OK);
    return test_read("a.gz");
}

TEST(gzip_members_are_joined) {
    Array ramp = test_ramp(DTYPE_I32, SHAPE(50000));
    append_member(ramp.data, 199990);
    append_member("", 0);
    Bytes content, bytes = append_member((const char *)ramp.data + 199990, 10);
    ASSERT_OK(gzip_inflate(test_arena, bytes, "a.gz", &content, test_error));
    ck_assert_uint_eq(content.size, 200000);
    ck_assert_mem_eq(content.data, ramp.data, content.size);
}

TEST(damaged_gzip_is_refused_or_right) {
    const char *text = "to be or not to be, to be or not";
    Bytes content, bytes = append_member(text, strlen(text));
    for (size_t size = 0; size < bytes.size; size++)
        ASSERT_FAILS(gzip_inflate(test_arena, test_cut(bytes, size), "a.gz", &content, test_error),
                     ERROR_DATA, "a.gz: the gzip data is cut short");
    for (size_t bit = 0; bit < 8 * bytes.size; bit++) {
        if (gzip_inflate(test_arena, test_flip(bytes, bit), "a.gz", &content, test_error))
            ck_assert_str_eq(str_copy_n(test_arena, (const char *)content.data, content.size),
                             text);
        else
            test_expect_error(ERROR_DATA, "a.gz: the gzip data is", __FILE__, __LINE__);
    }
}

static const uint8_t idx[] = {0, 0, 0x0b, 2, 0, 0, 0, 1, 0, 0, 0, 3, 0, 0, 0, 1, 0, 2};

TEST_CASES(idx_is_read_plain_or_gzipped, 2) {
    Bytes bytes = _i ? append_member(idx, sizeof idx) : (Bytes){idx, sizeof idx};
    Array read;
    ASSERT_OK(idx_parse(test_arena, bytes, "a", &read, test_error));
    test_assert_same_array(read, test_ramp(DTYPE_I16, SHAPE(1, 3)));
}

TEST(idx_cut_anywhere_is_refused) {
    Array read;
    for (size_t size = 0; size < sizeof idx; size++)
        ASSERT_FAILS(idx_parse(test_arena, test_cut((Bytes){idx}, size), "a", &read, test_error),
                     ERROR_DATA, size < 4 ? "a: not an IDX file" : "cut short");
}
