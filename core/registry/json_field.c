// Describes fields in JSON Schema.
#include "core/registry/json_field.h"

#include "core/config/scalar.h"
#include "core/config/yaml.h"
#include "core/registry/help.h"

#include <stdio.h>
#include <stdlib.h>

// One letter away from a shorter name lie real words: `mode` is no misspelling of `model`.
enum { SHORTEST_SPELT_SETTING = 6, SHORTEST_SPELT_FIELD = 4 };

json_t *json_reference(Arena *arena, const char *format, ...) {
    char name[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    return json_pack("{s:s}", "$ref", str_format(arena, "#/definitions/%s", name));
}

static json_t *text_like(const char *pattern) {
    return json_pack("{s:s, s:s}", "type", "string", "pattern", pattern);
}

json_t *json_field_definitions(void) {
    const char *literal = "#/definitions/literal";
    return json_pack(
        "{s:o, s:o, s:o, s:{s:o, s:{s:s}, s:{s:s}}}", "deferred", text_like("\\$\\{|^\\?\\?\\?$"),
        // YAML 1.1 readers leave 1e-3 as text, and YAML 1.2 readers 1_000 and `yes`.
        "number_as_text",
        text_like("^(?=.*[_:beEx])[-+]?(0[bx][0-9a-fA-F_]+|\\.?[0-9][0-9_:.]*([eE][-+]?[0-9]+)?)$"),
        "bool_as_text", text_like("^([Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$"),
        // A tree with no interpolation in it.
        "literal", "not", text_like("\\$\\{"), "items", "$ref", literal, "additionalProperties",
        "$ref", literal);
}

json_t *json_any_or_deferred(json_t *forms) {
    json_array_append_new(forms, json_pack("{s:s}", "$ref", "#/definitions/deferred"));
    return json_pack("{s:o}", "anyOf", forms);
}

// NULL for infinity, which JSON lacks.
static json_t *to_json(Arena *arena, const Value *value) {
    return json_loads(json_format_inline(arena, value), JSON_DECODE_ANY, NULL);
}

static void add_number(Arena *arena, const Field *field, json_t *forms) {
    bool real = field->type == FIELD_TYPE_FLOAT || field->type == FIELD_TYPE_FLOATS;
    json_t *number = json_pack("{s:s}", "type", real ? "number" : "integer");
    const char *keywords[] = {"minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"};
    const double bounds[] = {field->min, field->above, field->max, field->below};
    for (int i = 0; i < COUNT_OF(bounds); i++)
        if (isfinite(bounds[i])) json_object_set_new(number, keywords[i], json_real(bounds[i]));
    json_array_append_new(forms, number);
    json_array_append_new(forms, json_reference(arena, "number_as_text"));
}

// kiln compares a choice as it was written, so one that reads as a number or bool is listed twice.
static void add_words(Arena *arena, const Field *field, json_t *forms) {
    json_t *words = json_array();
    for (const char *const *word = field->words; *word; word++) {
        json_array_append_new(words, json_string(*word));
        if (scalar_type(*word) != VALUE_STRING)
            json_array_append_new(words, to_json(arena, yaml_parse(arena, "", *word, &(Error){0})));
    }
    json_array_append_new(forms, json_pack("{s:o}", "enum", words));
}

// The forms of a field's value, or of one item of it.
static json_t *scalar_forms(Arena *arena, const Field *field) {
    json_t *forms = json_array();
    switch (field->type) {
    case FIELD_TYPE_BOOL:
        json_array_append_new(forms, json_pack("{s:s}", "type", "boolean"));
        json_array_append_new(forms, json_reference(arena, "bool_as_text"));
        break;
    case FIELD_TYPE_CHOICE:
    case FIELD_TYPE_STRING:
    case FIELD_TYPE_STRINGS:
    case FIELD_TYPE_PATH:
        if (field->words)
            add_words(arena, field, forms);
        else
            json_array_append_new(forms,
                                  json_pack("{s:[sss]}", "type", "string", "number", "boolean"));
        break;
    default: add_number(arena, field, forms);
    }
    return forms;
}

static json_t *list_forms(Arena *arena, const Field *field) {
    bool is_pair = field->type == FIELD_TYPE_PAIR;
    int length = is_pair ? 2 : field->length;
    json_t *forms = is_pair || length < 2 ? scalar_forms(arena, field) : json_array();
    json_t *list = json_pack("{s:s, s:o}", "type", "array", "items",
                             json_any_or_deferred(scalar_forms(arena, field)));
    if (length)
        json_object_update_new(list,
                               json_pack("{s:i, s:i}", "minItems", length, "maxItems", length));
    json_array_append_new(forms, list);
    if (is_pair && field->words) add_words(arena, field, forms);
    return forms;
}

static json_t *record_forms(Arena *arena, const Component *record) {
    return json_pack("[o]", json_fields(arena, NULL, table_slots(arena, NULL, record)));
}

static json_t *entry_forms(Arena *arena, const Field *field) {
    json_t *forms = record_forms(arena, field->record);
    if (field_null_is_empty(field))
        return json_pack("[{s:s, s:o}]", "type", "array", "items", json_any_or_deferred(forms));
    json_array_append_new(forms, json_pack("{s:s}", "type", "null"));
    return json_pack("[{s:s, s:o}]", "type", "object", "additionalProperties",
                     json_any_or_deferred(forms));
}

static json_t *forms_of(Arena *arena, const Field *field) {
    switch (field->type) {
    case FIELD_TYPE_PAIR:
    case FIELD_TYPE_INTS:
    case FIELD_TYPE_FLOATS:
    case FIELD_TYPE_STRINGS: return list_forms(arena, field);
    case FIELD_TYPE_VALUE: return json_pack("[{}]");
    case FIELD_TYPE_COMPONENT:
        return json_pack("[o]", json_reference(arena, "%s-partial", field->kind->name));
    case FIELD_TYPE_COMPONENTS:
    case FIELD_TYPE_NAMED_COMPONENTS:
        return json_pack("[o]", json_reference(arena, "%s-several", field->kind->name));
    case FIELD_TYPE_RECORD: return record_forms(arena, field->record);
    case FIELD_TYPE_RECORDS: return entry_forms(arena, field);
    default: return scalar_forms(arena, field);
    }
}

json_t *json_field(Arena *arena, const Field *field) {
    json_t *forms = forms_of(arena, field);
    bool required = field_is_required(field);
    if (field_takes_auto(field)) json_array_append_new(forms, json_pack("{s:s}", "const", "auto"));
    if (field_takes_null(field) || field_null_is_empty(field) ||
        (!required && (field->kind || field->record)))
        json_array_append_new(forms, json_pack("{s:s}", "type", "null"));

    FieldHelp row = help_field(arena, field, field->name);
    const char *type =
        field->type == FIELD_TYPE_RECORD
            ? ""
            : str_format(arena, " (%s; %s%s)", row.type, required ? "required" : "default ",
                         required ? "" : row.default_text);
    json_t *schema = json_pack("{s:s+}", "description", row.help, type);
    json_t *given =
        required ? NULL : to_json(arena, field_default(arena, field, (Origin){0}, &(Error){0}));
    if (given) json_object_set_new(schema, "default", given);
    json_object_update_new(schema, json_any_or_deferred(forms));
    return schema;
}

// Matches the name with one letter lost, changed, added or swapped, unless that is among `known`.
static const char *misspellings(Arena *arena, const char *name, json_t *known) {
    int length = (int)strlen(name);
    StringList spared = {0}, slips = {0};
    for (void *at = json_object_iter(known); at; at = json_object_iter_next(known, at))
        if (abs((int)strlen(json_object_iter_key(at)) - length) <= 1)
            PUSH(arena, &spared, json_object_iter_key(at));
    for (int i = 0; i < length; i++) {
        const char *swap = i + 1 < length ? str_format(arena, "|%.*s%c%c%s", i, name, name[i + 1],
                                                       name[i], name + i + 2)
                                          : str_format(arena, "|%s.", name);
        PUSH(arena, &slips,
             str_format(arena, "%.*s.?%c?%s%s", i, name, name[i], name + i + 1, swap));
    }
    return str_format(arena, "^(?!(%s)$)(%s)$", str_join(arena, spared, "|"),
                      str_join(arena, slips, "|"));
}

// `errorMessage` and `deprecationMessage` are what editors show.
static json_t *refusal(const char *message) {
    return json_pack("{s:{}, s:s, s:s}", "not", "errorMessage", message, "deprecationMessage",
                     message);
}

static json_t *mistaken_keys(Arena *arena, const Kind *kind, json_t *properties) {
    json_t *patterns = json_object(), *field;
    const char *name;
    json_object_foreach(properties, name, field) {
        if (strlen(name) >= (kind ? SHORTEST_SPELT_FIELD : SHORTEST_SPELT_SETTING))
            json_object_set_new(patterns, misspellings(arena, name, properties),
                                refusal(str_format(arena, "did you mean %s?", name)));
    }
    for (const char *const *key = kind ? kind->inferred_fields : NULL; key && *key; key++)
        if (!json_object_get(properties, *key))
            json_object_set_new(patterns, str_format(arena, "^%s$", *key),
                                refusal("leave it out: kiln works it out"));
    return patterns;
}

static json_t *property(Arena *arena, SlotList slots, const char *name) {
    json_t *schema = NULL;
    for (int i = 0; i < slots.count; i++) {
        if (!str_equal(slots.items[i].field->name, name)) continue;
        json_t *other = json_field(arena, slots.items[i].field), *form;
        if (!schema) schema = json_incref(other);
        if (!json_equal(schema, other)) json_object_del(schema, "default");
        json_t *forms = json_object_get(schema, "anyOf");
        size_t index;
        json_array_foreach(json_object_get(other, "anyOf"), index, form) {
            size_t at = 0;
            while (at < json_array_size(forms) && !json_equal(json_array_get(forms, at), form))
                at++;
            if (at == json_array_size(forms)) json_array_append(forms, form);
        }
        json_decref(other);
    }
    return schema;
}

json_t *json_fields(Arena *arena, const Kind *kind, SlotList slots) {
    json_t *properties = json_object();
    for (int i = 0; i < slots.count; i++) {
        const char *name = slots.items[i].field->name;
        if (!json_object_get(properties, name))
            json_object_set_new(properties, name, property(arena, slots, name));
    }
    // Beside an interpolation, even a key that looks like a mistake may be what it reads.
    return json_pack("{s:s, s:o, s:o, s:{s:o}}", "type", "object", "properties", properties, "if",
                     json_reference(arena, "literal"), "then", "patternProperties",
                     mistaken_keys(arena, kind, properties));
}
