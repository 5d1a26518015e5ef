// Schedules of noise, and the steps between their levels.
#include "core/infer/noise.h"

#include <math.h>

// Linear betas are those of Ho et al. (2020), scaled for other counts than 1,000. The cosine is
// that of Nichol and Dhariwal (2021).
static double beta_at(NoiseSchedule schedule, double count, int t) {
    if (schedule == NOISE_LINEAR) return (1e-4 + (0.02 - 1e-4) * t / (count - 1)) * 1000 / count;
    return 1 - pow(cos(((t + 1) / count + 0.008) / 1.008 * M_PI_2) /
                       cos((t / count + 0.008) / 1.008 * M_PI_2),
                   2);
}

const NoiseLevel *noise_levels(Arena *arena, NoiseSchedule schedule, int count) {
    NoiseLevel *levels = NEW_ARRAY(arena, NoiseLevel, count + 1) + 1;
    levels[-1] = (NoiseLevel){1, 0};
    for (int t = 0; t < count; t++) {
        double alpha = levels[t - 1].alpha * sqrt(1 - fmin(beta_at(schedule, count, t), 0.999));
        double share = (t + 1.0) / count;
        levels[t] = schedule == NOISE_FLOW ? (NoiseLevel){1 - share, share}
                                           : (NoiseLevel){alpha, sqrt(1 - alpha * alpha)};
    }
    return levels;
}

Descent noise_descent(NoiseLevel now, NoiseLevel next, bool adds_noise) {
    // The share of the next level's noise that is this level's.
    double kept = adds_noise ? now.alpha * next.sigma / (next.alpha * now.sigma) : 1;
    double to_x = kept * next.sigma / now.sigma;
    return (Descent){next.alpha - to_x * now.alpha, to_x, next.sigma * sqrt(1 - kept * kept)};
}
