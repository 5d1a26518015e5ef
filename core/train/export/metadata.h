// What a user of an exported file needs beside the model.
#pragma once

#include "core/train/trained.h"

// An object of strings, in the model's arena.
json_t *export_metadata(const Trained *trained, bool normalized_in_graph);
