#include "core/formats/csv_reader.h"
#include "tests/support/test.h"

static bool parse(const char *text, size_t size, CsvTable *table) {
    Bytes bytes = {(const uint8_t *)text, size ? size : strlen(text)};
    return csv_parse(test_arena, bytes, "t.csv", table, test_error);
}

static const struct {
    const char *text, *cells; // of the last row
    int line;
    size_t size;
} tables[] = {
    {"a,b\n1,2\n", "1|2", 2},
    {"\xef\xbb\xbf"
     "a,b\r\n1,2\r\n3,4",
     "3|4", 3},
    {"a,b\r1,2\r", "1|2", 2},
    {"a;b\n1,5;2\n", "1,5|2", 2},
    {"a\tb\nx y\t007\n", "x y|007", 2},
    {"\n\na,b\n\n,\n 1 , 2 \n\n", "1|2", 6},
    {"a,b\n\"x\ny\",1\n\"p,\"\"q\"\"\" ,\"\"\n", "p,\"q\"|", 4},
    {"sep=;\nPhotos, 2024;\n\na;b\n1,5;2\n3,5;4\n", "3,5|4", 6},
    {"a,b,\n1\n", "1|", 2},
    {"a,\"b;c;d\"\n1,2,,\n", "1|2", 2},
    {"\xff\xfe"
     "a\0,\0b\0\n\0\xe4\0,\0"
     "2\0",
     "ä|2", 2, 16},
};

TEST_EACH(a_table_reads_as_a_spreadsheet_shows_it, tables) {
    CsvTable table;
    ASSERT_OK(parse(tables[_i].text, tables[_i].size, &table));
    CsvRow last = table.rows.items[table.rows.count - 1];
    ck_assert_int_eq(csv_column(&table, "a"), 0);
    ck_assert_str_eq(str_join(test_arena, last.cells, "|"), tables[_i].cells);
    ck_assert_int_eq(last.line, tables[_i].line);
}

static const struct {
    const char *text, *words;
    size_t size;
} faults[] = {
    {"\n\n", "t.csv is empty"},
    {"a,b\n1,2\n1,2,3\n", "t.csv:3: the row has 3 cells"},
    {"a,b\n1,\"2\n3,4\n", "t.csv:2: a quote opens"},
    {"a,b\n\"1\"x,2\n", "t.csv:2: text follows"},
    {"PK\3\4\0\0", "is not text", 6},
};

TEST_EACH(a_fault_is_named_with_its_line, faults) {
    ASSERT_FAILS(parse(faults[_i].text, faults[_i].size, &(CsvTable){0}), ERROR_DATA,
                 faults[_i].words);
}

TEST(a_table_has_one_decimal_mark) {
    double number;
    ck_assert(csv_number(&(CsvTable){.has_decimal_commas = true}, "-1,5", &number) &&
              number == -1.5);
    ck_assert(!csv_number(&(CsvTable){.has_decimal_commas = true}, "1.250", &number));
    ck_assert(!csv_number(&(CsvTable){.separator = ','}, "1,500", &number));
    ck_assert(!csv_number(&(CsvTable){.separator = ','}, "nan", &number));
}
