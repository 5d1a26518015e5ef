// Answers questions about field tables, and rewrites the short forms of components.
#include "core/registry/table.h"

#include "core/config/yaml.h"

static void add_slots(Arena *arena, const Field *field, size_t base, bool common, SlotList *slots) {
    for (; field && field->type != FIELD_TYPE_END; field++) {
        if (field->type == FIELD_TYPE_INCLUDE) {
            add_slots(arena, field->included, base + field->offset, common, slots);
        } else {
            PUSH(arena, slots, (Slot){field, base + field->offset, common});
        }
    }
}

bool table_hides(const Component *component, const char *name) {
    for (const Field *field = component ? component->fields : NULL; field && field->type; field++)
        if (field->hides && str_equal(field->name, name)) return true;
    return false;
}

SlotList table_all_slots(Arena *arena, const Kind *kind, const Component *component) {
    SlotList slots = {0};
    add_slots(arena, component->fields, 0, false, &slots);
    if (kind) add_slots(arena, kind->common_fields, 0, true, &slots);
    for (int i = 0; i < slots.count; i++) {
        const Field *field = slots.items[i].field;
        slots.items[i].is_hidden = !field->hides && table_hides(component, field->name);
    }
    return slots;
}

SlotList table_slots(Arena *arena, const Kind *kind, const Component *component) {
    SlotList slots = table_all_slots(arena, kind, component);
    int count = 0;
    for (int i = 0; i < slots.count; i++)
        if (!slots.items[i].is_hidden) slots.items[count++] = slots.items[i];
    slots.count = count;
    return slots;
}

static const Field *find_field(const Field *field, const char *name) {
    for (; field && field->type != FIELD_TYPE_END; field++) {
        const Field *found = find_field(field->included, name);
        if (found) return found;
        if (field->name && str_equal(field->name, name)) return field;
    }
    return NULL;
}

const Field *table_find(const Kind *kind, const Component *component, const char *name) {
    if (!component) return NULL;
    const Field *field = find_field(component->fields, name);
    return field || !kind ? field : find_field(kind->common_fields, name);
}

bool field_is_required(const Field *field) {
    return str_equal(field->default_text, "REQUIRED");
}

bool field_takes_null(const Field *field) {
    return field->nullable || strcasecmp(field->default_text, "null") == 0;
}

bool field_takes_auto(const Field *field) {
    return field->automatic || str_equal(field->default_text, "auto");
}

bool field_null_is_empty(const Field *field) {
    return str_equal(field->default_text, "\"[]\"");
}

Value *field_default(Arena *arena, const Field *field, Origin origin, Error *error) {
    bool is_text = field->type == FIELD_TYPE_STRING || field->type == FIELD_TYPE_PATH ||
                   field->type == FIELD_TYPE_CHOICE;
    // A C string is a YAML string too, whose contents are the default.
    Value *value = yaml_parse(arena, field->name, field->default_text, error);
    if (value && field->default_text[0] == '"' && !is_text)
        value = yaml_parse(arena, field->name, value->text, error);
    if (value) value_place(value, origin);
    return value;
}

StringList field_words(Arena *arena, const Field *field) {
    StringList words = {0};
    for (const char *const *word = field->words; word && *word; word++)
        PUSH(arena, &words, *word);
    return words;
}

const char *field_range(Arena *arena, const Field *field) {
    const char *signs[] = {">=", ">", "<=", "<"};
    const double bounds[] = {field->min, field->above, field->max, field->below};
    StringList parts = {0};
    for (int i = 0; i < COUNT_OF(bounds); i++)
        if (isfinite(bounds[i]))
            PUSH(arena, &parts, str_format(arena, "%s %.15g", signs[i], bounds[i]));
    return str_join(arena, parts, " and ");
}

const Component *field_usual_component(Arena *arena, const Registry *registry, const Field *field) {
    if (field_is_required(field)) return NULL;
    Error ignored = {0};
    const Value *value = field_default(arena, field, (Origin){0}, &ignored);
    const Value *rewritten = component_long_form(arena, registry, field->kind, value, NULL);
    return component_named(registry, field->kind, rewritten ? rewritten : value);
}

const Component *component_named(const Registry *registry, const Kind *kind, const Value *value) {
    const Value *target = value_get(value, TARGET_KEY);
    return value_is(target, VALUE_STRING) ? registry_find(registry, kind, target->text) : NULL;
}

StringList component_names(Arena *arena, const Registry *registry, const Kind *kind) {
    ComponentList components = registry_components(registry, kind);
    StringList names = {0};
    for (int i = 0; i < components.count; i++)
        PUSH(arena, &names, components.items[i]->name);
    return names;
}

static Value *naming(Arena *arena, const char *name, Origin origin, const Value *written) {
    Value *result = value_new(arena, VALUE_MAP, origin);
    result->aliased = written->aliased;
    value_set(arena, result, TARGET_KEY, value_string(arena, name, origin));
    return result;
}

// NULL unless `name` is that of a component with a main field.
static Value *with_main_field(Arena *arena, const Registry *registry, const Kind *kind,
                              const char *name, const Value *value) {
    const Component *component = name ? registry_find(registry, kind, name) : NULL;
    if (!component || !component->main_field) return NULL;
    Value *result = naming(arena, name, value->origin, value);
    value_set(arena, result, component->main_field, value_copy(arena, value));
    return result;
}

Value *component_long_form(Arena *arena, const Registry *registry, const Kind *kind,
                           const Value *value, const Component *current) {
    bool is_name = value_is(value, VALUE_STRING);
    if (value_is(value, VALUE_LIST) || (is_name && !registry_find(registry, kind, value->text))) {
        Value *keyed = with_main_field(arena, registry, kind, value->key, value);
        if (keyed) return keyed;
        if (!is_name) return with_main_field(arena, registry, kind, kind->list_component, value);
    }
    if (is_name) return naming(arena, value->text, value->origin, value);
    if (!value_is(value, VALUE_MAP) || value->children.count != 1) return NULL;
    const Value *fields = value->children.items[0];
    if (str_equal(fields->key, TARGET_KEY) || table_find(kind, current, fields->key)) return NULL;
    if (fields->type != VALUE_MAP && fields->type != VALUE_NULL)
        return with_main_field(arena, registry, kind, fields->key, fields);
    if (value_get(fields, TARGET_KEY)) return NULL;
    Value *result = naming(arena, fields->key, fields->key_origin, value);
    for (int i = 0; i < fields->children.count; i++)
        value_append(arena, result, fields->children.items[i]);
    return result;
}

bool components_are_one(const Value *value) {
    return !value_is_container(value) || value_is(value_get(value, TARGET_KEY), VALUE_STRING);
}

Value *components_of_one(Arena *arena, const Value *value) {
    Value *list = value_new(arena, VALUE_LIST, value->origin);
    value_append(arena, list, value_copy(arena, value));
    return list;
}

Value *components_by_name(Arena *arena, const Registry *registry, const Kind *kind,
                          const Value *list, const char *path, Error *error) {
    Value *map = value_new(arena, VALUE_MAP, list->origin);
    for (int i = 0; i < list->children.count; i++) {
        const Value *item = list->children.items[i];
        Value *entry = component_long_form(arena, registry, kind, item, NULL);
        if (!entry) entry = value_copy(arena, item);
        const Component *component = component_named(registry, kind, entry);
        const Value *target = value_get(entry, TARGET_KEY);
        const char *name = component                ? component->name
                           : target && target->text ? target->text
                                                    : value_child_name(arena, list, i);
        if (value_get(map, name)) {
            fail_at(error, item->origin, "%s: %s is listed twice", path, name);
            error_hint(error, "name them in a mapping: {first: %s, second: %s}", name, name);
            return NULL;
        }
        value_set(arena, map, name, entry);
    }
    return map;
}
