// Dynamic loss scaling, as torch.amp.GradScaler has it: float16 would lose small gradients, so the
// loss is multiplied by as much as overflows nothing. It is graph code, and never needs the host.
#pragma once

#include "core/graph/ops.h"
#include "core/train/settings/settings.h"

typedef struct {
    const ScalerSettings *settings;
    Variable *scale, *good_steps; // since the scale last changed
} LossScaler;

// Its variables go into `state`, which is saved.
LossScaler *loss_scaler_new(Store *state, const ScalerSettings *settings);
// In a commit graph: moves the scale. Returns 1 if it is the scale that kept the step from being
// `applied`, and 0 if the step was applied or no scale could have helped.
Tensor loss_scaler_update(const LossScaler *scaler, Tensor loss, Tensor norm, Tensor applied);
