// What weights mean nothing without: the signature and the tokenizer of their data. A safetensors
// file that kiln writes keeps these in its metadata, as a checkpoint does in its assets.
#pragma once

#include "core/data/signature.h"

#define SIGNATURE_KEY "signature"

// Adds the keys that other programs read, which docs/commands.md lists. `input` and `target` are
// the fields that the model takes and gives; either may be NULL.
void provenance_describe(Arena *arena, json_t *metadata, const Signature *signature,
                         const SampleField *input, const SampleField *target, bool in_graph);
// Adds the key that kiln reads back.
void provenance_sign(Arena *arena, json_t *metadata, const Signature *signature);

// The metadata of a file that has that key; NULL for any other path, or none.
const json_t *provenance_metadata(Arena *arena, const char *path);
// These give NULL, and no failure, if the file records none. Failures are ERROR_DATA.
Signature *provenance_signature(Arena *arena, const char *path, Error *error);
const Tokenizer *provenance_tokenizer(Arena *arena, const char *path, Error *error);
