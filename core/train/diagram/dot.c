// Writes a diagram in Graphviz's language, with a cluster for each group.
#include "core/train/diagram/drawing.h"

enum { MOST_BOXES = 120 };

// As a quoted string's content, in which Graphviz also reads HTML's entities.
static void append_escaped(Text *text, const char *words) {
    for (; *words; words++) {
        if (*words == '"' || *words == '\\') text_append(text, "\\");
        text_append_n(text, words, 1);
        if (*words == '&') text_append(text, "amp;");
    }
}

// Those of the words that are not empty, up to a NULL.
static void append_line(Text *text, const char *const *words) {
    bool has_begun = false;
    for (; *words; words++) {
        if (!**words) continue;
        text_append(text, has_begun ? "  " : "");
        append_escaped(text, *words);
        has_begun = true;
    }
}

static void open_cluster(Text *text, int index, Caption caption) {
    text_printf(text, "subgraph cluster_%d { label=\"", index);
    append_line(text,
                (const char *[]){caption.name, caption.title, caption.repeats, caption.size, NULL});
    text_printf(text, "\"; style=\"rounded%s\"; tooltip=\"", *caption.repeats ? ",bold" : "");
    append_escaped(text, caption.tip);
    text_append(text, "\"\n");
}

static void append_box(Text *text, int index, const DiagramNode *node, Caption caption) {
    text_printf(text, "n%d [label=\"", index);
    append_line(text, (const char *[]){caption.name, caption.title, caption.repeats, NULL});
    if (*caption.shape || *caption.size) text_append(text, "\\n");
    append_line(text, (const char *[]){caption.shape, caption.size, NULL});
    text_append(text, "\", tooltip=\"");
    append_escaped(text, caption.tip);
    text_printf(text, "\", color=\"%s\", fillcolor=\"%s30\"%s]\n", diagram_color(node),
                diagram_color(node), node->kind == DIAGRAM_OP ? ", style=\"rounded,dashed\"" : "");
}

const char *diagram_dot(Arena *arena, const Diagram *whole) {
    const Diagram *diagram = diagram_fold(arena, whole, MOST_BOXES);
    const DiagramNode *nodes = diagram->nodes.items;
    Text text = {.arena = arena};
    text_append(&text, "digraph model {\n"
                       "  graph [fontname=Helvetica, fontsize=11, labeljust=l, color=\"#8a919e\", "
                       "ranksep=0.25]\n"
                       "  node [fontname=Helvetica, fontsize=11, shape=box, "
                       "style=\"rounded,filled\", height=0.3]\n"
                       "  edge [color=\"#596070\", arrowsize=0.6]\n");
    int open = -1, depth = 1;
    for (int i = 0; i <= diagram->nodes.count; i++) {
        bool is_end = i == diagram->nodes.count;
        for (; open != (is_end ? -1 : nodes[i].parent); open = nodes[open].parent)
            text_printf(&text, "%*s}\n", 2 * --depth, "");
        if (is_end) break;
        text_printf(&text, "%*s", 2 * depth, "");
        if (nodes[i].kind != DIAGRAM_GROUP) {
            append_box(&text, i, &nodes[i], diagram_caption(arena, diagram, i));
            continue;
        }
        open_cluster(&text, i, diagram_caption(arena, diagram, i));
        open = i;
        depth++;
    }
    for (int i = 0; i < diagram->edges.count; i++)
        text_printf(&text, "  n%d -> n%d\n", diagram->edges.items[i].from,
                    diagram->edges.items[i].to);
    text_append(&text, "}\n");
    return text_string(&text);
}
