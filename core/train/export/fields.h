// The entries of the setting `export`.
#pragma once

#include "core/train/settings/settings.h"

// One of `inputs` or `outputs`. Any member may be unset.
typedef struct {
    const char *name;
    IntList shape;
    const char *dtype;
} ExportPort;

// One of `modules`: a file with the whole model, with some of its layers, or with a slice of
// another.
typedef struct {
    const char *name, *onnx_filename;
    const char *input_layer, *output_layer, *before_layer;
    const char *source_onnx;
    StringList input_tensor, output_tensor;
    InstanceList inputs, outputs;
} ExportModule;

typedef enum { AXIS_BATCH, AXIS_HEIGHT, AXIS_WIDTH, AXIS_SEQUENCE, AXIS_COUNT } AxisKind;
extern const char *const axis_names[AXIS_COUNT];

// What `dynamic_axes` says of an axis. The usual ones are the batch, a length of tokens, and the
// size of a raw photo.
typedef enum { WISH_FIXED, WISH_USUAL, WISH_IF_POSSIBLE, WISH_DYNAMIC } AxisWish;

AxisWish export_wish(const ExportSettings *settings, AxisKind axis);
// Whether any of its files is made from the model.
bool export_needs_model(const ExportSettings *settings);
// `onnx_filename`, or else NAME.onnx.
const char *module_filename(Arena *arena, const ExportModule *module);
