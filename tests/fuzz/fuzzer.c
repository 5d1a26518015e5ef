// The list of targets.
#include "tests/fuzz/fuzzer.h"

#include "cli/command.h"

#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name;
    Fuzzer *run;
} targets[] = {
    {"archives", fuzz_archives},
    {"checkpoints", fuzz_checkpoints},
    {"csv", fuzz_csv},
    {"expressions", fuzz_expressions},
    {"interpolation", fuzz_interpolation},
    {"journal", fuzz_journal},
    {"messages", fuzz_messages},
    {"npy", fuzz_npy},
    {"onnx", fuzz_onnx},
    {"overrides", fuzz_overrides},
    {"parquet", fuzz_parquet},
    {"pickles", fuzz_pickles},
    {"records", fuzz_records},
    {"safetensors", fuzz_safetensors},
    {"tokenizers", fuzz_tokenizers},
    {"xlsx", fuzz_xlsx},
};

Fuzzer *fuzzer_named(const char *name) {
    for (int i = 0; i < COUNT_OF(targets); i++)
        if (str_equal(targets[i].name, name)) return targets[i].run;
    fprintf(stderr, "error: \"%s\" is no target; these are:\n", name);
    for (int i = 0; i < COUNT_OF(targets); i++)
        fprintf(stderr, "  %s\n", targets[i].name);
    exit(2);
}

void fuzzer_abort(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

bool fuzzer_run(Fuzzer *fuzzer, Bytes input, Error *error) {
    Arena *arena = arena_new();
    bool is_taken = fuzzer(arena, input, error);
    INSIST(is_taken != failed(error));
    arena_free(arena);
    return is_taken;
}

const Registry *fuzzer_registry(void) {
    static const Registry *registry;
    if (!registry) registry = builtin_registry(arena_new());
    return registry;
}
