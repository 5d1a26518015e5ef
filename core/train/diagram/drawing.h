// What the files of this folder share.
#pragma once

#include "core/train/diagram/diagram.h"

// Puts the edges in order, and drops the doubles and those that do not lead on.
void diagram_tidy_edges(Diagram *diagram);
// For each node, the index after the last that it holds.
int *diagram_ends(Arena *arena, const Diagram *diagram);

// The words for a node. Each may be empty, and none has control characters.
typedef struct {
    const char *title;   // "conv2d"
    const char *name;    // its path within its group: "conv1", or "0 … 11"
    const char *repeats; // "×12"
    const char *shape;   // of a sample: "64×28×28"
    const char *size;    // "36.9k params"
    const char *tip;     // all that is known, in full
} Caption;

Caption diagram_caption(Arena *arena, const Diagram *diagram, int index);
// "#RRGGBB", for the node's family of layers.
const char *diagram_color(const DiagramNode *node);
