// The words and colours that both kinds of drawing give a node.
#include "core/base/utf8.h"
#include "core/train/diagram/drawing.h"

enum { LONGEST_NAME = 200 };

// Without what XML forbids, too.
static const char *printable(Arena *arena, const char *name) {
    Text text = {.arena = arena};
    Bytes rest = bytes_of_text(name);
    for (int count = 0; rest.size && count < LONGEST_NAME; count++) {
        uint32_t code;
        int length = utf8_decode(rest, &code);
        bool is_fit = length && code >= ' ' && (code < 0x7F || code > 0x9F) && (code | 1) != 0xFFFF;
        text_append_character(&text, is_fit ? code : 0xFFFD);
        rest = bytes_from(rest, length ? (size_t)length : 1);
    }
    return text_string(&text);
}

// "36.9k"
static const char *amount(Arena *arena, int64_t count, const char *const *units) {
    double value = (double)count;
    for (; value >= 999.5 && units[1]; units++)
        value /= 1000;
    return str_format(arena, "%.3g%s", value, *units);
}

static const char *sample_shape(Arena *arena, Shape shape) {
    Text text = {.arena = arena};
    for (int axis = 1; axis < shape.rank; axis++)
        text_printf(&text, "%s%lld", axis > 1 ? "×" : "", (long long)shape.dims[axis]);
    return text_string(&text);
}

static const char *within(Arena *arena, const Diagram *diagram, int group, const char *path) {
    while (group >= 0 && !*diagram->nodes.items[group].path)
        group = diagram->nodes.items[group].parent;
    const char *outer = group < 0 ? "" : diagram->nodes.items[group].path;
    if (str_equal(path, outer)) return "";
    bool is_inside = *outer && str_starts_with(path, outer) && path[strlen(outer)] == '.';
    return printable(arena, is_inside ? path + strlen(outer) + 1 : path);
}

static const char *name_of(Arena *arena, const Diagram *diagram, const DiagramNode *node) {
    const char *first = within(arena, diagram, node->parent, node->path);
    if (!node->last_path || str_equal(node->last_path, node->path)) return first;
    const char *last = within(arena, diagram, node->parent, node->last_path);
    const char *dot = strrchr(first, '.');
    if (dot && !strncmp(first, last, (size_t)(dot + 1 - first))) last += dot + 1 - first;
    return str_format(arena, "%s … %s", first, last);
}

Caption diagram_caption(Arena *arena, const Diagram *diagram, int index) {
    static const char *const counts[] = {"", "k", "M", "B", "T", NULL};
    static const char *const flops[] = {" ", " k", " M", " G", " T", " P", " E", NULL};
    const DiagramNode *node = &diagram->nodes.items[index];
    bool is_port = node->kind == DIAGRAM_INPUT || node->kind == DIAGRAM_OUTPUT;
    Caption caption = {
        .title = printable(arena, is_port ? node->path : node->type),
        .name = is_port ? "" : name_of(arena, diagram, node),
        .repeats = node->repeats ? str_format(arena, "×%d", node->repeats) : "",
        .shape = sample_shape(arena, node->output),
        .size = node->parameters
                    ? str_format(arena, "%s params", amount(arena, node->parameters, counts))
                    : "",
    };
    if (str_equal(caption.name, caption.title)) caption.name = "";
    Text tip = {.arena = arena};
    if (*node->type)
        text_printf(&tip, "%s (%s): output %s", printable(arena, node->path),
                    printable(arena, node->type), shape_text(node->output).text);
    if (node->parameters) text_printf(&tip, ", %lld parameters", (long long)node->parameters);
    if (node->flops) text_printf(&tip, ", %sFLOP", amount(arena, node->flops, flops));
    if (node->repeats)
        text_printf(&tip, tip.length ? ", for each of %d" : "repeated %d times", node->repeats);
    caption.tip = text_string(&tip);
    return caption;
}

const char *diagram_color(const DiagramNode *node) {
    static const struct {
        const char *word, *color;
    } families[] = {
        {"attention", "#d6569b"}, {"conv", "#3b82f6"},  {"linear", "#8b5cf6"},
        {"embedding", "#0ea5b7"}, {"norm", "#e0a020"},  {"pool", "#ef6c48"},
        {"sample", "#ef6c48"},    {"block", "#3b82f6"},
    };
    if (node->kind == DIAGRAM_INPUT || node->kind == DIAGRAM_OUTPUT) return "#22a559";
    for (int i = 0; i < COUNT_OF(families); i++)
        if (strstr(node->type, families[i].word)) return families[i].color;
    return node->parameters ? "#8b5cf6" : "#8a919e";
}
