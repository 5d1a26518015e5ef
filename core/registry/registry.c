// Keeps the components of each kind.
#include "core/registry/registry.h"

#include "core/registry/kept.h"
#include "core/registry/unknown.h"

struct Registry {
    Arena *arena;
    KindList kinds;
    LIST(ComponentList) components; // one list per kind
    const PluginLoader *loader;
    KeptFinder *find_kept;
    KeptFiles *kept_files;
    StringList config_dirs;
    const Registry *original; // of a copy
};

Registry *registry_new(Arena *arena) {
    Registry *registry = NEW(arena, Registry);
    registry->arena = arena;
    registry->kept_files = NEW(arena, KeptFiles);
    return registry;
}

static ComponentList *list_of(const Registry *registry, const Kind *kind) {
    for (int i = 0; i < registry->kinds.count; i++)
        if (registry->kinds.items[i] == kind) return &registry->components.items[i];
    return NULL;
}

void registry_add(Registry *registry, const Kind *kind, const void *const *descriptors) {
    ComponentList *list = list_of(registry, kind);
    if (!list) {
        PUSH(registry->arena, &registry->kinds, kind);
        PUSH(registry->arena, &registry->components, (ComponentList){0});
        list = &registry->components.items[registry->components.count - 1];
    }
    for (; *descriptors; descriptors++) {
        const Component *component = *descriptors;
        int index = 0;
        while (index < list->count && !str_equal(list->items[index]->name, component->name))
            index++;
        if (index == list->count) PUSH(registry->arena, list, component);
        list->items[index] = component;
    }
}

void registry_set_loader(Registry *registry, const PluginLoader *loader) {
    registry->loader = loader;
}

const PluginLoader *registry_loader(const Registry *registry) {
    return registry->loader;
}

void registry_set_finder(Registry *registry, KeptFinder *find) {
    registry->find_kept = find;
}

KeptFile *registry_keep(const Registry *registry, const char *path, const Value *value) {
    Arena *arena = registry->arena;
    KeptFiles *files = registry->kept_files;
    for (int i = 0; i < files->count; i++)
        if (str_equal(files->items[i]->path, path)) return files->items[i];
    KeptFile *file = NEW(arena, KeptFile);
    *file = (KeptFile){
        str_copy(arena, path), value,
        str_format(arena, "files/%016llx", (unsigned long long)str_hash(value->text)), arena};
    if (registry->find_kept) registry->find_kept(arena, value, file->name, &file->kept);
    PUSH(arena, files, file);
    return file;
}

KeptFiles registry_kept_files(const Registry *registry) {
    return *registry->kept_files;
}

Registry *registry_copy(Arena *arena, const Registry *registry) {
    Registry *copy = registry_new(arena);
    copy->find_kept = registry->find_kept;
    copy->original = registry_original(registry);
    for (int k = 0; k < registry->kinds.count; k++) {
        ComponentList list = registry->components.items[k];
        list.items = arena_copy(arena, list.items, (size_t)list.count * sizeof *list.items);
        list.capacity = list.count;
        PUSH(arena, &copy->kinds, registry->kinds.items[k]);
        PUSH(arena, &copy->components, list);
    }
    return copy;
}

const Registry *registry_original(const Registry *registry) {
    return registry->original ? registry->original : registry;
}

void registry_set_config_dirs(Registry *registry, StringList folders) {
    registry->config_dirs = folders;
}

StringList registry_config_dirs(const Registry *registry) {
    return registry_original(registry)->config_dirs;
}

KindList registry_kinds(const Registry *registry) {
    return registry->kinds;
}

ComponentList registry_components(const Registry *registry, const Kind *kind) {
    const ComponentList *list = list_of(registry, kind);
    return list ? *list : (ComponentList){0};
}

StringList component_spellings(Arena *arena, const Component *component) {
    StringList spellings = {0};
    PUSH(arena, &spellings, component->name);
    for (const char *rest = component->torch_name; rest && *rest; rest += strspn(rest, ", ")) {
        PUSH(arena, &spellings, str_copy_n(arena, rest, strcspn(rest, ",")));
        rest += strcspn(rest, ",");
    }
    return spellings;
}

static bool is_listed(const char *name, const char *names) {
    while (names && *names) {
        size_t length = strcspn(names, ",");
        if (strlen(name) == length && str_starts_with(names, name)) return true;
        names += length + strspn(names + length, ", ");
    }
    return false;
}

const Component *registry_find(const Registry *registry, const Kind *kind, const char *name) {
    ComponentList list = registry_components(registry, kind);
    for (int i = 0; i < list.count; i++) {
        const Component *component = list.items[i];
        if (str_equal(component->name, name)) return component;
        if (is_listed(name, component->torch_name)) return component;
    }
    return NULL;
}
