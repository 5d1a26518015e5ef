// Losses of a policy that learns from its own rollouts.
#include "core/losses/loss.h"

static void read_by_default(LossTerm *term, const char *pred_key, const char *target_key) {
    if (str_equal(term->pred_key, "pred")) term->pred_key = pred_key;
    if (str_equal(term->target_key, "target")) term->target_key = target_key;
}

typedef struct {
    double clip_range, clip_range_high;
} ClippedPolicy;

static const Field fields[] = {
    FIELD_FLOAT(ClippedPolicy, clip_range, 0.2, "how far from 1 the ratio is rewarded", .above = 0),
    FIELD_FLOAT(ClippedPolicy, clip_range_high, auto, "the same above 1; auto is clip_range",
                .above = 0),
    {0},
};

static void describe_clipped(const void *self, LossTerm *term) {
    read_by_default(term, "pred/log_ratio", "rollout/advantage");
}

// Schulman et al. (2017)
static Tensor clipped_policy(const void *self, Tensor log_ratio, Tensor advantage) {
    const ClippedPolicy *loss = self;
    double above = loss->clip_range_high ? loss->clip_range_high : loss->clip_range;
    Tensor ratio = k_exp(log_ratio);
    Tensor clipped = k_clamp(ratio, 1 - loss->clip_range, 1 + above);
    return k_neg(k_minimum(k_mul(ratio, advantage), k_mul(clipped, advantage)));
}

const LossType clipped_policy_loss = {
    COMPONENT("clipped_policy", ClippedPolicy, fields,
              "PPO's surrogate, of pred/log_ratio and rollout/advantage"),
    .per_element = clipped_policy,
    .describe = describe_clipped,
};

static void describe_kl(const void *self, LossTerm *term) {
    read_by_default(term, "pred/log_prob", "rollout/reference_log_prob");
}

// Never negative, and unbiased for draws from the policy.
static Tensor kl_estimate(const void *self, Tensor log_prob, Tensor reference) {
    Tensor gap = k_sub(reference, log_prob);
    return k_sub(k_add_scalar(k_exp(gap), -1), gap);
}

const LossType kl_estimate_loss = {
    COMPONENT_WITHOUT_FIELDS("kl_estimate",
                             "exp(d) - 1 - d, for d = rollout/reference_log_prob - pred/log_prob"),
    .per_element = kl_estimate,
    .describe = describe_kl,
};
