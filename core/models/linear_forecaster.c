// DLinear (Zeng et al. 2023): one linear map from each column's trend to its future, and another
// from the rest.
#include "core/models/forecaster.h"

typedef struct {
    Forecaster forecaster;
    int moving_average;
    bool individual;
} LinearForecaster;

static const Field fields[] = {
    FIELD_INT(LinearForecaster, moving_average, 25,
              "the steps whose mean is the trend; 1 leaves a single map, `trend`", .min = 1,
              .max = 1024),
    FIELD_BOOL(LinearForecaster, individual, false,
               "whether each column of each site has maps of its own"),
    FIELD_INCLUDE(LinearForecaster, forecaster, forecaster_fields),
    {0},
};

// x: [batch, columns, time] -> [batch, columns, size]
static Tensor map(const LinearForecaster *model, Scope scope, Tensor x, int64_t size) {
    if (!model->individual) return nn_linear(scope, x, (Linear){size, .is_head = true});
    OpenLayer layer = layer_begin(scope, "linear");
    int64_t columns = k_dim(x, 1), time = k_dim(x, 2);
    Init init = init_uniform(-1 / sqrt((double)time), 1 / sqrt((double)time));
    Tensor weight = nn_parameter(scope, "weight", SHAPE(columns, size, time), init);
    Tensor y = k_transpose(k_matmul(k_transpose(x, 0, 1), k_transpose(weight, 1, 2), NULL), 0, 1);
    return layer_end(layer, k_add(y, nn_parameter(scope, "bias", SHAPE(columns, size), init)));
}

static Tensor trend_of(Tensor x, int steps) {
    x = nn_pad_axis(k_unsqueeze(x, 2), 3, (steps - 1) / 2, steps / 2, PADDING_REPLICATE);
    return k_squeeze(k_avg_pool2d(x, (Pooling){{1, steps}, {1, 1}}), 2);
}

static Tensor forward(const void *self, Scope scope, Tensor x) {
    const LinearForecaster *model = self;
    Forecast forecast;
    if (!forecast_begin(scope, &model->forecaster, x, &forecast)) return x;
    x = forecast_columns(&forecast);
    int64_t size = forecast.parts.count * forecast.horizon;
    Tensor trend = model->moving_average > 1 ? trend_of(x, model->moving_average) : x;
    Tensor y = map(model, child(scope, "trend"), trend, size);
    if (trend != x) y = k_add(y, map(model, child(scope, "seasonal"), k_sub(x, trend), size));
    return forecast_end_columns(scope, &forecast, y);
}

const LayerType linear_forecaster_model = {
    COMPONENT("linear_forecaster", LinearForecaster, fields,
              "forecasts each column of a window by linear maps of its own past"),
    .forward = forward,
};
