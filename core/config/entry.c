// Parses defaults lists, and works out where their entries lie and go.
#include "core/config/entry.h"

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/config/scalar.h"

#define GLOBAL "_global_"

// Splits "name@package". Hydra drops what follows a colon in the package.
static char *take_package(Arena *arena, const char *text, Entry *entry) {
    char *name = str_copy(arena, text), *at = strchr(name, '@');
    if (at) {
        *at++ = '\0';
        entry->package = str_copy_n(arena, at, strcspn(at, ":"));
    }
    return name;
}

// The group is the last word. Hydra reads keywords up to the first other word, or second blank.
static void take_keywords(Entry *entry) {
    const char *words = entry->group, *blank = strrchr(words, ' ');
    if (blank) entry->group = blank + 1;
    for (; words < entry->group; words = strchr(words, ' ') + 1) {
        if (str_starts_with(words, "optional ")) {
            entry->optional = true;
        } else if (str_starts_with(words, "override ")) {
            entry->overrides = true;
        } else {
            log_warning("defaults: \"%.*s\" before %s is no keyword, and has no effect",
                        (int)(blank - words), words, entry->group);
            break;
        }
    }
}

static bool is_option(const Value *option) {
    for (int i = 0; i < option->children.count; i++)
        if (option->children.items[i]->type != VALUE_STRING) return false;
    return option->type == VALUE_STRING || option->type == VALUE_NULL || option->type == VALUE_LIST;
}

static bool parse_entry(Arena *arena, const Value *item, Entry *entry, Error *error) {
    *entry = (Entry){.origin = item->origin};
    if (item->type == VALUE_STRING) {
        entry->option = value_string(arena, take_package(arena, item->text, entry), item->origin);
        return !entry_is_self(entry) || !entry->package ||
               fail_at(error, item->origin, "defaults: _self_ cannot have a package");
    }
    if (item->type != VALUE_MAP || item->children.count != 1) {
        fail_at(error, item->origin, "defaults: an item is a config's name or one GROUP: OPTION");
        return error_hint(error, "start each item with its own dash");
    }
    entry->option = item->children.items[0];
    entry->group = take_package(arena, entry->option->key, entry);
    take_keywords(entry);
    if (is_option(entry->option)) return true;
    fail_at(error, entry->option->origin,
            "defaults: the option of %s is a name, a list of names or null", entry->group);
    return error_hint(error, "set fields outside the defaults list, and quote a name like '18'");
}

bool entries_parse(Arena *arena, const Value *defaults, EntryList *entries, Error *error) {
    if (defaults && defaults->type != VALUE_LIST)
        return fail_at(error, defaults->origin, "defaults: expected a list, but got %s",
                       value_describe(defaults).text);
    bool has_self = false, has_override = false;
    for (int i = 0; defaults && i < defaults->children.count; i++) {
        Entry entry;
        if (!parse_entry(arena, defaults->children.items[i], &entry, error)) return false;
        bool is_self = entry_is_self(&entry);
        if (is_self && has_self)
            return fail_at(error, entry.origin, "defaults: _self_ is listed twice");
        if (has_override && !is_self && !entry.overrides) {
            fail_at(error, entry.origin, "defaults: this item follows an override");
            return error_hint(error, "move the overrides to the end of the list");
        }
        has_self |= is_self;
        has_override |= entry.overrides;
        PUSH(arena, entries, entry);
    }
    if (!has_self)
        PUSH(arena, entries, (Entry){.option = value_string(arena, "_self_", (Origin){0})});
    return true;
}

bool entry_is_self(const Entry *entry) {
    return !entry->group && value_is_text(entry->option, "_self_");
}

// The group as it was written, without a leading slash.
static const char *written_group(Arena *arena, const Entry *entry) {
    const char *path = entry->group ? entry->group : entry->option->text;
    path += *path == '/';
    if (entry->group) return path;
    const char *slash = strrchr(path, '/');
    return str_copy_n(arena, path, slash ? (size_t)(slash - path) : 0);
}

static const char *dotted(Arena *arena, const char *group) {
    char *package = str_copy(arena, group);
    for (char *slash = package; (slash = strchr(slash, '/'));)
        *slash = '.';
    return package;
}

const char *entry_group(Arena *arena, const Entry *entry, ListOwner owner) {
    const char *group = written_group(arena, entry);
    if (*(entry->group ? entry->group : entry->option->text) == '/') return group;
    return *group ? path_join(arena, owner.group, group) : owner.group;
}

const char *entry_config(Arena *arena, const Entry *entry, ListOwner owner) {
    const char *name = entry->option->text;
    return path_join(arena, entry_group(arena, entry, owner),
                     entry->group ? name : path_name(name));
}

// The package after the `@`, in which `_group_` stands for the whole group, from the top.
static const char *written_package(Arena *arena, const Entry *entry, ListOwner owner) {
    const char *package = entry->package;
    if (!package || !strstr(package, "_group_")) return package;
    const char *group = dotted(arena, entry_group(arena, entry, owner));
    return str_format(arena, GLOBAL ".%s", text_replaced(arena, package, "_group_", group));
}

Entry entry_item(Arena *arena, const Entry *entry, ListOwner owner, const Value *option) {
    Entry item = *entry;
    item.option = option;
    item.package = written_package(arena, entry, owner);
    item.typed = 0;
    const char *slash = strrchr(option->text, '/');
    if (slash) {
        item.group =
            str_format(arena, "%s/%.*s", entry->group, (int)(slash - option->text), option->text);
        item.option = value_string(arena, slash + 1, option->origin);
    }
    return item;
}

const char *entry_package(Arena *arena, const Entry *entry, ListOwner owner, const char *header) {
    const char *package = written_package(arena, entry, owner), *keyword;
    if (!package && header) {
        package = key_join(arena, GLOBAL, header);
    } else if (!package) {
        package = dotted(arena, written_group(arena, entry));
    } else if (str_equal(package, "_here_")) {
        package = "";
    }
    package = key_join(arena, owner.package, package);
    while ((keyword = strstr(package, GLOBAL)))
        package = keyword + strlen(GLOBAL) + (keyword[strlen(GLOBAL)] != '\0');
    return package;
}

const char *entry_key(Arena *arena, const Entry *entry, ListOwner owner) {
    const char *group = entry_group(arena, entry, owner);
    const char *package = entry_package(arena, entry, owner, NULL);
    if (str_equal(package, dotted(arena, group))) return group;
    return str_format(arena, "%s@%s", group, *package ? package : GLOBAL);
}
