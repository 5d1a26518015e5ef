// The vision transformer, with torchvision's parameter names and initialisation.
#include "core/models/transformer.h"

typedef struct {
    Transformer encoder;
    int patch_size;
    int64_t num_classes;
} Vit;

static const Field fields[] = {
    FIELD_INT(Vit, patch_size, REQUIRED, "side of the squares that become tokens", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_INCLUDE(Vit, encoder, transformer_fields),
    FIELD_INT(Vit, num_classes, auto, "size of the output; auto is what the data needs", .min = 1),
    {0},
};

// x: [batch, channels, height, width] -> [batch, num_classes]
static Tensor forward(const void *self, Scope scope, Tensor x) {
    const Vit *model = self;
    int patch = model->patch_size;
    if (!nn_require_rank(x, 4, 4, "[batch, channels, height, width]")) return x;
    if (k_dim(x, 2) % patch != 0 || k_dim(x, 3) % patch != 0) {
        graph_fail(x->graph, "patches of %d pixels do not tile its input %s", patch,
                   shape_text(x->shape).text);
        error_hint(&x->graph->error, "make the images' sides multiples of patch_size");
        return x;
    }
    x = transformer_embed_patches(scope, &model->encoder, x, patch);
    Scope inner = child(scope, "encoder");
    OpenLayer encoder = layer_begin(inner, "encoder");
    x = layer_end(encoder,
                  transformer_layers(inner, &model->encoder, transformer_add_positions(inner, x)));
    Linear head = {model->num_classes, .size_field = "num_classes", .weight_init = init_constant(0),
                   .bias_init = init_constant(0)};
    return nn_linear(child(scope, "heads.head"), k_squeeze(k_slice(x, 1, 0, 1), 1), head);
}

extern const Family vit_family;

const LayerType vit_model = {
    COMPONENT("vit", Vit, fields, "a vision transformer, as in torchvision",
              .check = transformer_check, .torch_name = "torchvision.models.VisionTransformer"),
    .forward = forward,
    .family = &vit_family,
};
