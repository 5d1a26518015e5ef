// Fuzzes zip and tar archives, gzip, and IDX files.
#include "core/formats/archive.h"
#include "core/formats/idx.h"
#include "tests/fuzz/fuzzer.h"

bool fuzz_archives(Arena *arena, Bytes input, Error *error) {
    NamedArray idx = {"idx"};
    if (idx_parse(arena, input, idx.name, &idx.array, &(Error){0})) {
        use_arrays((ArrayList){&idx, 1});
        return true;
    }
    Archive *archive = archive_open(arena, input_save("archive", input), error);
    StringList names = archive ? archive_names(archive) : (StringList){0};
    for (int i = 0; i < names.count; i++) {
        Bytes content;
        if (!archive_read(archive, arena, names.items[i], &content, error)) return false;
        use_bytes(content);
    }
    return archive;
}
