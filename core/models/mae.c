// The masked autoencoder of He et al. (2021): a ViT that sees the visible patches alone, and a
// smaller one that fills in the rest. The encoder has the names of `vit`, which can start from it.
#include "core/models/transformer.h"

typedef struct {
    Transformer encoder;
    int decoder_layers, decoder_dim;
} Mae;

static const Field fields[] = {
    FIELD_INCLUDE(Mae, encoder, transformer_fields),
    FIELD_INT(Mae, decoder_layers, 2, "the decoder's blocks", .min = 1, .max = NN_MAX_SIZE),
    FIELD_INT(Mae, decoder_dim, auto, "the width of its tokens; auto is hidden_dim", .min = 1,
              .max = NN_MAX_SIZE),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const Mae *model = instance->self;
    return transformer_check(instance, error) &&
           (model->decoder_dim % model->encoder.num_heads == 0 ||
            instance_fail(instance, "num_heads", error, "must divide decoder_dim (%d)",
                          model->decoder_dim));
}

// Does `pick` @ tokens to the patches, and keeps the class token before them.
static Tensor rearrange(Tensor pick, Tensor tokens) {
    Tensor patches = k_matmul(pick, k_slice(tokens, 1, 1, k_dim(tokens, 1) - 1), NULL);
    return k_concat((Tensor[]){k_slice(tokens, 1, 0, 1), patches}, 2, 1);
}

// visible: [batch, seen, patches], with a 1 in each row.
static Tensor encode(Scope scope, const Mae *model, Tensor x, Tensor visible, int patch) {
    x = transformer_embed_patches(scope, &model->encoder, x, patch);
    OpenLayer layer = layer_begin(scope = child(scope, "encoder"), "encoder");
    x = rearrange(visible, transformer_add_positions(scope, x));
    return layer_end(layer, transformer_layers(scope, &model->encoder, x));
}

// A hidden patch's token is its position's embedding alone.
static Tensor decode(Scope scope, const Mae *model, Tensor x, Tensor visible, int64_t values) {
    OpenLayer layer = layer_begin(scope, "decoder");
    Transformer decoder = {model->decoder_layers, model->encoder.num_heads,
                           model->decoder_dim ? model->decoder_dim : model->encoder.hidden_dim,
                           .eps = model->encoder.eps};
    x = nn_linear(child(scope, "embed"), x, (Linear){decoder.hidden_dim});
    x = transformer_add_positions(scope, rearrange(k_transpose(visible, 1, 2), x));
    x = transformer_layers(scope, &decoder, x);
    x = nn_linear(child(scope, "head"), k_slice(x, 1, 1, k_dim(x, 1) - 1), (Linear){values});
    return layer_end(layer, x);
}

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const Container *container = scope.build->container;
    Tensor visible = container ? container_find(container, "input/visible") : NULL;
    if (!visible) return graph_fail(x->graph, "needs the task masked_autoencoder");
    if (failed(&x->graph->error)) return x;
    int patch = (int)lround(sqrt((double)(k_dim(x, 2) * k_dim(x, 3)) / (double)k_dim(visible, 2)));
    Tensor tokens = encode(scope, self, x, visible, patch);
    tokens = decode(child(scope, "decoder"), self, tokens, visible, k_dim(x, 1) * patch * patch);
    return nn_pixel_shuffle(nn_from_tokens(tokens, k_dim(x, 2) / patch), patch);
}

const LayerType mae_model = {
    COMPONENT("mae", Mae, fields, "a ViT that fills in the patches that masked_autoencoder hides",
              .check = check),
    .forward = forward,
};
