// Makes a diagram small enough to read.
#include "core/base/random.h"
#include "core/train/diagram/drawing.h"

#include <stdlib.h>

enum { NONE = -1, LONGEST_BLOCK = 16, LEAST_SAVING = 3 };

static int compare_edges(const void *first, const void *second) {
    const DiagramEdge *a = first, *b = second;
    return a->to != b->to ? a->to - b->to : a->from - b->from;
}

void diagram_tidy_edges(Diagram *diagram) {
    DiagramEdge *edges = diagram->edges.items;
    if (!edges) return;
    qsort(edges, (size_t)diagram->edges.count, sizeof *edges, compare_edges);
    int kept = 0;
    for (int i = 0; i < diagram->edges.count; i++)
        if (edges[i].from >= 0 && edges[i].from < edges[i].to &&
            (!kept || compare_edges(&edges[kept - 1], &edges[i])))
            edges[kept++] = edges[i];
    diagram->edges.count = kept;
}

int *diagram_ends(Arena *arena, const Diagram *diagram) {
    int *ends = NEW_ARRAY(arena, int, diagram->nodes.count);
    for (int i = diagram->nodes.count - 1; i >= 0; i--) {
        int parent = diagram->nodes.items[i].parent;
        if (!ends[i]) ends[i] = i + 1;
        if (parent != NONE && !ends[parent]) ends[parent] = ends[i];
    }
    return ends;
}

typedef struct {
    Arena *arena;
    const Diagram *whole;
    const int *ends;
    uint64_t *looks;   // by node: equal for those that are alike, with all that they hold
    int open_depth;    // groups from this depth on are closed
    bool has_examples; // except for the first of each type at that depth
    StringList examples;

    Diagram *folded;
    int *places; // by node: the folded one that stands for it
    int boxes;
} Folder;

static uint64_t *looks_of(Arena *arena, const Diagram *diagram) {
    uint64_t *looks = NEW_ARRAY(arena, uint64_t, diagram->nodes.count);
    for (int i = diagram->nodes.count - 1; i >= 0; i--) {
        const DiagramNode *node = &diagram->nodes.items[i];
        looks[i] =
            random_derive(looks[i] ^ str_hash(node->type) ^ node->kind,
                          str_hash(shape_text(node->output).text) + (uint64_t)node->parameters);
        if (node->parent != NONE)
            looks[node->parent] = random_derive(looks[node->parent], looks[i]);
    }
    return looks;
}

// Siblings from a node on, which come `count` times in a row. One round has `size` nodes.
typedef struct {
    int siblings, size, count;
} Repetition;

static bool is_repeated(const Folder *folder, int first, int size, int at) {
    for (int i = first; i < first + size; i = folder->ends[i]) {
        int other = at + i - first;
        if (folder->looks[i] != folder->looks[other] ||
            folder->ends[i] - i != folder->ends[other] - other)
            return false;
    }
    return true;
}

static Repetition find_repetition(const Folder *folder, int first, int end) {
    Repetition best = {1, folder->ends[first] - first, 1};
    int most_saved = LEAST_SAVING - 1;
    for (int siblings = 1, next = first; siblings <= LONGEST_BLOCK && next < end; siblings++) {
        next = folder->ends[next];
        int size = next - first, count = 1;
        while (first + (count + 1) * size <= end &&
               is_repeated(folder, first, size, first + count * size))
            count++;
        if ((count - 1) * size <= most_saved) continue;
        best = (Repetition){siblings, size, count};
        most_saved = (count - 1) * size;
    }
    return best;
}

static int add_node(Folder *folder, DiagramNode node, int parent) {
    node.parent = parent;
    folder->boxes += node.kind != DIAGRAM_GROUP;
    PUSH(folder->arena, &folder->folded->nodes, node);
    return folder->folded->nodes.count - 1;
}

static bool stays_open(Folder *folder, const char *type, int depth) {
    if (depth != folder->open_depth) return depth < folder->open_depth;
    if (!folder->has_examples || strings_contain(folder->examples, type)) return false;
    PUSH(folder->arena, &folder->examples, type);
    return true;
}

static void add_siblings(Folder *folder, int first, int end, int parent, int depth);

static void add_with_children(Folder *folder, int index, int parent, int depth) {
    DiagramNode node = folder->whole->nodes.items[index];
    int end = folder->ends[index];
    if (node.kind == DIAGRAM_GROUP && (end == index + 1 || !stays_open(folder, node.type, depth)))
        node.kind = DIAGRAM_LAYER;
    int place = add_node(folder, node, parent);
    for (int i = index; i < end; i++)
        folder->places[i] = place;
    if (node.kind == DIAGRAM_GROUP) add_siblings(folder, index + 1, end, place, depth + 1);
}

// A round of several siblings gets a group of its own.
static void add_repetition(Folder *folder, int first, Repetition repetition, int parent,
                           int depth) {
    const DiagramNode *nodes = folder->whole->nodes.items;
    int place = folder->folded->nodes.count, round_end = first + repetition.size;
    if (repetition.siblings > 1)
        parent = add_node(folder, (DiagramNode){DIAGRAM_GROUP, nodes[first].model, "", ""}, parent);
    for (int i = first; i < round_end; i = folder->ends[i])
        add_with_children(folder, i, parent, depth);
    if (repetition.count == 1) return;
    for (int i = round_end; i < first + repetition.count * repetition.size; i++)
        folder->places[i] = folder->places[i - repetition.size];
    DiagramNode *shown = &folder->folded->nodes.items[place];
    shown->repeats = repetition.count;
    if (repetition.siblings == 1)
        shown->last_path = nodes[first + (repetition.count - 1) * repetition.size].path;
}

static void add_siblings(Folder *folder, int first, int end, int parent, int depth) {
    while (first < end) {
        // Models, inputs and outputs keep their names.
        Repetition repetition = find_repetition(folder, first, depth ? end : first);
        add_repetition(folder, first, repetition, parent, depth);
        first += repetition.count * repetition.size;
    }
}

static bool fits(Folder *folder, bool has_examples, int most_boxes) {
    folder->has_examples = has_examples;
    folder->boxes = folder->folded->nodes.count = folder->examples.count = 0;
    add_siblings(folder, 0, folder->whole->nodes.count, NONE, 0);
    return folder->boxes <= most_boxes;
}

Diagram *diagram_fold(Arena *arena, const Diagram *diagram, int most_boxes) {
    int count = diagram->nodes.count, *depths = NEW_ARRAY(arena, int, count);
    Folder folder = {arena,
                     diagram,
                     diagram_ends(arena, diagram),
                     looks_of(arena, diagram),
                     1,
                     .folded = NEW(arena, Diagram),
                     NEW_ARRAY(arena, int, count)};
    for (int i = 0; i < count; i++) {
        int parent = diagram->nodes.items[i].parent;
        depths[i] = parent == NONE ? 0 : depths[parent] + 1;
        folder.open_depth = (int)max_i64(folder.open_depth, depths[i]);
    }
    while (!fits(&folder, true, most_boxes) && !fits(&folder, false, most_boxes) &&
           folder.open_depth > 1)
        folder.open_depth--;
    for (int i = 0; i < diagram->edges.count; i++) {
        DiagramEdge edge = diagram->edges.items[i];
        PUSH(arena, &folder.folded->edges,
             (DiagramEdge){folder.places[edge.from], folder.places[edge.to]});
    }
    diagram_tidy_edges(folder.folded);
    return folder.folded;
}
