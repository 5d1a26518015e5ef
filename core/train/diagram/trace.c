// Makes a diagram by following the graphs that were built when the tasks were opened. Each of a
// graph's nodes lies in a layer, is an op worth showing, or only passes on what it reads.
#include "core/base/byte_map.h"
#include "core/base/utf8.h"
#include "core/graph/op_table.h"
#include "core/train/diagram/drawing.h"

enum { NONE = -1, MOST_OP_NAMES = 3 };

typedef LIST(int) Indices;

// A node of the diagram before it has its place. Indices are those of boxes.
typedef struct {
    DiagramNode node;
    Indices sources, children;
    int readers;
    bool is_dropped, is_visited;
    int place;
} Box;

typedef struct {
    const LayerRow *row;
    const char *model;
    int parent, next_run; // among the layers; the latter has the same path
    bool holds_others;
    int box;
} LayerRun;

typedef struct {
    Arena *arena;
    const Task *task;
    LIST(Box) boxes;
    LIST(LayerRun) layers;
    ByteMap paths;  // to the first layer of each
    ByteMap ops;    // to their boxes, so that what runs twice is shown once
    int last_layer; // the box of the latest that holds no others
    bool is_rerun;  // that one has run before, as in a loop
    int *origins;   // by node: the box that its values come from, or NONE
} Tracer;

static int add_box(Tracer *tracer, DiagramNode node) {
    int index = tracer->boxes.count;
    PUSH(tracer->arena, &tracer->boxes, (Box){node, .place = NONE});
    if (node.parent != NONE) PUSH(tracer->arena, &tracer->boxes.items[node.parent].children, index);
    return index;
}

static void add_index(Arena *arena, Indices *indices, int index) {
    for (int i = 0; i < indices->count; i++)
        if (indices->items[i] == index) return;
    if (index != NONE) PUSH(arena, indices, index);
}

static void connect_all(Tracer *tracer, Indices sources, int box) {
    for (int i = 0; i < sources.count; i++)
        if (sources.items[i] != box)
            add_index(tracer->arena, &tracer->boxes.items[box].sources, sources.items[i]);
}

static const char *model_name(const Task *task, const Model *model) {
    return task->is_one_of_several && model == task->models.items[0] ? task->mode : model->name;
}

static void add_layers(Tracer *tracer, const Model *model) {
    int open = NONE;
    for (const LayerRow *row = model->table.items; row < model->table.items + model->table.count;
         row++) {
        if (row->depth > DIAGRAM_DEEPEST) continue;
        LayerRun *layers = tracer->layers.items;
        while (open != NONE && layers[open].row->depth >= row->depth)
            open = layers[open].parent;
        if (open != NONE) layers[open].holds_others = true;
        LayerRun layer = {row, model_name(tracer->task, model), open, NONE, .box = NONE};
        open = tracer->layers.count;
        int run = (int)byte_map_add(&tracer->paths, bytes_of_text(row->path), open)->value;
        while (layers && run != open && layers[run].next_run != NONE)
            run = layers[run].next_run;
        if (layers && run != open) layers[run].next_run = open;
        PUSH(tracer->arena, &tracer->layers, layer);
    }
}

// The innermost layer that built the node, or NONE.
static int layer_of(const Tracer *tracer, Tensor x) {
    if (!x->place.path) return NONE;
    Bytes path = bytes_of_text(x->place.path);
    const MapEntry *entry;
    while (!(entry = byte_map_find(&tracer->paths, path)) && path.size)
        while (--path.size && path.data[path.size] != '.')
            continue;
    const LayerRun *layers = tracer->layers.items;
    int layer = entry ? (int)entry->value : NONE;
    while (layer != NONE && layers[layer].next_run != NONE && layers[layer].row->value->id < x->id)
        layer = layers[layer].next_run;
    return layer;
}

static int box_of(Tracer *tracer, int index) {
    if (index == NONE) return NONE;
    LayerRun *layer = &tracer->layers.items[index];
    const LayerRow *row = layer->row;
    if (layer->box == NONE)
        layer->box = add_box(
            tracer, (DiagramNode){layer->holds_others ? DIAGRAM_GROUP : DIAGRAM_LAYER, layer->model,
                                  *row->path ? row->path : layer->model, row->type, row->output,
                                  row->parameters, row->flops, box_of(tracer, layer->parent)});
    return layer->box;
}

// Some ops read an input for its shape alone.
static Indices sources_of(const Tracer *tracer, Tensor x) {
    int count = x->input_count;
    if (x->op == &op_size || x->op == &op_iota_like || x->op == &op_random) count = 0;
    if (x->op == &op_broadcast_like || x->op == &op_slice_like) count = 1;
    Indices sources = {0};
    for (int i = 0; i < count; i++)
        if (x->inputs[i]) add_index(tracer->arena, &sources, tracer->origins[x->inputs[i]->id]);
    return sources;
}

// NULL for what only moves, converts or rescales the values of its one source.
static const char *op_name(Tensor x, int sources) {
    static const Op *const plain[] = {&op_result,
                                      &op_float,
                                      &op_int,
                                      &op_copy,
                                      &op_concat,
                                      &op_add,
                                      &op_sub,
                                      &op_mul,
                                      &op_div,
                                      &op_neg,
                                      &op_sum,
                                      &op_where,
                                      &op_less,
                                      &op_equal,
                                      &op_split,
                                      &op_slice_like,
                                      &op_broadcast_like,
                                      &op_stop_gradient};
    if (x->op == &op_div && x->inputs[0]->op == &op_sum && x->inputs[1]->op == &op_size)
        return "mean";
    for (int i = 0; i < COUNT_OF(plain) && sources == 1; i++)
        if (x->op == plain[i]) return NULL;
    return x->op->kind == OP_VIEW ? NULL : x->op->name;
}

static int add_op(Tracer *tracer, Tensor x, const char *name, Indices sources, int layer) {
    DiagramNode node = {DIAGRAM_OP,
                        "",
                        "",
                        name,
                        x->shape,
                        .flops = node_flops(x),
                        .parent = box_of(tracer, layer)};
    if (layer != NONE) {
        node.model = tracer->layers.items[layer].model;
        node.path = tracer->boxes.items[node.parent].node.path;
    }
    // In a loop's later rounds an op has other sources, but follows the same layer.
    Text key = {.arena = tracer->arena};
    text_printf(&key, "%d %s after %d:", node.parent, name, tracer->last_layer);
    int fresh = tracer->boxes.count;
    int box = (int)byte_map_add(&tracer->ops, bytes_of_text(key.data), fresh)->value;
    for (int i = 0; i < sources.count; i++)
        text_printf(&key, " %d", sources.items[i]);
    box = (int)byte_map_add(&tracer->ops, bytes_of_text(key.data), tracer->is_rerun ? box : fresh)
              ->value;
    if (box == fresh) add_box(tracer, node);
    connect_all(tracer, sources, box);
    return box;
}

// Layers that share a parameter pass nothing to each other by it.
static int follow(Tracer *tracer, Tensor x) {
    if (x->op == &op_read) return NONE;
    Indices sources = sources_of(tracer, x);
    int layer = layer_of(tracer, x);
    if (layer != NONE && !tracer->layers.items[layer].holds_others) {
        int known = tracer->boxes.count, box = box_of(tracer, layer);
        if (box != tracer->last_layer) tracer->is_rerun = box < known;
        tracer->last_layer = box;
        connect_all(tracer, sources, box);
        return box;
    }
    if (!sources.count) return NONE;
    const char *name = layer != NONE || sources.count > 1 ? op_name(x, sources.count) : NULL;
    return name ? add_op(tracer, x, name, sources, layer) : sources.items[0];
}

static int add_output(Tracer *tracer, const Model *model, const char *key, Tensor x) {
    int box = add_box(tracer, (DiagramNode){DIAGRAM_OUTPUT, model_name(tracer->task, model), key,
                                            "output", x->shape, .parent = NONE});
    add_index(tracer->arena, &tracer->boxes.items[box].sources, tracer->origins[x->id]);
    return box;
}

// By node: the key under which the task gave it to the models, if it did.
static void name_inputs(const Tracer *tracer, const Model *model, const char **keys) {
    for (int i = 0; i < model->seen.count; i++) {
        ContainerEntry entry = model->seen.items[i];
        const char **key = &keys[entry.value->id];
        if (str_starts_with(entry.key, "pred") || str_starts_with(entry.key, POST_PROCESSED))
            continue;
        if (!*key || str_equal(entry.key, "input")) *key = entry.key;
    }
}

static Tensor latest_value(const Model *model) {
    Tensor latest = model->table.items[0].value;
    for (int i = 1; i < model->table.count; i++)
        if (model->table.items[i].value->id > latest->id) latest = model->table.items[i].value;
    return latest;
}

// What comes after the model reads this box. A policy builds its head on the model's own output.
static void add_sole_output(Tracer *tracer, const Model *model, const char *key, Tensor x) {
    Tensor own = model->table.items[0].value;
    if (x->id < own->id) return;
    Tensor latest = latest_value(model);
    if (x != (tracer->task->type->open_trial ? latest : own)) return;
    int box = add_output(tracer, model, key, x);
    if (x == latest) tracer->origins[x->id] = box;
}

// A model that has heads is known by them.
static void add_outputs(Tracer *tracer, const Model *model, Tensor x) {
    const Task *task = tracer->task;
    bool is_first = model == task->models.items[0];
    StringList heads = is_first && task->outputs.count ? task->outputs : model->heads;
    if (!heads.count) add_sole_output(tracer, model, is_first ? "pred" : "output", x);
    for (int i = 0; heads.count && i < model->seen.count; i++) {
        ContainerEntry entry = model->seen.items[i];
        if (entry.value == x && str_starts_with(entry.key, "pred/") &&
            strings_contain(heads, entry.key + strlen("pred/")))
            add_output(tracer, model, entry.key, x);
    }
}

static const Graph *graph_of(const Model *model) {
    return model->table.count ? model->table.items[0].value->graph : NULL;
}

static void trace_graph(Tracer *tracer, const Graph *graph) {
    Arena *arena = tracer->arena;
    const char **keys = NEW_ARRAY(arena, const char *, graph->nodes.count);
    ModelList models = {0};
    int last = 0;
    *tracer = (Tracer){arena,
                       tracer->task,
                       tracer->boxes,
                       .paths.arena = arena,
                       .ops.arena = arena,
                       .last_layer = NONE,
                       .origins = NEW_ARRAY(arena, int, graph->nodes.count)};
    for (int m = 0; m < tracer->task->models.count; m++) {
        Model *model = tracer->task->models.items[m];
        if (graph_of(model) != graph) continue;
        PUSH(arena, &models, model);
        add_layers(tracer, model);
        name_inputs(tracer, model, keys);
        last = (int)max_i64(last, latest_value(model)->id);
        for (int i = 0; i < model->seen.count; i++)
            last = (int)max_i64(last, model->seen.items[i].value->id);
    }
    for (int id = 0; id <= last && tracer->layers.items; id++) {
        Tensor x = graph->nodes.items[id];
        tracer->origins[id] =
            keys[id] ? add_box(tracer, (DiagramNode){DIAGRAM_INPUT, "", keys[id], "input", x->shape,
                                                     .parent = NONE})
                     : follow(tracer, x);
        for (int m = 0; m < models.count; m++)
            add_outputs(tracer, models.items[m], x);
    }
}

static void drop_if_unread(Box *boxes, int index) {
    Box *box = &boxes[index];
    if (box->readers || box->is_dropped ||
        (box->node.kind != DIAGRAM_OP && box->node.kind != DIAGRAM_INPUT))
        return;
    box->is_dropped = true;
    for (int i = 0; i < box->sources.count; i++)
        boxes[box->sources.items[i]].readers--;
}

// "add" and "relu" make "add, relu".
static const char *join_names(Arena *arena, const char *first, const char *second) {
    if (strstr(first, second)) return first;
    if (strstr(second, first)) return second;
    const char *joined = str_format(arena, "%s, %s", first, second), *start = joined;
    int commas = 0;
    for (const char *c = joined + strlen(joined); c > joined && start == joined; c--)
        if (*c == ',' && ++commas == MOST_OP_NAMES) start = c;
    return start == joined ? joined : str_format(arena, "…%s", start);
}

// An op takes in those of its group that only it reads.
static void absorb_sources(Tracer *tracer, int index) {
    Box *box = &tracer->boxes.items[index];
    Indices sources = box->sources;
    box->sources = (Indices){0};
    for (int i = 0; i < sources.count; i++) {
        Box *source = &tracer->boxes.items[sources.items[i]];
        if (source->node.kind != DIAGRAM_OP || source->readers > 1 ||
            source->node.parent != box->node.parent) {
            add_index(tracer->arena, &box->sources, sources.items[i]);
            continue;
        }
        source->is_dropped = true;
        connect_all(tracer, source->sources, index);
        box->node.type = join_names(tracer->arena, source->node.type, box->node.type);
        box->node.flops += min_i64(source->node.flops, INT64_MAX - box->node.flops);
    }
}

static void simplify(Tracer *tracer) {
    Box *boxes = tracer->boxes.items;
    for (int i = 0; i < tracer->boxes.count; i++)
        for (int s = 0; s < boxes[i].sources.count; s++)
            boxes[boxes[i].sources.items[s]].readers++;
    for (int i = tracer->boxes.count - 1; i >= 0; i--)
        drop_if_unread(boxes, i);
    for (int i = 0; i < tracer->boxes.count; i++)
        if (boxes[i].node.kind == DIAGRAM_OP && !boxes[i].is_dropped) absorb_sources(tracer, i);
}

static void place_with_children(Arena *arena, Box *boxes, int index, Diagram *diagram) {
    Box *box = &boxes[index];
    if (box->is_dropped) return;
    DiagramNode node = box->node;
    if (node.parent != NONE) node.parent = boxes[node.parent].place;
    box->place = diagram->nodes.count;
    PUSH(arena, &diagram->nodes, node);
    for (int i = 0; i < box->children.count; i++)
        place_with_children(arena, boxes, box->children.items[i], diagram);
}

// Places all that a box and its children read, and then the box if no group holds it.
static void place_after_sources(Arena *arena, Box *boxes, int index, Diagram *diagram) {
    Box *box = &boxes[index];
    if (box->is_visited || box->is_dropped) return;
    box->is_visited = true;
    for (int i = 0; i < box->sources.count; i++) {
        int outermost = box->sources.items[i];
        while (boxes[outermost].node.parent != NONE)
            outermost = boxes[outermost].node.parent;
        place_after_sources(arena, boxes, outermost, diagram);
    }
    for (int i = 0; i < box->children.count; i++)
        place_after_sources(arena, boxes, box->children.items[i], diagram);
    if (box->node.parent == NONE) place_with_children(arena, boxes, index, diagram);
}

static void add_task(Arena *arena, const Task *task, Diagram *diagram) {
    Tracer tracer = {arena, task};
    for (int m = 0; m < task->models.count; m++) {
        const Graph *graph = graph_of(task->models.items[m]);
        for (int earlier = 0; earlier < m; earlier++)
            if (graph == graph_of(task->models.items[earlier])) graph = NULL;
        if (graph) trace_graph(&tracer, graph);
    }
    simplify(&tracer);
    Box *boxes = tracer.boxes.items;
    for (int i = 0; i < tracer.boxes.count; i++)
        if (boxes[i].node.parent == NONE && *boxes[i].node.model)
            place_after_sources(arena, boxes, i, diagram);
    for (int i = 0; i < tracer.boxes.count; i++)
        for (int s = 0; boxes[i].place != NONE && s < boxes[i].sources.count; s++)
            PUSH(arena, &diagram->edges,
                 (DiagramEdge){boxes[boxes[i].sources.items[s]].place, boxes[i].place});
}

Diagram *diagram_of(Arena *arena, ModeList modes) {
    Diagram *diagram = NEW(arena, Diagram);
    for (int i = 0; i < modes.count; i++)
        add_task(arena, modes.items[i].task, diagram);
    diagram_tidy_edges(diagram);
    return diagram;
}
