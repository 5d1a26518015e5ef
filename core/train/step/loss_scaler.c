// Lowers the scale after an overflow, and raises it after many steps without one.
#include "core/train/step/loss_scaler.h"

LossScaler *loss_scaler_new(Store *state, const ScalerSettings *settings) {
    LossScaler scaler = {
        settings,
        store_add(state,
                  (Variable){"loss_scaler.scale", .init = init_constant(settings->init_scale)}),
        store_add(state, (Variable){"loss_scaler.good_steps"}),
    };
    return arena_copy(state->arena, &scaler, sizeof scaler);
}

Tensor loss_scaler_update(const LossScaler *scaler, Tensor loss, Tensor norm, Tensor applied) {
    const ScalerSettings *settings = scaler->settings;
    Graph *graph = loss->graph;
    Tensor zero = k_scalar(graph, 0), one = k_scalar(graph, 1),
           scale = k_read(graph, scaler->scale);
    Tensor backs_off =
        k_where(k_is_finite(norm), zero, k_mul(k_is_finite(loss), k_less(one, scale)));
    Tensor good_steps = k_where(applied, k_add(k_read(graph, scaler->good_steps), one), zero);
    Tensor grows = k_less_equal(k_scalar(graph, (double)settings->growth_interval), good_steps);
    Tensor higher = k_mul_scalar(scale, settings->growth_factor);
    Tensor lower = k_maximum(k_mul_scalar(scale, settings->backoff_factor), one);
    k_write(scaler->scale,
            k_where(backs_off, lower, k_where(k_mul(grows, k_is_finite(higher)), higher, scale)));
    k_write(scaler->good_steps, k_where(grows, zero, good_steps));
    return backs_off;
}
