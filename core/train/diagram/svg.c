// Draws a diagram as one column of boxes, in the order in which they run, with frames around the
// groups. An edge to the next box goes straight down. The others go down *lanes* beside the column,
// like branches in a commit graph, so no edge crosses a box or a word.
#include "core/train/diagram/drawing.h"

enum { MOST_BOXES = 64, MOST_LANES = 24, NONE = -1 };

// In pixels.
enum {
    BOX_WIDTH = 420,
    BOX_HEIGHT = 24,
    GAP = 12,
    HEADER_HEIGHT = 21,
    PADDING = 7,
    LANE_WIDTH = 11,
    SPINE = 14,       // from a box's left side
    TEXT_START = 26,  // likewise
    LAST_COLUMN = 90, // which has the parameters
    LETTER_WIDTH = 7, // enough for most
};

typedef struct {
    int top, bottom;
    int levels;   // of frames: its own and those inside it
    int next_box; // the one below it
    int lane_end; // the last box that reads it by its lane; 0 if none does
    int lane;
} Spot;

typedef struct {
    Text text;
    const Diagram *diagram;
    Spot *spots;
    int left, lanes_left; // of the boxes, and of the first lane
    int width, height;
} Canvas;

static void place_nodes(Canvas *canvas) {
    const DiagramNode *nodes = canvas->diagram->nodes.items;
    Spot *spots = canvas->spots;
    int count = canvas->diagram->nodes.count, y = PADDING, levels = 0, below = NONE;
    const int *ends = diagram_ends(canvas->text.arena, canvas->diagram);
    for (int i = 0; i < count; i++) {
        bool is_group = nodes[i].kind == DIAGRAM_GROUP;
        spots[i].top = y;
        spots[i].bottom = y += is_group ? HEADER_HEIGHT : BOX_HEIGHT;
        if (is_group) continue;
        for (int group = nodes[i].parent; group != NONE && ends[group] == i + 1;
             group = nodes[group].parent)
            spots[group].bottom = y += PADDING;
        y += GAP;
    }
    for (int i = count - 1; i >= 0; i--) {
        int *outer = nodes[i].parent == NONE ? &levels : &spots[nodes[i].parent].levels;
        spots[i].levels += nodes[i].kind == DIAGRAM_GROUP;
        *outer = (int)max_i64(*outer, spots[i].levels);
        spots[i].next_box = below;
        if (nodes[i].kind != DIAGRAM_GROUP) below = i;
    }
    canvas->left = (levels + 1) * PADDING;
    canvas->lanes_left = canvas->left + BOX_WIDTH + levels * PADDING + LANE_WIDTH;
    canvas->height = y - GAP + PADDING;
}

// All the edges from one box share a lane. Those that end first lie innermost, so nested skips do
// not cross.
static void assign_lanes(Canvas *canvas) {
    const Diagram *diagram = canvas->diagram;
    Spot *spots = canvas->spots;
    for (int i = 0; i < diagram->edges.count; i++) {
        DiagramEdge edge = diagram->edges.items[i];
        if (edge.to != spots[edge.from].next_box) spots[edge.from].lane_end = edge.to;
    }
    int taken_until[MOST_LANES] = {0}, used = 0;
    for (int i = 0; i < diagram->edges.count; i++) {
        DiagramEdge edge = diagram->edges.items[i];
        Spot *source = &spots[edge.from];
        if (edge.to != source->lane_end) continue;
        while (source->lane < MOST_LANES - 1 && taken_until[source->lane] > edge.from)
            source->lane++;
        taken_until[source->lane] = edge.to;
        used = (int)max_i64(used, source->lane + 1);
    }
    canvas->width = canvas->lanes_left + (used - 1) * LANE_WIDTH + PADDING;
}

static int letters_in(const char *words) {
    int count = 0;
    for (; *words; words++)
        count += (*words & 0xC0) != 0x80;
    return count;
}

// Escaped, and cut to that many letters. Returns those that are left.
static int append_words(Text *text, const char *words, int room) {
    int letters = letters_in(words), left = letters > room ? room - 1 : letters;
    for (; *words && (left -= (*words & 0xC0) != 0x80) >= 0; words++) {
        if (strchr("<>&\"", *words))
            text_printf(text, "&#%d;", *words);
        else
            text_append_n(text, words, 1);
    }
    if (letters > room && room > 0) text_append(text, "…");
    return room - letters;
}

static int append_span(Text *text, const char *attributes, const char *words, int room) {
    if (!*words || room < 2) return room;
    text_printf(text, "<tspan %s>", attributes);
    room = append_words(text, words, room);
    text_append(text, " </tspan>");
    return room - 1;
}

static void draw_figure(Canvas *canvas, int right, int y, const char *words) {
    if (!*words) return;
    text_printf(&canvas->text,
                "<text x=\"%d\" y=\"%d\" text-anchor=\"end\" font-size=\"11\" opacity=\".72\">",
                right, y);
    append_words(&canvas->text, words, BOX_WIDTH / LETTER_WIDTH / 2);
    text_append(&canvas->text, "</text>");
}

static void draw_words(Canvas *canvas, const DiagramNode *node, Caption caption, int y) {
    Text *text = &canvas->text;
    int right = canvas->left + BOX_WIDTH - PADDING;
    const char *shape = node->kind == DIAGRAM_GROUP ? "" : caption.shape;
    int room = (BOX_WIDTH - TEXT_START - LAST_COLUMN) / LETTER_WIDTH - 3 -
               (int)min_i64(letters_in(shape), BOX_WIDTH / LETTER_WIDTH / 2) -
               letters_in(caption.repeats) - letters_in(caption.title) / 4; // bold ones are wider
    text_printf(text, "<text x=\"%d\" y=\"%d\">", canvas->left + TEXT_START, y);
    room = append_span(text,
                       node->kind == DIAGRAM_OP ? "font-style=\"italic\"" : "font-weight=\"600\"",
                       caption.title, room);
    append_span(text, "opacity=\".72\"", caption.name, room);
    append_span(text, "font-weight=\"700\" fill=\"#e0651a\"", caption.repeats, BOX_WIDTH);
    text_append(text, "</text>");
    draw_figure(canvas, right - LAST_COLUMN, y, shape);
    draw_figure(canvas, right, y, caption.size);
}

static void draw_node(Canvas *canvas, int index) {
    Text *text = &canvas->text;
    const DiagramNode *node = &canvas->diagram->nodes.items[index];
    Caption caption = diagram_caption(text->arena, canvas->diagram, index);
    Spot spot = canvas->spots[index];
    int margin = spot.levels * PADDING;
    bool is_port = node->kind == DIAGRAM_INPUT || node->kind == DIAGRAM_OUTPUT;
    text_append(text, "<g><title>");
    append_words(text, caption.tip, INT32_MAX);
    text_printf(text, "</title><rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" rx=\"%d\" ",
                canvas->left - margin, spot.top, BOX_WIDTH + 2 * margin, spot.bottom - spot.top,
                is_port ? BOX_HEIGHT / 2 : 5);
    if (node->kind == DIAGRAM_GROUP)
        text_printf(text, "fill-opacity=\".03\" stroke=\"%s\" stroke-opacity=\"%s\"/>",
                    node->repeats ? "#e0651a" : "currentColor", node->repeats ? ".8" : ".25");
    else
        text_printf(text, "fill=\"%s\" fill-opacity=\"%s\" stroke=\"%s\"%s/>", diagram_color(node),
                    node->kind == DIAGRAM_OP ? "0" : ".16", diagram_color(node),
                    node->kind == DIAGRAM_OP ? " stroke-dasharray=\"3 2\"" : "");
    draw_words(canvas, node, caption, spot.top + (node->kind == DIAGRAM_GROUP ? 15 : 16));
    text_append(text, "</g>\n");
}

// An edge leaves a box's side below its middle, and arrives above it.
static void draw_edge(Canvas *canvas, DiagramEdge edge) {
    static const char *const colors[] = {"#3b82f6", "#d6569b", "#22a559", "#c98a10", "#8b5cf6"};
    Spot from = canvas->spots[edge.from], to = canvas->spots[edge.to];
    if (edge.to == from.next_box) {
        text_printf(&canvas->text, "<path d=\"M%d %dV%dm-3 -5l3 5l3 -5\" opacity=\".65\"/>\n",
                    canvas->left + SPINE, from.bottom, to.top - 1);
        return;
    }
    int side = canvas->left + BOX_WIDTH, lane = canvas->lanes_left + from.lane * LANE_WIDTH;
    text_printf(&canvas->text,
                "<path d=\"M%d %dH%dq5 0 5 5V%dq0 5 -5 5H%dm5 -3l-5 3l5 3\" stroke=\"%s\"/>\n",
                side, from.bottom - 7, lane - 5, to.top + 2, side + 1,
                colors[from.lane % COUNT_OF(colors)]);
}

const char *diagram_svg(Arena *arena, const Diagram *whole) {
    const Diagram *diagram = diagram_fold(arena, whole, MOST_BOXES);
    Canvas canvas = {{.arena = arena}, diagram, NEW_ARRAY(arena, Spot, diagram->nodes.count)};
    place_nodes(&canvas);
    assign_lanes(&canvas);
    text_printf(&canvas.text,
                "<svg xmlns=\"http://www.w3.org/2000/svg\" class=\"kiln-diagram\" role=\"img\" "
                "aria-label=\"the model's layers\" viewBox=\"0 0 %d %d\" width=\"%d\" "
                "height=\"%d\" style=\"max-width:100%%;height:auto\" fill=\"currentColor\" "
                "font-family=\"system-ui,sans-serif\" font-size=\"12\">\n",
                canvas.width, canvas.height, canvas.width, canvas.height);
    for (int i = 0; i < diagram->nodes.count; i++)
        draw_node(&canvas, i);
    text_append(&canvas.text, "<g fill=\"none\" stroke=\"currentColor\" stroke-width=\"1.3\" "
                              "stroke-linejoin=\"round\">\n");
    for (int i = 0; i < diagram->edges.count; i++)
        draw_edge(&canvas, diagram->edges.items[i]);
    text_append(&canvas.text, "</g></svg>\n");
    return text_string(&canvas.text);
}
