// A block that attends over sites and then over time, and the forecaster that is made of them.
#include "core/models/forecaster.h"
#include "core/models/transformer.h"

// Attends along axis 2 of [batch, other, tokens, width].
static Tensor along_third(Scope scope, const Transformer *sizes, Tensor x, double skip) {
    int64_t fold = transformer_fold(scope, k_dim(x, 1));
    Tensor y = transformer_block(scope, sizes, k_flatten(x, 0, 1), skip);
    scope.build->fold = fold;
    return k_unflatten(y, 0, SHAPE(-1, k_dim(x, 1)));
}

// x: [batch, time, sites, width]
static Tensor site_time_block(Scope scope, const Transformer *sizes, Tensor x, double skip) {
    OpenLayer layer = layer_begin(scope, "site_time_attention");
    x = k_transpose(along_third(child(scope, "sites"), sizes, x, skip), 1, 2);
    return layer_end(layer, k_transpose(along_third(child(scope, "time"), sizes, x, skip), 1, 2));
}

static const Field block_fields[] = {
    FIELD_INT(Transformer, num_heads, REQUIRED, "heads, which share the width", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_INT(Transformer, mlp_dim, auto, "width inside the MLPs; auto is 4 times the input's",
              .min = 1, .max = 4 * NN_MAX_SIZE),
    FIELD_FLOAT(Transformer, dropout, 0, "after attention and the MLPs' layers", .min = 0,
                .max = 1),
    FIELD_FLOAT(Transformer, eps, 1e-6, "added to the variance in the layer norms", .above = 0),
    {0},
};

static Tensor block_forward(const void *self, Scope scope, Tensor x) {
    Transformer sizes = *(const Transformer *)self;
    if (!nn_require_rank(x, 4, 4, "[batch, time, sites, width]")) return x;
    nn_note_time_mixing(scope);
    sizes.hidden_dim = (int)k_dim(x, 3);
    if (sizes.hidden_dim % sizes.num_heads != 0)
        return graph_fail(x->graph, "%d heads do not divide the width of its input %s",
                          sizes.num_heads, shape_text(x->shape).text);
    return site_time_block(scope, &sizes, x, 0);
}

const LayerType site_time_attention_model = {
    COMPONENT("site_time_attention", Transformer, block_fields,
              "on [batch, time, sites, width]: a transformer block over the sites, then one over "
              "time"),
    .forward = block_forward,
};

typedef struct {
    Transformer encoder;
    Forecaster forecaster;
} Spatiotemporal;

static const Field fields[] = {
    FIELD_INCLUDE(Spatiotemporal, encoder, transformer_fields),
    FIELD_INCLUDE(Spatiotemporal, forecaster, forecaster_fields),
    {0},
};

// Attention finds a site or a moment by these vectors alone, so they start as large as the values.
static Tensor embed(Scope scope, Tensor x, int64_t width) {
    Init init = init_normal(0, 0.5);
    Tensor moments = nn_parameter(scope, "time_embedding", SHAPE(k_dim(x, 1), 1, width), init);
    Tensor sites = nn_parameter(scope, "site_embedding", SHAPE(k_dim(x, 2), width), init);
    return k_add(nn_linear(child(scope, "proj"), x, (Linear){width}), k_add(moments, sites));
}

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const Spatiotemporal *model = self;
    const Transformer *sizes = &model->encoder;
    Forecast forecast;
    if (!nn_require_rank(x, 4, 4, "[batch, time, sites, columns]")) {
        error_hint(&x->graph->error, "name the column of the sites in dataset.site");
        return x;
    }
    if (!forecast_begin(scope, &model->forecaster, x, &forecast)) return x;
    x = embed(scope, forecast.x, sizes->hidden_dim);
    if (sizes->dropout > 0) x = nn_dropout(child(scope, "dropout"), x, sizes->dropout);
    for (int i = 0; i < sizes->num_layers && !failed(&x->graph->error); i++) {
        double depth = (double)i / (double)max_i64(1, sizes->num_layers - 1);
        x = site_time_block(child_at(child(scope, "layers"), i), sizes, x,
                            sizes->stochastic_depth_prob * depth);
    }
    x = transformer_norm(child(scope, "ln"), sizes, k_transpose(x, 1, 2));
    Shape each_site = SHAPE(forecast.horizon, forecast.parts.count, forecast.targets);
    x = nn_linear(child(scope, "head"), k_flatten(x, 2, 3),
                  (Linear){shape_count(each_site), .is_head = true});
    return forecast_end(&forecast, k_transpose(k_unflatten(x, 2, each_site), 1, 2));
}

const LayerType spatiotemporal_transformer_model = {
    COMPONENT("spatiotemporal_transformer", Spatiotemporal, fields,
              "forecasts sites that bear on each other, by site_time_attention blocks",
              .check = transformer_check),
    .forward = forward,
};
