// GPT-2 (Radford et al. 2019). Its matrices are stored as [inputs, outputs].
#include "core/models/decoder.h"

typedef struct {
    int64_t vocab_size, n_positions, n_embd, n_inner;
    int n_layer, n_head;
    enum { GELU_NEW, GELU, RELU } activation_function;
    double resid_pdrop, embd_pdrop, layer_norm_epsilon, initializer_range;
    bool tie_word_embeddings;
} Gpt2;

static const char *const activations[] = {"gelu_new", "gelu", "relu", NULL};

static const Field fields[] = {
    FIELD_INT(Gpt2, n_layer, 12, "blocks", .min = 1, .max = 1000),
    FIELD_INT(Gpt2, n_head, 12, "heads, which share the width", .min = 1, .max = NN_MAX_SIZE),
    FIELD_INT(Gpt2, n_embd, 768, "the width", .min = 1, .max = 1 << 20),
    FIELD_INT(Gpt2, n_inner, auto, "that of the MLPs; auto is four times the width", .min = 1,
              .nullable = true),
    FIELD_INT(Gpt2, n_positions, auto, "the longest sequence; auto is the data's", .min = 1),
    FIELD_VOCAB_SIZE(Gpt2),
    FIELD_CHOICE(Gpt2, activation_function, "gelu_new", "gelu_new is GELU by tanh",
                 .words = activations),
    FIELD_FLOAT(Gpt2, resid_pdrop, 0.1, "dropout after each attention and MLP", .min = 0,
                .below = 1),
    FIELD_FLOAT(Gpt2, embd_pdrop, 0.1, "dropout after the embeddings", .min = 0, .below = 1),
    FIELD_FLOAT(Gpt2, layer_norm_epsilon, 1e-5, "added to each variance", .above = 0),
    FIELD_FLOAT(Gpt2, initializer_range, 0.02, "the deviation of the first weights", .min = 0),
    FIELD_BOOL(Gpt2, tie_word_embeddings, true, "whether the head's weight is the token embedding"),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Gpt2 *model = instance->self;
    return model->n_embd % model->n_head == 0 ||
           instance_fail(instance, "n_head", error, "%d heads do not divide the width %lld",
                         model->n_head, (long long)model->n_embd);
}

static Tensor linear(Scope scope, const char *name, Tensor x, int64_t size, double deviation) {
    return nn_linear(child(scope, name), x,
                     (Linear){size, .weight_init = init_normal(0, deviation),
                              .bias_init = init_constant(0), .inputs_first = true});
}

// What is added to the residual stream starts smaller, the more blocks there are.
static Tensor finish_branch(Scope scope, const Gpt2 *model, Tensor x) {
    x = linear(scope, "c_proj", x, model->n_embd,
               model->initializer_range / sqrt(2 * model->n_layer));
    return model->resid_pdrop ? nn_dropout(child(scope, "dropout"), x, model->resid_pdrop) : x;
}

static Tensor attention(Scope scope, const Gpt2 *model, Tensor x) {
    OpenLayer layer = layer_begin(scope, "attention");
    x = linear(scope, "c_attn", x, 3 * model->n_embd, model->initializer_range);
    Qkv qkv = nn_split_qkv(x, model->n_head);
    x = k_flatten(nn_attend(scope, qkv.q, qkv.k, qkv.v, true), 2, 3);
    return layer_end(layer, finish_branch(scope, model, x));
}

static Tensor mlp(Scope scope, const Gpt2 *model, Tensor x) {
    OpenLayer layer = layer_begin(scope, "mlp");
    x = linear(scope, "c_fc", x, model->n_inner ? model->n_inner : 4 * model->n_embd,
               model->initializer_range);
    x = model->activation_function == RELU ? k_relu(x)
                                           : k_gelu(x, model->activation_function == GELU_NEW);
    return layer_end(layer, finish_branch(scope, model, x));
}

static Tensor norm(Scope scope, const char *name, const Gpt2 *model, Tensor x) {
    LayerNorm options = layer_norm_defaults;
    options.eps = model->layer_norm_epsilon;
    return nn_layer_norm(child(scope, name), x, options);
}

// x: [batch, time, width]
static Tensor block(Scope scope, const Gpt2 *model, Tensor x) {
    OpenLayer layer = layer_begin(scope, "block");
    x = k_add(x, attention(child(scope, "attn"), model, norm(scope, "ln_1", model, x)));
    x = k_add(x, mlp(child(scope, "mlp"), model, norm(scope, "ln_2", model, x)));
    return layer_end(layer, x);
}

static Tensor forward(const void *self, Scope scope, Tensor ids) {
    const Gpt2 *model = self;
    if (!nn_require_rank(ids, 2, 2, "[batch, time]")) return ids;
    Scope body = child(scope, "transformer"), tokens = child(body, "wte");
    Init init = init_normal(0, model->initializer_range);
    int64_t positions = nn_limit_positions(scope, ids, model->n_positions, "n_positions");
    Tensor x = nn_embedding(tokens, ids, model->vocab_size, model->n_embd, init);
    x = nn_add_positions(child(body, "wpe"), x, positions, init);
    if (model->embd_pdrop) x = nn_dropout(child(body, "drop"), x, model->embd_pdrop);
    for (int i = 0; i < model->n_layer; i++)
        x = block(child_at(child(body, "h"), i), model, x);
    return decoder_head(child(scope, "lm_head"), norm(body, "ln_f", model, x),
                        model->tie_word_embeddings ? &tokens : NULL, init);
}

static json_t *describe(const Instance *instance, DecoderSizes sizes, Error *error) {
    const Gpt2 *model = instance->self;
    return json_pack("{s:[s], s:s, s:I, s:I, s:I, s:o, s:i, s:i, s:s, s:f, s:f, s:f, s:f, s:b}",
                     "architectures", "GPT2LMHeadModel", "model_type", "gpt2", "vocab_size",
                     (json_int_t)sizes.tokens, "n_positions", (json_int_t)sizes.positions, "n_embd",
                     (json_int_t)model->n_embd, "n_inner",
                     model->n_inner ? json_integer(model->n_inner) : json_null(), "n_layer",
                     model->n_layer, "n_head", model->n_head, "activation_function",
                     activations[model->activation_function], "resid_pdrop", model->resid_pdrop,
                     "embd_pdrop", model->embd_pdrop, "attn_pdrop", 0.0, "layer_norm_epsilon",
                     model->layer_norm_epsilon, "tie_word_embeddings", model->tie_word_embeddings);
}

static const Family family = {
    TEXT_SIZES,
    .tokens = 50257,
    .prefix = "transformer.",
    .positions_field = "n_positions",
    .describe = describe,
};

const LayerType gpt2_model = {
    COMPONENT("gpt2", Gpt2, fields, "a language model with learned positions, layer norms and GELU",
              .check = check),
    .forward = forward,
    .takes_integers = true,
    .family = &family,
};
