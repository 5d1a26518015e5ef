// The list of built-in metrics.
#include "core/metrics/metric.h"

// clang-format off
#define METRICS(X) \
    X(accuracy) X(precision) X(recall) X(f1) X(auroc) X(confusion_matrix) X(iou) X(code_usage) \
    X(code_perplexity) X(mse) X(rmse) X(mae) X(coverage) X(interval_width) X(expression) X(psnr) \
    X(ssim) X(ms_ssim) X(perplexity) X(bits_per_byte)
// clang-format on

#define DECLARE(name) extern const MetricType name##_metric;
#define ADDRESS(name) &name##_metric,

METRICS(DECLARE)

const void *const builtin_metrics[] = {METRICS(ADDRESS) NULL};
