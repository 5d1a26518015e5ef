// Structural similarity (Wang et al., 2003 and 2004) as torchmetrics has it, for losses and
// metrics.
#pragma once

#include "core/losses/loss.h"

typedef struct {
    double data_range; // 0: the images are read with container_get_pixels
    bool gaussian_kernel;
    double sigma;
    int kernel_size;
    double k1, k2;
} Ssim;

typedef struct {
    Ssim ssim;
    FloatList betas;
} MultiScaleSsim;

#define DATA_RANGE_HELP "from black to white; auto takes the dataset's images back to 0 to 1"

extern const Field ssim_fields[], ms_ssim_fields[];
// The `.check` of both.
bool ssim_check(const Instance *instance, Error *error);

// pred, target: float32 [N, C, H, W] -> the similarity around each pixel, in the same shape.
Tensor ssim_map(const Ssim *ssim, Tensor pred, Tensor target);
// -> [N]
Tensor ms_ssim_of_images(const MultiScaleSsim *ms_ssim, Tensor pred, Tensor target);
