// Turns field tables into help.
#include "core/registry/help.h"

#include "core/config/yaml.h"
#include "core/registry/schema.h"
#include "core/registry/table.h"

static const char *base_type(Arena *arena, const Field *field) {
    const char *words = str_join(arena, field_words(arena, field), " | ");
    const char *list = field->length ? str_format(arena, "list of %d", field->length) : "list of";
    switch (field->type) {
    case FIELD_TYPE_BOOL: return "bool";
    case FIELD_TYPE_INT: return "int";
    case FIELD_TYPE_FLOAT: return "float";
    case FIELD_TYPE_PATH: return "path";
    case FIELD_TYPE_STRING:
    case FIELD_TYPE_CHOICE: return *words ? words : "string";
    case FIELD_TYPE_PAIR: return str_format(arena, "%s%sint or pair", words, *words ? " | " : "");
    case FIELD_TYPE_INTS: return str_format(arena, "%s int", list);
    case FIELD_TYPE_FLOATS: return str_format(arena, "%s float", list);
    case FIELD_TYPE_STRINGS: return str_format(arena, "%s %s", list, *words ? words : "string");
    case FIELD_TYPE_COMPONENT: return field->kind->name;
    case FIELD_TYPE_COMPONENTS: return str_format(arena, "list of %s", field->kind->name);
    case FIELD_TYPE_NAMED_COMPONENTS: return str_format(arena, "{NAME: %s}", field->kind->name);
    case FIELD_TYPE_RECORDS:
        return field_null_is_empty(field) ? "list of fields" : "{NAME: fields}";
    default: return "any";
    }
}

FieldHelp help_field(Arena *arena, const Field *field, const char *name) {
    const char *range = field_range(arena, field);
    FieldHelp row = {.name = name, .help = field->help};
    row.type = str_format(arena, "%s%s%s%s%s", base_type(arena, field), *range ? " " : "", range,
                          field->automatic ? " | auto" : "", field->nullable ? " | null" : "");
    if (field_is_required(field)) return row;
    Error ignored = {0};
    const Value *value = field_default(arena, field, (Origin){0}, &ignored);
    row.default_text = value_is_number(value) ? value->text : yaml_format_inline(arena, value);
    return row;
}

static void add_rows(Arena *arena, const Kind *kind, const Component *component, const char *prefix,
                     FieldHelpList *rows) {
    SlotList slots = table_slots(arena, kind, component);
    for (int i = 0; i < slots.count; i++) {
        const Field *field = slots.items[i].field;
        const char *name = key_join(arena, prefix, field->name);
        if (field->type != FIELD_TYPE_RECORD) PUSH(arena, rows, help_field(arena, field, name));
        if (field->type == FIELD_TYPE_RECORDS)
            name = key_join(arena, name, field_null_is_empty(field) ? "N" : "NAME");
        if (field->record) add_rows(arena, NULL, field->record, name, rows);
    }
}

FieldHelpList help_fields(Arena *arena, const Kind *kind, const Component *component) {
    FieldHelpList rows = {0};
    add_rows(arena, kind, component, "", &rows);
    return rows;
}

const Value *help_default(Arena *arena, const Composition *composition, const char *path) {
    const Field *field =
        composition->schema ? schema_field(composition->schema, composition->tree, path) : NULL;
    return field && !field_is_required(field)
               ? field_default(arena, field, (Origin){0}, &(Error){0})
               : NULL;
}

const char *help_text(Arena *arena, const Kind *kind, const Component *component) {
    Text out = {.arena = arena};
    text_append(&out, component->name);
    if (kind) text_printf(&out, " (%s)", kind->name);
    text_printf(&out, ": %s\n", component->help);
    if (component->torch_name) text_printf(&out, "also named %s\n", component->torch_name);

    FieldHelpList rows = help_fields(arena, kind, component);
    int width = 0;
    for (int i = 0; i < rows.count; i++)
        width = (int)max_i64(width, (int64_t)strlen(rows.items[i].name));
    text_append(&out, rows.count ? "\n" : "\nIt has no fields.\n");
    for (int i = 0; i < rows.count; i++) {
        FieldHelp row = rows.items[i];
        text_printf(&out, "  %-*s  %s\n  %*s    %s; %s%s\n", width, row.name, row.help, width, "",
                    row.type, row.default_text ? "default " : "required",
                    row.default_text ? row.default_text : "");
    }
    return text_string(&out);
}
