#include "core/base/utf8.h"
#include "tests/support/test.h"

#define BAD "\xef\xbf\xbd"

static const struct {
    const char *bytes, *mended;
    size_t valid, unfinished;
} texts[] = {
    {"", "", 0, 0},
    {"plain and long é€😀", "plain and long é€😀", 24, 0},
    {"a\xf0\x9f\x98", "a" BAD, 1, 3},
    {"a\xe2\x82z", "a" BAD "z", 1, 0},
    {"\xc0\x80", BAD BAD, 0, 0},         // overlong
    {"\xed\xa0\x80", BAD BAD BAD, 0, 0}, // a surrogate
    {"\xf4\x90\x80", BAD BAD BAD, 0, 0}, // past the last character
    {"12345678\xff\xc3", "12345678" BAD BAD, 8, 1},
};

TEST_EACH(text_is_checked_and_mended_as_python_does, texts) {
    Bytes bytes = bytes_of_text(texts[_i].bytes);
    Text mended = {.arena = test_arena};
    text_append_mended(&mended, bytes);
    ck_assert_str_eq(text_string(&mended), texts[_i].mended);
    ck_assert_uint_eq(utf8_valid_length(bytes), texts[_i].valid);
    ck_assert_uint_eq(utf8_unfinished_length(bytes), texts[_i].unfinished);
}

TEST(every_character_is_read_as_it_was_written) {
    Text text = {.arena = test_arena};
    for (uint32_t code = 1, read; code < 0x110000; code += 1 + code / 64) {
        if (code >= 0xd800 && code < 0xe000) continue;
        text.length = 0;
        text_append_character(&text, code);
        ck_assert_int_eq(utf8_decode(bytes_of_text(text.data), &read), (int)text.length);
        ck_assert_uint_eq(read, code);
    }
}
