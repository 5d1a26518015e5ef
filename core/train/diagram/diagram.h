// A picture of a run's models: their layers, nested, and the flow of data between them. A run keeps
// it as model.json, so that it can be drawn without the data or the plugins.
//
//     const Diagram *diagram = diagram_read(arena, folder);
//     if (diagram) text_append(&page, diagram_svg(arena, diagram));
#pragma once

#include "core/formats/json.h"
#include "core/train/mode.h"

#define RUN_DIAGRAM "model.json"

typedef enum {
    DIAGRAM_INPUT,
    DIAGRAM_OUTPUT,
    DIAGRAM_LAYER,
    DIAGRAM_OP,    // what a group computes between its layers, such as a residual's sum
    DIAGRAM_GROUP, // a model, or a layer that holds others; no edge touches it
    DIAGRAM_KINDS,
} DiagramKind;

enum { DIAGRAM_DEEPEST = 100 }; // groups around a node

typedef struct {
    DiagramKind kind;
    // "model", "discriminator", or a mode's name. Empty for inputs, and ops between models.
    const char *model;
    // A layer's dotted path, which is its model's name for the model itself; an op's group's; or
    // the key of an input or output. Paths repeat where layers run more than once.
    const char *path;
    const char *type;          // "conv2d", "add", "input"
    Shape output;              // for one batch
    int64_t parameters, flops; // with those of the nodes inside it
    int parent;                // the group that holds it; -1 if none does

    // Set by diagram_fold, for a node that stands for several alike.
    int repeats;
    const char *last_path;
} DiagramNode;

typedef struct {
    int from, to;
} DiagramEdge;

// A group comes just before all that it holds, and each edge leads to a later node. Edges are
// sorted by `to`, then by `from`. A layer that computes nothing is left out.
typedef struct {
    LIST(DiagramNode) nodes;
    LIST(DiagramEdge) edges;
} Diagram;

extern const char *const diagram_kind_names[DIAGRAM_KINDS];

Diagram *diagram_of(Arena *arena, ModeList modes);

bool diagram_write(const Diagram *diagram, const char *folder, Error *error);
// NULL if the folder has none, or one that is damaged or from a newer kiln. The folder may be
// someone else's: what is said above holds, but the names are any UTF-8.
Diagram *diagram_read(Arena *arena, const char *folder);

// Shows blocks that follow each other and are alike once. Then closes the innermost groups, which
// makes layers of them, until it has at most `most_boxes` other nodes or only the models are open.
// The first of each type stays open if there is room.
Diagram *diagram_fold(Arena *arena, const Diagram *diagram, int most_boxes);

// Each folds the diagram to a size that can be read.
// For Graphviz.
const char *diagram_dot(Arena *arena, const Diagram *whole);
// One <svg> element, which is a whole file too. It has no scripts, ids or style sheet, takes its
// colour from the text around it, and shrinks to the width that it is given.
const char *diagram_svg(Arena *arena, const Diagram *whole);
