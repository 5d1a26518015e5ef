// Guesses what an unknown key or component was meant to be.
#include "core/registry/unknown.h"

#include "core/base/file.h"
#include "core/config/search.h"
#include "core/registry/table.h"

#include <ctype.h>
#include <fnmatch.h>

enum { MOST_SUGGESTED = 3 };

typedef struct {
    Arena *arena;
    const Registry *registry;
    const char *key;
    StringList paths; // that end in the key
} Search;

static void search_within(Search *search, Holder holder);

static void search_component(Search *search, const Kind *kind, const char *path, const Value *value,
                             const Component *usual) {
    const Component *component =
        value_get(value, TARGET_KEY) ? component_named(search->registry, kind, value) : usual;
    if (!component || value_is_null(value) || search->paths.count == MOST_SUGGESTED) return;
    if (table_find(kind, component, search->key) && !table_hides(component, search->key))
        PUSH(search->arena, &search->paths, key_join(search->arena, path, search->key));
    search_within(search, (Holder){kind, component, path, value});
}

static void search_within(Search *search, Holder holder) {
    Arena *arena = search->arena;
    SlotList slots = table_slots(arena, holder.kind, holder.component);
    for (int i = 0; i < slots.count; i++) {
        const Field *field = slots.items[i].field;
        const Value *value = value_get(holder.value, field->name);
        const char *path = key_join(arena, holder.path, field->name);
        if (field->type == FIELD_TYPE_RECORD && search->paths.count < MOST_SUGGESTED &&
            table_find(NULL, field->record, search->key))
            PUSH(arena, &search->paths, key_join(arena, path, search->key));
        if (!field->kind || !value) continue;
        if (field->type == FIELD_TYPE_COMPONENT) {
            search_component(search, field->kind, path, value,
                             field_usual_component(arena, search->registry, field));
            continue;
        }
        for (int j = 0; j < value->children.count; j++) {
            const char *name = value_child_name(arena, value, j);
            search_component(search, field->kind, key_join(arena, path, name),
                             value->children.items[j],
                             registry_find(search->registry, field->kind, name));
        }
    }
}

// `{expression: TEXT}` is a short form in a file, but `loss.expression=TEXT` is none.
static void hint_main_field(const Registry *registry, Holder holder, const char *key,
                            Error *error) {
    const Component *meant = holder.kind ? registry_find(registry, holder.kind, key) : NULL;
    if (meant && meant->main_field)
        error_hint(error, "write %s=%s %s.%s=VALUE", holder.path, key, holder.path,
                   meant->main_field);
}

static bool hint_field(Arena *arena, const Registry *registry, Holder holder, const char *key,
                       Error *error) {
    const Kind *kind = holder.kind;
    for (const char *const *name = kind ? kind->inferred_fields : NULL; name && *name; name++)
        if (str_equal(*name, key)) return error_hint(error, "leave it out: kiln works it out");
    if (str_equal(key, "_partial_"))
        return error_hint(error, "leave it out: kiln supplies the rest");
    for (const ForeignName *other = holder.component->foreign_names; other && other->name; other++)
        if (str_equal(other->name, key)) return error_hint(error, "%s", other->hint);
    hint_main_field(registry, holder, key, error);
    Search search = {arena, registry, key};
    search_within(&search, holder);
    if (search.paths.count)
        return error_hint(error, "did you mean %s?", str_join(arena, search.paths, " or "));
    SlotList slots = table_slots(arena, kind, holder.component);
    StringList names = {0};
    for (int i = 0; i < slots.count; i++)
        PUSH(arena, &names, slots.items[i].field->name);
    if (!names.count) return error_hint(error, "%s takes no fields", holder.component->name);
    return hint_nearest(error, key, names);
}

bool field_fail_unknown(Arena *arena, const Registry *registry, Holder holder, const char *key,
                        Origin origin, Error *error) {
    const char *path = key_join(arena, holder.path, key);
    if (!holder.component) {
        fail_at(error, origin, "%s: the config names no %s to have this field", path,
                holder.kind->name);
        hint_main_field(registry, holder, key, error);
        return error_hint(error, "name one as well: %s=NAME", holder.path);
    }
    if (*holder.path || holder.kind)
        fail_at(error, origin, "%s: %s has no such field", path, holder.component->name);
    else
        fail_at(error, origin, "%s: there is no such setting", key);
    return hint_field(arena, registry, holder, key, error);
}

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static bool has_word(const char *text, const char *word) {
    for (const char *at = text; (at = strstr(at, word)); at++)
        if ((at == text || !is_name_character(at[-1])) && !is_name_character(at[strlen(word)]))
            return true;
    return false;
}

const char *misnomer_hint(Arena *arena, const Registry *registry, const Kind *kind,
                          const char *path, const char *text) {
    if (str_ends_with(text, ".c") || str_ends_with(text, ".so"))
        return str_format(arena, "load the file with plugins=%s, and name the %s that it adds",
                          shell_word(arena, text), kind->name);
    const Component *expression = registry_find(registry, kind, "expression");
    bool is_formula = has_word(text, "pred") || has_word(text, "target") || has_word(text, "x");
    // In a list of metrics, the text has become the path's last key.
    if (!expression || !expression->main_field || !is_formula || str_ends_with(path, text))
        return NULL;
    return str_format(arena, "a formula is written %s=expression \"%s.%s='%s'\"", path, path,
                      expression->main_field, text);
}

// That of a config which has something at `origin`, taking its file for the experiment's.
static SearchPath search_path_of(Arena *arena, const Registry *registry, Origin origin) {
    SearchPath search = {arena, builtin_configs};
    StringList folders = registry_config_dirs(registry);
    for (int i = 0; i < folders.count; i++)
        PUSH(arena, &search.roots, (SearchRoot){path_expand(arena, folders.items[i])});
    if (origin.source && path_is_file(origin.source->name))
        PUSH(arena, &search.roots, (SearchRoot){path_parent(arena, origin.source->name)});
    search_add_usual_roots(&search);
    return search;
}

// The config group that has such an option for that place; NULL if there is none.
static const char *group_with_option(Arena *arena, const Registry *registry, const Kind *kind,
                                     const char *name, const char *place, Origin origin) {
    SearchPath search = search_path_of(arena, registry, origin);
    StringList groups = search_groups(&search, "");
    for (int i = 0; i < groups.count; i++) {
        const char *path, *group = groups.items[i];
        const SearchRoot *root =
            search_locate(&search, str_format(arena, "%s/%s", group, name), &path);
        const ConfigFile *file = root ? search_read(&search, *root, path, NEW(arena, Error)) : NULL;
        if (file && (str_equal(group, place) || component_named(registry, kind, file->body)))
            return group;
    }
    return NULL;
}

bool component_fail_unknown(Arena *arena, const Registry *registry, const Kind *kind,
                            const char *name, const char *path, Origin origin, Error *error) {
    fail_at(error, origin, "%s: there is no %s named %s", path, kind->name, name);
    const char *entry = strrchr(path, '.');
    const Component *meant = entry ? registry_find(registry, kind, entry + 1) : NULL;
    if (meant && meant->main_field)
        return error_hint(error, "to give it that %s, set %s.%s", meant->main_field, path,
                          meant->main_field);
    const char *hint = misnomer_hint(arena, registry, kind, path, name);
    if (hint) return error_hint(error, "%s", hint);
    // A defaults list cannot put a config into a list.
    const char *group = fnmatch("*.[0-9]*", path, 0) == 0
                            ? NULL
                            : group_with_option(arena, registry, kind, name, path, origin);
    // A short form above it would replace what the option has put there, so `_self_` goes first.
    if (group)
        return error_hint(
            error,
            "that is an option of the config group %s: in its place, write `defaults: [%s: %s]`",
            group,
            str_equal(group, path) ? str_format(arena, "/%s", group)
                                   : str_format(arena, "_self_, /%s@%s", group, path),
            name);
    const char *dot = strrchr(name, '.');
    return hint_nearest(error, dot ? dot + 1 : name, component_names(arena, registry, kind));
}
