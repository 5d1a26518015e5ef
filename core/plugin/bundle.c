// Gathers and hashes a plugin's files.
#include "core/plugin/bundle.h"

#include "core/formats/sha256.h"

#include <elf.h>
#include <stdlib.h>

enum { MOST_FILES = 256, MOST_KEPT_BYTES = 16 << 20 };

bool find_in_folder(void *context, Arena *arena, const char *path, Bytes *bytes) {
    path = str_format(arena, "%s%s", (const char *)context, path);
    return path_is_file(path) && file_map(arena, path, bytes, NEW(arena, Error));
}

// Of an absolute path: without `.`, `..` and empty parts, so that it cannot lead out of a folder.
static const char *plain_path(Arena *arena, const char *path) {
    StringList parts = {0};
    while (*(path += strspn(path, "/"))) {
        const char *part = str_copy_n(arena, path, strcspn(path, "/"));
        path += strlen(part);
        if (str_equal(part, ".."))
            parts.count -= parts.count > 0;
        else if (!str_equal(part, "."))
            PUSH(arena, &parts, part);
    }
    return str_format(arena, "/%s", str_join(arena, parts, "/"));
}

static const char *after(const char *text, const char *word) {
    if (text) text += strspn(text, " \t");
    return text && str_starts_with(text, word) ? text + strlen(word) : NULL;
}

// The relative names in lines such as `#include "NAME"`.
static StringList quoted_includes(Arena *arena, const char *text) {
    StringList names = {0};
    for (; *text; text += strcspn(text, "\n"), text += *text == '\n') {
        const char *name = after(after(after(text, "#"), "include"), "\"");
        if (name && *name != '/')
            PUSH(arena, &names, str_copy_n(arena, name, strcspn(name, "\"\n")));
    }
    return names;
}

static bool has_file(AttachmentList files, const char *name) {
    for (int i = 0; i < files.count; i++)
        if (str_equal(files.items[i].name, name)) return true;
    return false;
}

// The copy ends with a NUL, and stays as it is when the file is edited.
static Bytes kept(Arena *arena, Bytes bytes) {
    char *copy = arena_alloc(arena, bytes.size + 1);
    if (bytes.size) memcpy(copy, bytes.data, bytes.size);
    return (Bytes){(const uint8_t *)copy, bytes.size};
}

// What is not found is left to the compiler: kiln.h, or a header under an #if that is false.
static bool add_includes(Arena *arena, FileFinder *find, void *context, AttachmentList *files,
                         Error *error) {
    size_t total = 0;
    for (int i = 0; i < files->count; i++) {
        const char *folder = path_parent(arena, files->items[i].name);
        StringList names = quoted_includes(arena, (const char *)files->items[i].bytes.data);
        for (int j = 0; j < names.count; j++) {
            Attachment file = {plain_path(arena, path_join(arena, folder, names.items[j]))};
            if (has_file(*files, file.name) || !find(context, arena, file.name, &file.bytes))
                continue;
            if (files->count == MOST_FILES || (total += file.bytes.size) > MOST_KEPT_BYTES) {
                fail(error, ERROR_CONFIG, "it includes more than %d files or %s", MOST_FILES,
                     bytes_text(MOST_KEPT_BYTES).text);
                return error_hint(error, "build it as a shared library");
            }
            PUSH(arena, files, (Attachment){file.name, kept(arena, file.bytes)});
        }
    }
    return true;
}

static void drop_common_folder(AttachmentList files) {
    const char *first = files.items[0].name;
    size_t common = (size_t)(path_name(first) - first);
    for (int i = 1; i < files.count; i++)
        while (strncmp(first, files.items[i].name, common) != 0)
            common = (size_t)((const char *)memrchr(first, '/', common - 1) + 1 - first);
    for (int i = 0; i < files.count; i++)
        files.items[i].name += common;
}

static const char *digest_of(Arena *arena, AttachmentList files) {
    Sha256 hash = sha256_start();
    for (int i = 0; i < files.count; i++) {
        Bytes bytes = files.items[i].bytes;
        const char *size = str_format(arena, "%zu", bytes.size);
        if (i) sha256_add(&hash, size, strlen(size) + 1);
        sha256_add(&hash, bytes.data, bytes.size);
    }
    return str_copy(arena, sha256_finish(&hash).text);
}

static bool gather(Arena *arena, const char *path, FileFinder *find, void *context, Bundle *bundle,
                   Error *error) {
    Bytes bytes;
    if (!find(context, arena, path, &bytes)) return fail(error, ERROR_CONFIG, "it cannot be read");
    *bundle = (Bundle){path, bytes.size >= SELFMAG && memcmp(bytes.data, ELFMAG, SELFMAG) == 0};
    if (bundle->is_library && bytes.size > MOST_KEPT_BYTES) {
        bundle->digest = str_copy(arena, sha256_of(bytes).text);
        return true;
    }
    if (!bundle->is_library && (!str_ends_with(path, ".c") || bytes.size > MOST_KEPT_BYTES))
        return fail(error, ERROR_CONFIG,
                    "it is neither a shared library nor a .c file of at most %s",
                    bytes_text(MOST_KEPT_BYTES).text);
    PUSH(arena, &bundle->files, (Attachment){path, kept(arena, bytes)});
    if (!bundle->is_library && !add_includes(arena, find, context, &bundle->files, error))
        return false;
    drop_common_folder(bundle->files);
    bundle->digest = digest_of(arena, bundle->files);
    return true;
}

// `..` must mean what it does to a compiler, which follows the links that lead to the folder.
bool bundle_read(Arena *arena, const char *path, Bundle *bundle, Error *error) {
    char *folder = realpath(path_parent(arena, path), NULL);
    if (!folder) return fail_errno(error, ERROR_CONFIG, "it cannot be read");
    path = path_join(arena, folder, path_name(path));
    free(folder);
    return gather(arena, path, find_in_folder, "", bundle, error);
}

// The first file's name in the copy is one of its path's tails.
bool bundle_read_copy(Arena *arena, const char *path, const char *digest, FileFinder *find,
                      void *context, Bundle *bundle) {
    Error *ignored = NEW(arena, Error);
    for (const char *tail = plain_path(arena, path); tail; tail = strchr(tail + 1, '/')) {
        if (!gather(arena, tail, find, context, bundle, ignored) || !bundle->files.count ||
            !str_equal(bundle->digest, digest))
            continue;
        bundle->path = path;
        return bundle->is_copy = true;
    }
    return false;
}

const char *bundle_folder(Arena *arena, const char *digest) {
    return str_format(arena, "plugins/%.12s", digest);
}
