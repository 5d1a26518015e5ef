// Fuzzes safetensors: a whole file, or a header and data that are joined with the right length.
#include "core/formats/safetensors.h"
#include "tests/fuzz/fuzzer.h"

static Bytes joined(Arena *arena, Bytes header, Bytes data) {
    uint64_t length = header.size;
    uint8_t *file = arena_alloc(arena, sizeof length + header.size + data.size);
    uint8_t *end = mempcpy(mempcpy(file, &length, sizeof length), header.data, header.size);
    memcpy(end, data.data, data.size);
    return (Bytes){file, sizeof length + header.size + data.size};
}

bool fuzz_safetensors(Arena *arena, Bytes input, Error *error) {
    InputFiles files = input_files(arena, input);
    if (files.count == 2) input = joined(arena, files.items[0].content, files.items[1].content);
    ArrayList arrays;
    safetensors_metadata(arena, input);
    if (!safetensors_parse(arena, input, "a.safetensors", &arrays, error)) return false;
    use_arrays(arrays);
    return true;
}
