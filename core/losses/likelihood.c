// The negative log-likelihoods of the Gaussian and of Student's t. The model gives a location, the
// logarithm of a scale, and for the latter what sets the degrees of freedom.
#include "core/losses/distribution.h"

typedef struct {
    double coverage, eps;
    double df; // of Student's t; 0 if the model gives it
    bool full;
} Likelihood;

enum { LOCATION, LOG_SCALE, TAILS };

#define SHARED_FIELDS(usual_eps)                                                          \
    FIELD_FLOAT(Likelihood, coverage, 0.9, "the probability between `lower` and `upper`", \
                .min = 0.01, .max = 0.9999),                                              \
        FIELD_FLOAT(Likelihood, eps, usual_eps, "added to the square of the scale", .above = 0)

static Tensor squared_scale(const Likelihood *loss, const Tensor *parts) {
    return k_add_scalar(k_exp(k_mul_scalar(parts[LOG_SCALE], 2)), loss->eps);
}

static Interval around(const Likelihood *loss, const Tensor *parts, Tensor scales) {
    Tensor reach = k_mul(k_sqrt(squared_scale(loss, parts)), scales), middle = parts[LOCATION];
    return (Interval){middle, k_sub(middle, reach), k_add(middle, reach)};
}

// Of Student's t, which for infinite `df` is the Gaussian.
static double density(double t, double df) {
    if (df > 1e7) return exp(-t * t / 2) / sqrt(2 * M_PI);
    return exp(lgamma((df + 1) / 2) - lgamma(df / 2) - (df + 1) / 2 * log1p(t * t / df)) /
           sqrt(df * M_PI);
}

// The t for which [-t, t] has that probability. The density falls, so Newton's method climbs to it
// from 0, and Simpson's rule adds the mass that each step passes.
static double half_width(double probability, double df) {
    enum { PANELS = 32 };
    double t = 0, missing = probability / 2;
    for (int round = 0; round < 200 && fabs(missing) > 1e-12; round++) {
        double panel = missing / density(t, df) / PANELS;
        for (int i = 0; i < PANELS; i++, t += panel)
            missing -= panel / 6 *
                       (density(t, df) + 4 * density(t + panel / 2, df) + density(t + panel, df));
    }
    return t;
}

static const Field gaussian_fields[] = {
    SHARED_FIELDS(1e-6),
    FIELD_BOOL(Likelihood, full, false, "whether to add the constant, log(2 pi) / 2"),
    {0},
};

static OutputParts gaussian_parts(const void *self) {
    return (OutputParts){2, 1};
}

static Tensor gaussian(const void *self, const Tensor *parts, Tensor target) {
    const Likelihood *loss = self;
    Tensor variance = squared_scale(loss, parts);
    Tensor twice =
        k_add(k_log(variance), k_div(k_square(k_sub(target, parts[LOCATION])), variance));
    return k_mul_scalar(k_add_scalar(twice, loss->full ? log(2 * M_PI) : 0), 0.5);
}

static Interval gaussian_interval(const void *self, const Tensor *parts) {
    const Likelihood *loss = self;
    return around(loss, parts, k_scalar(parts[0]->graph, half_width(loss->coverage, INFINITY)));
}

const DistributionType gaussian_nll_loss = {
    {COMPONENT("gaussian_nll", Likelihood, gaussian_fields,
               "fits a Gaussian: the model gives a mean and a log deviation for each target",
               .torch_name = "torch.nn.GaussianNLLLoss"),
     DISTRIBUTION_LOSS},
    gaussian_parts,
    gaussian,
    gaussian_interval,
};

// Its gradient is bounded however many scales an error spans, so `eps` can leave room for a series
// that is tiny beside the others.
static const Field student_fields[] = {
    SHARED_FIELDS(1e-12),
    FIELD_FLOAT(Likelihood, df, auto,
                "the degrees of freedom; auto is 2 + softplus of a third output", .min = 1,
                .max = 1000),
    {0},
};

static OutputParts student_parts(const void *self) {
    return (OutputParts){((const Likelihood *)self)->df ? 2 : 3, 1};
}

static Tensor degrees_of_freedom(const Likelihood *loss, const Tensor *parts) {
    return loss->df ? k_scalar(parts[0]->graph, loss->df)
                    : k_add_scalar(k_softplus(parts[TAILS]), 2);
}

// log(gamma(x + 1/2) / gamma(x)), within 1e-7 for x >= 1/2: Stirling's series at x + 3, brought
// back by gamma(x + 1) = x gamma(x).
static Tensor log_gamma_ratio(Tensor x) {
    static const double series[] = {17.0 / 14336, -1.0 / 640, 1.0 / 192, -1.0 / 8};
    Graph *graph = x->graph;
    Tensor far = k_add_scalar(x, 3), squared_ratio = far, sum = k_scalar(graph, 0);
    for (int i = 0; i < COUNT_OF(series); i++)
        sum = k_add_scalar(k_div(sum, k_square(far)), series[i]);
    for (int k = 0; k < 3; k++)
        squared_ratio =
            k_mul(squared_ratio, k_square(k_div(k_add_scalar(x, k), k_add_scalar(x, k + 0.5))));
    return k_add(k_mul_scalar(k_log(squared_ratio), 0.5), k_div(sum, far));
}

static Tensor student(const void *self, const Tensor *parts, Tensor target) {
    Tensor df = degrees_of_freedom(self, parts), spread = k_mul(df, squared_scale(self, parts));
    Tensor tail = k_log(k_add_scalar(k_div(k_square(k_sub(target, parts[LOCATION])), spread), 1));
    Tensor twice = k_add(k_log(k_mul_scalar(spread, M_PI)), k_mul(k_add_scalar(df, 1), tail));
    return k_sub(k_mul_scalar(twice, 0.5), log_gamma_ratio(k_mul_scalar(df, 0.5)));
}

// half_width in the graph, for df >= 2. Its logarithm is smooth in u = 4 / df - 1, so a Chebyshev
// series in that is as exact as float32.
static Tensor half_widths(double probability, Tensor df) {
    enum { TERMS = 12 };
    double coefficients[TERMS] = {0};
    for (int node = 0; node < TERMS; node++) {
        double angle = M_PI * (node + 0.5) / TERMS;
        double value = log(half_width(probability, 4 / (cos(angle) + 1)));
        for (int k = 0; k < TERMS; k++)
            coefficients[k] += value * cos(k * angle) * (k ? 2 : 1) / TERMS;
    }
    Tensor u = k_add_scalar(k_div(k_scalar(df->graph, 4), df), -1);
    Tensor sum = k_scalar(df->graph, 0), before = sum;
    for (int k = TERMS - 1; k >= 0; k--) { // Clenshaw's recurrence
        Tensor next = k_sub(k_mul(k ? k_add(u, u) : u, sum), before);
        before = sum;
        sum = k_add_scalar(next, coefficients[k]);
    }
    return k_exp(sum);
}

static Interval student_interval(const void *self, const Tensor *parts) {
    const Likelihood *loss = self;
    return around(loss, parts,
                  loss->df ? k_scalar(parts[0]->graph, half_width(loss->coverage, loss->df))
                           : half_widths(loss->coverage, degrees_of_freedom(loss, parts)));
}

const DistributionType student_t_nll_loss = {
    {COMPONENT("student_t_nll", Likelihood, student_fields,
               "fits Student's t, whose heavy tails bear outliers: the model gives a location, a "
               "log scale and the degrees of freedom"),
     DISTRIBUTION_LOSS},
    student_parts,
    student,
    student_interval,
};
