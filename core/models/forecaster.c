// Sizes a forecast, and moves it between the windows' units and the normalised ones.
#include "core/models/forecaster.h"

const Field forecaster_fields[] = {
    FIELD_INT(Forecaster, horizon, auto, "steps to forecast; auto is what the data needs", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_INT(Forecaster, num_targets, auto,
              "the first columns, which are forecast; auto is what the data needs", .min = 1,
              .max = NN_MAX_SIZE),
    FIELD_CHOICE(Forecaster, window_norm, "standardize",
                 "what is taken from each column of a window, and given back to its forecast: the "
                 "mean and the deviation, the mean, or the last value",
                 WORDS("standardize", "mean", "last", "none")),
    {0},
};

static bool settle_sizes(Scope scope, const Forecaster *fields, Tensor x, Forecast *forecast) {
    Graph *graph = x->graph;
    Shape needed = scope.build->output_shape;
    if (needed.rank == x->shape.rank - 1) {
        forecast->horizon = needed.dims[0];
        forecast->targets = needed.dims[needed.rank - 1] / forecast->parts.count;
    }
    if (fields->horizon) forecast->horizon = fields->horizon;
    if (fields->num_targets) forecast->targets = fields->num_targets;
    if (!forecast->horizon || !forecast->targets) {
        graph_fail(graph, "needs horizon and num_targets, which the data does not tell");
        return error_hint(&graph->error,
                          "they come from the targets of a regression, [horizon, "
                          "%scolumns] a sample",
                          x->shape.rank == 4 ? "sites, " : "");
    }
    if (forecast->targets <= k_dim(x, -1)) return true;
    graph_fail(graph, "is to forecast %lld columns, but its input %s has only %lld",
               (long long)forecast->targets, shape_text(x->shape).text, (long long)k_dim(x, -1));
    return error_hint(&graph->error, "the input's first columns must be the targets' own past");
}

bool forecast_begin(Scope scope, const Forecaster *fields, Tensor x, Forecast *forecast) {
    OutputParts parts = scope.build->output_parts;
    *forecast = (Forecast){.parts = parts.count ? parts : (OutputParts){1, 1}, .x = x};
    if (!nn_require_rank(x, 3, 4, "[batch, time, columns] or [batch, time, sites, columns]") ||
        !settle_sizes(scope, fields, x, forecast))
        return false;
    nn_note_time_mixing(scope);
    if (fields->window_norm == WINDOW_NONE) return true;
    // Measured from the last value, a constant window is exactly 0, with no rounding to magnify.
    forecast->center = k_slice(x, 1, -1, 1);
    forecast->x = k_sub(x, forecast->center);
    if (fields->window_norm == WINDOW_LAST) return true;
    Tensor mean = k_mean(forecast->x, AXES(1));
    forecast->center = k_add(forecast->center, mean);
    forecast->x = k_sub(forecast->x, mean);
    if (fields->window_norm != WINDOW_STANDARDIZE) return true;
    // All series are standardised together, so a small one's variance is far below 1, and the floor
    // is just above float32's rounding. A constant window, as between rare sales, tells nothing of
    // the spread, and must leave room for a change.
    Tensor variance = k_mean(k_square(forecast->x), AXES(1));
    Tensor is_constant = k_equal(variance, k_scalar(x->graph, 0));
    forecast->spread =
        k_sqrt(k_where(is_constant, k_scalar(x->graph, 1e-5), k_add_scalar(variance, 1e-12)));
    forecast->x = k_div(forecast->x, forecast->spread);
    return true;
}

// A statistic of the windows, shaped to broadcast over the parts of a forecast.
static Tensor of_targets(const Forecast *forecast, Tensor statistic) {
    return k_unsqueeze(k_slice(statistic, -1, 0, forecast->targets), statistic->shape.rank - 1);
}

Tensor forecast_end(const Forecast *forecast, Tensor y) {
    if (!forecast->center) return k_flatten(y, -2, -1);
    int count = forecast->parts.count, locations = forecast->parts.locations, pieces = 1;
    Tensor spread = forecast->spread ? of_targets(forecast, forecast->spread) : NULL;
    Tensor restored[3] = {count == locations ? y : k_slice(y, -2, 0, locations)};
    if (spread) restored[0] = k_mul(restored[0], spread);
    restored[0] = k_add(restored[0], of_targets(forecast, forecast->center));
    if (count > locations) {
        Tensor log_scale = k_slice(y, -2, locations, 1);
        restored[pieces++] = spread ? k_add(log_scale, k_log(spread)) : log_scale;
    }
    if (count > locations + 1)
        restored[pieces++] = k_slice(y, -2, locations + 1, count - locations - 1);
    return k_flatten(k_concat(restored, pieces, -2), -2, -1);
}

Tensor forecast_columns(const Forecast *forecast) {
    return k_transpose(k_flatten(forecast->x, 2, -1), 1, 2);
}

Tensor forecast_end_columns(Scope scope, const Forecast *forecast, Tensor y) {
    int64_t columns = k_dim(forecast->x, -1), targets = forecast->targets;
    y = k_unflatten(y, 2, SHAPE(forecast->parts.count, forecast->horizon));
    y = k_permute(k_unflatten(y, 1, SHAPE(-1, columns)), AXES(0, 4, 1, 3, 2));
    if (forecast->x->shape.rank == 3) y = k_squeeze(y, 2);
    if (columns > targets) {
        Linear mix = {targets, .no_bias = true, .weight_init = init_constant(0), .is_head = true};
        y = k_add(
            k_slice(y, -1, 0, targets),
            nn_linear(child(scope, "covariates"), k_slice(y, -1, targets, columns - targets), mix));
    }
    return forecast_end(forecast, y);
}
