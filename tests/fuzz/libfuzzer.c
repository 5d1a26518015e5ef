// libFuzzer's way into the targets.
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static Fuzzer *chosen;

// libFuzzer leaves options with two hyphens alone, so the target is given as --csv.
int LLVMFuzzerInitialize(const int *count, char ***arguments) {
    const char *option = *count > 1 ? (*arguments)[1] : "";
    chosen = fuzzer_named(option + strspn(option, "-"));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzzer_run(chosen, (Bytes){data, size}, &(Error){0});
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    size_t mutated = chosen == fuzz_onnx && seed % 8 ? mutate_onnx(data, size, most, seed) : 0;
    return mutated ? mutated : LLVMFuzzerMutate(data, size, most);
}
