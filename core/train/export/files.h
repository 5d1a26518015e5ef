// Writes the ONNX files that the setting `export` asks for.
#pragma once

#include "core/train/trained/trained.h"

typedef struct ExportFiles ExportFiles;

// Writes and verifies them all, under temporary names; freeing the arena removes those. `paths` has
// one for each of the modules, or else for the whole model. A slice may be of an earlier one.
// Verification without ONNX Runtime runs on `backend`.
ExportFiles *export_write_files(Arena *arena, const Trained *trained, StringList paths,
                                const Backend *backend, Error *error);
// Gives them their names.
bool export_keep_files(const ExportFiles *files, Error *error);
