#include "core/formats/records.h"
#include "tests/support/test.h"

// "POSITION:VALUE " for each record's `a`.
static const char *read_all(const char *text) {
    test_write("f", text);
    Records *records = records_open(test_arena, "f", (StringList){0}, test_error);
    Text all = {.arena = test_arena};
    for (const json_t *record; records && (record = records_next(records, test_error));)
        text_printf(&all, "%lld:%.3s ", (long long)records_position(records),
                    json_string_value(json_object_get(record, "a")));
    return failed(test_error) ? NULL : text_string(&all);
}

static const char *const files[][2] = {
    {"", ""},
    {"\xef\xbb\xbf\n{\"a\": \"x\"}\r\n\r\n {\"a\": \"y\", \"n\": 100000000000000000000}",
     "2:x 4:y "},
    {"\n[\n {\"a\": \"x\"},\n {\"a\": \"y\"}\n]\n", "1:x 2:y "},
    {"[ ]", ""},
};

TEST_EACH(json_comes_as_lines_or_as_one_array, files) {
    const char *all = read_all(files[_i][0]);
    ASSERT_OK(all);
    ck_assert_str_eq(all, files[_i][1]);
}

TEST_CASES(a_record_may_be_longer_than_the_buffer, 2) {
    const char *record = str_format(test_arena, "{\"a\": \"%03000000d\"}", 1);
    const char *all = read_all(str_format(test_arena, _i ? "[%s,%s]" : "%s\n%s", record, record));
    ASSERT_OK(all);
    ck_assert_str_eq(all, "1:000 2:000 ");
}

static const char *const bad_files[][2] = {
    {"{\"a\": \"x\"}\n{\"a\": \"caf\xe9\"}\n", "f, line 2: byte 11 is not UTF-8"},
    {"{\"a\": \"x\"}\n\n{\"a\":\n\"y\"}", "f, line 3: bad JSON"},
    {"\"x\"", "line 1: the record is no JSON object"},
    {"[{\"a\": \"x\"}, {\"a\"", "f, row 2: bad JSON"},
    {"[{\"a\": \"x\"}", "not one whole array"},
    {"[{\"a\": \"x\"}]\n[]", "not one whole array"},
    {"\xff\xfe{", "UTF-16"},
    {"\x1f\x8b\x08", "cut short"},
    {"PAR1\x15 and no more", "cut short"},
};

TEST_EACH(a_bad_record_is_named, bad_files) {
    ASSERT_FAILS(read_all(bad_files[_i][0]), ERROR_DATA, bad_files[_i][1]);
}
