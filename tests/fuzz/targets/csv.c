// Fuzzes tables of text: CSV in any dialect and encoding, and rows of JSON.
#include "tests/fuzz/fuzzer.h"

bool fuzz_csv(Arena *arena, Bytes input, Error *error) {
    TableOptions told = {.header_row = input.size % 4,
                         .decimal = DECIMAL_COMMA,
                         .date_order = DATES_DAY_FIRST,
                         .missing_values = {(const char *[]){"-1", "?"}, 2},
                         .known_column = "y"};
    use_table(arena, table_parse(arena, input, "t.json", told, &(Error){0}));
    return use_table(arena, table_parse(arena, input, "t.csv", (TableOptions){0}, error));
}
