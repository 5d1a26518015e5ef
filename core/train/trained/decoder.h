// Runs a language model one token at a time, for several sequences at once. It keeps the keys and
// values of each row's last sequence, and computes only what follows the part that is unchanged.
#pragma once

#include "core/train/task/task.h"

typedef struct Decoder Decoder;

typedef struct {
    int64_t batch_size;
    int64_t longest; // that a sequence is expected to get
    bool averaged;   // it reads the average of the weights
    bool cached;
    Workshop *workshop; // optional: counts its memory
} DecoderOptions;

Decoder *decoder_new(Arena *arena, const Task *task, Device *device, DecoderOptions options,
                     Error *error);
// The most tokens that the model sees: as many as it can, or `longest`. Of a longer sequence it
// sees the latest, which move on by half of this at a time.
int64_t decoder_context(const Decoder *decoder);
// Call this when the weights have changed.
void decoder_forget(Decoder *decoder);
// The logits of the token after each sequence, none of which is empty, as float32
// [batch_size, vocabulary] until the next call. Logits that are not finite are an ERROR_RUN.
bool decoder_next(Decoder *decoder, const TokenList *sequences, Array *logits, Error *error);
