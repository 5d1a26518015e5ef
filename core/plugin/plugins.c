// Loads the plugins that a config lists, and adds their components to its registry.
#include "core/plugin/plugins.h"

#include "core/base/log.h"
#include "core/nn/nn.h"
#include "core/plugin/entry.h"
#include "core/plugin/library.h"
#include "core/plugin/reserved.h"

typedef struct {
    PluginLoader loader;
    Consent consent;
} Host;

static bool check_consent(Arena *arena, const Host *host, const Composition *composition,
                          const Value *entry, const char *digest, Error *error) {
    if (consent_to_plugin(&host->consent, composition, entry, digest)) return true;
    fail(error, ERROR_CONFIG,
         "this run was not started by you on this machine, and its config would run that code");
    return error_hint(error, "read it (a run keeps it in %s), and add --trust if you would run it",
                      bundle_folder(arena, digest));
}

// A built-in component gives way, since it may be younger than the plugin.
static bool add_components(const KilnPlugin *plugin, Registry *registry, Error *error) {
    for (int i = 0; i < plugin->components.count; i++) {
        PluginComponent added = plugin->components.items[i];
        const char *name = added.component->name;
        const Component *holder = registry_find(registry, added.kind, name);
        bool is_built_in = holder == registry_find(registry_original(registry), added.kind, name);
        if (holder && (!is_built_in || component_is_reserved(added.kind, name))) {
            fail(error, ERROR_CONFIG, "it adds the %s %s, but %s", added.kind->name, name,
                 is_built_in ? "kiln itself relies on the built-in one of that name"
                             : "a plugin's has that name already");
            return error_hint(error, "give it another name");
        }
        if (holder)
            log_warning("in this config, the %s %s is a plugin's, and not the built-in one",
                        added.kind->name, name);
        registry_add(registry, added.kind, (const void *const[]){added.component, NULL});
    }
    return true;
}

static StringList layers_of(Arena *arena, const KilnPlugin *plugin) {
    StringList names = {0};
    for (int i = 0; i < plugin->components.count; i++)
        if (plugin->components.items[i].kind == &layer_kind)
            PUSH(arena, &names, plugin->components.items[i].component->name);
    return names;
}

static bool is_listed(const Value *pinned, const char *digest) {
    for (int i = 0; i < pinned->children.count; i++)
        if (str_equal(entry_digest(pinned->children.items[i]), digest)) return true;
    return false;
}

// Nothing that a pinned entry names is even read without consent.
static bool load_entry(const Host *host, Arena *arena, const Composition *composition,
                       const Value *entry, LoadedPlugins *loaded, Error *error) {
    Bundle bundle;
    const char *pin = entry_digest(entry);
    if ((pin && !check_consent(arena, host, composition, entry, pin, error)) ||
        !entry_read(arena, composition, entry, &bundle, error) ||
        (!pin && !check_consent(arena, host, composition, entry, bundle.digest, error)))
        return false;
    if (is_listed(loaded->pinned, bundle.digest)) return true;
    if (bundle.is_edited && !composition->request.is_only_compared)
        log_warning("%s has been edited since; the run keeps its own copy, until an override "
                    "of `plugins` that it has not had yet names the file",
                    bundle.path);
    const KilnPlugin *plugin = library_load(&bundle, error);
    if (!plugin || !add_components(plugin, loaded->registry, error)) return false;
    value_append(arena, loaded->pinned,
                 entry_pinned(arena, entry, &bundle, layers_of(arena, plugin)));
    for (int i = 0; i < bundle.files.count; i++) {
        Attachment file = bundle.files.items[i];
        file.name = path_join(arena, bundle_folder(arena, bundle.digest), file.name);
        PUSH(arena, &loaded->attachments, file);
    }
    return true;
}

static bool load(const PluginLoader *loader, Arena *arena, const Composition *composition,
                 const Value *setting, LoadedPlugins *loaded, Error *error) {
    ValueList entries = entries_of(arena, setting);
    for (int i = 0; i < entries.count; i++) {
        const Value *entry = entries.items[i];
        const char *path = entry_path(entry);
        if (!path)
            return fail_at(error, entry->origin, "plugins.%d: expected a file's path, but got %s",
                           i, value_describe(entry).text);
        Error *problem = NEW(arena, Error);
        if (load_entry((const Host *)loader, arena, composition, entry, loaded, problem)) continue;
        fail_at(error, entry->origin, "the plugin %s: %s", path, problem->message);
        error->kind = problem->kind;
        return error_hint(error, "%s", problem->hint);
    }
    return true;
}

static bool admit(const PluginLoader *loader, const Config *config, Error *error) {
    return consent_check_fields(&((const Host *)loader)->consent, config, error);
}

void plugins_enable(Arena *arena, Registry *registry, ConfigRequest typed, bool trusts) {
    Host *host = NEW(arena, Host);
    *host = (Host){{load, admit}, {registry, typed, trusts}};
    registry_set_loader(registry, &host->loader);
}

void plugins_trust(const Registry *registry) {
    ((Host *)registry_loader(registry))->consent.trusts = true;
}

bool plugins_are_trusted(const Registry *registry, const Value *saved) {
    const Host *host = (const Host *)registry_loader(registry);
    Arena *arena = arena_new();
    ValueList entries = entries_of(arena, value_get(saved, PLUGINS_KEY));
    bool trusted = true;
    for (int i = 0; i < entries.count && trusted; i++)
        trusted = entry_digest(entries.items[i]) &&
                  consent_to_plugin(&host->consent, &(Composition){.request.saved = saved},
                                    entries.items[i], entry_digest(entries.items[i]));
    arena_free(arena);
    return trusted;
}

// As a `_target_`, or as the key that stands for one. An entry of `plugins` lists its own layers.
static bool mentions(const Value *value, const char *name) {
    if (value->key && str_equal(value->key, PLUGINS_KEY)) return false;
    if (value_is_text(value, name) || (value->key && str_equal(value->key, name))) return true;
    for (int i = 0; i < value->children.count; i++)
        if (mentions(value->children.items[i], name)) return true;
    return false;
}

void plugins_warn_of_idle(Arena *arena, const Config *config) {
    // Another job of the sweep may use it.
    if (config->composition.in_sweep || !composition_typed(&config->composition, PLUGINS_KEY))
        return;
    ValueList entries = entries_of(arena, value_get(config->tree, PLUGINS_KEY));
    for (int i = 0; i < entries.count; i++) {
        const char *digest = entry_digest(entries.items[i]);
        const KilnPlugin *plugin = digest ? library_find(digest) : NULL;
        StringList idle = {0};
        for (int c = 0; plugin && c < plugin->components.count; c++) {
            PluginComponent added = plugin->components.items[c];
            if (!mentions(config->tree, added.component->name))
                PUSH(arena, &idle,
                     str_format(arena, "the %s %s", added.kind->name, added.component->name));
        }
        if (idle.count && idle.count == plugin->components.count)
            log_warning("the plugin %s does nothing until the config names %s",
                        path_name(entry_path(entries.items[i])), str_join(arena, idle, " or "));
    }
}
