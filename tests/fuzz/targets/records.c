// Fuzzes JSON Lines and arrays of records, plain and packed.
#include "core/formats/records.h"
#include "core/formats/parquet/parquet.h"
#include "tests/fuzz/fuzzer.h"

bool fuzz_records(Arena *arena, Bytes input, Error *error) {
    if (parquet_detect(input)) return fail(error, ERROR_DATA, "Parquet has a target of its own");
    Records *records = records_open(arena, input_save("records", input), (StringList){0}, error);
    if (!records) return false;
    for (;;) {
        Error fault = {0};
        if (records_next(records, &fault)) continue;
        if (!failed(error)) *error = fault;
        if (!records_can_go_on(records)) return !failed(error);
    }
}
