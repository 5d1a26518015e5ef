// Tests of CSV output.
#include "core/formats/csv_writer.h"
#include "tests/support/test.h"

#include <math.h>

static const struct {
    const char *text, *cell;
} texts[] = {
    {"Ankle boot", "Ankle boot"},
    {"", "\"\""},
    {"a,b", "\"a,b\""},
    {"a;=1", "\"a;=1\""},
    {"say \"hi\"\n", "\"say \"\"hi\"\"\n\""},
    {"=1+1", "'=1+1"},
    {" =1", "' =1"},
    {"@SUM(A1,A2)", "\"'@SUM(A1,A2)\""},
    {"-1+A1", "'-1+A1"},
    {"+A1", "'+A1"},
    {"\t=1", "\"'\t=1\""},
    {"-1.5", "-1.5"},
};

TEST_EACH(text_stays_text_in_a_spreadsheet, texts) {
    CsvWriter csv = {.text.arena = test_arena};
    csv_write_text(&csv, texts[_i].text);
    ck_assert_str_eq(text_string(&csv.text), texts[_i].cell);
}

TEST(csv_numbers_are_short_and_exact) {
    CsvWriter csv = {.text.arena = test_arena};
    const float values[] = {0.1f, 1.0f / 3, 100, -INFINITY, -NAN};
    for (int i = 0; i < COUNT_OF(values); i++)
        csv_write_float(&csv, values[i]);
    csv_end_row(&csv);
    csv_write_integer(&csv, -7);
    csv_end_row(&csv);
    ck_assert_str_eq(text_string(&csv.text), "0.1,0.33333334,100,-inf,nan\n-7\n");
}
