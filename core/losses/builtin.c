// The list of built-in losses.
#include "core/losses/distribution.h"

// clang-format off
#define LOSSES(X) \
    X(cross_entropy) X(bce_with_logits) X(mse) X(l1) X(huber) X(focal) X(sigmoid_focal) X(dice) \
    X(kl_div) X(gaussian_kl) X(clipped_policy) X(kl_estimate) X(mean) X(expression) X(ssim) \
    X(ms_ssim) X(image_gradient) X(perceptual) X(container) X(weighted) X(phased) \
    X(moving_weighted) X(masked)
// clang-format on

#define DECLARE(name) extern const LossType name##_loss;
#define ADDRESS(name) &name##_loss,

LOSSES(DECLARE)

extern const DistributionType gaussian_nll_loss, student_t_nll_loss, quantile_loss;

const void *const builtin_losses[] = {&gaussian_nll_loss, &student_t_nll_loss, &quantile_loss,
                                      LOSSES(ADDRESS) NULL};
