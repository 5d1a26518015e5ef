// A language model in the manner of Karpathy's nanochat, as `transformers` has it: norms without
// weights, also on queries and keys, a squared ReLU, and capped logits.
#include "core/models/decoder.h"

typedef struct {
    int depth, width_per_layer, head_dim;
    int64_t vocab_size, max_position_embeddings;
    double softcap, rope_theta;
} Nanochat;

static const double eps = 1e-6;

static const Field fields[] = {
    FIELD_INT(Nanochat, depth, REQUIRED, "blocks; the width grows with them", .min = 1,
              .max = 1000),
    FIELD_INT(Nanochat, width_per_layer, 64, "the width is depth times this, up to whole heads",
              .min = 1, .max = NN_MAX_SIZE),
    FIELD_INT(Nanochat, head_dim, 128, "the depth of a head", .min = 2, .max = NN_MAX_SIZE),
    FIELD_INT(Nanochat, max_position_embeddings, auto, "the longest sequence; auto is the data's",
              .min = 1),
    FIELD_VOCAB_SIZE(Nanochat),
    FIELD_FLOAT(Nanochat, softcap, 15, "the logits stay within this", .above = 0),
    FIELD_FLOAT(Nanochat, rope_theta, 10000, "the base of the rotary wavelengths", .above = 0),
    {0},
};

static int heads_of(const Nanochat *model) {
    return (int)ceil_div(model->depth * model->width_per_layer, model->head_dim);
}

// Each block starts as the identity.
static Tensor block(Scope scope, const RotaryAttention *attention, Tensor x) {
    OpenLayer layer = layer_begin(scope, "block");
    Scope mlp = child(scope, "mlp");
    int64_t width = k_dim(x, 2);
    x = k_add(x, decoder_attention(child(scope, "self_attn"), nn_unit_rms(x, eps), attention));
    Tensor hidden = decoder_linear(mlp, "fc1", nn_unit_rms(x, eps), attention->inputs, 4 * width);
    x = k_add(x, decoder_linear(mlp, "fc2", k_square(k_relu(hidden)), attention->output, width));
    return layer_end(layer, x);
}

static Tensor forward(const void *self, Scope scope, Tensor ids) {
    const Nanochat *model = self;
    if (!nn_require_rank(ids, 2, 2, "[batch, time]")) return ids;
    nn_limit_positions(scope, ids, model->max_position_embeddings, "max_position_embeddings");
    int64_t width = heads_of(model) * model->head_dim;
    double bound = sqrt(3 / (double)width);
    RotaryAttention attention = {
        heads_of(model),
        heads_of(model),
        model->head_dim,
        {.no_bias = true, .weight_init = init_uniform(-bound, bound)},
        {.no_bias = true, .weight_init = init_constant(0)},
        nn_rotation(scope, ids, model->head_dim, model->rope_theta, (RotaryScaling){0}),
        .turns_backwards = true,
        .norm_eps = eps};
    Scope body = child(scope, "model");
    Tensor x =
        nn_embedding(child(body, "embed_tokens"), ids, model->vocab_size, width, init_normal(0, 1));
    x = nn_unit_rms(x, eps);
    for (int i = 0; i < model->depth; i++)
        x = block(child_at(child(body, "layers"), i), &attention, x);
    x = decoder_head(child(scope, "lm_head"), nn_unit_rms(x, eps), NULL, init_normal(0, 0.001));
    return k_mul_scalar(k_tanh(k_mul_scalar(x, 1 / model->softcap)), model->softcap);
}

static json_t *describe(const Instance *instance, DecoderSizes sizes, Error *error) {
    const Nanochat *model = instance->self;
    int width = heads_of(model) * model->head_dim;
    return json_pack(
        "{s:[s], s:s, s:I, s:I, s:i, s:i, s:i, s:i, s:s, s:f, s:f, s:f, s:b}", "architectures",
        "NanoChatForCausalLM", "model_type", "nanochat", "vocab_size", (json_int_t)sizes.tokens,
        "max_position_embeddings", (json_int_t)sizes.positions, "hidden_size", width,
        "intermediate_size", 4 * width, "num_hidden_layers", model->depth, "num_attention_heads",
        heads_of(model), "hidden_act", "relu2", "rms_norm_eps", eps, "rope_theta",
        model->rope_theta, "final_logit_softcapping", model->softcap, "tie_word_embeddings", false);
}

static const Family family = {
    TEXT_SIZES,
    .prefix = "model.",
    .positions_field = "max_position_embeddings",
    .positions_can_grow = true,
    .describe = describe,
};

const LayerType nanochat_model = {
    COMPONENT("nanochat", Nanochat, fields, "a language model that one number sizes"),
    .forward = forward,
    .takes_integers = true,
    .family = &family,
};
