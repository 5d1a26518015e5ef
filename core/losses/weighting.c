// Learned uncertainty (Kendall et al. 2018) and MGDA (Sener and Koltun 2018).
#include "core/losses/weighting.h"

const Kind weighting_kind = {"loss_weighting", "weighs the terms of a loss without tuning"};

static const WeightingType uncertainty = {
    COMPONENT_WITHOUT_FIELDS(
        "uncertainty", "learns a log variance s for each term, which counts as exp(-s) * loss + s"),
    WEIGH_BY_UNCERTAINTY,
};

typedef struct {
    enum { BY_NOTHING = 0, BY_NORM = 1, BY_LOSS = 2 } normalize; // the fourth is both
} Mgda;

static const Field mgda_fields[] = {
    FIELD_CHOICE(Mgda, normalize, "none",
                 "divide each gradient by its norm, its loss or both while the weights are found",
                 WORDS("none", "l2", "loss", "loss+")),
    {0},
};

static const WeightingType mgda = {
    COMPONENT("mgda", Mgda, mgda_fields,
              "moves the shared parameters in a direction that lowers every term"),
    WEIGH_BY_GRADIENTS,
};

const void *const builtin_weightings[] = {&mgda, &uncertainty, NULL};

typedef struct {
    int count;
    double gram[MOST_WEIGHED_TERMS][MOST_WEIGHED_TERMS];
    double *shares;
} Hull;

// Pairwise Frank-Wolfe: moves a share from the steepest term that has one to the flattest, as far
// as is best. Returns whether that gained anything.
static bool improve(Hull *hull) {
    double slopes[MOST_WEIGHED_TERMS] = {0};
    int from = -1, to = -1;
    for (int i = 0; i < hull->count; i++) {
        if (hull->gram[i][i] == 0) continue;
        for (int j = 0; j < hull->count; j++)
            slopes[i] += hull->gram[i][j] * hull->shares[j];
        if (hull->shares[i] > 0 && (from < 0 || slopes[i] > slopes[from])) from = i;
        if (to < 0 || slopes[i] < slopes[to]) to = i;
    }
    if (from < 0 || slopes[from] <= slopes[to]) return false;
    double curvature = hull->gram[from][from] + hull->gram[to][to] - 2 * hull->gram[from][to];
    double moved = fmin(hull->shares[from], (slopes[from] - slopes[to]) / fmax(curvature, 0));
    hull->shares[from] -= moved;
    hull->shares[to] += moved;
    return moved > 1e-10 || hull->shares[from] == 0;
}

void weighting_solve(const Instance *weighting, int count, const double *gram, const double *losses,
                     double *shares) {
    enum { MOST_ROUNDS = 10000 };
    int normalize = ((const Mgda *)weighting->self)->normalize, live = 0;
    double scales[MOST_WEIGHED_TERMS];
    for (int i = 0; i < count; i++) {
        double norm = sqrt(gram[i * count + i]);
        double size =
            (normalize & BY_NORM ? norm : 1) * (normalize & BY_LOSS ? fabs(losses[i]) : 1);
        scales[i] = isfinite(norm) && norm > 0 && size > 0 ? 1 / size : 0;
        live += scales[i] > 0;
    }
    Hull hull = {count, .shares = shares};
    for (int i = 0; i < count; i++) {
        shares[i] = !live ? 1.0 / count : scales[i] > 0 ? 1.0 / live : 0;
        for (int j = 0; j < count; j++)
            hull.gram[i][j] =
                scales[i] * scales[j] > 0 ? gram[i * count + j] * scales[i] * scales[j] : 0;
    }
    for (int round = 0; round < MOST_ROUNDS && improve(&hull);)
        round++;
}
