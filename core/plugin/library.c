// Opens plugins' shared libraries, and calls their entry points.
#include "core/plugin/library.h"

#include "core/plugin/compiler.h"
#include "core/plugin/kinds/op.h"

#include <dlfcn.h>

// These lie in arrays and in other structs, or are passed by value, so their sizes never change.
_Static_assert(sizeof(KilnInts) == 16 && sizeof(KilnFloats) == 16 && sizeof(KilnShape) == 72 &&
                   sizeof(KilnType) == 80 && sizeof(KilnComponent) == 96 &&
                   sizeof(KilnArray) == 112,
               "plugins that have been built rely on these sizes");
// These are read in place. When one grows, those of plugins with an earlier version must first be
// copied, by their own sizes, into zeroed new ones.
_Static_assert(KILN_API_VERSION == 1 && sizeof(KilnField) == 88 && sizeof(KilnLoss) == 120 &&
                   sizeof(KilnLayer) == 112 && sizeof(KilnOp) == 80 && sizeof(KilnDataset) == 128 &&
                   sizeof(KilnEnvironment) == 136 && sizeof(KilnReward) == 112 &&
                   sizeof(KilnCallback) == 112,
               "plugins that have been built rely on these layouts");

static struct {
    Arena *arena;
    LIST(KilnPlugin *) plugins;
    const char *_Atomic names;
} loaded;

const char *library_names(void) {
    return loaded.names;
}

const KilnPlugin *library_find(const char *digest) {
    for (int i = 0; i < loaded.plugins.count; i++)
        if (str_equal(loaded.plugins.items[i]->digest, digest)) return loaded.plugins.items[i];
    return NULL;
}

PluginOp *library_find_op(const KilnOp *described) {
    for (int i = 0; i < loaded.plugins.count; i++) {
        const KilnPlugin *plugin = loaded.plugins.items[i];
        for (int j = 0; j < plugin->ops.count; j++)
            if (plugin->ops.items[j]->described == described) return plugin->ops.items[j];
    }
    return NULL;
}

// The loader's words begin with the file's path, which may be one in the cache.
static bool fail_to_open(const char *path, Error *error) {
    const char *reason = dlerror();
    if (str_starts_with(reason, path)) reason += strlen(path) + strspn(reason + strlen(path), ": ");
    fail(error, ERROR_CONFIG, "it cannot be loaded: %s", reason);
    if (strstr(reason, "undefined symbol: kiln_"))
        return error_hint(error, "this kiln has version %d of kiln.h, which lacks that",
                          KILN_API_VERSION);
    return strstr(reason, "undefined symbol") &&
           error_hint(error, "define it, or build a shared library that links to what has it");
}

static bool enter(KilnPlugin *plugin, void *handle, Error *error) {
    const int *version = dlsym(handle, "kiln_plugin_version");
    void (*entry)(KilnPlugin *) = (void (*)(KilnPlugin *))dlsym(handle, "kiln_plugin_main");
    if (version && (*version < 1 || *version > KILN_API_VERSION)) {
        fail(error, ERROR_CONFIG, "it is for version %d of kiln.h, and this kiln has version %d",
             *version, KILN_API_VERSION);
        return error_hint(error, "upgrade kiln, or build it against what `kiln header` prints");
    }
    if (!version || !entry) {
        fail(error, ERROR_CONFIG, "it has no entry point");
        return error_hint(error,
                          "end it with KILN_PLUGIN(plugin) { kiln_add_loss(plugin, &...); }");
    }
    entry(plugin);
    if (failed(&plugin->error)) *error = plugin->error;
    if (failed(error) || plugin->components.count || plugin->ops.count) return !failed(error);
    fail(error, ERROR_CONFIG, "it adds nothing");
    return error_hint(error, "call kiln_add_loss or one of its like in KILN_PLUGIN");
}

const KilnPlugin *library_load(const Bundle *bundle, Error *error) {
    const KilnPlugin *known = library_find(bundle->digest);
    if (known) return known;
    if (!loaded.arena) loaded.arena = arena_new();
    KilnPlugin *plugin = NEW(loaded.arena, KilnPlugin);
    *plugin = (KilnPlugin){loaded.arena, str_copy(loaded.arena, bundle->digest)};
    Arena *scratch = arena_new();
    const char *path = compiler_library_of(scratch, bundle, error);
    const char *earlier = loaded.names;
    if (path)
        loaded.names = str_format(loaded.arena, "%s%s%s", earlier ? earlier : "",
                                  earlier ? " or " : "", path_name(bundle->path));
    void *handle = path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (path && !handle) fail_to_open(path, error);
    arena_free(scratch);
    if (!handle || !enter(plugin, handle, error)) return NULL;
    PUSH(loaded.arena, &loaded.plugins, plugin);
    return plugin;
}
