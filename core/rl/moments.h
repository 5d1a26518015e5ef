// A mean and a variance that take in values one at a time (Welford 1962).
#pragma once

typedef struct {
    double count, mean, variance;
} RunningMoments;

static inline void running_moments_add(RunningMoments *moments, double x) {
    double before = x - moments->mean;
    moments->count++;
    moments->mean += before / moments->count;
    moments->variance += (before * (x - moments->mean) - moments->variance) / moments->count;
}
