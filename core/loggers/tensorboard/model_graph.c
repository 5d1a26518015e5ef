// Names the diagram's nodes: TensorBoard takes both their nesting and their edges from the names.
#include "core/loggers/tensorboard/model_graph.h"

#include "core/base/byte_map.h"
#include "core/base/utf8.h"
#include "core/formats/events/events.h"

#include <ctype.h>

// To TensorBoard a slash is a group, a colon a port, and a caret an edge without data.
static const char *plain(Arena *arena, const char *words) {
    char *copy = str_copy(arena, words);
    for (char *c = copy; (c = strpbrk(c, "/:^"));)
        *c = '.';
    return copy;
}

// "attn", "3 conv2d", "add"
static const char *label_of(Arena *arena, const DiagramNode *node, const DiagramNode *group) {
    const char *own = node->kind == DIAGRAM_OP ? "" : node->path;
    if (group && *group->path && key_is_within(own, group->path)) own += strlen(group->path);
    own += *own == '.';
    if (isdigit((unsigned char)*own)) own = str_format(arena, "%s %s", own, node->type);
    return plain(arena, *own ? own : node->type);
}

static const char *unique_name(ByteMap *taken, const char *wanted) {
    MapEntry *entry = byte_map_add(taken, bytes_of_text(wanted), 0);
    if (!entry->value++) return wanted;
    return unique_name(taken,
                       str_format(taken->arena, "%s (%lld)", wanted, (long long)entry->value));
}

// The group of the only model; -1 if there are several.
static int lone_model(const Diagram *diagram) {
    int found = -1;
    for (int i = 0; i < diagram->nodes.count; i++) {
        const DiagramNode *node = &diagram->nodes.items[i];
        if (node->kind != DIAGRAM_GROUP || node->parent >= 0) continue;
        if (found >= 0) return -1;
        found = i;
    }
    return found;
}

// Groups start closed, so a lone model's would hide all that there is to see.
void model_graph_add(Text *out, double date, const Diagram *diagram) {
    Arena *arena = arena_new();
    ByteMap taken = {.arena = arena};
    EventNode *nodes = NEW_ARRAY(arena, EventNode, diagram->nodes.count);
    int lone = lone_model(diagram);
    for (int i = 0; i < diagram->nodes.count; i++) {
        const DiagramNode *node = &diagram->nodes.items[i];
        bool is_held = node->parent >= 0 && node->parent != lone;
        const char *label =
            label_of(arena, node, is_held ? &diagram->nodes.items[node->parent] : NULL);
        const char *name =
            unique_name(&taken, path_join(arena, is_held ? nodes[node->parent].name : "", label));
        // Only a group gets a box with room for its name, so each layer is made one.
        if (node->kind == DIAGRAM_LAYER) name = path_join(arena, name, plain(arena, node->type));
        nodes[i] =
            (EventNode){name, node->type, .shape = node->output, .parameters = node->parameters};
    }
    for (int i = 0; i < diagram->edges.count; i++) {
        DiagramEdge edge = diagram->edges.items[i];
        PUSH(arena, &nodes[edge.to].inputs, nodes[edge.from].name);
    }
    int count = 0;
    for (int i = 0; i < diagram->nodes.count; i++)
        if (diagram->nodes.items[i].kind != DIAGRAM_GROUP) nodes[count++] = nodes[i];
    events_add_graph(out, date, nodes, count);
    arena_free(arena);
}
