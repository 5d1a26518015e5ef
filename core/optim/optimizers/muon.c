// Muon (Jordan et al. 2024): a matrix moves by its momentum, made nearly orthogonal. Embeddings,
// the head, biases and norms are left to another optimizer.
#include "core/optim/optimizer.h"

typedef struct {
    double momentum, eps;
    bool nesterov;
    FloatList ns_coefficients;
    int ns_steps;
    enum { ORIGINAL, MATCH_RMS_ADAMW } adjust_lr_fn;
    const Instance *rest;
} Muon;

static const Field fields[] = {
    FIELD_FLOAT(Muon, momentum, 0.95, "the decay of the gradient's mean", .min = 0, .below = 1),
    FIELD_BOOL(Muon, nesterov, true, "whether to look ahead along the momentum"),
    FIELD_FLOATS(Muon, ns_coefficients, "[3.4445, -4.775, 2.0315]",
                 "of the Newton-Schulz polynomial", .length = 3),
    FIELD_INT(Muon, ns_steps, 5, "times that it is applied", .min = 1, .max = 99),
    FIELD_FLOAT(Muon, eps, 1e-7, "the least norm that an update is divided by", .above = 0),
    FIELD_CHOICE(Muon, adjust_lr_fn, "original",
                 "how the rate follows a matrix's shape; the second suits AdamW's rates",
                 WORDS("original", "match_rms_adamw")),
    FIELD_COMPONENT(Muon, rest, &optimizer_kind, "adamw",
                    "for all but the hidden matrices; a rate of its own follows the same schedule"),
    {0},
};

// x: [rows, columns], with no more rows than columns.
static Tensor orthogonalise(const Muon *muon, Tensor x) {
    const double *c = muon->ns_coefficients.items;
    x = k_div(x, k_maximum(k_sqrt(k_sum_all(k_square(x))), k_scalar(x->graph, muon->eps)));
    for (int i = 0; i < muon->ns_steps; i++) {
        Tensor gram = k_matmul(x, k_transpose(x, 0, 1), NULL);
        Tensor mix =
            k_add(k_mul_scalar(gram, c[1]), k_mul_scalar(k_matmul(gram, gram, NULL), c[2]));
        x = k_add(k_mul_scalar(x, c[0]), k_matmul(mix, x, NULL));
    }
    return x;
}

static Tensor update(const void *self, const ParameterStep *step) {
    const Muon *muon = self;
    Tensor direction = optimizer_average(step, "momentum_buffer", muon->momentum, step->gradient);
    if (muon->nesterov)
        direction = k_add(k_mul_scalar(direction, muon->momentum),
                          k_mul_scalar(step->gradient, 1 - muon->momentum));
    Tensor matrix = k_flatten(direction, 1, -1);
    double rows = (double)k_dim(matrix, 0), columns = (double)k_dim(matrix, 1);
    matrix = rows > columns ? k_transpose(orthogonalise(muon, k_transpose(matrix, 0, 1)), 0, 1)
                            : orthogonalise(muon, matrix);
    double widening = step->parameter->inputs_first ? columns / rows : rows / columns;
    double scale =
        muon->adjust_lr_fn == ORIGINAL ? sqrt(fmax(1, widening)) : 0.2 * sqrt(fmax(rows, columns));
    Tensor kept = k_mul(step->value, k_add_scalar(k_mul_scalar(step->lr, -step->weight_decay), 1));
    return k_sub(kept, k_mul(k_reshape(matrix, kept->shape), k_mul_scalar(step->lr, scale)));
}

static const Instance *delegate(const void *self, const Variable *parameter) {
    return parameter->is_hidden_matrix || parameter->is_filter ? NULL : ((const Muon *)self)->rest;
}

static bool check(const Instance *instance, Error *error) {
    return optimizer_maximizes(instance) ==
               optimizer_maximizes(((const Muon *)instance->self)->rest) ||
           instance_fail(instance, "maximize", error,
                         "differs from rest.maximize, so the two would work against each other");
}

const OptimizerType muon_optimizer = {
    COMPONENT("muon", Muon, fields,
              "orthogonal updates for the hidden matrices, and AdamW for the rest",
              .torch_name = "torch.optim.Muon", .check = check),
    .lr = 1e-3,
    .weight_decay = 0.1,
    .update = update,
    .delegate = delegate,
};
