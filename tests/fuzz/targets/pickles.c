// Fuzzes what torch.save writes, in both of its formats.
#include "core/formats/torch/torch_file.h"
#include "tests/fuzz/fuzzer.h"

static bool read_with(Arena *arena, Bytes bytes, TorchOptions options, Error *error) {
    TorchFile file;
    if (!torch_file_parse(arena, bytes, "a.pt", options, &file, error)) return false;
    for (int i = 0; i < file.groups.count; i++)
        use_arrays(file.groups.items[i].arrays);
    return true;
}

bool fuzz_pickles(Arena *arena, Bytes input, Error *error) {
    Bytes bytes = input_zipped(arena, input);
    return read_with(arena, bytes, (TorchOptions){.weights_only = input.size % 2}, &(Error){0}) ||
           read_with(arena, bytes, (TorchOptions){.skips_code = true}, error);
}
