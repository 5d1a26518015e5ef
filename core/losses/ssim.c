// SSIM and its multi-scale form, and the losses 1 - SSIM and 1 - MS-SSIM.
#include "core/losses/ssim.h"

#include "core/nn/nn.h"

const Field ssim_fields[] = {
    FIELD_FLOAT(Ssim, data_range, auto, DATA_RANGE_HELP, .above = 0),
    FIELD_BOOL(Ssim, gaussian_kernel, true, "whether the window is a Gaussian, or else uniform"),
    FIELD_FLOAT(Ssim, sigma, 1.5, "of a Gaussian window, which reaches 3.5 times as far",
                .above = 0, .max = 100),
    FIELD_INT(Ssim, kernel_size, 11, "of a uniform window; odd", .min = 1, .max = 1001),
    FIELD_FLOAT(Ssim, k1, 0.01, "steadies the ratio of the means", .above = 0),
    FIELD_FLOAT(Ssim, k2, 0.03, "steadies the ratio of the variances", .above = 0),
    {0},
};

const Field ms_ssim_fields[] = {
    FIELD_INCLUDE(MultiScaleSsim, ssim, ssim_fields),
    FIELD_FLOATS(MultiScaleSsim, betas, "[0.0448, 0.2856, 0.3001, 0.2363, 0.1333]",
                 "an exponent for each scale, from the finest", .min = 0),
    {0},
};

static int window_size(const Ssim *ssim) {
    return ssim->gaussian_kernel ? 2 * (int)lround(3.5 * ssim->sigma) + 1 : ssim->kernel_size;
}

bool ssim_check(const Instance *instance, Error *error) {
    const Ssim *ssim = instance->self;
    if (ssim->kernel_size % 2 == 0)
        return instance_fail(instance, "kernel_size", error, "must be odd");
    if (!ssim->gaussian_kernel && instance_has(instance, "sigma"))
        return instance_fail(instance, "sigma", error, "a uniform window has none");
    if (!instance_has(instance, "kernel_size") || ssim->kernel_size == window_size(ssim))
        return true;
    instance_fail(instance, "kernel_size", error, "a Gaussian window of sigma %g has a size of %d",
                  ssim->sigma, window_size(ssim));
    return error_hint(error, "change sigma instead, or set gaussian_kernel: false");
}

// Averages each channel over the window, down the columns and then along the rows.
static Tensor local_means(const Ssim *ssim, Tensor x) {
    int size = window_size(ssim), reach = size / 2;
    int64_t channels = k_dim(x, 1);
    int64_t count = channels * size;
    double *taps = NEW_ARRAY(x->graph->arena, double, count), total = 0;
    for (int i = 0; i < size; i++) {
        double distance = (i - reach) / ssim->sigma;
        taps[i] = ssim->gaussian_kernel ? exp(-distance * distance / 2) : 1;
        total += taps[i];
    }
    for (int64_t i = 0; i < count; i++)
        taps[i] = i < size ? taps[i] / total : taps[i - size];
    Shape filters[] = {SHAPE(channels, 1, size, 1), SHAPE(channels, 1, 1, size)};
    for (int i = 0; i < 2; i++)
        x = k_conv2d(x, k_array(x->graph, (Array){DTYPE_F64, filters[i], taps}), NULL,
                     (Convolution){.groups = (int)channels});
    return x;
}

static Tensor mirror_edges(Tensor x, int reach) {
    return nn_pad_axis(nn_pad_axis(x, 2, reach, reach, PADDING_REFLECT), 3, reach, reach,
                       PADDING_REFLECT);
}

typedef struct {
    Tensor luminance, contrast; // their product is the similarity
} Comparison;

static Comparison compare(const Ssim *ssim, Tensor x, Tensor y) {
    double range = ssim->data_range ? ssim->data_range : 1;
    double c1 = pow(ssim->k1 * range, 2), c2 = pow(ssim->k2 * range, 2);
    x = mirror_edges(x, window_size(ssim) / 2);
    y = mirror_edges(y, window_size(ssim) / 2);
    // One convolution takes all four, since a few channels alone would not fill a vector.
    Tensor parts[] = {x, y, k_add(k_square(x), k_square(y)), k_mul(x, y)}, means[4];
    k_split(local_means(ssim, k_concat(parts, 4, 1)), 1, 4, means);
    Tensor squares = k_add(k_square(means[0]), k_square(means[1]));
    Tensor product = k_mul(means[0], means[1]);
    Tensor variances = k_relu(k_sub(means[2], squares)), covariance = k_sub(means[3], product);
    return (Comparison){
        k_div(k_add_scalar(k_mul_scalar(product, 2), c1), k_add_scalar(squares, c1)),
        k_div(k_add_scalar(k_mul_scalar(covariance, 2), c2), k_add_scalar(variances, c2)),
    };
}

static bool require_size(Tensor x, int64_t least, const char *hint) {
    if (failed(&x->graph->error) || !nn_require_rank(x, 4, 4, "[batch, channels, height, width]"))
        return false;
    if (min_i64(k_dim(x, 2), k_dim(x, 3)) >= least) return true;
    graph_fail(x->graph, "needs images of at least %lld pixels a side, but they are %s",
               (long long)least, shape_text(x->shape).text);
    return error_hint(&x->graph->error, "%s", hint);
}

Tensor ssim_map(const Ssim *ssim, Tensor pred, Tensor target) {
    if (!require_size(pred, window_size(ssim) / 2 + 1, "make the window smaller, with sigma"))
        return pred->graph->poison;
    Comparison both = compare(ssim, pred, target);
    return k_mul(both.luminance, both.contrast);
}

static Tensor without_edges(Tensor x, int64_t reach) {
    x = k_slice(x, 2, reach, k_dim(x, 2) - 2 * reach);
    return k_slice(x, 3, reach, k_dim(x, 3) - 2 * reach);
}

Tensor ms_ssim_of_images(const MultiScaleSsim *ms_ssim, Tensor pred, Tensor target) {
    int size = window_size(&ms_ssim->ssim), last = ms_ssim->betas.count - 1;
    if (last < 0) return graph_fail(pred->graph, "betas needs at least one number");
    if (!require_size(pred, (int64_t)size << min_i64(last, 32),
                      "give fewer betas, each of which doubles that size, or a smaller sigma"))
        return pred->graph->poison;
    Tensor result = k_scalar(pred->graph, 1);
    for (int scale = 0; scale <= last; scale++) {
        Comparison both = compare(&ms_ssim->ssim, pred, target);
        Tensor map = scale == last ? k_mul(both.luminance, both.contrast)
                                   : without_edges(both.contrast, size / 2);
        Tensor mean = k_mean(map, AXES(1, 2, 3));
        result = k_mul(result, loss_power(mean, ms_ssim->betas.items[scale]));
        if (scale == last) break;
        pred = k_avg_pool2d(pred, (Pooling){.kernel = {2, 2}});
        target = k_avg_pool2d(target, (Pooling){.kernel = {2, 2}});
    }
    return k_flatten(k_broadcast(result, SHAPE(k_dim(pred, 0), 1, 1, 1)), 0, 3);
}

static void describe(const void *self, LossTerm *term) {
    const Ssim *ssim = self;
    term->in_pixels = !ssim->data_range;
}

static Tensor per_element(const void *self, Tensor pred, Tensor target) {
    return k_sub(k_scalar(pred->graph, 1), ssim_map(self, pred, target));
}

const LossType ssim_loss = {
    COMPONENT("ssim", Ssim, ssim_fields, "1 - the structural similarity of two images",
              .check = ssim_check),
    .per_element = per_element,
    .describe = describe,
};

static Tensor sum(const LossTerm *term, Tensor pred, Tensor target, Tensor mask) {
    target = k_float(match_target(target, pred->shape, pred));
    Tensor similarity = ms_ssim_of_images(term->loss->self, pred, target);
    return loss_total(k_sub(k_scalar(pred->graph, 1), similarity), mask);
}

const LossType ms_ssim_loss = {
    COMPONENT("ms_ssim", MultiScaleSsim, ms_ssim_fields,
              "1 - the structural similarity of two images over several scales",
              .check = ssim_check),
    .sum = sum,
    .describe = describe,
};
