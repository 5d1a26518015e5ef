// Makes instances of components and records from a resolved config tree.
#include "core/config/yaml.h"
#include "core/registry/kept.h"
#include "core/registry/table.h"
#include "core/registry/unknown.h"

typedef struct {
    Arena *arena;
    const Registry *registry;
    Error *error;
} Maker;

static bool fill(Maker maker, Instance *instance);

static Instance *new_instance(Maker maker, const Kind *kind, const Component *component,
                              const Value *fields, const char *path) {
    const char *dot = strrchr(path, '.');
    Instance *instance = NEW(maker.arena, Instance);
    *instance = (Instance){
        .component = component,
        .kind = kind,
        .self = arena_alloc(maker.arena, component->size),
        .common = arena_alloc(maker.arena, kind ? kind->common_size : 0),
        .name = dot ? dot + 1 : path,
        .path = path,
        .origin = fields->origin,
        .value = fields,
    };
    return fill(maker, instance) ? instance : NULL;
}

// Explains a value that names no component in any of the three ways.
static bool fail_unnamed(Maker maker, const Kind *kind, const Value *value, const char *path) {
    for (int i = 0; value->type == VALUE_MAP && i < value->children.count; i++) {
        const Value *entry = value->children.items[i];
        if (!registry_find(maker.registry, kind, entry->key)) continue;
        fail_at(maker.error, entry->key_origin, "%s: the fields of %s go in a mapping under it",
                path, entry->key);
        return error_hint(maker.error, "write %s: {FIELD: VALUE}, or indent the fields further",
                          entry->key);
    }
    fail_at(maker.error, value->origin, "%s: expected the name of a %s, but got %s", path,
            kind->name, value->type == VALUE_MAP ? "only fields" : value_describe(value).text);
    return error_hint(maker.error, "write NAME, {NAME: {FIELD: VALUE}} or {_target_: NAME}; "
                                   "`kiln list` shows the names");
}

// `usual` is the component of a mapping that names none.
static Instance *make_component(Maker maker, const Kind *kind, const Value *value,
                                const Component *usual, const char *path) {
    const Value *rewritten = component_long_form(maker.arena, maker.registry, kind, value, usual);
    if (rewritten) value = rewritten;
    const Value *target = value_get(value, TARGET_KEY);
    const Component *component = target ? component_named(maker.registry, kind, value) : usual;
    if (component && value->type == VALUE_MAP)
        return new_instance(maker, kind, component, value, path);
    if (value_is(target, VALUE_STRING)) {
        component_fail_unknown(maker.arena, maker.registry, kind, target->text, path,
                               target->origin, maker.error);
    } else {
        fail_unnamed(maker, kind, target ? target : value, path);
    }
    return NULL;
}

// `help` is that of the field that holds the record.
static Instance *make_record(Maker maker, const Component *record, const Value *value,
                             const char *path, const char *help) {
    if (value_is_null(value))
        value = value_new(maker.arena, VALUE_MAP, value ? value->origin : (Origin){0});
    if (value->type == VALUE_MAP) return new_instance(maker, NULL, record, value, path);
    fail_at(maker.error, value->origin, "%s: expected a mapping, but got %s",
            *path ? path : record->name, value_describe(value).text);
    if (*path) error_hint(maker.error, "set its fields, as in %s.FIELD=VALUE (%s)", path, help);
    return NULL;
}

static Instance *make_entry(Maker maker, const Field *field, const Value *entry, bool keyed,
                            const char *path) {
    if (!field->kind) return make_record(maker, field->record, entry, path, field->record->help);
    const Component *usual = keyed ? registry_find(maker.registry, field->kind, entry->key) : NULL;
    if (keyed && !usual && entry->type == VALUE_MAP && !value_get(entry, TARGET_KEY) &&
        !component_long_form(maker.arena, maker.registry, field->kind, entry, NULL)) {
        component_fail_unknown(maker.arena, maker.registry, field->kind, entry->key, path,
                               entry->key_origin, maker.error);
        return NULL;
    }
    return make_component(maker, field->kind, entry, usual, path);
}

static bool store_entries(Maker maker, const Field *field, const Value *value, const char *path,
                          InstanceList *list) {
    if (value->type == VALUE_NULL) return true;
    bool is_list = field_null_is_empty(field);
    if (field->type == FIELD_TYPE_RECORDS && value->type != (is_list ? VALUE_LIST : VALUE_MAP))
        return fail_at(maker.error, value->origin, "%s: expected a %s, but got %s", path,
                       is_list ? "list of mappings" : "mapping of names to fields",
                       value_describe(value).text);
    if (field->kind && components_are_one(value)) value = components_of_one(maker.arena, value);
    if (field->type == FIELD_TYPE_NAMED_COMPONENTS && value->type == VALUE_LIST) {
        value =
            components_by_name(maker.arena, maker.registry, field->kind, value, path, maker.error);
        if (!value) return false;
    }
    bool keyed = value->type == VALUE_MAP;
    for (int i = 0; i < value->children.count; i++) {
        const Value *entry = value->children.items[i];
        if (keyed && entry->type == VALUE_NULL) continue;
        const char *name = value_child_name(maker.arena, value, i);
        Instance *item = make_entry(maker, field, entry, keyed, key_join(maker.arena, path, name));
        if (!item) return false;
        item->name = name;
        PUSH(maker.arena, list, item);
    }
    return true;
}

static bool store_component(Maker maker, const Field *field, const Value *value, const char *path,
                            Instance **member) {
    if (value->type == VALUE_NULL && field_takes_null(field)) return true;
    if (value_is_text(value, "auto") && field_takes_auto(field)) return true;
    const Component *usual = field_usual_component(maker.arena, maker.registry, field);
    if (value->type == VALUE_NULL && usual)
        value = field_default(maker.arena, field, value->origin, maker.error);
    *member = value ? make_component(maker, field->kind, value, usual, path) : NULL;
    return *member != NULL;
}

static bool store(Maker maker, const Field *field, const Value *value, const char *path,
                  void *member) {
    switch (field->type) {
    case FIELD_TYPE_COMPONENT: return store_component(maker, field, value, path, member);
    case FIELD_TYPE_COMPONENTS:
    case FIELD_TYPE_NAMED_COMPONENTS:
    case FIELD_TYPE_RECORDS: return store_entries(maker, field, value, path, member);
    case FIELD_TYPE_RECORD: {
        const Instance *record = make_record(maker, field->record, value, path, field->help);
        if (record) memcpy(member, record->self, field->record->size);
        return record != NULL;
    }
    default: return field_store(maker.arena, field, value, path, member, maker.error);
    }
}

static bool fill_slot(Maker maker, Instance *instance, Slot slot) {
    const Field *field = slot.field;
    const Value *value = slot.is_hidden ? NULL : value_get(instance->value, field->name);
    if (field_is_required(field) && (!value || (value_is_null(value) && !field->nullable))) {
        instance_fail(instance, field->name, maker.error, "%s needs a value for this field",
                      *instance->path ? instance->component->name : "the config");
        return error_hint(maker.error, "%s: %s", field->name, field->help);
    }
    if (!value) value = field_default(maker.arena, field, instance->origin, maker.error);
    char *base = slot.common ? instance->common : instance->self;
    void *member = base + slot.offset;
    if (!value ||
        !store(maker, field, value, key_join(maker.arena, instance->path, field->name), member))
        return false;
    if (field->is_kept)
        *(KeptFile **)member = registry_keep(maker.registry, *(const char **)member, value);
    return true;
}

static bool fill(Maker maker, Instance *instance) {
    const Component *component = instance->component;
    // Unknown keys come first: a misspelling explains a missing field.
    for (int i = 0; i < instance->value->children.count; i++) {
        const Value *entry = instance->value->children.items[i];
        if (instance->kind && str_equal(entry->key, TARGET_KEY)) continue;
        if (!table_find(instance->kind, component, entry->key))
            return field_fail_unknown(
                maker.arena, maker.registry,
                (Holder){instance->kind, component, instance->path, instance->value}, entry->key,
                entry->key_origin, maker.error);
    }
    SlotList slots = table_all_slots(maker.arena, instance->kind, component);
    for (int i = 0; i < slots.count; i++)
        if (!fill_slot(maker, instance, slots.items[i])) return false;
    return !component->check || component->check(instance, maker.error);
}

Instance *instantiate(Arena *arena, const Registry *registry, const Kind *kind, const Value *value,
                      const char *path, Error *error) {
    if (!value) value = value_new(arena, VALUE_NULL, (Origin){0});
    return make_component((Maker){arena, registry, error}, kind, value, NULL, path);
}

Instance *instantiate_text(Arena *arena, const Registry *registry, const Kind *kind,
                           const char *yaml, Error *error) {
    const Value *value = yaml_parse(arena, "<built-in>", yaml, error);
    return value ? instantiate(arena, registry_original(registry), kind, value, kind->name, error)
                 : NULL;
}

Instance *instantiate_record(Arena *arena, const Registry *registry, const Component *record,
                             const Value *value, const char *path, Error *error) {
    return make_record((Maker){arena, registry, error}, record, value, path, record->help);
}

bool instance_has(const Instance *instance, const char *field) {
    if (field && table_hides(instance->component, field)) return false;
    const Value *value = value_find(instance->value, field ? field : "");
    return !value_is_null(value) && !value_is_text(value, "auto");
}

Origin instance_origin(const Instance *instance, const char *field) {
    const Value *value = field ? value_find(instance->value, field) : NULL;
    return value ? value->origin : instance->origin;
}

bool instance_fail(const Instance *instance, const char *field, Error *error, const char *format,
                   ...) {
    if (failed(error)) return false;
    va_list arguments;
    va_start(arguments, format);
    fail_va(error, ERROR_CONFIG, instance_origin(instance, field), format, arguments);
    va_end(arguments);
    if (!field && !*instance->path) return false;
    return error_context(error, "%s%s%s", instance->path, field && *instance->path ? "." : "",
                         field ? field : "");
}

bool instance_refuse(const Instance *instance, const char *const *fields, const char *reason,
                     Error *error) {
    for (; *fields; fields++)
        if (instance_has(instance, *fields))
            return instance_fail(instance, *fields, error, "would do nothing, since %s", reason);
    return true;
}
