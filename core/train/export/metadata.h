// What a user of an exported file needs beside the model.
#pragma once

#include "core/train/trained/trained.h"

// An object of strings, in the model's arena.
json_t *export_metadata(const Trained *trained, bool normalized_in_graph);
// That of a safetensors file, from which kiln can also start again.
json_t *export_weights_metadata(const Trained *trained);
// Fails if the file of tensors, which the model's weights are from, tells of other labels,
// normalisation or encodings than the model has.
bool export_check_weights(const Trained *trained, const char *path, Error *error);
