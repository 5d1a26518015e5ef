// Writes and reads model.json.
#include "core/train/diagram/drawing.h"

#include <sys/stat.h>

enum { DIAGRAM_FORMAT_VERSION = 1, LARGEST_FILE = 32 << 20 };

const char *const diagram_kind_names[DIAGRAM_KINDS] = {"input", "output", "layer", "op", "group"};

static json_t *node_to_json(const DiagramNode *node) {
    return json_pack("{s:s, s:o, s:o, s:o, s:o, s:I, s:I, s:i}", "kind",
                     diagram_kind_names[node->kind], "model", json_from_text(node->model), "path",
                     json_from_text(node->path), "type", json_from_text(node->type), "output",
                     json_from_shape(node->output), "parameters", (json_int_t)node->parameters,
                     "flops", (json_int_t)node->flops, "parent", node->parent);
}

bool diagram_write(const Diagram *diagram, const char *folder, Error *error) {
    Arena *arena = arena_new();
    json_t *nodes = json_array(), *edges = json_array();
    for (int i = 0; i < diagram->nodes.count; i++)
        json_array_append_new(nodes, node_to_json(&diagram->nodes.items[i]));
    for (int i = 0; i < diagram->edges.count; i++)
        json_array_append_new(
            edges, json_pack("[i, i]", diagram->edges.items[i].from, diagram->edges.items[i].to));
    json_t *json =
        json_own(arena, json_pack("{s:i, s:o, s:o}", "format_version", DIAGRAM_FORMAT_VERSION,
                                  "nodes", nodes, "edges", edges));
    const char *text = str_format(arena, "%s\n", json_line(arena, json));
    bool written = file_write(path_join(arena, folder, RUN_DIAGRAM), text, strlen(text), error);
    arena_free(arena);
    return written;
}

// Whether a further node can lie in that group: it must still be open, and not too deep.
static bool can_hold(const Diagram *diagram, json_int_t parent) {
    if (parent == -1) return true;
    int depth = 0;
    for (int open = diagram->nodes.count - 1; open >= 0; open = diagram->nodes.items[open].parent)
        depth += depth || open == parent;
    return depth && depth <= DIAGRAM_DEEPEST && diagram->nodes.items[parent].kind == DIAGRAM_GROUP;
}

static bool read_node(Arena *arena, json_t *json, Diagram *diagram) {
    DiagramNode node = {0};
    const char *kind_name;
    json_t *output;
    json_int_t parameters, flops, parent;
    if (json_unpack(json, "{s:s, s:s, s:s, s:s, s:o, s:I, s:I, s:I}", "kind", &kind_name, "model",
                    &node.model, "path", &node.path, "type", &node.type, "output", &output,
                    "parameters", &parameters, "flops", &flops, "parent", &parent))
        return false;
    int kind =
        strings_index((StringList){(const char **)diagram_kind_names, DIAGRAM_KINDS}, kind_name);
    if (kind < 0 || !json_to_shape(output, &node.output) || parameters < 0 || flops < 0 ||
        !can_hold(diagram, parent))
        return false;
    node.kind = (DiagramKind)kind;
    node.parameters = parameters;
    node.flops = flops;
    node.parent = (int)parent;
    PUSH(arena, &diagram->nodes, node);
    return true;
}

static bool read_edge(Arena *arena, json_t *json, Diagram *diagram) {
    json_int_t from, to;
    if (json_unpack(json, "[I, I!]", &from, &to) || from < 0 || from >= to ||
        to >= diagram->nodes.count || diagram->nodes.items[from].kind == DIAGRAM_GROUP ||
        diagram->nodes.items[to].kind == DIAGRAM_GROUP)
        return false;
    PUSH(arena, &diagram->edges, (DiagramEdge){(int)from, (int)to});
    return true;
}

Diagram *diagram_read(Arena *arena, const char *folder) {
    const char *path = path_join(arena, folder, RUN_DIAGRAM);
    struct stat status;
    if (lstat(path, &status) || !S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE)
        return NULL;
    const json_t *json = json_read_file(arena, path, NEW(arena, Error));
    const json_t *nodes = json_object_get(json, "nodes"), *edges = json_object_get(json, "edges");
    if (json_integer_value(json_object_get(json, "format_version")) != DIAGRAM_FORMAT_VERSION ||
        !json_array_size(nodes) || !json_is_array(edges))
        return NULL;
    Diagram *diagram = NEW(arena, Diagram);
    for (size_t i = 0; i < json_array_size(nodes); i++)
        if (!read_node(arena, json_array_get(nodes, i), diagram)) return NULL;
    for (size_t i = 0; i < json_array_size(edges); i++)
        if (!read_edge(arena, json_array_get(edges, i), diagram)) return NULL;
    diagram_tidy_edges(diagram);
    return diagram;
}
