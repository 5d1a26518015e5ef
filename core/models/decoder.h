// What the language models share, with Hugging Face's parameter names.
#pragma once

#include "core/models/family.h"
#include "core/nn/nn.h"

extern const LayerType gpt2_model, llama_model;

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
