// Fits a line, and weighs its change against the scatter around it.
#include "core/callbacks/slope.h"

#include <math.h>

static bool has_exploded(const Reading *readings, int count) {
    double first = 0; // the largest size in the first half
    for (int i = 0; i < (count + 1) / 2; i++)
        first = fmax(first, fabs(readings[i].value));
    return readings[count - 1].value > 10 * first;
}

// Mann and Kendall's statistic, in standard deviations: positive if later values tend to be higher.
static double rise_in_rank(const Reading *readings, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        for (int j = i + 1; j < count; j++)
            sum +=
                (readings[j].value > readings[i].value) - (readings[j].value < readings[i].value);
    return sum / sqrt(count * (count - 1.0) * (2.0 * count + 5) / 18);
}

Trend trend_of(const Reading *readings, int count, bool higher_is_better, double tolerance) {
    const Reading *end = readings + count;
    Reading mean = {0};
    double size = 0, spread = 0, covariance = 0, residuals = 0;
    for (const Reading *own = readings; own < end; own++) {
        mean.step += own->step / count;
        mean.value += own->value / count;
        size += fabs(own->value) / count;
    }
    if (!isfinite(size)) return (Trend){NAN, TREND_DIVERGING};
    for (const Reading *own = readings; own < end; own++) {
        spread += pow(own->step - mean.step, 2);
        covariance += (own->step - mean.step) * (own->value - mean.value);
    }
    double slope = covariance / spread, span = end[-1].step - readings->step;
    for (const Reading *own = readings; own < end; own++)
        residuals += pow(own->value - mean.value - slope * (own->step - mean.step), 2);
    double scatter = sqrt(residuals / (count - 2));
    double gain = (higher_is_better ? slope : -slope) * span;
    if (fabs(gain) > fmax(tolerance * size, 2 * scatter / sqrt(spread) * span))
        return (Trend){slope, gain > 0 ? TREND_IMPROVING : TREND_DIVERGING};
    // A curve that falls steeply and flattens, or that explodes, lies far from any line, so that
    // its change never looks certain.
    if (gain > tolerance * size &&
        (higher_is_better ? 1 : -1) * rise_in_rank(readings, count) > 1.5)
        return (Trend){slope, TREND_IMPROVING};
    if (!higher_is_better && has_exploded(readings, count)) return (Trend){slope, TREND_DIVERGING};
    return (Trend){slope, scatter <= tolerance * size ? TREND_CONVERGED : TREND_STALLED};
}
