// Mixup (Zhang et al. 2017) and CutMix (Yun et al. 2019). Each picture takes a share of the one
// before it in the batch, and its label becomes probabilities with the same share.
#include "core/data/transform.h"

typedef struct {
    double alpha, p;
} Mix;

static const Field fields[] = {
    FIELD_FLOAT(Mix, alpha, 1, "a batch's share is drawn from Beta(alpha, alpha)", .above = 0,
                .max = 100),
    FIELD_FLOAT(Mix, p, 1, "the probability for each batch", .min = 0, .max = 1),
    {0},
};

enum { QUANTILES = 1024, INTEGRATION_STEPS = 1 << 15 };

// Up to 1/2, and by t = (2x)^power, under which the density has no pole. The rest is the mirror
// image.
static Array beta_quantiles(Arena *arena, double alpha) {
    double power = fmin(alpha, 1), *sums = NEW_ARRAY(arena, double, INTEGRATION_STEPS + 1);
    for (int i = 0; i < INTEGRATION_STEPS; i++) {
        double x = pow((i + 0.5) / INTEGRATION_STEPS, 1 / power) / 2;
        sums[i + 1] = sums[i] + pow(x, alpha - power) * pow(1 - x, alpha - 1);
    }
    Array quantiles = array_new(arena, DTYPE_F32, SHAPE(1, 1, 1, QUANTILES));
    for (int q = 0, i = 0; q < QUANTILES / 2; q++) {
        while (sums[i + 1] < sums[INTEGRATION_STEPS] * (2 * q + 1) / QUANTILES)
            i++;
        double x = pow((i + 0.5) / INTEGRATION_STEPS, 1 / power) / 2;
        array_set(quantiles, q, x);
        array_set(quantiles, QUANTILES - 1 - q, 1 - x);
    }
    return quantiles;
}

// The neighbour's share; 0 in a batch that is left alone.
static Tensor draw_share(const Mix *mix, Augmenter *batch) {
    Graph *graph = batch->counter->graph;
    Tensor quantiles = k_array(graph, beta_quantiles(graph->arena, mix->alpha));
    Tensor index = k_iota_like(quantiles, 3),
           place = k_mul_scalar(augment_draw_one(batch), QUANTILES);
    Tensor chosen = k_mul(k_less_equal(index, place), k_less(place, k_add_scalar(index, 1)));
    return k_mul(k_sum(k_mul(quantiles, chosen), AXES(3)),
                 k_less(augment_draw_one(batch), k_scalar(graph, mix->p)));
}

static Tensor neighbours(Tensor x) {
    int64_t count = k_dim(x, 0);
    return count > 1 ? k_concat((Tensor[]){k_slice(x, 0, -1, 1), k_slice(x, 0, 0, count - 1)}, 2, 0)
                     : x;
}

static Tensor mixed(Tensor x, Tensor share) {
    return k_add(x, k_mul(k_sub(neighbours(x), x), share));
}

static void mix_labels(Augmenter *batch, Tensor share) {
    Tensor *target = &batch->fields[signature_index(batch->signature, "target")];
    if ((*target)->dtype == DTYPE_I32) {
        Tensor labels = k_float(k_reshape(*target, SHAPE(-1, 1)));
        *target = k_equal(
            labels,
            k_iota_like(k_broadcast(labels, SHAPE(k_dim(labels, 0), batch->class_count)), 1));
    }
    *target = mixed(*target, k_reshape(share, SHAPE(1, 1)));
}

static void mixup(const void *self, Augmenter *batch) {
    Tensor share = draw_share(self, batch);
    batch->fields[0] = mixed(batch->fields[0], share);
    mix_labels(batch, share);
}

// The box may hang over the edge, so the labels take the share that it turns out to cover.
static void cutmix(const void *self, Augmenter *batch) {
    Tensor x = batch->fields[0], reach = k_mul_scalar(k_sqrt(draw_share(self, batch)), 0.5);
    Tensor start[2], end[2];
    for (int a = 0; a < 2; a++) {
        Tensor middle = augment_draw_one(batch);
        start[a] = k_mul_scalar(k_sub(middle, reach), (double)k_dim(x, 2 + a));
        end[a] = k_mul_scalar(k_add(middle, reach), (double)k_dim(x, 2 + a));
    }
    Tensor box = augment_box(batch, start, end);
    batch->fields[0] = k_where(box, neighbours(x), x);
    mix_labels(batch, k_mean(box, AXES(2, 3)));
}

const TransformType mixup_transform = {
    COMPONENT("mixup", Mix, fields, "blends pairs of pictures, and their labels",
              .torch_name = "torchvision.transforms.v2.MixUp"),
    .augment = mixup,
    .mixes_labels = true,
};

const TransformType cutmix_transform = {
    COMPONENT("cutmix", Mix, fields,
              "pastes a box of one picture into another, and mixes their labels",
              .torch_name = "torchvision.transforms.v2.CutMix"),
    .augment = cutmix,
    .mixes_labels = true,
};
