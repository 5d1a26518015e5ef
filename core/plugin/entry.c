// Finds the files that an entry of `plugins` means.
#include "core/plugin/entry.h"

#include "core/config/scalar.h"
#include "core/plugin/keeper.h"

#define PATH_KEY "path"

enum { DIGEST_LENGTH = 64 };

ValueList entries_of(Arena *arena, const Value *setting) {
    ValueList entries = {0};
    if (value_is(setting, VALUE_LIST)) return setting->children;
    if (!value_is_null(setting)) PUSH(arena, &entries, value_copy(arena, setting));
    return entries;
}

const char *entry_digest(const Value *entry) {
    const Value *digest = value_get(entry, PLUGIN_DIGEST_KEY);
    bool is_sound = value_is(digest, VALUE_STRING) && strlen(digest->text) == DIGEST_LENGTH &&
                    strspn(digest->text, "0123456789abcdef") == DIGEST_LENGTH;
    return is_sound ? digest->text : NULL;
}

const char *entry_path(const Value *entry) {
    int keys = value_get(entry, PLUGIN_LAYERS_KEY) ? 3 : 2;
    if (entry_digest(entry) && entry->children.count == keys) entry = value_get(entry, PATH_KEY);
    return value_is(entry, VALUE_STRING) && *entry->text ? entry->text : NULL;
}

// What is typed is first looked for from the current folder, and what a file says beside that file.
static StringList places_for(Arena *arena, const Composition *composition, const Value *entry) {
    const char *path = path_expand(arena, entry_path(entry));
    const Source *source = entry->origin.line ? entry->origin.source : NULL;
    const char *const neighbours[] = {source ? source->name : ".", composition->file, "."};
    StringList places = {0};
    for (int i = 0; i < COUNT_OF(neighbours); i++) {
        if (!neighbours[i]) continue;
        const char *place =
            path_absolute(arena, path_join(arena, path_parent(arena, neighbours[i]), path));
        if (!strings_contain(places, place)) PUSH(arena, &places, place);
    }
    return places;
}

static bool fail_not_found(Arena *arena, StringList places, Error *error) {
    fail(error, ERROR_CONFIG, "there is no file %s", str_join(arena, places, " or "));
    const char *first = places.count ? places.items[0] : "";
    StringList names = folder_list(arena, path_parent(arena, first)), nearby = {0};
    for (int i = 0; i < names.count; i++)
        if (str_ends_with(names.items[i], ".c") || str_ends_with(names.items[i], ".so"))
            PUSH(arena, &nearby, names.items[i]);
    return nearby.count && hint_nearest(error, path_name(first), nearby);
}

static bool read_pinned(Arena *arena, const Value *entry, const char *found, Bundle *bundle,
                        Error *error) {
    const char *digest = entry_digest(entry), *keeper = keeper_of(arena, entry);
    if (found && bundle_read(arena, found, bundle, NEW(arena, Error)) &&
        str_equal(bundle->digest, digest)) {
        return true;
    }
    if (keeper && keeper_read_bundle(arena, keeper, entry_path(entry), digest, bundle)) {
        bundle->is_edited = found != NULL;
        return true;
    }
    fail(error, ERROR_CONFIG, "it %s, and no run has a copy of the one that the config means",
         found ? "has changed" : "is gone");
    return error_hint(error, "put that one back; `plugins=[FILE]` names another");
}

bool entry_read(Arena *arena, const Composition *composition, const Value *entry, Bundle *bundle,
                Error *error) {
    StringList places = places_for(arena, composition, entry);
    const char *found = NULL;
    for (int i = 0; i < places.count && !found; i++)
        if (path_is_file(places.items[i])) found = places.items[i];
    if (entry_digest(entry)) return read_pinned(arena, entry, found, bundle, error);
    if (!found) return fail_not_found(arena, places, error);
    return bundle_read(arena, found, bundle, error) &&
           (text_is_utf8(bundle->path) ||
            fail(error, ERROR_CONFIG, "its folder's name is not UTF-8, so no config can keep it"));
}

Value *entry_pinned(Arena *arena, const Value *entry, const Bundle *bundle, StringList layers) {
    Value *pinned = value_new(arena, VALUE_MAP, entry->origin);
    const char *path = entry_digest(entry) ? entry_path(entry) : bundle->path;
    value_set(arena, pinned, PATH_KEY, value_string(arena, path, entry->origin));
    value_set(arena, pinned, PLUGIN_DIGEST_KEY, value_string(arena, bundle->digest, entry->origin));
    Value *names = value_new(arena, VALUE_LIST, entry->origin);
    for (int i = 0; i < layers.count; i++)
        value_append(arena, names, value_string(arena, layers.items[i], entry->origin));
    if (layers.count) value_set(arena, pinned, PLUGIN_LAYERS_KEY, names);
    return pinned;
}
