// Writes the ONNX files that the setting `export` asks for.
#pragma once

#include "core/train/trained.h"

// `paths` has one for each of the modules, or else for the whole model. They are written in order,
// so a slice may be of an earlier one. Verification without ONNX Runtime runs on `backend`.
bool export_files(const Trained *trained, StringList paths, const Backend *backend, Error *error);
