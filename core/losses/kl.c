// Kullback-Leibler divergences: between given distributions, and of a VAE's latent from its prior.
#include "core/losses/loss.h"

typedef struct {
    bool log_target;
} KlDiv;

static const Field fields[] = {
    FIELD_BOOL(KlDiv, log_target, false, "whether the target holds logarithms too"),
    {0},
};

static Tensor kl_div(const void *self, Tensor log_p, Tensor target) {
    const KlDiv *loss = self;
    if (loss->log_target) return k_mul(k_exp(target), k_sub(target, log_p));
    Graph *graph = target->graph; // 0 log 0 is 0
    Tensor safe = k_where(k_equal(target, k_scalar(graph, 0)), k_scalar(graph, 1), target);
    return k_mul(target, k_sub(k_log(safe), log_p));
}

static void describe(const void *self, LossTerm *term) {
    term->takes_logs = !((const KlDiv *)self)->log_target;
    term->is_divergence = true;
}

const LossType kl_div_loss = {
    COMPONENT("kl_div", KlDiv, fields, "target * (log(target) - pred), for log-probabilities",
              .torch_name = "torch.nn.KLDivLoss"),
    .per_element = kl_div,
    .describe = describe,
};

static bool check_gaussian(const Instance *instance, Error *error) {
    if (!instance_has(instance, "target_key")) return true;
    instance_fail(instance, "target_key", error, "this loss has no target");
    return error_hint(error, "it reads PRED_KEY/mean and PRED_KEY/log_var");
}

// The second tensor takes the target's place.
static void add_gaussian(Arena *arena, LossTerm term, LossTermList *terms) {
    term.target_key = str_format(arena, "%s/log_var", term.pred_key);
    term.pred_key = str_format(arena, "%s/mean", term.pred_key);
    PUSH(arena, terms, term);
}

static Tensor gaussian_kl(const LossTerm *term, Tensor mean, Tensor log_var, Tensor mask) {
    log_var = match_target(log_var, mean->shape, mean);
    Tensor twice = k_sub(k_add(k_square(mean), k_exp(log_var)), k_add_scalar(log_var, 1));
    Tensor samples = k_sum(k_reshape(twice, SHAPE(k_dim(mean, 0), -1)), AXES(1));
    return loss_total(k_mul_scalar(k_squeeze(samples, 1), 0.5), mask);
}

const LossType gaussian_kl_loss = {
    COMPONENT_WITHOUT_FIELDS("gaussian_kl",
                             "a sample's nats from N(pred/mean, exp(pred/log_var)) to N(0, 1)",
                             .check = check_gaussian),
    .sum = gaussian_kl,
    .add_terms = add_gaussian,
};
