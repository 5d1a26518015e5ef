// A transformer over patches of each column's past, after PatchTST (Nie et al. 2023), with the
// blocks of the vision transformer.
#include "core/models/forecaster.h"
#include "core/models/transformer.h"

typedef struct {
    Transformer encoder;
    Forecaster forecaster;
    int patch_length, stride;
} PatchTransformer;

static const Field fields[] = {
    FIELD_INT(PatchTransformer, patch_length, 16, "the steps that become one token", .min = 1,
              .max = 1024),
    FIELD_INT(PatchTransformer, stride, auto, "from patch to patch; auto is half of one", .min = 1,
              .max = 1024),
    FIELD_INCLUDE(PatchTransformer, encoder, transformer_fields),
    FIELD_INCLUDE(PatchTransformer, forecaster, forecaster_fields),
    {0},
};

static bool check(const Instance *instance, Error *error) {
    const PatchTransformer *model = instance->self;
    if (model->stride <= model->patch_length) return transformer_check(instance, error);
    return instance_fail(instance, "stride", error,
                         "would leave out steps, since patch_length is %d", model->patch_length);
}

// [batch, columns, time] -> [batch * columns, patches, hidden_dim]. The last value is repeated, so
// that no step lies past the last patch.
static Tensor embed(const PatchTransformer *model, Scope scope, Tensor x) {
    int stride = model->stride ? model->stride : (model->patch_length + 1) / 2;
    if (k_dim(x, 2) < model->patch_length)
        return graph_fail(x->graph, "a window of %lld steps is shorter than patch_length, %d",
                          (long long)k_dim(x, 2), model->patch_length);
    x = k_unsqueeze(k_flatten(nn_pad_axis(x, 2, 0, stride, PADDING_REPLICATE), 0, 1), 1);
    Conv2d patches = {model->encoder.hidden_dim, {1, model->patch_length}, {.stride = {1, stride}}};
    return k_transpose(nn_conv1d(child(scope, "conv_proj"), x, patches), 1, 2);
}

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const PatchTransformer *model = self;
    Forecast forecast;
    if (!forecast_begin(scope, &model->forecaster, x, &forecast)) return x;
    x = forecast_columns(&forecast);
    Tensor tokens = embed(model, scope, x);
    Scope inner = child(scope, "encoder");
    OpenLayer encoder = layer_begin(inner, "encoder");
    int64_t fold = transformer_fold(scope, k_dim(x, 1));
    tokens = transformer_layers(inner, &model->encoder, transformer_add_positions(inner, tokens));
    scope.build->fold = fold;
    tokens = k_unflatten(k_flatten(layer_end(encoder, tokens), 1, 2), 0, SHAPE(-1, k_dim(x, 1)));
    Linear head = {forecast.parts.count * forecast.horizon, .is_head = true};
    return forecast_end_columns(scope, &forecast, nn_linear(child(scope, "head"), tokens, head));
}

const LayerType patch_transformer_model = {
    COMPONENT("patch_transformer", PatchTransformer, fields,
              "forecasts each column of a window by a transformer over patches of its past",
              .check = check),
    .forward = forward,
};
