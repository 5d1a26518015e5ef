// What the language models share, with Hugging Face's parameter names.
#pragma once

#include "core/formats/json.h"
#include "core/nn/nn.h"

typedef struct {
    int64_t tokens, positions; // what `auto` came to
} DecoderSizes;

typedef struct {
    LayerType layer;
    const char *prefix; // of the names of all parameters but the head's
    // Its config.json for `transformers`, as a new reference. Fails with ERROR_CONFIG if that has
    // no such model.
    json_t *(*describe)(const Instance *instance, DecoderSizes sizes, Error *error);
} DecoderType;

extern const DecoderType gpt2_decoder, llama_decoder, nanochat_decoder;

// NULL for any other model.
const DecoderType *decoder_type(const Instance *model);
// What follows `_target_: ` for a config.json, whose `model_type` is `*lacking`. Else NULL, and
// that says what kiln lacks.
const char *decoder_from_transformers(Arena *arena, const json_t *config, const char **lacking);

#define FIELD_VOCAB_SIZE(Struct)                                                            \
    FIELD_INT(Struct, vocab_size, auto, "token ids; auto is what the data needs", .min = 1, \
              .max = 1 << 24)

typedef struct {
    int heads, key_heads;
    int64_t depth;
    Linear inputs, output; // but for their sizes
    Rotation rotation;
    bool turns_backwards;
    double norm_eps; // of queries and keys; 0 leaves them alone
} RotaryAttention;

// The layers q_proj, k_proj, v_proj and o_proj. x: [batch, time, width]
Tensor decoder_attention(Scope scope, Tensor x, const RotaryAttention *attention);
// The logits. `tied` is the scope of the embedding whose table serves as the weight, or NULL.
Tensor decoder_head(Scope scope, Tensor x, const Scope *tied, Init init);
// A linear layer like `like`, of that size.
Tensor decoder_linear(Scope scope, const char *name, Tensor x, Linear like, int64_t size);
