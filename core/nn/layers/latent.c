// The bottlenecks of autoencoders. Each adds its own term to the loss.
#include "core/nn/nn.h"

const Field gaussian_latent_fields[] = {
    FIELD_FLOAT(GaussianLatent, kl_weight, auto,
                "of the loss term kl, in nats a sample; auto is 2 over the input's elements",
                .min = 0, .unset = NAN),
    {0},
};

static void publish_features(Scope scope, const char *name, Tensor x) {
    const char *key = nn_claim(scope, name);
    Container *container = scope.build->container;
    Tensor earlier = container_find(container, key);
    x = k_flatten(x, 1, -1);
    container_set(container, key, earlier ? k_concat((Tensor[]){earlier, x}, 2, 1) : x);
}

// With `mse`, the usual weight makes the loss a multiple of the negative ELBO of a decoder whose
// errors have a variance of 1.
Tensor nn_gaussian_latent(Scope scope, Tensor x, GaussianLatent latent) {
    Build *build = scope.build;
    OpenLayer layer = layer_begin(scope, "gaussian_latent");
    if (!nn_require_rank(x, 2, 4, "[batch, features, ...]")) return layer_end(layer, x);
    int axis = nn_class_axis(x);
    if (k_dim(x, axis) % 2)
        graph_fail(x->graph,
                   "needs a mean and a log-variance for each number, but got %lld features",
                   (long long)k_dim(x, axis));
    Tensor halves[2];
    k_split(x, axis, 2, halves);
    if (build->container) {
        publish_features(scope, "mean", halves[0]);
        publish_features(scope, "log_var", halves[1]);
        double usual = 2 / (double)shape_count(build->input_shape);
        container_add_penalty(build->container,
                              (Penalty){"kl", "gaussian_kl", latent.kl_weight, usual});
    }
    build->has_prior = true;
    if (build->from_prior) return layer_end(layer, nn_normal(scope, halves[0]->shape));
    if (!build->training) return layer_end(layer, halves[0]);
    Tensor noise = k_mul(k_exp(k_mul_scalar(halves[1], 0.5)), nn_normal(scope, halves[0]->shape));
    return layer_end(layer, k_add(halves[0], noise));
}

static Tensor gaussian_latent(const void *self, Scope scope, Tensor x) {
    return nn_gaussian_latent(scope, x, *(const GaussianLatent *)self);
}

const LayerType gaussian_latent_layer = {
    COMPONENT("gaussian_latent", GaussianLatent, gaussian_latent_fields,
              "draws a VAE's latent; its input is the means, then the log-variances"),
    .forward = gaussian_latent,
};

const Field vector_quantizer_fields[] = {
    FIELD_INT(VectorQuantizer, num_codes, 512, "size of the codebook", .min = 2, .max = 1 << 16),
    FIELD_BOOL(VectorQuantizer, normalize, true,
               "whether inputs and codes have length 1, which keeps the codes in use"),
    FIELD_FLOAT(VectorQuantizer, commitment_weight, auto,
                "of the loss term that draws inputs to their codes; auto is 0.25", .min = 0,
                .unset = NAN),
    {0},
};

static Tensor unit_length(Tensor x) {
    return k_mul(x, k_rsqrt(k_add_scalar(k_sum(k_square(x), AXES(-1)), 1e-12)));
}

// The value of `rounded`, with the gradient of `x`.
static Tensor straight_through(Tensor x, Tensor rounded) {
    return k_add(x, k_stop_gradient(k_sub(rounded, x)));
}

Tensor nn_vector_quantizer(Scope scope, Tensor x, VectorQuantizer quantizer) {
    OpenLayer layer = layer_begin(scope, "vector_quantizer");
    if (!nn_require_rank(x, 2, 4, "[batch, features, ...]")) return layer_end(layer, x);
    bool is_image = x->shape.rank == 4;
    if (is_image) x = k_permute(x, AXES(0, 2, 3, 1));
    Tensor book = nn_parameter(scope, "codebook", SHAPE(quantizer.num_codes, k_dim(x, -1)),
                               init_normal(0, 1 / sqrt((double)k_dim(x, -1))));
    if (quantizer.normalize) {
        x = unit_length(x);
        book = unit_length(book);
    }
    // The nearest code has the largest x.c - c.c / 2.
    Tensor offsets = k_mul_scalar(k_squeeze(k_sum(k_square(book), AXES(1)), 1), -0.5);
    Tensor codes = k_argmax(k_linear(x, book, offsets), -1);
    Tensor nearest = k_gather(book, k_squeeze(codes, -1));
    nn_penalize(scope, "commitment", k_square(k_sub(x, k_stop_gradient(nearest))),
                quantizer.commitment_weight, 0.25);
    nn_penalize(scope, "codebook", k_square(k_sub(k_stop_gradient(x), nearest)), NAN, 1);
    if (scope.build->container) {
        Tensor all = k_squeeze(k_iota_like(book, 0), 1);
        Tensor hits =
            k_equal(k_float(k_reshape_axes(codes, 1, codes->shape.rank - 1, SHAPE(-1, 1))), all);
        container_set(scope.build->container, nn_claim(scope, "codes"), k_squeeze(codes, -1));
        publish_features(scope, "code_counts", k_squeeze(k_sum(hits, AXES(1)), 1));
    }
    x = straight_through(x, nearest);
    return layer_end(layer, is_image ? k_permute(x, AXES(0, 3, 1, 2)) : x);
}

static Tensor vector_quantizer(const void *self, Scope scope, Tensor x) {
    return nn_vector_quantizer(scope, x, *(const VectorQuantizer *)self);
}

const LayerType vector_quantizer_layer = {
    COMPONENT("vector_quantizer", VectorQuantizer, vector_quantizer_fields,
              "replaces the features at each position by the nearest of some learned codes"),
    .forward = vector_quantizer,
};

typedef struct {
    double rate_weight;
    int components;
} EntropyBottleneck;

static const Field entropy_fields[] = {
    FIELD_FLOAT(EntropyBottleneck, rate_weight, auto,
                "of the loss term rate, in bits per pixel of the input; auto is 0.1", .min = 0,
                .unset = NAN),
    FIELD_INT(EntropyBottleneck, components, 3, "logistic curves in each channel's distribution",
              .min = 1, .max = 16),
    {0},
};

// Of the interval of width 1 around each value, under its channel's mixture. Each curve is taken on
// its lower side, where a difference of two sigmoids keeps its digits.
static Tensor likelihood(Scope scope, Tensor values, int components, Shape per_channel) {
    Shape shape = per_channel;
    shape.dims[shape.rank++] = components;
    Tensor shares = k_softmax(nn_parameter(scope, "logits", shape, init_constant(0)), -1);
    Tensor means = nn_parameter(scope, "means", shape, init_uniform(-1, 1));
    Tensor slopes = k_exp(k_neg(nn_parameter(scope, "log_scales", shape, init_uniform(-1, 1))));
    Tensor distance = k_abs(k_sub(k_unsqueeze(values, values->shape.rank), means));
    Tensor upper = k_sigmoid(k_mul(k_neg(k_add_scalar(distance, -0.5)), slopes));
    Tensor lower = k_sigmoid(k_mul(k_neg(k_add_scalar(distance, 0.5)), slopes));
    return k_sum(k_mul(shares, k_sub(upper, lower)), AXES(-1));
}

// In training, the rate is that of values with uniform noise in place of rounding, which has a
// gradient (Ballé et al., 2017). A learned gain sets each channel's step.
static Tensor entropy_bottleneck(const void *self, Scope scope, Tensor x) {
    static const double first_gain = 4, least_likelihood = 1e-9;
    const EntropyBottleneck *model = self;
    if (!nn_require_rank(x, 2, 4, "[batch, features, ...]")) return x;
    int64_t channels = k_dim(x, nn_class_axis(x));
    Shape per_channel = x->shape.rank == 4 ? SHAPE(channels, 1, 1) : SHAPE(channels);
    Tensor gain =
        k_exp(nn_parameter(scope, "log_gain", per_channel, init_constant(log(first_gain))));
    x = k_mul(x, gain);
    Tensor rounded = k_floor(k_add_scalar(x, 0.5)), coded = rounded;
    if (scope.build->training) coded = k_add(x, k_add_scalar(nn_random_like(scope, x), -0.5));

    Tensor chances = likelihood(scope, coded, model->components, per_channel);
    Tensor nats = k_sum(k_log(k_add_scalar(chances, least_likelihood)), k_axes_from(chances, 1));
    Shape input = scope.build->input_shape;
    double pixels = (double)shape_count(input.rank == 3 ? shape_tail(input) : input);
    nn_penalize(scope, "rate", k_mul_scalar(nats, -M_LOG2E / pixels), model->rate_weight, 0.1);
    return k_div(scope.build->training ? straight_through(x, rounded) : rounded, gain);
}

const LayerType entropy_bottleneck_layer = {
    COMPONENT("entropy_bottleneck", EntropyBottleneck, entropy_fields,
              "rounds its input, and learns how many bits an entropy coder would need for it"),
    .forward = entropy_bottleneck,
};
