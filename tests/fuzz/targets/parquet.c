// Fuzzes Parquet, read as rows of JSON and as a table.
#include "core/formats/parquet/parquet.h"
#include "tests/fuzz/fuzzer.h"

// A few bytes can truly hold millions of rows, which would only slow the search.
enum { MOST_ROWS = 5000 };

bool fuzz_parquet(Arena *arena, Bytes input, Error *error) {
    Parquet *parquet = parquet_open(arena, input, (StringList){0}, error);
    if (!parquet) return false;
    for (int i = 0; i < MOST_ROWS && json_own(arena, parquet_next(parquet, error)); i++) {
    }
    bool is_table =
        parquet_row_count(parquet) <= MOST_ROWS &&
        use_table(arena, table_parse(arena, input, "t.parquet", (TableOptions){0}, &(Error){0}));
    // Bytes that are no text suit a table alone.
    if (is_table && strstr(error->message, "UTF-8")) *error = (Error){0};
    return !failed(error);
}
