// Fuzzes the parts of a workbook.
#include "tests/fuzz/fuzzer.h"

bool fuzz_xlsx(Arena *arena, Bytes input, Error *error) {
    TableOptions options = {.known_column = input.size % 2 ? "y" : NULL};
    return use_table(arena,
                     table_parse(arena, input_zipped(arena, input), "t.xlsx", options, error));
}
