// Compiles a copy of a plugin's files in a private folder, and moves the result into the cache.
#include "core/plugin/compiler.h"

#include "core/base/log.h"
#include "core/base/process.h"
#include "core/base/system.h"
#include "core/base/utf8.h"
#include "core/formats/sha256.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

// Hidden names cannot be mistaken for kiln's own. Without contraction, a kernel rounds alike on all
// processors. The errors are warnings in older compilers, and would be crashes later.
#define FLAGS                                                                      \
    "-O2 -fPIC -shared -fvisibility=hidden -ffp-contract=off -D_GNU_SOURCE -Wall " \
    "-Werror=implicit-function-declaration -Werror=incompatible-pointer-types "    \
    "-Werror=return-type -Werror=int-conversion -Werror=nonnull"

enum { DIGEST_BYTES = 64, MOST_QUOTED_BYTES = 1500 };

static StringList split(Arena *arena, const char *text, const char *separators) {
    StringList parts = {0};
    while (*(text += strspn(text, separators))) {
        PUSH(arena, &parts, str_copy_n(arena, text, strcspn(text, separators)));
        text += strcspn(text, separators);
    }
    return parts;
}

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

static const char *find_program(Arena *arena, const char *name) {
    StringList folders = split(arena, strchr(name, '/') ? "." : variable("PATH"), ":");
    for (int i = 0; i < folders.count; i++) {
        const char *path = path_absolute(arena, path_join(arena, folders.items[i], name));
        if (path_is_file(path) && access(path, X_OK) == 0) return path;
    }
    return NULL;
}

const char *compiler_find(Arena *arena) {
    StringList own = split(arena, variable("CC"), " ");
    if (own.count) return find_program(arena, own.items[0]);
    static const char *const usual[] = {"cc", "gcc", "clang"};
    const char *path = NULL;
    for (int i = 0; i < COUNT_OF(usual) && !path; i++)
        path = find_program(arena, usual[i]);
    return path;
}

static const char *short_hash(Arena *arena, const char *text) {
    return str_copy_n(arena, sha256_of(bytes_of_text(text)).text, 32);
}

// It holds a library for each compiler, so that a machine that has none can take another's.
static const char *cache_folder(Arena *arena, const Bundle *bundle) {
    struct utsname system = {0};
    uname(&system);
    const char *key =
        str_format(arena, "%s\n%s\n%s\n%u\n%s\n%s\n%s", bundle->digest, bundle->files.items[0].name,
                   system.machine, (unsigned)geteuid(), variable("CC"), FLAGS, plugin_header);
    return str_format(arena, "%s/plugins/%s", path_data_folder(arena), short_hash(arena, key));
}

static const char *cache_name(Arena *arena, const char *compiler) {
    struct stat status = {0};
    stat(compiler, &status);
    const char *key =
        str_format(arena, "%s\n%lld\n%lld\n%s\n%s", compiler, (long long)status.st_size,
                   (long long)status.st_mtime, variable("CPATH"), variable("C_INCLUDE_PATH"));
    return str_format(arena, "%s.so", short_hash(arena, key));
}

// A file ends with the digest of what comes before, since the loader takes a library on trust. The
// folder may be shared for its data sets, so a file of someone else's does not count.
static bool is_sound(Arena *arena, const char *path) {
    struct stat status;
    Bytes file;
    if (!str_ends_with(path, ".so") || stat(path, &status) != 0 || status.st_uid != geteuid() ||
        !file_map(arena, path, &file, NEW(arena, Error)) || file.size <= DIGEST_BYTES)
        return false;
    file.size -= DIGEST_BYTES;
    return memcmp(sha256_of(file).text, file.data + file.size, DIGEST_BYTES) == 0;
}

static bool write_file(Arena *arena, const char *path, Bytes bytes, Error *error) {
    return folder_make(path_parent(arena, path), error) &&
           file_write(path, bytes.data, bytes.size, error);
}

// Without a cache that can be written, the next start is only slower.
static bool write_cached(Arena *arena, const char *library, const char *path) {
    Error *ignored = NEW(arena, Error);
    Bytes bytes;
    if (!file_map(arena, library, &bytes, ignored)) return false;
    Text file = {.arena = arena};
    text_append_n(&file, (const char *)bytes.data, bytes.size);
    text_append(&file, sha256_of(bytes).text);
    return write_file(arena, path, (Bytes){(const uint8_t *)file.data, file.length}, ignored);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    return remove(path);
}

static void remove_tree(void *folder) {
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

// A folder with the bundle's files in source/, until the arena is freed.
static const char *stage(Arena *arena, const Bundle *bundle, Error *error) {
    const char *parent = *variable("TMPDIR") ? variable("TMPDIR") : "/tmp";
    char *folder = path_absolute(arena, path_join(arena, parent, "kiln-plugin-XXXXXX"));
    if (!mkdtemp(folder)) {
        fail_errno(error, ERROR_RUN, "cannot make a folder in %s", parent);
        return NULL;
    }
    arena_defer(arena, remove_tree, folder);
    for (int i = 0; i < bundle->files.count; i++) {
        Attachment file = bundle->files.items[i];
        if (!write_file(arena, str_format(arena, "%s/source/%s", folder, file.name), file.bytes,
                        error))
            return NULL;
    }
    const char *header = path_join(arena, folder, "include/kiln.h");
    return write_file(arena, header, bytes_of_text(plugin_header), error) ? folder : NULL;
}

// Whole lines, from the first error if they would not reach it.
static const char *read_words(Arena *arena, const char *path) {
    Bytes file;
    if (!file_read(arena, path, &file, NEW(arena, Error))) return "";
    const char *text = (const char *)file.data, *first = strstr(text, "error");
    if (first && first - text > MOST_QUOTED_BYTES / 2) {
        const char *before = memrchr(text, '\n', (size_t)(first - text));
        text = before ? before + 1 : text;
    }
    size_t length = strnlen(text, MOST_QUOTED_BYTES);
    const char *end = memrchr(text, '\n', length);
    return str_copy_n(arena, text, end ? (size_t)(end - text) : length);
}

// It runs in source/, so that its messages name the files as the user does.
static bool run_compiler(Arena *arena, const char *compiler, const char *folder, const char *name,
                         Error *error) {
    static const char script[] = "cd \"$1/source\" && name=$2 && shift 2 && exec \"$@\" " FLAGS
                                 " -I../include -MMD -MF ../needs -o ../plugin.so \"./$name\" -lm "
                                 ">../words 2>&1";
    StringList arguments = {0}, own = split(arena, variable("CC"), " ");
    const char *const first[] = {"/bin/sh", "-c", script, "sh", folder, name, compiler};
    for (int i = 0; i < COUNT_OF(first); i++)
        PUSH(arena, &arguments, first[i]);
    for (int i = 1; i < own.count; i++)
        PUSH(arena, &arguments, own.items[i]);
    PUSH(arena, &arguments, NULL);
    int nothing = descriptor_own(arena, open("/dev/null", O_RDWR | O_CLOEXEC));
    Process *process = process_start(arena, arguments.items, nothing, nothing, error);
    while (process && !process_wait(process, 0.1) && system_check_stop("the compiler", error)) {
    }
    if (failed(error)) return false;
    const char *words = read_words(arena, path_join(arena, folder, "words"));
    if (!process_succeeded(process)) {
        fail(error, ERROR_CONFIG, "it does not compile; %s %s%s%s", path_name(compiler),
             process_fate(process).text, *words ? ":\n" : "", words);
        bool misses_tensor = strstr(words, "KilnNode") || strstr(words, "nonnull");
        return misses_tensor &&
               error_hint(error,
                          "where a tensor is due, kiln_scalar(x, NUMBER) makes one of a number");
    }
    if (*words) log_warning("%s says of %s:\n%s", path_name(compiler), name, words);
    return true;
}

// Such a header is neither the system's nor in the bundle, so no key tells when it changes.
static bool needs_other_headers(Arena *arena, const char *folder) {
    Bytes needs;
    return !file_read(arena, path_join(arena, folder, "needs"), &needs, NEW(arena, Error)) ||
           strstr((const char *)needs.data, " /");
}

static const char *any_cached(Arena *arena, const char *folder, Error *error) {
    StringList names = folder_list(arena, folder);
    for (int i = 0; i < names.count; i++)
        if (is_sound(arena, path_join(arena, folder, names.items[i])))
            return path_join(arena, folder, names.items[i]);
    if (*variable("CC"))
        fail(error, ERROR_CONFIG, "there is no C compiler %s, which CC names", variable("CC"));
    else
        fail(error, ERROR_CONFIG, "there is no C compiler: PATH has no cc, gcc or clang");
    error_hint(error, "install one, set CC, or name a shared library that was built elsewhere");
    return NULL;
}

const char *compiler_library_of(Arena *arena, const Bundle *bundle, Error *error) {
    if (bundle->is_library && !bundle->is_copy) return bundle->path;
    const char *name = bundle->files.items[0].name, *folder;
    if (bundle->is_library)
        return (folder = stage(arena, bundle, error))
                   ? str_format(arena, "%s/source/%s", folder, name)
                   : NULL;
    const char *compiler = compiler_find(arena), *cache = cache_folder(arena, bundle);
    if (!compiler) return any_cached(arena, cache, error);
    const char *cached = path_join(arena, cache, cache_name(arena, compiler));
    if (is_sound(arena, cached)) return cached;
    log_info("compiling %s", bundle->path);
    if (!(folder = stage(arena, bundle, error)) ||
        !run_compiler(arena, compiler, folder, name, error))
        return NULL;
    const char *library = path_join(arena, folder, "plugin.so");
    return !needs_other_headers(arena, folder) && write_cached(arena, library, cached) ? cached
                                                                                       : library;
}
