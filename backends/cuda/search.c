// Tries one folder after another.
#include "backends/cuda/search.h"

#include "core/base/file.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <stdlib.h>

#define DRIVER "libcuda.so.1"
#define WHEELS "lib/python3*/{site,dist}-packages/nvidia/*/lib"

static StringList folders_in(Arena *arena, const char *variable) {
    StringList folders = {0};
    const char *value = getenv(variable);
    for (char *rest = str_copy(arena, value ? value : ""), *folder; (folder = strsep(&rest, ":"));)
        if (*folder) PUSH(arena, &folders, path_expand(arena, folder));
    return folders;
}

static void add_matches(Arena *arena, StringList *folders, const char *root, const char *pattern) {
    glob_t found;
    if (!root || !*root) return;
    if (glob(path_join(arena, root, pattern), GLOB_BRACE | GLOB_ONLYDIR, NULL, &found) == 0)
        for (size_t i = 0; i < found.gl_pathc; i++)
            PUSH(arena, folders, str_copy(arena, found.gl_pathv[i]));
    globfree(&found);
}

static StringList active_folders(Arena *arena) {
    StringList folders = {0};
    add_matches(arena, &folders, getenv("VIRTUAL_ENV"), WHEELS);
    add_matches(arena, &folders, getenv("CONDA_PREFIX"), WHEELS);
    return folders;
}

static StringList usual_folders(Arena *arena) {
    const char *toolkits[] = {getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda",
                              getenv("CONDA_PREFIX")};
    StringList folders = {0}, programs = folders_in(arena, "PATH");
    for (int i = 0; i < COUNT_OF(toolkits); i++)
        add_matches(arena, &folders, toolkits[i], "{lib64,lib}");
    for (int i = 0; i < programs.count; i++)
        if (programs.items[i][0] == '/')
            add_matches(arena, &folders, path_parent(arena, programs.items[i]), WHEELS);
    add_matches(arena, &folders, path_expand(arena, "~/.local"), WHEELS);
    return folders;
}

// A file that is there and does not load is the error, unless a later one does.
static void *open_in(Arena *arena, StringList folders, const char *name, Error *error) {
    Error *first = NEW(arena, Error);
    for (int i = 0; i < folders.count; i++) {
        const char *path = path_join(arena, folders.items[i], name);
        if (!path_is_file(path)) continue;
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (library) return library;
        fail(first, ERROR_CONFIG, "%s", dlerror());
    }
    if (!failed(error)) *error = *first;
    return NULL;
}

static void *open_part_of_driver(const char *name, Error *error) {
    Arena *arena = arena_new();
    void *library = open_in(arena, folders_in(arena, "KILN_CUDA_PATH"), name, error);
    arena_free(arena);
    return library || failed(error) ? library : dlopen(name, RTLD_NOW | RTLD_LOCAL);
}

void *cuda_open_nvml(void) {
    return open_part_of_driver("libnvidia-ml.so.1", &(Error){0});
}

void *cuda_open_driver(Error *error) {
    void *library = open_part_of_driver(DRIVER, error);
    if (!library) fail(error, ERROR_CONFIG, "there is no NVIDIA driver: " DRIVER " is not found");
    return library;
}

void *cuda_open_library(const char *name, Error *error) {
    Arena *arena = arena_new();
    StringList named = folders_in(arena, "KILN_CUDA_PATH");
    Error *problem = NEW(arena, Error);
    void *library = open_in(arena, named.count ? named : active_folders(arena), name, problem);
    if (!library && !named.count) library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (!library && !named.count) library = open_in(arena, usual_folders(arena), name, problem);
    if (!library && !failed(error)) *error = *problem;
    arena_free(arena);
    if (library) return library;
    fail(error, ERROR_CONFIG, "%s is not found%s", name, named.count ? " in KILN_CUDA_PATH" : "");
    error_hint(error,
               "install the CUDA toolkit and cuDNN, or list their folders in KILN_CUDA_PATH");
    return NULL;
}

const char *cuda_describe_library(Arena *arena, void *library, const char *version) {
    struct link_map *map;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) return version;
    return str_format(arena, "%s, %s", version, map->l_name);
}
