// Gives files to a fuzz target, without libFuzzer, and prints why each one that is refused is.
#include "tests/fuzz/fuzzer.h"

#include <stdio.h>

int main(int count, char **arguments) {
    if (count < 3) {
        fputs("usage: replay TARGET FILE...\n", stderr);
        return 2;
    }
    Fuzzer *fuzzer = fuzzer_named(arguments[1]);
    int status = 0;
    for (int i = 2; i < count; i++) {
        Arena *arena = arena_new();
        Error error = {0};
        Bytes input;
        if (!file_read(arena, arguments[i], &input, &error) || !fuzzer_run(fuzzer, input, &error)) {
            printf("%s: %s\n", arguments[i], error.message);
            status = 1;
        }
        arena_free(arena);
    }
    return status;
}
