// Finds a module, and holds it to the program's version.
#include "backends/module.h"

#include "core/base/file.h"
#include "core/base/system.h"

#include <dlfcn.h>

const char *module_path(Arena *arena, const char *file) {
    static const char *const places[] = {"", "../lib/kiln/"};
    const char *folder = path_parent(arena, system_program(arena));
    for (int i = 0; i < COUNT_OF(places); i++) {
        const char *path = path_join(arena, folder, str_format(arena, "%s%s", places[i], file));
        if (path_is_file(path)) return path;
    }
    return NULL;
}

const void *module_load(const char *path, const char *symbol, Error *error) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const char *const *version = library ? dlsym(library, symbol) : NULL;
    if (version && str_equal(*version, KILN_VERSION)) return version;
    if (version)
        fail(error, ERROR_CONFIG, "%s is not of this version of kiln: %s", path, *version);
    else
        fail(error, ERROR_CONFIG, "cannot load %s: %s", path, dlerror());
    return NULL;
}
