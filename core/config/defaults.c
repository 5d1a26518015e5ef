// Walks the tree of defaults lists. As in Hydra, each list is walked from its end, so that an
// `override` is known before the entry that it changes.
#include "core/config/defaults.h"

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/config/override.h"
#include "core/config/resolve.h"

enum { MOST_ENTRIES = 2000 };

// A config that is being expanded.
typedef struct Frame Frame;

struct Frame {
    const ConfigFile *file;
    ListOwner place;
    const Entry *entry; // that included it
    const Frame *parent;
    const Inclusion *inclusion;
    bool beneath;      // see DefaultsPlan
    bool interpolated; // it was reached through an interpolated option
};

typedef struct {
    Arena *arena;
    const DefaultsPlan *plan;
    Error *error;
    ChoiceList choices;
    Value *chosen;          // the option of each group so far, by key
    StringList listed_keys; // the keys among those that files list
    Value *leaves;          // those of `chosen` whose config includes nothing
    LIST(const ConfigFile *) included;
    int entry_count;
    int64_t value_count;
} Walk;

static bool expand(Walk *walk, const Frame *frame, EntryList extra, LayerList *layers);

static StringList schema_options(const DefaultsPlan *plan, const char *group) {
    return plan->schema ? plan->schema->group_options(plan->schema, group) : (StringList){0};
}

StringList defaults_options(Arena *arena, const DefaultsPlan *plan, const char *group) {
    StringList options = search_options(plan->search, group), more = schema_options(plan, group);
    for (int i = 0; i < more.count; i++)
        if (!strings_contain(options, more.items[i])) PUSH(arena, &options, more.items[i]);
    return options;
}

static bool check_room(Walk *walk, const Frame *frame, const ConfigFile *file, Origin origin) {
    int depth = 0;
    for (; frame; frame = frame->parent, depth++)
        if (frame->file == file)
            return fail_at(walk->error, origin, "defaults: %s includes itself: a cycle",
                           file->path);
    if (depth > VALUE_MAX_DEPTH)
        return fail_at(walk->error, origin, "defaults lists nest deeper than the limit of %d",
                       VALUE_MAX_DEPTH);
    walk->value_count += file->count;
    if (walk->value_count > VALUE_MAX_COUNT)
        return fail_at(walk->error, origin, "the config expands past the limit of %d values",
                       VALUE_MAX_COUNT);
    return true;
}

// `entry` is NULL for a config that no list names.
static const Inclusion *inclusion_of(Arena *arena, const Frame *parent, const Entry *entry,
                                     const char *file) {
    Inclusion inclusion = {.file = file, .parent = parent ? parent->inclusion : NULL};
    if (!entry)
        inclusion.name = config_stem(arena, path_name(file));
    else if (entry->group)
        inclusion.name = str_format(arena, "%s: %s", entry_key(arena, entry, parent->place),
                                    entry->option->text);
    else
        inclusion.name = entry_config(arena, entry, parent->place);
    return arena_copy(arena, &inclusion, sizeof inclusion);
}

static bool include_absent(Walk *walk, const Frame *frame, const Entry *entry, LayerList *layers) {
    Arena *arena = walk->arena;
    const char *group = entry_group(arena, entry, frame->place);
    const char *name = entry->group ? entry->option->text : path_name(entry->option->text);
    if (strings_contain(schema_options(walk->plan, group), name)) {
        PUSH(arena, layers,
             (Layer){value_string(arena, name, entry->option->origin),
                     entry_package(arena, entry, frame->place, NULL), .typed = entry->typed,
                     .source = inclusion_of(arena, frame, entry, NULL), .is_leaf = true});
        return true;
    }
    if (key_is_for_hydra(group)) warn_of_hydra_group(group);
    if (key_is_for_hydra(group) || walk->plan->is_outline) return true;
    if (value_is_missing(entry->option)) {
        fail_at(walk->error, entry->origin, "choose an option for %s by adding %s=OPTION", group,
                entry_key(arena, entry, frame->place));
    } else if (entry->optional) {
        return true;
    } else if (*group) {
        fail_at(walk->error, entry->option->origin, "there is no %s named %s", group, name);
        const Schema *schema = walk->plan->schema;
        const char *hint = schema ? schema->misnomer_hint(schema, NULL, group, name) : NULL;
        if (hint) return error_hint(walk->error, "%s", hint);
    } else {
        fail_at(walk->error, entry->option->origin, "there is no config named %s", name);
    }
    return hint_nearest(walk->error, name, defaults_options(arena, walk->plan, group));
}

// Includes the one config that an entry names.
static bool include(Walk *walk, const Frame *frame, const Entry *entry, bool interpolated,
                    LayerList *layers) {
    Arena *arena = walk->arena;
    const DefaultsPlan *plan = walk->plan;
    const char *path, *name = entry_config(arena, entry, frame->place);
    const SearchRoot *root = search_locate(plan->search, name, &path);
    if (!root) return include_absent(walk, frame, entry, layers);
    const ConfigFile *file = search_read(plan->search, *root, path, walk->error);
    if (!file) return false;
    if (plan->beneath.count && file == plan->beneath.items[0]) return true;
    if (!check_room(walk, frame, file, entry->origin)) return false;
    PUSH(arena, &walk->included, file);

    const char *header = file->package;
    if (!header && plan->schema && file->is_experiment && !entry->group) header = "";
    const char *package = entry_package(arena, entry, frame->place, header);
    if (plan->schema && !header && !entry->package)
        package = plan->schema->group_package(plan->schema, package);
    if (key_split(arena, package).count > VALUE_MAX_DEPTH)
        return fail_at(walk->error, entry->origin,
                       "the package is nested deeper than the limit of %d levels", VALUE_MAX_DEPTH);
    const Value *paths = *package ? NULL : value_find(file->body, "hydra.searchpath");
    if (str_equal(package, "hydra")) paths = value_get(file->body, "searchpath");
    if (paths && paths->type != VALUE_NULL)
        return fail_at(walk->error, paths->origin,
                       "hydra.searchpath can be set only in the primary config, or by an override");
    Frame inner = {file,
                   {entry_group(arena, entry, frame->place), package},
                   entry,
                   frame,
                   inclusion_of(arena, frame, entry, file->path),
                   frame->beneath,
                   frame->interpolated || interpolated};
    return expand(walk, &inner, (EntryList){0}, layers);
}

static void append_layers(Arena *arena, LayerList *layers, const LayerList *parts, int count) {
    for (int i = 0; i < count; i++)
        for (int k = 0; k < parts[i].count; k++)
            PUSH(arena, layers, parts[i].items[k]);
}

static bool include_each(Walk *walk, const Frame *frame, const Entry *entry, LayerList *layers) {
    Arena *arena = walk->arena;
    ValueList options = entry->option->children;
    LayerList *parts = NEW_ARRAY(arena, LayerList, options.count);
    for (int i = options.count - 1; i >= 0; i--) {
        const Value *option = options.items[i];
        if (option->type != VALUE_STRING || value_is_interpolated(option))
            return fail_at(walk->error, option->origin, "%s: a list of options holds plain names",
                           entry->group);
        Entry one = entry_item(arena, entry, frame->place, option);
        if (!include(walk, frame, &one, false, &parts[i])) return false;
    }
    append_layers(arena, layers, parts, options.count);
    return true;
}

static bool fail_repeated(Walk *walk, const Value *earlier) {
    fail_at(walk->error, earlier->origin, "the defaults list has %s more than once", earlier->key);
    if (!earlier->origin.line)
        return error_hint(walk->error,
                          "leave out the + to change it, or list several: GROUP=[A,B]");
    return error_hint(walk->error, "to change it, write `override` before the group");
}

// Notes the option of a group. `skip` is set if the entry is deleted or gives way.
static bool settle(Walk *walk, const Frame *frame, const Entry *entry, bool *skip) {
    const char *key = entry_key(walk->arena, entry, frame->place);
    bool is_list = entry->option->type == VALUE_LIST;
    const Choice *deletion = choices_find(walk->choices, key, true);
    *skip = deletion && (!deletion->option || value_equal(deletion->option, entry->option)) &&
            (walk->plan->schema || !is_list);
    if (*skip) choices_use(walk->choices, deletion);
    *skip |= frame->beneath && strings_contain(walk->listed_keys, key);
    if (*skip) return true;
    if (!entry->appended) PUSH(walk->arena, &walk->listed_keys, key);
    const Value *earlier = value_get(walk->chosen, key);
    if (is_list || (earlier && frame->beneath)) return true;
    if (earlier) return value_equal(earlier, entry->option) || fail_repeated(walk, earlier);
    value_set(walk->arena, walk->chosen, key, value_copy(walk->arena, entry->option));
    return true;
}

// Hydra lets a group come twice with one option, unless that is a config that includes nothing.
static bool note_leaf(Walk *walk, const Frame *frame, const Entry *entry) {
    const char *key = entry_key(walk->arena, entry, frame->place);
    const Value *earlier = value_get(walk->leaves, key);
    if (earlier) return fail_repeated(walk, earlier);
    value_set(walk->arena, walk->leaves, key, value_copy(walk->arena, entry->option));
    return true;
}

// Hydra reads a config before it sees that the group is deleted.
static bool check_deleted(Walk *walk, const Frame *frame, const Entry *entry) {
    if (entry->option->type != VALUE_STRING) return true;
    const char *path, *name = entry_config(walk->arena, entry, frame->place);
    const SearchRoot *root = search_locate(walk->plan->search, name, &path);
    return !root || search_read(walk->plan->search, *root, path, walk->error);
}

// `known` is given for an interpolated option: the options that it may read.
static bool visit(Walk *walk, const Frame *frame, Entry entry, const Value *known,
                  LayerList *layers) {
    Arena *arena = walk->arena;
    if (known) {
        bool may_fail = walk->plan->is_outline;
        // Hydra puts the folder in front of such a config's name twice: here, and as for any other.
        if (!entry.group && !walk->plan->schema)
            entry.option =
                value_string(arena, entry_config(arena, &entry, frame->place), entry.origin);
        Value *option =
            resolve_within(arena, known, entry.option, may_fail ? NEW(arena, Error) : walk->error);
        if (!option) return may_fail || error_context(walk->error, "defaults");
        if (option->type != VALUE_STRING)
            return may_fail || fail_at(walk->error, entry.origin, "defaults: %s is %s, not a name",
                                       entry.option->text, value_describe(option).text);
        option->origin = entry.option->origin;
        entry.option = option;
    }
    bool skip = false;
    if (entry.group && !settle(walk, frame, &entry, &skip)) return false;
    if (skip) return walk->plan->schema || check_deleted(walk, frame, &entry);
    if (entry.option->type == VALUE_NULL) return true;
    if (entry.option->type == VALUE_LIST) return include_each(walk, frame, &entry, layers);
    if (!include(walk, frame, &entry, known, layers)) return false;
    bool is_leaf = layers->count == 1 && layers->items[0].is_leaf;
    return !entry.group || frame->beneath || !is_leaf || note_leaf(walk, frame, &entry);
}

static bool note_overrides(Walk *walk, const Frame *frame, EntryList entries) {
    for (int i = 0; i < entries.count; i++) {
        const Entry *entry = &entries.items[i];
        if (!entry->overrides) continue;
        if (frame->interpolated)
            return fail_at(walk->error, entry->origin,
                           "defaults: a config chosen by interpolation cannot have an override");
        const char *key = entry_key(walk->arena, entry, frame->place);
        if (!choices_find(walk->choices, key, false))
            PUSH(walk->arena, &walk->choices,
                 (Choice){key, entry->option, .origin = entry->origin});
    }
    return true;
}

static void apply_choice(Walk *walk, const Frame *frame, Entry *entry) {
    if (!entry->group) return;
    const Choice *choice =
        choices_find(walk->choices, entry_key(walk->arena, entry, frame->place), false);
    if (!choice) return;
    choices_use(walk->choices, choice);
    entry->option = choice->option;
    entry->typed = choice->typed;
}

static bool lists_only_overrides(const ConfigFile *file, EntryList entries) {
    for (int i = 0; file->defaults && i < file->defaults->children.count; i++)
        if (!entries.items[i].overrides) return false;
    return true;
}

// These come last, when the others are settled, and do not see one another.
static bool visit_interpolated(Walk *walk, const Frame *frame, EntryList entries,
                               LayerList *parts) {
    const Value *known = NULL;
    for (int i = entries.count - 1; i >= 0; i--) {
        Entry entry = entries.items[i];
        if (entry.overrides || !value_is_interpolated(entry.option)) continue;
        if (!known) known = value_copy(walk->arena, walk->chosen);
        if (!visit(walk, frame, entry, known, &parts[i])) return false;
    }
    return true;
}

static bool expand(Walk *walk, const Frame *frame, EntryList extra, LayerList *layers) {
    Arena *arena = walk->arena;
    EntryList entries = {0};
    if (!entries_parse(arena, frame->file->defaults, &entries, walk->error)) return false;
    bool is_leaf = lists_only_overrides(frame->file, entries);
    if (is_leaf && entries.count > 1 && extra.count && !walk->plan->schema) {
        log_warning("as in Hydra, adding a group drops the settings of %s, whose defaults list has "
                    "only overrides: add _self_ to it",
                    frame->file->path);
        entries.count--;
    }
    for (int i = 0; i < extra.count; i++)
        PUSH(arena, &entries, extra.items[i]);
    if ((walk->entry_count += entries.count) > MOST_ENTRIES)
        return fail_at(walk->error, frame->file->body->origin,
                       "the defaults lists have more than the limit of %d items", MOST_ENTRIES);
    if (!note_overrides(walk, frame, entries)) return false;

    LayerList *parts = NEW_ARRAY(arena, LayerList, entries.count);
    for (int i = entries.count - 1; i >= 0; i--) {
        Entry *entry = &entries.items[i];
        if (frame->entry) entry->replaces = frame->entry->replaces;
        if (entry_is_self(entry)) {
            PUSH(arena, &parts[i],
                 (Layer){frame->file->body, frame->place.package, entry->replaces,
                         frame->entry ? frame->entry->typed : 0, frame->inclusion, is_leaf});
        } else if (!entry->overrides) {
            apply_choice(walk, frame, entry);
            if (!value_is_interpolated(entry->option) &&
                !visit(walk, frame, *entry, NULL, &parts[i]))
                return false;
        }
    }
    if (!visit_interpolated(walk, frame, entries, parts)) return false;
    append_layers(arena, layers, parts, entries.count);
    return true;
}

static bool was_included(const Walk *walk, const ConfigFile *file) {
    for (int i = 0; i < walk->included.count; i++)
        if (walk->included.items[i] == file) return true;
    return file == walk->plan->primary;
}

// `inserted` are groups that go between the primary and the configs beneath it.
static bool expand_all(Walk *walk, EntryList inserted, LayerList *layers) {
    const DefaultsPlan *plan = walk->plan;
    int count = plan->beneath.count;
    LayerList *parts = NEW_ARRAY(walk->arena, LayerList, count + 2);
    Frame primary = {plan->primary, plan->primary_place,
                     .inclusion = inclusion_of(walk->arena, NULL, NULL, plan->primary->path)};
    if (!expand(walk, &primary, plan->appended, &parts[count + 1])) return false;
    ConfigFile empty = {.body = value_new(walk->arena, VALUE_MAP, (Origin){0})};
    if (!expand(walk, &(Frame){&empty, {"", ""}}, inserted, &parts[count])) return false;
    for (int i = count - 1; i >= 0; i--) {
        Frame frame = {plan->beneath.items[i], {"", ""}, .beneath = true};
        frame.inclusion = inclusion_of(walk->arena, NULL, NULL, frame.file->path);
        if (!was_included(walk, frame.file) && !expand(walk, &frame, (EntryList){0}, &parts[i]))
            return false;
    }
    append_layers(walk->arena, layers, parts, count + 2);
    return true;
}

// With a schema, a choice that no list has adds its group, and the lists are walked again.
bool defaults_expand(Arena *arena, DefaultsPlan plan, Expansion *expansion, Error *error) {
    EntryList inserted = {0};
    StringList added = {0};
    for (;;) {
        Walk walk = {arena, &plan, error, .chosen = value_new(arena, VALUE_MAP, (Origin){0})};
        walk.leaves = value_new(arena, VALUE_MAP, (Origin){0});
        for (int i = 0; i < plan.choices.count; i++)
            PUSH(arena, &walk.choices, plan.choices.items[i]);
        *expansion = (Expansion){.choices = walk.chosen};
        if (!expand_all(&walk, inserted, &expansion->layers)) return false;
        const Choice *unused = choices_first_unused(walk.choices);
        if (!unused) choices_add_hydras(arena, walk.choices, walk.chosen);
        if (!unused) return true;
        bool elsewhere =
            !strchr(unused->key, '@') && choice_keys(arena, unused, walk.listed_keys).count;
        if (!plan.schema || unused->deletes || elsewhere || strings_contain(added, unused->key))
            return plan.is_outline || choice_fail_unused(arena, unused, walk.listed_keys, error);
        PUSH(arena, &added, unused->key);
        EntryList *list = unused->typed ? &plan.appended : &inserted;
        PUSH(arena, list, choice_entry(arena, unused));
    }
}
