// Llama (Touvron et al. 2023), and its relatives Qwen2, Mistral and SmolLM.
#include "core/models/decoder.h"

typedef struct {
    int64_t vocab_size, max_position_embeddings, hidden_size, intermediate_size, head_dim;
    int num_hidden_layers, num_attention_heads, num_key_value_heads;
    double rms_norm_eps, rope_theta, initializer_range;
    RotaryScaling rope_scaling;
    bool tie_word_embeddings, attention_bias, qkv_bias, mlp_bias;
} Llama;

static const Field scaling_fields[] = {
    FIELD_FLOAT(RotaryScaling, factor, null, "by which the long waves are slowed", .min = 1),
    FIELD_FLOAT(RotaryScaling, low_freq_factor, 1, "waves that fit the length less often are long",
                .min = 0),
    FIELD_FLOAT(RotaryScaling, high_freq_factor, 4, "those that fit more often stay as they are",
                .above = 0),
    FIELD_INT(RotaryScaling, original_max_position_embeddings, 8192, "that length", .min = 1),
    {0},
};

static const Component scaling_record =
    COMPONENT("rope_scaling", RotaryScaling, scaling_fields, "Llama 3.1's longer rotary waves");

static const Field fields[] = {
    FIELD_INT(Llama, num_hidden_layers, REQUIRED, "blocks", .min = 1, .max = 1000),
    FIELD_INT(Llama, hidden_size, REQUIRED, "the width", .min = 1, .max = 1 << 20),
    FIELD_INT(Llama, intermediate_size, auto,
              "that of the MLPs; auto is 8/3 of the width, up to a multiple of 64", .min = 1),
    FIELD_INT(Llama, num_attention_heads, REQUIRED, "heads of queries", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_INT(Llama, num_key_value_heads, auto, "heads of keys and values; auto is as many",
              .min = 1, .nullable = true),
    FIELD_INT(Llama, head_dim, auto, "the depth of a head; auto shares out the width", .min = 2,
              .max = NN_MAX_SIZE, .nullable = true),
    FIELD_INT(Llama, max_position_embeddings, auto, "the longest sequence; auto is the data's",
              .min = 1),
    FIELD_VOCAB_SIZE(Llama),
    FIELD_FLOAT(Llama, rms_norm_eps, 1e-6, "added to each mean square", .above = 0),
    FIELD_FLOAT(Llama, rope_theta, 10000, "the base of the rotary wavelengths", .above = 0),
    FIELD_RECORD(Llama, rope_scaling, &scaling_record, "Llama 3.1's longer rotary waves"),
    FIELD_BOOL(Llama, tie_word_embeddings, false,
               "whether the head's weight is the token embedding"),
    FIELD_BOOL(Llama, attention_bias, false, "biases in all four of the attention's layers"),
    FIELD_BOOL(Llama, qkv_bias, false, "biases in the first three alone, as in Qwen2"),
    FIELD_BOOL(Llama, mlp_bias, false, "biases in the MLPs"),
    FIELD_FLOAT(Llama, initializer_range, 0.02, "the deviation of the first weights", .min = 0),
    {0},
};

// Also settles the sizes that are `auto`.
static bool check(const Instance *instance, Error *error) {
    Llama *model = instance->self;
    int heads = model->num_attention_heads;
    if (!model->head_dim && model->hidden_size % (2 * heads))
        return instance_fail(instance, "num_attention_heads", error,
                             "%d heads do not cut the width %lld into even parts", heads,
                             (long long)model->hidden_size);
    if (!model->head_dim) model->head_dim = model->hidden_size / heads;
    if (!model->num_key_value_heads) model->num_key_value_heads = heads;
    if (!model->intermediate_size)
        model->intermediate_size = round_up(model->hidden_size * 8 / 3, 64);
    static const char *const of_scaling[] = {"rope_scaling.low_freq_factor",
                                             "rope_scaling.high_freq_factor",
                                             "rope_scaling.original_max_position_embeddings", NULL};
    if (!instance_has(instance, "rope_scaling.factor") &&
        !instance_refuse(instance, of_scaling, "rope_scaling has no factor", error))
        return false;
    if (model->rope_scaling.high_freq_factor <= model->rope_scaling.low_freq_factor)
        return instance_fail(instance, "rope_scaling.high_freq_factor", error,
                             "must be above low_freq_factor");
    return heads % model->num_key_value_heads == 0 ||
           instance_fail(instance, "num_key_value_heads", error, "does not divide the %d heads",
                         heads);
}

static Linear linear_of(const Llama *model, bool bias) {
    return (Linear){.no_bias = !bias,
                    .weight_init = init_normal(0, model->initializer_range),
                    .bias_init = init_constant(0)};
}

// SwiGLU (Shazeer 2020).
static Tensor mlp(Scope scope, const Llama *model, Tensor x) {
    OpenLayer layer = layer_begin(scope, "mlp");
    Linear linear = linear_of(model, model->mlp_bias);
    Tensor gate = decoder_linear(scope, "gate_proj", x, linear, model->intermediate_size);
    Tensor up = decoder_linear(scope, "up_proj", x, linear, model->intermediate_size);
    return layer_end(layer, decoder_linear(scope, "down_proj", k_mul(k_silu(gate), up), linear,
                                           model->hidden_size));
}

static Tensor block(Scope scope, const Llama *model, const RotaryAttention *attention, Tensor x) {
    OpenLayer layer = layer_begin(scope, "block");
    Tensor normed = nn_rms_norm(child(scope, "input_layernorm"), x, model->rms_norm_eps);
    x = k_add(x, decoder_attention(child(scope, "self_attn"), normed, attention));
    normed = nn_rms_norm(child(scope, "post_attention_layernorm"), x, model->rms_norm_eps);
    return layer_end(layer, k_add(x, mlp(child(scope, "mlp"), model, normed)));
}

static Tensor forward(const void *self, Scope scope, Tensor ids) {
    const Llama *model = self;
    if (!nn_require_rank(ids, 2, 2, "[batch, time]")) return ids;
    nn_limit_positions(scope, ids, model->max_position_embeddings, "max_position_embeddings");
    RotaryAttention attention = {
        model->num_attention_heads,
        model->num_key_value_heads,
        model->head_dim,
        linear_of(model, model->attention_bias || model->qkv_bias),
        linear_of(model, model->attention_bias),
        nn_rotation(scope, ids, model->head_dim, model->rope_theta, model->rope_scaling)};
    Scope body = child(scope, "model"), tokens = child(body, "embed_tokens");
    Init init = init_normal(0, model->initializer_range);
    Tensor x = nn_embedding(tokens, ids, model->vocab_size, model->hidden_size, init);
    for (int i = 0; i < model->num_hidden_layers; i++)
        x = block(child_at(child(body, "layers"), i), model, &attention, x);
    x = nn_rms_norm(child(body, "norm"), x, model->rms_norm_eps);
    return decoder_head(child(scope, "lm_head"), x, model->tie_word_embeddings ? &tokens : NULL,
                        init);
}

static json_t *scaling_json(RotaryScaling scaling) {
    if (!scaling.factor) return json_null();
    return json_pack("{s:s, s:f, s:f, s:f, s:I}", "rope_type", "llama3", "factor", scaling.factor,
                     "low_freq_factor", scaling.low_freq_factor, "high_freq_factor",
                     scaling.high_freq_factor, "original_max_position_embeddings",
                     (json_int_t)scaling.original_max_position_embeddings);
}

static json_t *describe(const Instance *instance, DecoderSizes sizes, Error *error) {
    const Llama *model = instance->self;
    bool is_qwen = model->qkv_bias && !model->attention_bias;
    if (is_qwen && model->mlp_bias) {
        instance_fail(instance, "mlp_bias", error,
                      "transformers has no model with this and qkv_bias");
        return NULL;
    }
    return json_pack(
        "{s:[s], s:s, s:I, s:I, s:I, s:I, s:I, s:i, s:i, s:i, s:s, s:f, s:f, s:o, s:b, s:b, s:b}",
        "architectures", is_qwen ? "Qwen2ForCausalLM" : "LlamaForCausalLM", "model_type",
        is_qwen ? "qwen2" : "llama", "vocab_size", (json_int_t)sizes.tokens,
        "max_position_embeddings", (json_int_t)sizes.positions, "hidden_size",
        (json_int_t)model->hidden_size, "intermediate_size", (json_int_t)model->intermediate_size,
        "head_dim", (json_int_t)model->head_dim, "num_hidden_layers", model->num_hidden_layers,
        "num_attention_heads", model->num_attention_heads, "num_key_value_heads",
        model->num_key_value_heads, "hidden_act", "silu", "rms_norm_eps", model->rms_norm_eps,
        "rope_theta", model->rope_theta, "rope_scaling", scaling_json(model->rope_scaling),
        "tie_word_embeddings", model->tie_word_embeddings, "attention_bias", model->attention_bias,
        "mlp_bias", model->mlp_bias);
}

static const Family family = {
    TEXT_SIZES,
    .prefix = "model.",
    .positions_field = "max_position_embeddings",
    .positions_can_grow = true,
    .describe = describe,
};

const LayerType llama_model = {
    COMPONENT("llama", Llama, fields,
              "a language model with rotary positions, RMS norms, SwiGLU and grouped heads",
              .check = check),
    .forward = forward,
    .takes_integers = true,
    .family = &family,
};
