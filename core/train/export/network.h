// The graph of one exported file: a model as it is deployed, or a stretch of its layers.
#pragma once

#include "core/onnx/export.h"
#include "core/train/export/fields.h"
#include "core/train/trained/trained.h"

typedef struct {
    const Trained *trained;
    const ExportModule *module;
    // In the layer table, the paths of the layers with which it starts and ends, or before which it
    // ends. All are NULL for the whole model.
    const char *first, *last, *before;
    bool starts_model, ends_model; // it takes the model's own inputs, and gives its outputs
    bool takes_raw;
    Signature inputs; // of the whole model, at their usual sizes
} Network;

// Finds the module's layers; a wrong path gets the nearest ones. `instance` is the module's, or
// NULL if it has no layers.
bool network_open(const Trained *trained, const ExportModule *module, const Instance *instance,
                  Network *network, Error *error);
// Builds the model on a first input of that shape, with the batch, and cuts the module out of it.
void network_build(const Network *network, Shape shape, OnnxGraph *model);
