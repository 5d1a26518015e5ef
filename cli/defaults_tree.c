// Prints the configs that were merged, nested as the defaults lists include them.
#include "cli/config_views.h"
#include "cli/display/table.h"

typedef struct {
    Arena *arena;
    bool as_json;
    json_t *rows;
    LIST(const Inclusion *) shown;
} TreePrinter;

static int depth_of(const Inclusion *inclusion) {
    return inclusion ? 1 + depth_of(inclusion->parent) : 0;
}

// `package` is NULL for a config whose own keys come in a later row.
static void add_node(TreePrinter *printer, int depth, const char *name, const char *package,
                     const char *file) {
    if (package && !*package) package = "_global_";
    json_t *row =
        printer->as_json
            ? json_pack("{s:i, s:o}", "depth", depth, "config", json_from_text(name))
            : json_pack("{s:o}", "config",
                        json_from_text(str_format(printer->arena, "%*s%s", 2 * depth, "", name)));
    json_object_set_new(row, "package", json_from_text(package));
    json_object_set_new(row, "file", json_from_text(file));
    json_array_append_new(printer->rows, row);
}

static void open_config(TreePrinter *printer, const Inclusion *inclusion) {
    for (int i = 0; i < printer->shown.count; i++)
        if (printer->shown.items[i] == inclusion) return;
    if (inclusion->parent) open_config(printer, inclusion->parent);
    PUSH(printer->arena, &printer->shown, inclusion);
    add_node(printer, depth_of(inclusion->parent), inclusion->name, NULL, inclusion->file);
}

static bool includes_others(LayerList layers, const Inclusion *inclusion) {
    for (int i = 0; i < layers.count; i++)
        if (layers.items[i].source && layers.items[i].source->parent == inclusion) return true;
    return false;
}

void print_defaults_tree(Arena *arena, const Composition *composition, bool as_json) {
    TreePrinter printer = {arena, as_json, json_own(arena, json_array())};
    for (int i = 0; i < composition->layers.count; i++) {
        Layer layer = composition->layers.items[i];
        if (!layer.source) continue;
        bool has_list = includes_others(composition->layers, layer.source);
        const Inclusion *above = has_list ? layer.source : layer.source->parent;
        if (above) open_config(&printer, above);
        add_node(&printer, depth_of(above), has_list ? "_self_" : layer.source->name, layer.package,
                 layer.source->file);
    }
    (as_json ? print_json : print_table)(arena, printer.rows);
}
