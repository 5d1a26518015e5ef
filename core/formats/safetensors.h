// The safetensors format: a JSON header, then the tensors' bytes.
#pragma once

#include "core/formats/json.h"
#include "core/formats/pieces.h"

bool safetensors_detect(Bytes bytes);

// The arrays point into `bytes` and come in the header's order. Failures are ERROR_DATA and begin
// with `name`.
bool safetensors_parse(Arena *arena, Bytes bytes, const char *name, ArrayList *arrays,
                       Error *error);

// The header's object of strings; NULL if there is none.
const json_t *safetensors_metadata(Arena *arena, Bytes bytes);

// The pieces borrow the arrays' data; the same arrays always give the same bytes. Names must be
// distinct. `metadata` is NULL or an object whose values are strings.
Pieces safetensors_encode(Arena *arena, ArrayList arrays, const json_t *metadata);
// The same for arrays that have no data yet: `source` is asked for each, by its index in `arrays`,
// when it is written.
Pieces safetensors_stream(Arena *arena, ArrayList arrays, const json_t *metadata,
                          PieceSource source);
