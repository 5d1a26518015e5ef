// The list of built-in metrics.
#include "core/metrics/metric.h"

extern const MetricType accuracy_metric;

const void *const builtin_metrics[] = {&accuracy_metric, NULL};
