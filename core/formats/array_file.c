// Chooses the reader or writer for a file of arrays.
#include "core/formats/array_file.h"

#include "core/formats/binary.h"
#include "core/formats/gzip.h"
#include "core/formats/npy.h"
#include "core/formats/safetensors.h"
#include "core/formats/zipfile.h"

#include <strings.h>

static bool refuse_content(const char *path, Bytes bytes, Error *error) {
    if (!bytes.size) return fail(error, ERROR_DATA, "%s is empty", path);
    fail(error, ERROR_DATA, "%s is not a .npy, .npz or .safetensors file%s", path,
         bytes.size < 16 ? ", or is cut short" : "");
    if (bytes_start_with(bytes, "version https://git-lfs", 23))
        return error_hint(error, "it is a Git LFS pointer; fetch the file with `git lfs pull`");
    if (gzip_detect(bytes)) return error_hint(error, "it is compressed; unpack it with gunzip");
    return error_hint(error, "save the arrays with numpy.save, numpy.savez or safetensors");
}

bool array_file_read_some(Arena *arena, const char *path, StringList wanted, ArrayList *arrays,
                          Error *error) {
    *arrays = (ArrayList){0};
    Bytes bytes;
    if (!file_map(arena, path, &bytes, error)) return false;
    if (safetensors_detect(bytes)) return safetensors_parse(arena, bytes, path, arrays, error);
    if (zipfile_detect(bytes)) return npz_parse(arena, bytes, path, wanted, arrays, error);
    if (!npy_detect(bytes)) return refuse_content(path, bytes, error);
    PUSH(arena, arrays, (NamedArray){""});
    return npy_parse(arena, bytes, path, &arrays->items[0].array, error);
}

bool array_file_read(Arena *arena, const char *path, ArrayList *arrays, Error *error) {
    return array_file_read_some(arena, path, (StringList){0}, arrays, error);
}

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

bool array_file_has_extension(const char *path) {
    return has_extension(path, ".npy") || has_extension(path, ".npz") ||
           has_extension(path, ".safetensors");
}

bool array_file_write(const char *path, ArrayList arrays, Error *error) {
    if (!array_file_has_extension(path))
        return fail(error, ERROR_CONFIG, "%s does not end in .npy, .npz or .safetensors", path);
    if (has_extension(path, ".npz")) return npz_write(path, arrays, error);
    bool is_npy = has_extension(path, ".npy");
    if (is_npy && arrays.count != 1) {
        fail(error, ERROR_CONFIG, "%s can hold one array, but there are %d", path, arrays.count);
        return error_hint(error, "write a .npz or .safetensors file");
    }
    Arena *arena = arena_new();
    Pieces pieces =
        is_npy ? npy_encode(arena, arrays.items[0].array) : safetensors_encode(arena, arrays, NULL);
    bool written = pieces_write(path, pieces, error);
    arena_free(arena);
    return written;
}
