// Describes an experiment's file in JSON Schema. An editor sees one file, unresolved, so the schema
// refuses only what no other file or override would put right. Each kind has these definitions:
//
//     KIND.NAME      the fields of one component
//     KIND-name      a component's name
//     KIND-long      {_target_: NAME, ...}
//     KIND-short     {NAME: {...}}
//     KIND-whole     a component in any of the three forms, as an item of a list must be
//     KIND-partial   the same, or only fields, for a component that is named elsewhere
//     KIND-several   a list or a mapping of components, or one
#include "core/registry/help.h"
#include "core/registry/json_field.h"

#include <stdlib.h>

// Editors leave YAML's merge key in the mapping that they check.
#define MERGE_KEY "<<"

typedef struct {
    Arena *arena;
    const Kind *kind;
    ComponentList components;
} Family;

static json_t *part(Family family, const char *name) {
    return json_reference(family.arena, "%s-%s", family.kind->name, name);
}

static json_t *fields_of(Family family, const Component *component) {
    return json_reference(family.arena, "%s.%s", family.kind->name, component->name);
}

static json_t *main_value(Family family, const Component *component) {
    json_t *fields =
        json_fields(family.arena, family.kind, table_slots(family.arena, family.kind, component));
    json_t *value =
        json_incref(json_object_get(json_object_get(fields, "properties"), component->main_field));
    json_decref(fields);
    return value;
}

static json_t *spellings_of(Family family, const Component *component) {
    StringList spellings = component_spellings(family.arena, component);
    json_t *names = json_array();
    for (int i = 0; i < spellings.count; i++)
        json_array_append_new(names, json_string(spellings.items[i]));
    return names;
}

static json_t *null_or(json_t *schema) {
    return json_any_or_deferred(json_pack("[o, {s:s}]", schema, "type", "null"));
}

static json_t *name_schema(Family family) {
    json_t *names = json_array(), *help = json_array();
    for (int i = 0; i < family.components.count; i++) {
        json_t *spellings = spellings_of(family, family.components.items[i]);
        json_array_extend(names, spellings);
        json_decref(spellings);
        while (json_array_size(help) < json_array_size(names))
            json_array_append_new(help, json_string(family.components.items[i]->help));
    }
    return json_pack("{s:s, s:o, s:o}", "type", "string", "enum", names, "enumDescriptions", help);
}

static json_t *target_schema(Family family) {
    json_t *target = json_any_or_deferred(json_pack("[o]", part(family, "name")));
    json_object_set_new(target, "description", json_sprintf("the %s", family.kind->name));
    return target;
}

static json_t *long_schema(Family family) {
    json_t *cases = json_array();
    for (int i = 0; i < family.components.count; i++) {
        const Component *component = family.components.items[i];
        json_array_append_new(cases, json_pack("{s:{s:[s], s:{s:{s:o}}}, s:o}", "if", "required",
                                               TARGET_KEY, "properties", TARGET_KEY, "enum",
                                               spellings_of(family, component), "then",
                                               fields_of(family, component)));
    }
    return json_pack("{s:s, s:[s], s:{s:o}, s:o}", "type", "object", "required", TARGET_KEY,
                     "properties", TARGET_KEY, target_schema(family), "allOf", cases);
}

// The keys of `{NAME: {...}}`; and `_target_`, for editors to offer beside them.
static json_t *short_keys(Family family) {
    json_t *keys = json_pack("{s:o, s:{s:b}}", TARGET_KEY, target_schema(family), MERGE_KEY,
                             "doNotSuggest", true);
    for (int i = 0; i < family.components.count; i++) {
        const Component *component = family.components.items[i];
        StringList spellings = component_spellings(family.arena, component);
        for (int s = 0; s < spellings.count; s++) {
            json_t *fields = null_or(fields_of(family, component));
            if (component->main_field)
                json_array_append_new(json_object_get(fields, "anyOf"),
                                      main_value(family, component));
            json_object_set_new(fields, "description", json_string(component->help));
            if (s) json_object_set_new(fields, "doNotSuggest", json_true());
            json_object_set_new(keys, spellings.items[s], fields);
        }
    }
    return keys;
}

// A name; or a mapping, which `untargeted` describes if it has no `_target_`.
static json_t *name_or_mapping(Family family, json_t *untargeted) {
    return json_any_or_deferred(json_pack("[o, {s:s, s:{s:[s]}, s:o, s:o}]", part(family, "name"),
                                          "type", "object", "if", "required", TARGET_KEY, "then",
                                          part(family, "long"), "else", untargeted));
}

// Adds the plain list that may stand for one component.
static json_t *or_list(Family family, json_t *schema) {
    if (family.kind->list_component)
        json_array_append_new(
            json_object_get(schema, "anyOf"),
            json_pack("{s:s, s:o}", "type", "array", "items", part(family, "whole")));
    return schema;
}

static json_t *short_schema(Family family) {
    return json_pack("{s:o, s:b, s:i}", "properties", short_keys(family), "additionalProperties",
                     false, "maxProperties", 1);
}

static json_t *partial_schema(Family family) {
    SlotList slots = {0};
    for (int i = 0; i < family.components.count; i++) {
        SlotList own = table_slots(family.arena, family.kind, family.components.items[i]);
        for (int s = 0; s < own.count; s++)
            PUSH(family.arena, &slots, own.items[s]);
    }
    json_t *fields = json_fields(family.arena, family.kind, slots);
    json_t *keys = json_array(), *properties = json_object_get(fields, "properties");
    for (void *at = json_object_iter(properties); at; at = json_object_iter_next(properties, at))
        json_array_append_new(keys, json_string(json_object_iter_key(at)));
    json_array_append_new(keys, json_string(MERGE_KEY));
    // The short form has no field's name as a key, and a component's, or one over a mapping or
    // null.
    json_t *is_short =
        json_pack("{s:{s:{s:o}}, s:[{s:{s:{s:o}}}, {s:i, s:{s:[ss]}}]}", "propertyNames", "not",
                  "enum", keys, "anyOf", "not", "propertyNames", "not", part(family, "name"),
                  "maxProperties", 1, "additionalProperties", "type", "object", "null");
    // So a component's name beside a field is a slip of indentation.
    json_t *alone = json_object();
    for (int i = 0; i < family.components.count; i++)
        if (!json_object_get(properties, family.components.items[i]->name))
            json_object_set_new(alone, family.components.items[i]->name,
                                json_pack("{s:i}", "maxProperties", 1));
    json_object_set_new(fields, "dependencies", alone);
    return name_or_mapping(family, json_pack("{s:o, s:o, s:o}", "if", is_short, "then",
                                             part(family, "short"), "else", fields));
}

// In a mapping of components, a key also names the component of an entry that has only fields.
static json_t *keyed_entry(Family family, const Component *component) {
    json_t *only_fields =
        json_pack("{s:s, s:{s:{s:[{s:s}, o]}}}", "type", "object", "propertyNames", "not", "anyOf",
                  "const", TARGET_KEY, part(family, "name"));
    json_t *other = null_or(part(family, "partial"));
    if (component->main_field)
        json_array_append_new(json_object_get(other, "anyOf"), main_value(family, component));
    return json_pack("{s:s, s:o, s:o, s:o}", "description", component->help, "if", only_fields,
                     "then", fields_of(family, component), "else", other);
}

static json_t *several_schema(Family family) {
    json_t *entries = json_object();
    for (int i = 0; i < family.components.count; i++)
        json_object_set_new(entries, family.components.items[i]->name,
                            keyed_entry(family, family.components.items[i]));
    json_object_set_new(entries, MERGE_KEY, json_pack("{s:b}", "doNotSuggest", true));
    json_t *schema = name_or_mapping(family, json_pack("{s:o, s:o}", "properties", entries,
                                                       "additionalProperties",
                                                       null_or(part(family, "partial"))));
    json_array_append_new(json_object_get(schema, "anyOf"),
                          json_pack("{s:s, s:o}", "type", "array", "items", part(family, "whole")));
    return schema;
}

static void define_family(Family family, json_t *definitions) {
    Arena *arena = family.arena;
    const char *kind = family.kind->name;
    const struct {
        const char *name;
        json_t *schema;
    } parts[] = {
        {"name", name_schema(family)},
        {"long", long_schema(family)},
        {"short", short_schema(family)},
        {"whole", or_list(family, name_or_mapping(family, part(family, "short")))},
        {"partial", or_list(family, partial_schema(family))},
        {"several", several_schema(family)},
    };
    for (int i = 0; i < COUNT_OF(parts); i++)
        json_object_set_new(definitions, str_format(arena, "%s-%s", kind, parts[i].name),
                            parts[i].schema);
    for (int i = 0; i < family.components.count; i++) {
        const Component *component = family.components.items[i];
        json_object_set_new(
            definitions, str_format(arena, "%s.%s", kind, component->name),
            json_fields(arena, family.kind, table_slots(arena, family.kind, component)));
    }
}

// The keys that composition takes out of a file.
static json_t *hydra_keys(void) {
    return json_pack("{s:{s:s, s:[ss], s:{s:[ss]}}, s:{s:s}}", "defaults", "description",
                     "the configs to merge, in order: `- /GROUP: OPTION`, `- NAME` or `- _self_`",
                     "type", "array", "null", "items", "type", "string", "object", "hydra",
                     "description", "Hydra's own settings, such as run.dir and sweeper.params");
}

const char *help_json_schema(Arena *arena, const Registry *registry, const Component *settings) {
    json_t *schema = json_pack("{s:s, s:s}", "$schema", "http://json-schema.org/draft-07/schema#",
                               "title", "kiln experiment");
    json_object_update_new(schema, json_fields(arena, NULL, table_slots(arena, NULL, settings)));
    json_object_set_new(schema, "type", json_pack("[ss]", "object", "null"));
    json_object_update_new(json_object_get(schema, "properties"), hydra_keys());

    json_t *definitions = json_field_definitions();
    KindList kinds = registry_kinds(registry);
    for (int i = 0; i < kinds.count; i++)
        define_family(
            (Family){arena, kinds.items[i], registry_components(registry, kinds.items[i])},
            definitions);
    json_object_set_new(schema, "definitions", definitions);

    char *dump = json_dumps(schema, JSON_INDENT(1) | JSON_REAL_PRECISION(16));
    const char *text = str_format(arena, "%s\n", dump);
    free(dump);
    json_decref(schema);
    return text;
}
