// Reads and writes .npz: a zip archive with one NAME.npy per array.
#include "core/formats/npy.h"
#include "core/formats/zipfile.h"

#define EXTENSION ".npy"

enum { CHECKED_SIZE = 32 << 20 };

bool npz_parse(Arena *arena, Bytes bytes, const char *name, StringList wanted, ArrayList *arrays,
               Error *error) {
    *arrays = (ArrayList){0};
    ZipFile *zip = zipfile_parse(arena, bytes, name, error);
    if (!zip) return false;
    StringList entries = zipfile_names(zip);
    int array_count = 0;
    for (int i = 0; i < entries.count; i++)
        array_count += str_ends_with(entries.items[i], EXTENSION);
    for (int i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        if (!str_ends_with(entry, EXTENSION)) continue;
        NamedArray item = {str_copy_n(arena, entry, strlen(entry) - strlen(EXTENSION))};
        const char *place = str_format(arena, "%s: %s", name, item.name);
        Bytes content;
        if ((array_count == 1 || !wanted.count || strings_contain(wanted, item.name)) &&
            !(zipfile_map(zip, entry, CHECKED_SIZE, &content, error) &&
              npy_parse(arena, content, place, &item.array, error)))
            return false;
        PUSH(arena, arrays, item);
    }
    if (arrays->count || !entries.count) return true;
    fail(error, ERROR_DATA, "%s is a zip archive, but holds no .npy arrays", name);
    return error_hint(error, "save arrays with numpy.savez or safetensors; torch.save writes "
                             "another format");
}

bool npz_write(const char *path, ArrayList arrays, Error *error) {
    Arena *arena = arena_new();
    ZipEntries entries = {0};
    for (int i = 0; i < arrays.count; i++)
        PUSH(arena, &entries,
             (ZipEntry){str_format(arena, "%s" EXTENSION, arrays.items[i].name),
                        npy_encode(arena, arrays.items[i].array)});
    bool written = zipfile_write(path, entries, error);
    arena_free(arena);
    return written;
}
