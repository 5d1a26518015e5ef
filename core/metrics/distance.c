// How far the prediction lies from the target: MSE, RMSE and MAE, and for images PSNR and SSIM.
#include "core/losses/ssim.h"
#include "core/metrics/metric.h"

// Both tensors as float32, in one shape.
static MetricInput as_numbers(MetricInput input) {
    input.pred = k_float(input.pred);
    input.target = k_float(match_target(input.target, input.pred->shape, input.pred));
    return input;
}

// In a table's own units, which most of what is post-processed has already.
static Tensor error_of(MetricInput input) {
    input = as_numbers(input);
    if (!str_equal(input.target_key, "target")) return k_sub(input.pred, input.target);
    return k_sub(container_in_data_units(input.container, input.pred_key, input.pred),
                 container_in_data_units(input.container, input.target_key, input.target));
}

static MetricInput as_images(MetricInput input, double data_range) {
    if (!data_range) {
        input.pred = container_get_pixels(input.container, input.pred_key);
        input.target = container_get_pixels(input.container, input.target_key);
    }
    return as_numbers(input);
}

static Tally mean_of(Tensor items) {
    return (Tally){.sum = k_sum_all(items),
                   .count = k_scalar(items->graph, (double)shape_count(items->shape))};
}

static Tally mse(const void *self, MetricInput input) {
    return mean_of(k_square(error_of(input)));
}

const MetricType mse_metric = {
    COMPONENT_WITHOUT_FIELDS("mse", "the mean of (pred - target)^2",
                             .torch_name = "torchmetrics.MeanSquaredError"),
    .tally = mse,
};

static double root(const void *self, const MetricTotal *total) {
    return sqrt(total->sum / total->count);
}

const MetricType rmse_metric = {
    COMPONENT_WITHOUT_FIELDS("rmse", "the root of the whole split's mean of (pred - target)^2"),
    .tally = mse,
    .value = root,
};

static Tally mae(const void *self, MetricInput input) {
    return mean_of(k_abs(error_of(input)));
}

const MetricType mae_metric = {
    COMPONENT_WITHOUT_FIELDS("mae", "the mean of |pred - target|",
                             .torch_name = "torchmetrics.MeanAbsoluteError"),
    .tally = mae,
};

typedef struct {
    double data_range;
} Psnr;

static const Field psnr_fields[] = {
    FIELD_FLOAT(Psnr, data_range, auto, DATA_RANGE_HELP, .above = 0),
    {0},
};

static Tally psnr(const void *self, MetricInput input) {
    return mse(NULL, as_images(input, ((const Psnr *)self)->data_range));
}

static double decibels(const void *self, const MetricTotal *total) {
    const Psnr *metric = self;
    double range = metric->data_range ? metric->data_range : 1;
    return 10 * log10(range * range * total->count / total->sum);
}

const MetricType psnr_metric = {
    COMPONENT("psnr", Psnr, psnr_fields,
              "10 log10(data_range^2 / MSE), with the MSE of the whole split",
              .torch_name = "torchmetrics.image.PeakSignalNoiseRatio"),
    .higher_is_better = true,
    .tally = psnr,
    .value = decibels,
};

static Tally ssim(const void *self, MetricInput input) {
    input = as_images(input, ((const Ssim *)self)->data_range);
    return mean_of(ssim_map(self, input.pred, input.target));
}

const MetricType ssim_metric = {
    COMPONENT("ssim", Ssim, ssim_fields, "the structural similarity of two images",
              .torch_name = "torchmetrics.image.StructuralSimilarityIndexMeasure",
              .check = ssim_check),
    .higher_is_better = true,
    .tally = ssim,
};

static Tally ms_ssim(const void *self, MetricInput input) {
    input = as_images(input, ((const MultiScaleSsim *)self)->ssim.data_range);
    return mean_of(ms_ssim_of_images(self, input.pred, input.target));
}

const MetricType ms_ssim_metric = {
    COMPONENT("ms_ssim", MultiScaleSsim, ms_ssim_fields,
              "the structural similarity of two images over several scales",
              .torch_name = "torchmetrics.image.MultiScaleStructuralSimilarityIndexMeasure",
              .check = ssim_check),
    .higher_is_better = true,
    .tally = ms_ssim,
};
