// All that a client must know of a served dataset, apart from its samples. It travels as JSON.
#pragma once

#include "core/data/remote/message.h"

typedef struct {
    Signature signature;         // with its tokenizer
    int64_t counts[SPLIT_COUNT]; // 0 where there is no such split
    const char *fingerprint;     // as dataset_fingerprint gives it on the server
    SamplerKind sampler;
    // The transforms that are graph code, and so are the client's to run. It has no framings.
    Pipeline pipeline;
    DataNeeds needs; // that the server has opened the data for
    // Its normalisation or encodings would have been those of a `load_checkpoint_path`, had the
    // server's config named one.
    bool would_inherit;
    const Value *reading; // see reading.h
} Description;

// Fails, with ERROR_CONFIG, if the dataset is not one that can be served.
bool description_encode(Arena *arena, const Dataset *dataset, Bytes *bytes, Error *error);
// Takes any bytes, and reads nothing else. Failures are ERROR_DATA.
const Description *description_decode(Arena *arena, const Registry *registry, Bytes bytes,
                                      Error *error);
