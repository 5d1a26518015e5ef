// A data set: points on two spirals, which are worked out as they are read.
#include "kiln.h"

typedef struct {
    int64_t count;
    double turns, noise;
} Spirals;

static const KilnField fields[] = {
    KILN_INT(Spirals, count, 2000, "training samples; the test split has a quarter as many",
             .min = 4),
    KILN_FLOAT(Spirals, turns, 1, "of each spiral", .above = 0),
    KILN_FLOAT(Spirals, noise, 0.02, "the points' deviation from it", .min = 0),
    {0},
};

static bool open_spirals(void *self, KilnSamples *samples, KilnError *error) {
    static const char *const names[] = {"first", "second", NULL};
    const Spirals *spirals = self;
    samples->input = (KilnType){KILN_DTYPE_FLOAT32, KILN_SHAPE(2)};
    samples->target = (KilnType){KILN_DTYPE_INT32};
    samples->class_names = names;
    samples->counts[KILN_SPLIT_TRAIN] = spirals->count;
    samples->counts[KILN_SPLIT_TEST] = spirals->count / 4;
    return true;
}

static bool input(const void *self, KilnSplit split, int64_t index, void *to, KilnError *error) {
    const Spirals *spirals = self;
    const double pi = acos(-1);
    uint64_t draw = 3 * (uint64_t)index;
    double radius = 0.2 + 0.8 * kiln_uniform(split, draw);
    double angle = 2 * pi * spirals->turns * radius + pi * (double)(index % 2);
    float *point = to;
    point[0] = (float)(radius * cos(angle) + spirals->noise * kiln_normal(split, draw + 1));
    point[1] = (float)(radius * sin(angle) + spirals->noise * kiln_normal(split, draw + 2));
    return true;
}

static bool target(const void *self, KilnSplit split, int64_t index, void *to, KilnError *error) {
    *(int32_t *)to = (int32_t)(index % 2);
    return true;
}

static const KilnDataset spirals = {
    KILN_COMPONENT("spirals", Spirals, fields, "points on two spirals"),
    .open = open_spirals,
    .input = input,
    .target = target,
};

KILN_PLUGIN(plugin) {
    kiln_add_dataset(plugin, &spirals);
}
