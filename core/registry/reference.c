// Writes the field tables as a Markdown page.
#include "core/registry/help.h"

// A bar would end the table's cell, and a star or angle bracket start markup, except in `code`.
static const char *escaped(Arena *arena, const char *text) {
    Text out = {.arena = arena};
    bool in_code = false;
    for (; *text; text++) {
        in_code ^= *text == '`';
        bool opens_tag = *text == '<' && text[1] != ' ' && text[1] != '=';
        if (*text == '|' || (!in_code && (*text == '*' || opens_tag))) text_append(&out, "\\");
        text_append_n(&out, text, 1);
    }
    return text_string(&out);
}

static void add_table(Text *out, const char *title, const Component *component) {
    Arena *arena = out->arena;
    FieldHelpList rows = help_fields(arena, NULL, component);
    if (rows.count)
        text_printf(out, "\n| %s | Type | Default | Meaning |\n|---|---|---|---|\n", title);
    for (int i = 0; i < rows.count; i++) {
        FieldHelp row = rows.items[i];
        const char *given = row.default_text
                                ? escaped(arena, str_format(arena, "`%s`", row.default_text))
                                : "**required**";
        text_printf(out, "| `%s` | %s | %s | %s |\n", row.name, escaped(arena, row.type), given,
                    escaped(arena, row.help));
    }
}

static void add_kind(Text *out, const Registry *registry, const Kind *kind) {
    Arena *arena = out->arena;
    text_printf(out, "\n## %s\n\n`%s`: %s.\n", kind->name, kind->name, escaped(arena, kind->help));
    if (kind->common_fields) {
        text_printf(out, "\nEvery %s takes these fields beside its own:\n", kind->name);
        add_table(out, "Field", &(Component){.fields = kind->common_fields});
    }
    ComponentList components = registry_components(registry, kind);
    for (int i = 0; i < components.count; i++) {
        const Component *component = components.items[i];
        text_printf(out, "\n### %s\n\n`%s`", component->name, component->name);
        StringList spellings = component_spellings(arena, component);
        for (int s = 1; s < spellings.count; s++)
            text_printf(out, " or `%s`", spellings.items[s]);
        text_printf(out, ": %s.\n", escaped(arena, component->help));
        add_table(out, "Field", component);
    }
}

const char *help_reference(Arena *arena, const Registry *registry, const Component *settings) {
    Text out = {.arena = arena};
    text_append(&out,
                "# Reference\n\n"
                "Every setting, and every component with its fields. `kiln help --reference` "
                "prints this page, and\n`make reference` rewrites it. A field whose default is "
                "`null` or `auto` also accepts that word.\n\n[settings](#settings)");
    KindList kinds = registry_kinds(registry);
    for (int i = 0; i < kinds.count; i++)
        text_printf(&out, ", [%s](#%s)", kinds.items[i]->name, kinds.items[i]->name);
    text_append(&out, "\n\n## settings\n");
    add_table(&out, "Setting", settings);
    for (int i = 0; i < kinds.count; i++)
        add_kind(&out, registry, kinds.items[i]);
    return text_string(&out);
}
