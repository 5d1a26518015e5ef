// Follows paths through a config and its field tables together.
#include "core/registry/schema.h"

#include "core/registry/table.h"
#include "core/registry/unknown.h"

typedef struct {
    Schema schema;
    Arena *arena;
    const Registry *registry;
    const Component *settings;
} Tables;

// What belongs at one place in a config.
typedef struct {
    enum { SPOT_UNKNOWN, SPOT_PLAIN, SPOT_RECORD, SPOT_COMPONENT, SPOT_ENTRIES } type;
    const Field *field;         // NULL at the top and at a `_target_`
    const Component *component; // the record; or the component, if the value names none
    const char *entry_name;     // the key, in a mapping of components
} Spot;

static const Kind *kind_at(Spot spot) {
    return spot.type == SPOT_COMPONENT ? spot.field->kind : NULL;
}

// The record or component whose fields `value` holds; NULL if that is not known.
static const Component *owner_at(const Tables *tables, Spot spot, const Value *value) {
    if (spot.type == SPOT_COMPONENT && value_get(value, TARGET_KEY))
        return component_named(tables->registry, spot.field->kind, value);
    return spot.component;
}

static Spot spot_of_field(const Tables *tables, const Field *field) {
    if (!field) return (Spot){SPOT_UNKNOWN};
    if (field->type == FIELD_TYPE_RECORD) return (Spot){SPOT_RECORD, field, field->record};
    if (field->type == FIELD_TYPE_COMPONENT)
        return (Spot){SPOT_COMPONENT, field,
                      field_usual_component(tables->arena, tables->registry, field)};
    return (Spot){field->kind || field->record ? SPOT_ENTRIES : SPOT_PLAIN, field};
}

// The spot under `key`. `owner` is that of the value at `spot`.
static Spot step(const Tables *tables, Spot spot, const Component *owner, const char *key) {
    switch (spot.type) {
    case SPOT_UNKNOWN:
    case SPOT_PLAIN: return spot;
    case SPOT_ENTRIES:
        if (spot.field->record) return (Spot){SPOT_RECORD, spot.field, spot.field->record};
        return (Spot){SPOT_COMPONENT, spot.field,
                      registry_find(tables->registry, spot.field->kind, key), key};
    default:
        if (spot.type == SPOT_COMPONENT && str_equal(key, TARGET_KEY)) return (Spot){SPOT_PLAIN};
        return spot_of_field(tables, table_find(kind_at(spot), owner, key));
    }
}

static void explain_unknown(const Tables *tables, Spot spot, const Value *value, const char *path,
                            const char *key, Origin origin, Error *error) {
    Holder holder = {kind_at(spot), owner_at(tables, spot, value), path, value};
    const Value *target = value_get(value, TARGET_KEY);
    const char *name = target && target->text ? target->text : spot.entry_name;
    if (!holder.component && name)
        component_fail_unknown(tables->arena, tables->registry, holder.kind, name, path,
                               target ? target->origin : origin, error);
    else
        field_fail_unknown(tables->arena, tables->registry, holder, key, origin, error);
}

static Spot locate(const Tables *tables, const Value *root, const char *path, Origin origin,
                   Error *error) {
    StringList keys = key_split(tables->arena, path);
    Spot spot = {SPOT_RECORD, .component = tables->settings};
    const char *walked = "";
    for (int i = 0; i < keys.count && spot.type != SPOT_UNKNOWN; i++) {
        Spot next = step(tables, spot, owner_at(tables, spot, root), keys.items[i]);
        if (next.type == SPOT_UNKNOWN)
            explain_unknown(tables, spot, root, walked, keys.items[i], origin, error);
        spot = next;
        root = value_get(root, keys.items[i]);
        walked = key_join(tables->arena, walked, keys.items[i]);
    }
    return spot;
}

static KeyKnowledge knowledge_of(Spot spot) {
    if (spot.type != SPOT_PLAIN || !spot.field) return spot.type ? KEY_KNOWN : KEY_UNKNOWN;
    FieldType type = spot.field->type;
    if (type == FIELD_TYPE_STRING || type == FIELD_TYPE_PATH) return KEY_TEXT;
    return type == FIELD_TYPE_STRINGS || type == FIELD_TYPE_VALUE ? KEY_TEXT_OR_TREE : KEY_KNOWN;
}

static KeyKnowledge know(const Schema *schema, const Value *root, const char *path, Origin origin,
                         Error *error) {
    return knowledge_of(locate((const Tables *)schema, root, path, origin, error));
}

static bool is_deferred(const Value *value) {
    return value_is_missing(value) || value_is_interpolated(value);
}

static void clear(const Tables *tables, Value *base) {
    if (base) value_assign(base, value_new(tables->arena, VALUE_NULL, base->origin));
}

// Puts a component in its long form, and clears `base` if that is another component.
static void rewrite_component(const Tables *tables, Spot spot, Value *incoming, Value *base,
                              bool replaces) {
    const Kind *kind = spot.field->kind;
    if (is_deferred(incoming) || (value_is_text(incoming, "auto") && field_takes_auto(spot.field)))
        return;
    const Component *current = owner_at(tables, spot, base);
    const Value *long_form =
        component_long_form(tables->arena, tables->registry, kind, incoming, current);
    // One unknown key may be a field of a component that a later file names.
    if (long_form && (incoming->type == VALUE_STRING ||
                      component_named(tables->registry, kind, long_form) || current)) {
        value_assign(incoming, long_form);
        replaces = true;
    }
    bool names_one = value_get(base, TARGET_KEY) || (spot.entry_name && current);
    if (replaces && names_one && value_get(incoming, TARGET_KEY) &&
        component_named(tables->registry, kind, incoming) != current)
        clear(tables, base);
}

// A list replaces what was there, even where it is stored as a mapping.
static bool rewrite_entries(const Tables *tables, Spot spot, Value *incoming, Value *base,
                            const char *path, Error *error) {
    if (spot.field->record || is_deferred(incoming) || value_is_null(incoming)) return true;
    if (components_are_one(incoming))
        value_assign(incoming, components_of_one(tables->arena, incoming));
    if (incoming->type == VALUE_LIST || value_is(base, VALUE_LIST)) clear(tables, base);
    if (incoming->type != VALUE_LIST || spot.field->type != FIELD_TYPE_NAMED_COMPONENTS)
        return true;
    for (int i = 0; i < incoming->children.count; i++)
        if (is_deferred(incoming->children.items[i])) return true;
    const Value *named = components_by_name(tables->arena, tables->registry, spot.field->kind,
                                            incoming, path, error);
    if (named) value_assign(incoming, named);
    return named != NULL;
}

static bool rewrite(const Tables *tables, Spot spot, Value *incoming, Value *base, bool replaces,
                    const char *path, Error *error) {
    if (spot.type == SPOT_UNKNOWN || spot.type == SPOT_PLAIN) return true;
    if (spot.type == SPOT_COMPONENT) rewrite_component(tables, spot, incoming, base, replaces);
    if (spot.type == SPOT_ENTRIES && !rewrite_entries(tables, spot, incoming, base, path, error))
        return false;
    const Component *owner =
        owner_at(tables, spot, value_get(incoming, TARGET_KEY) ? incoming : base);
    for (int i = 0; i < incoming->children.count; i++) {
        const char *key = value_child_name(tables->arena, incoming, i);
        if (!rewrite(tables, step(tables, spot, owner, key), incoming->children.items[i],
                     value_get(base, key), replaces, key_join(tables->arena, path, key), error))
            return false;
    }
    return true;
}

static bool prepare(const Schema *schema, Value *root, const char *path, Value *incoming,
                    bool replaces, Error *error) {
    const Tables *tables = (const Tables *)schema;
    Error ignored = {0};
    return rewrite(tables, locate(tables, root, path, (Origin){0}, &ignored), incoming,
                   value_find(root, path), replaces, path, error);
}

// A setting that holds one component has each component of its kind as an option.
static StringList group_options(const Schema *schema, const char *group) {
    const Tables *tables = (const Tables *)schema;
    const Field *field = table_find(NULL, tables->settings, group);
    if (!field || field->type != FIELD_TYPE_COMPONENT) return (StringList){0};
    return component_names(tables->arena, tables->registry, field->kind);
}

// A group named after a kind goes into the setting that holds several: `callback`, `callbacks`.
static const char *group_package(const Schema *schema, const char *package) {
    const Tables *tables = (const Tables *)schema;
    if (table_find(NULL, tables->settings, package)) return package;
    SlotList slots = table_slots(tables->arena, NULL, tables->settings);
    for (int i = 0; i < slots.count; i++) {
        const Field *field = slots.items[i].field;
        if (field->type == FIELD_TYPE_NAMED_COMPONENTS && str_equal(field->kind->name, package))
            return field->name;
    }
    return package;
}

static const char *hint_for_name(const Schema *schema, const Value *root, const char *path,
                                 const char *text) {
    const Tables *tables = (const Tables *)schema;
    Spot spot = locate(tables, root, path, (Origin){0}, &(Error){0});
    bool is_mapping = spot.type == SPOT_ENTRIES && spot.field->type == FIELD_TYPE_NAMED_COMPONENTS;
    const Kind *kind = is_mapping ? spot.field->kind : kind_at(spot);
    if (is_mapping) path = key_join(tables->arena, path, "NAME");
    return kind ? misnomer_hint(tables->arena, tables->registry, kind, path, text) : NULL;
}

const Schema *schema_new(Arena *arena, const Registry *registry, const Component *settings) {
    Tables *tables = NEW(arena, Tables);
    *tables = (Tables){
        {know, prepare, group_options, group_package, hint_for_name}, arena, registry, settings};
    return &tables->schema;
}

const Field *schema_field(const Schema *schema, const Value *root, const char *path) {
    Spot spot = locate((const Tables *)schema, root, path, (Origin){0}, &(Error){0});
    const char *dot = strrchr(path, '.');
    return spot.field && str_equal(spot.field->name, dot ? dot + 1 : path) ? spot.field : NULL;
}

static void suggest_components(const Tables *tables, const Kind *kind, SuggestionList *list) {
    ComponentList components = registry_components(tables->registry, kind);
    for (int i = 0; i < components.count; i++)
        PUSH(tables->arena, list,
             (Suggestion){components.items[i]->name, components.items[i]->help});
}

SuggestionList schema_keys(const Schema *schema, const Value *root, const char *path) {
    const Tables *tables = (const Tables *)schema;
    Spot spot = locate(tables, root, path, (Origin){0}, &(Error){0});
    SuggestionList keys = {0};
    if (spot.type == SPOT_ENTRIES && spot.field->type == FIELD_TYPE_NAMED_COMPONENTS)
        suggest_components(tables, spot.field->kind, &keys);
    const Component *owner = owner_at(tables, spot, value_find(root, path));
    SlotList slots = owner ? table_slots(tables->arena, kind_at(spot), owner) : (SlotList){0};
    for (int i = 0; i < slots.count; i++)
        PUSH(tables->arena, &keys,
             (Suggestion){slots.items[i].field->name, slots.items[i].field->help});
    return keys;
}

SuggestionList schema_values(const Schema *schema, const Value *root, const char *path) {
    const Tables *tables = (const Tables *)schema;
    Arena *arena = tables->arena;
    bool is_target = str_ends_with(path, "." TARGET_KEY);
    if (is_target) path = str_copy_n(arena, path, strlen(path) - strlen("." TARGET_KEY));
    Spot spot = locate(tables, root, path, (Origin){0}, &(Error){0});
    SuggestionList values = {0};
    const Field *field = spot.field;
    if (field && field->kind) suggest_components(tables, field->kind, &values);
    if (!field || is_target || field != schema_field(schema, root, path)) return values;
    StringList words = field_words(arena, field);
    if (field->type == FIELD_TYPE_BOOL) {
        PUSH(arena, &words, "true");
        PUSH(arena, &words, "false");
    }
    if (field_takes_auto(field)) PUSH(arena, &words, "auto");
    if (field_takes_null(field)) PUSH(arena, &words, "null");
    for (int i = 0; i < words.count; i++)
        PUSH(arena, &values, (Suggestion){words.items[i], ""});
    return values;
}

static bool holds_used_anchor(const Value *value) {
    for (int i = 0; i < value->children.count; i++)
        if (holds_used_anchor(value->children.items[i])) return true;
    return value->aliased;
}

static bool is_helper(const Value *value, const char *path, StringList targets) {
    for (int i = 0; i < targets.count; i++)
        if (str_equal(targets.items[i], path)) return true;
    return holds_used_anchor(value);
}

static void finish(const Tables *tables, Spot spot, Value *value, const char *path,
                   StringList targets) {
    bool holds_text =
        knowledge_of(spot) == KEY_TEXT || (spot.field && spot.field->type == FIELD_TYPE_STRINGS);
    if (holds_text && (value_is_number(value) || value->type == VALUE_BOOL))
        value->type = VALUE_STRING;
    const Component *owner = owner_at(tables, spot, value);
    if (spot.type == SPOT_UNKNOWN || (spot.type == SPOT_COMPONENT && !owner)) return;
    for (int i = value->children.count - 1; i >= 0; i--) {
        Value *child = value->children.items[i];
        const char *key = value_child_name(tables->arena, value, i);
        const char *child_path = key_join(tables->arena, path, key);
        Spot inner = step(tables, spot, owner, key);
        if (inner.type == SPOT_UNKNOWN && is_helper(child, child_path, targets)) {
            value_remove(value, key);
        } else {
            finish(tables, inner, child, child_path, targets);
        }
    }
}

bool schema_finish(const Schema *schema, Value *tree, StringList targets, Error *error) {
    const Tables *tables = (const Tables *)schema;
    Spot top = {SPOT_RECORD, .component = tables->settings};
    if (!rewrite(tables, top, tree, NULL, false, "", error)) return false;
    finish(tables, top, tree, "", targets);
    return true;
}
