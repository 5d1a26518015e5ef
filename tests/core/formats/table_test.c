// Tests of reading and writing tables. tests/peers/test_tables.py has files from real writers.
#include "core/base/utf8.h"
#include "core/formats/table/table.h"
#include "core/formats/table/writer.h"
#include "tests/support/test.h"

#include <stdio.h>
#include <stdlib.h>

static DataTable *parse(const char *text, size_t size, TableOptions options) {
    Bytes bytes = {(const uint8_t *)text, size ? size : strlen(text)};
    return table_parse(test_arena, bytes, "t.csv", options, test_error);
}

// "a=1,,3 b='x','y'": each column with its inferred type.
static const char *typed_text(const DataTable *table) {
    Text text = {test_arena};
    for (int i = 0; table && i < table->names.count; i++) {
        TableColumn column;
        if (!table_take(test_arena, table, i, COLUMN_AUTO, &column, test_error)) return NULL;
        text_printf(&text, "%s%s=", i ? " " : "", table->names.items[i]);
        for (int64_t row = 0; row < table->row_count; row++) {
            if (row) text_append(&text, ",");
            if (table_is_missing(&column, row)) continue;
            if (column.type == COLUMN_TEXT)
                text_printf(&text, "'%s'", column.texts.items[column.codes[row]]);
            else if (column.type == COLUMN_DATE)
                text_append(&text, date_text(column.numbers[row], true).text);
            else
                text_printf(&text, "%.12g", column.numbers[row]);
        }
    }
    return text.data;
}

static const struct {
    const char *text, *columns;
    size_t size;
    TableOptions options;
} tables[] = {
    {"a,b\n1,2\n", "a=1 b=2"},
    {"\ufeffa,b\r\n1,2\r\n3,4", "a=1,3 b=2,4"},
    {"a,b\r1,2\r", "a=1 b=2"},
    {"a;b\n1,5;2\n", "a=1.5 b=2"},
    {"a\n1,5\n2\n", "a=1.5,2"},
    {"a|b\n1|x,y\n", "a=1 b='x,y'"},
    {"a\tb\n\"x\" y\t007\nnull\t7\n", "a='\"x\" y','null' b='007','7'"},
    {"\n\na,b\n\n,\n 1 , 2 \n\n", "a=1 b=2"},
    {"a,b\n\"x\ny\",1\n\"p,\"\"q\"\"\" ,\"\"\n", "a='x\ny','p,\"q\"' b=1,"},
    {"sep=;\nPhotos, 2024;\n\na;b\n1,5;2\n3,5;4\n", "a=1.5,3.5 b=2,4"},
    {"# Made by us, today\n# Source: x\na,b\n1,2\n", "a=1 b=2"},
    {"Sizes,,Costs\na,b,c\n1,2,3\n", "a=1 b=2 c=3"},
    {"Made:,today\n\na,b,c,d,e\n1,2,,,\n,,3,4,\n", "a=1, b=2, c=,3 d=,4 e=,"},
    {"Saved:,2024-01-31\na,b\n1,2\n", "a=1 b=2"},
    {"By,us\nq,b\nx,y\n", "q='x' b='y'", .options.known_column = "b"},
    {"#id,b\n#1,x\n#2,y\n", "#id='#1','#2' b='x','y'"},
    {"0,1,y\n3,4,x\n", "0=3 1=4 y='x'"},
    {"0,5\n3,4\n", "column_1=0,3 column_2=5,4"},
    {"a\nx y\nx\u00a0y\n", "a='x y','x y'"},
    {",a\n0,5\n1,6\n", "column_1=0,1 a=5,6"},
    {"land,2019,2020\nx,1,2\n", "land='x' 2019=1 2020=2"},
    {"5.1,3.5,x\n4.9,3,y\n", "column_1=5.1,4.9 column_2=3.5,3 column_3='x','y'"},
    {"7,3\n1,2\n", "7=1 3=2", .options.header_row = 1},
    {"a,a,\n1,2\n", "a=1 a.1=2"},
    {"a,b\nx,1\ny,2\nTotal,3\n", "a='x','y' b=1,2"},
    {"a,b\nx,1\ny,2\nTotal,3\n\nSource: us\nTotal excludes tax\n", "a='x','y' b=1,2"},
    {"a,b,c\nx,1,5\ny,2,5\nTotal,3,\nSource: us, 2024\n", "a='x','y' b=1,2 c=5,5"},
    {"a,b\nx,1\ny,2\nGrand Total,3\nAverage,1.5\nMax,2\nBy us\n", "a='x','y' b=1,2"},
    {"a,b\nx,1\ny,2\nGrand Total (EUR),3\n", "a='x','y' b=1,2"},
    {"a,b\nx,1\ny,2\nMax,4\nTotal,7\n", "a='x','y','Max' b=1,2,4"},
    {"a,b\nx,1\ny,2\nLump Sum,3\n", "a='x','y','Lump Sum' b=1,2,3"},
    {"a,b\nx,1\ny,2\nTotal,3\nAir Max,4\n", "a='x','y','Total','Air Max' b=1,2,3,4"},
    {"a,b\nMax,1\ny,2\nTotal,3\nMax,4\n", "a='Max','y','Total','Max' b=1,2,3,4"},
    {"a,b\ngood,3\npoor,1\nAverage,2\n", "a='good','poor','Average' b=3,1,2"},
    {"a,b\nx,1\ny,2\nTotal,3\nz,4\n", "a='x','y','Total','z' b=1,2,3,4"},
    {"the id,road,area\n5,1 High St,80\n7,2 Low St,90\n",
     "the id=5,7 road='1 High St','2 Low St' area=80,90"},
    {"id,blood pressure,age\n1,120 x 80,45\n2,130 x 85,50\n",
     "id=1,2 blood pressure='120 x 80','130 x 85' age=45,50"},
    {"id,two sizes,n\n1,1.5 2.5,4\n2,3.5 4.5,5\n", "id=1,2 two sizes='1.5 2.5','3.5 4.5' n=4,5"},
    {"id,two sizes,n\n1,5 25,4\n2,3 45,5\n", "id=1,2 two sizes='5 25','3 45' n=4,5"},
    {"a,b,c\nx,1,p\ny,2,p\nTotal,3,p\nBP,25,\n",
     "a='x','y','Total','BP' b=1,2,3,25 c='p','p','p',"},
    {"a,b\nx,0\ny,1\nAll Saints,1\n", "a='x','y','All Saints' b=0,1,1"},
    {"a,b,c\nx,1,5\ny,2,5\nTotal,3,\nAll as of,2024-01-01\n", "a='x','y' b=1,2 c=5,5"},
    {"x y,z\n1,5 2,5\n3,5 4,5\n", "x=1.5,3.5 y,z=2.5,4.5"},
    {"x y\n1,5 2,5\n3,5 4,5%\n5,5 6,5\n", "x=1.5,3.5,5.5 y=2.5,0.045,6.5"},
    {"Prices, 2024\n\na|b\n1|x, y\n2|z, y\n", "a=1,2 b='x, y','z, y'"},
    {"\"a\" \"b\"\n1,5 \"x y\"\n2,5 \"z\"\n", "a=1.5,2.5 b='x y','z'"},
    {"a;b,c\nx;y,2\n", "a;b='x;y' c=2", .options.separator = SEPARATOR_COMMA},
    {"a b\nx  y\n", "a='x' b='y'", .options.separator = SEPARATOR_SPACE},
    {"a,b\nx,1\ny,2\nErgebnis,3\n", "a='x','y' b=1,2"},
    {"a,b\nx,1\ny,0\nsummer,1\n", "a='x','y','summer' b=1,0,1"},
    {"a,b\n\"7,730\",\"1,2\"\n", "a=7730 b=1.2", .options.decimal = DECIMAL_POINT},
    {"a,b\n7.730,1.5\n", "a=7730 b=1.5", .options.decimal = DECIMAL_COMMA},
    {"a,b\nx,1\ny,2\nTotal,4\n", "a='x','y','Total' b=1,2,4"},
    {"a,b\n1,x\nNA,NA\n#DIV/0!,\n", "a=1,, b='x','NA',"},
    {"a,b\n-999.0,none\n1,x\n", "a=,1 b=,'x'",
     .options.missing_values = {(const char *[]){"-999", "none"}, 2}},
    {"a,b\n\"1,234.5\",$5\n(2),12.5%\n\u22123,4-\n", "a=1234.5,-2,-3 b=5,0.125,-4"},
    {"a;b\n1.234;0,5\n1\u00a0000;1\n", "a=1234,1000 b=0.5,1"},
    {"a;b\n1.234;1\n", "a=1.234 b=1", .options.decimal = DECIMAL_POINT},
    {"a,b\nTRUE,x\nfalse,e\u0301\nTrue,é\n", "a=1,0,1 b='x','e\u0301','e\u0301'"},
    {"a\n1\n2\n3+\n", "a='1','2','3+'"},
    {"a,b\n01/02/2024,2024-01-31T01:00:00.5+01:00\n13/02/2024,\"Feb 3, 2024 1:05 PM\"\n",
     "a=2024-02-01 00:00:00,2024-02-13 00:00:00 b=2024-01-31 00:00:00.500,2024-02-03 13:05:00"},
    {"a,b\n1/2/24,01.02.1960\n", "a=2024-01-02 00:00:00 b=1960-01-02 00:00:00",
     .options.date_order = DATES_MONTH_FIRST},
    {"a,b,c\n $-   ,-   €,$\n $1.50 ,2 €,-\n", "a=0,1.5 b=0,2 c='$','-'"},
    {"a,b,c\nJan-10,1990Q4,2021-W01\nFeb-10,Q1 1991,1969-W02\n",
     "a=2010-01-01 00:00:00,2010-02-01 00:00:00 b=1990-10-01 00:00:00,1991-01-01 00:00:00 "
     "c=2021-01-04 00:00:00,1969-01-06 00:00:00"},
    {"a,b,c\nMarch 1949,3/2024,1990M12\n",
     "a=1949-03-01 00:00:00 b=2024-03-01 00:00:00 c=1990-12-01 00:00:00"},
    {"a,b,c,d,e\n10-Jan,May 10,1990Q5,1/1000,20240131\n",
     "a='10-Jan' b='May 10' c='1990Q5' d='1/1000' e=20240131"},
    {"a\nJan-27\nJan-28\nJan-29\nJan-30\nJan-31\nFeb-01\n",
     "a='Jan-27','Jan-28','Jan-29','Jan-30','Jan-31','Feb-01'"},
    {"\"a\" \"b c\"\n\"1\" 5 \"x, y\"\n\"2\" NA \"z\"\n\"3\" 6 \"z\"\n",
     "column_1=1,2,3 a=5,,6 b c='x, y','z','z'"},
    {"a\tb\nx\t1\t2\ny\t3\t4\n", "column_1='x','y' a=1,3 b=2,4"},
    {"a\tb\n1\t2\t\n3\t4\t\n", "a=1,3 b=2,4"},
    {"   a     b\n 1.5   -20 \n 2    3e+1\n", "a=1.5,2 b=-20,30"},
    {"# x y\n1.5 2\n3 4\n", "x=1.5,3 y=2,4"},
    {"x y\n1,5 2,5\n3,5 4\n", "x=1.5,3.5 y=2.5,4"},
    {"Sale price\n3 237\n12 000\n", "Sale price=3237,12000"},
    {"Net weight\n3 kg\n4 kg\n", "Net weight='3 kg','4 kg'"},
    {"\"a\" \"b\"\n\"1\" \"x\" \"y\"\n\"2\" \"z\" \"y\"\n", "column_1=1,2 a='x','z' b='y','y'"},
    {"a,b,c\nJan-01,2005/06,M3-2000\nJan-02,2006/07,M4-2000\n",
     "a='Jan-01','Jan-02' b='2005/06','2006/07' c='M3-2000','M4-2000'"},
    {"road\nRoute 66\nRoute 1\n", "road='Route 66','Route 1'"},
    {"the town\nNew York\nSan Jose\n", "the town='New York','San Jose'"},
    {"a,b\n1.2.10,2024-02-30\n", "a='1.2.10' b='2024-02-30'"},
    {"\xff\xfe"
     "a\0,\0b\0\n\0\xe4\0,\0"
     "2\0",
     "a='ä' b=2", 16},
    {"a\0,\0b\0\n\0x\0,\0y\0", "a='x' b='y'", 14},
    {"a,b\n\xe4\x80,2\n", "a='ä€' b=2"},
    {"{\"a\": 1, \"b\": \"x\\n\\u00e4\"}\n\n{\"c\": {\"d\": true}, \"a\": NaN, \"b\": null}",
     "a=1, b='x\nä', c.d=,1"},
    {"[\n {\"a\": \"007\", \"b\": [1, \"]\"]},\n {\"a\": 12345678901234567891}\n]",
     "a='007','12345678901234567891' b='[1, \"]\"]',"},
};

TEST_EACH(a_table_reads_as_a_spreadsheet_shows_it, tables) {
    const char *columns = typed_text(parse(tables[_i].text, tables[_i].size, tables[_i].options));
    ASSERT_OK(columns);
    ck_assert_str_eq(columns, tables[_i].columns);
}

static const struct {
    const char *text, *words;
    size_t size;
} faults[] = {
    {"\n\n", "t.csv is empty"},
    {"a,b\n\"x\ny\",2\n1,2,3\n", "t.csv:4: the row has 3 cells"},
    {"\"a\",\"b\"\n\"x\",1,932\n\"y\",2,100\n", "t.csv:2: the row has 3 cells"},
    {"a,b\n1,2,5\n2,3,5\n", "t.csv:2: the row has 3 cells"},
    {"a,b\n1,\"2\n3,4\n", "t.csv:2: a quote opens"},
    {"a,b\n\"1\"x,2\n", "t.csv:2: text follows"},
    {"a,b\n1,\0", "t.csv:2 is not text", 7},
    {"a,b\nä,1\n\xe4,2\n", "t.csv:3: a byte is not UTF-8"},
    {"\xd0\xcf\x11\xe0", "old .xls"},
    {"a;b\n1;2\n1.234;2\n", "t.csv:3: the column \"a\" holds \"1.234\", and no cell tells"},
    {"a,b\n\"1,234\",2\n", "dataset.decimal"},
    {"a,b\n7.730,\"50,3\"\n", "dataset.decimal"},
    {"a;b;c\n7.730;50,3;1.5\n", "dataset.decimal"},
    {"a,b\n01/02/2024,2\n", "dataset.date_order"},
    {"a,b\n1,2\ninf,2\n", "t.csv:3: the column \"a\" holds \"inf\", which is not finite"},
    {"{\"a\": 1}\n{\"a\": 2,}\n", "t.csv:2: bad JSON"},
    {"{\"a\": 1, \"a\": 2}\n", "twice"},
    {"{\"a\": {\"0\": 1, \"1\": 2}}\n", "orient"},
};

TEST_EACH(a_fault_is_named_with_its_line, faults) {
    ASSERT_FAILS(typed_text(parse(faults[_i].text, faults[_i].size, (TableOptions){0})), ERROR_DATA,
                 faults[_i].words);
}

TEST(a_stray_word_among_many_numbers_is_a_fault) {
    Text text = {test_arena};
    for (int i = 0; i < 50; i++)
        text_printf(&text, i == 0 ? "a\n" : i == 40 ? "about %d\n" : "%d\n", i);
    ASSERT_FAILS(typed_text(parse(text.data, 0, (TableOptions){0})), ERROR_DATA,
                 "t.csv:41: the column \"a\" holds \"about 40\", which is no number");
}

TEST(a_column_is_found_by_any_spelling_of_its_name) {
    const DataTable *table = parse("Total Rooms,x,X\n1,2,3\n", 0, (TableOptions){0});
    ck_assert_int_eq(table_index(table, "total_rooms"), 0);
    ck_assert_int_eq(table_index(table, "X"), 2);
    ASSERT_FAILS(table_require(table, "total room", test_error) >= 0, ERROR_DATA, "no column");
}

TEST(numbers_are_rounded_as_strtod_rounds_them) {
    uint64_t state = 1;
    for (int i = 0; i < 200000; i++) {
        char text[64];
        state = state * 6364136223846793005 + 1442695040888963407;
        snprintf(text, sizeof text, "%llu.%de%d", (unsigned long long)(state >> (4 + i % 40)),
                 i % 10, i % 53 - 30);
        double number;
        if (!number_parse(text, '.', &number, &(int){0}) || number != strtod(text, NULL))
            ck_abort_msg("%s", text);
    }
}

TEST_CASES(a_written_table_reads_back, TABLE_FORMAT_COUNT) {
    const char *path = str_format(test_arena, "t%s", table_extensions[_i]);
    TableWriter *writer =
        table_writer_new(test_arena, _i, (StringList){(const char *[]){"a", "b", "c"}, 3});
    const TableCell cells[] = {
        text_cell("<x_x000A_\x01>,\t\"y\""), number_cell(CELL_FLOAT, 0.1f),
        number_cell(CELL_MOMENT, 1e9),       {CELL_EMPTY},
        number_cell(CELL_NUMBER, -1e-7),     number_cell(CELL_DAY, -DAY_SECONDS)};
    for (int i = 0; i < COUNT_OF(cells); i++)
        table_write(writer, cells[i]);
    ASSERT_OK(table_writer_save(writer, path, test_error));
    const char *columns = typed_text(table_read(test_arena, path, (TableOptions){0}, test_error));
    ASSERT_OK(columns);
    ck_assert_str_eq(columns, "a='<x_x000A_\x01>,\t\"y\"', b=0.1,-1e-07 "
                              "c=2001-09-09 01:46:40,1969-12-31 00:00:00");
}
