// Fuzzes .npy files, and the .npz archives of those.
#include "core/formats/npy.h"
#include "core/formats/zipfile.h"
#include "tests/fuzz/fuzzer.h"

bool fuzz_npy(Arena *arena, Bytes input, Error *error) {
    Bytes file = input_zipped(arena, input);
    ArrayList arrays = {&(NamedArray){"lone"}, 1};
    bool is_read = zipfile_detect(file)
                       ? npz_parse(arena, file, "a.npz", (StringList){0}, &arrays, error)
                       : npy_parse(arena, file, "a.npy", &arrays.items->array, error);
    if (is_read) use_arrays(arrays);
    return is_read;
}
