// The area under the ROC curve, exactly: the host keeps every score of the split.
#include "core/metrics/classes.h"

#include <stdlib.h>

typedef struct {
    enum { AVERAGE_MACRO, AVERAGE_WEIGHTED } average;
} Auroc;

static const Field fields[] = {
    FIELD_CHOICE(Auroc, average, "macro", "over the classes, or by each class's labels",
                 WORDS("macro", "weighted")),
    {0},
};

// 256 MiB of them.
enum { MOST_SCORES = 1 << 26 };

typedef struct {
    int64_t items;
    const float *scores, *labels;
} Rows;

typedef LIST(Rows) RowsList;

// A sigmoid would keep the order, but round large logits into ties.
static Tally tally(const void *self, MetricInput input) {
    Tally rows = tally_scores(input);
    if (!rows.yes_or_no && scores_are_logits(input)) rows.guesses = k_softmax(rows.guesses, 1);
    return rows;
}

static bool add(MetricTotal *total, Array scores, Array labels, Error *error) {
    total->count += (double)scores.shape.dims[0];
    if (total->count * (double)total->tally.classes > MOST_SCORES) {
        fail(error, ERROR_CONFIG, "would keep more than %d scores", MOST_SCORES);
        return error_hint(error, "measure it on fewer samples, or take f1 or iou instead");
    }
    Arena *arena = total->arena;
    if (!total->kept) total->kept = NEW(arena, RowsList);
    RowsList *kept = total->kept;
    PUSH(arena, kept,
         (Rows){scores.shape.dims[0], arena_copy(arena, scores.data, (size_t)array_bytes(scores)),
                arena_copy(arena, labels.data, (size_t)array_bytes(labels))});
    return true;
}

typedef struct {
    float score;
    bool positive;
} Item;

static int by_score(const void *a, const void *b) {
    float x = ((const Item *)a)->score, y = ((const Item *)b)->score;
    return (x > y) - (x < y);
}

// One class against the rest. Returns the number of items, or -1 if a score is NaN.
static int64_t gather(const MetricTotal *total, int64_t c, Item *items) {
    const RowsList *kept = total->kept;
    int64_t count = 0, classes = total->tally.classes;
    for (const Rows *rows = kept->items; rows < kept->items + kept->count; rows++) {
        for (int64_t i = 0; i < rows->items; i++) {
            float label = rows->labels[total->tally.yes_or_no ? i * classes + c : i];
            float score = rows->scores[i * classes + c];
            if (label < 0) continue;
            if (isnan(score)) return -1;
            items[count++] = (Item){score, label == (total->tally.yes_or_no ? 1 : (float)c)};
        }
    }
    return count;
}

typedef struct {
    double positives, negatives;
    double ordered; // the pairs in which the positive has the higher score; a tie is half
} Pairs;

static Pairs count_pairs(Item *items, int64_t count) {
    qsort(items, (size_t)count, sizeof *items, by_score);
    Pairs pairs = {0};
    for (int64_t first = 0, end = 0; first < count; first = end) {
        double positives = 0;
        while (end < count && items[end].score == items[first].score)
            positives += items[end++].positive;
        double negatives = (double)(end - first) - positives;
        pairs.ordered += positives * (pairs.negatives + negatives / 2);
        pairs.positives += positives;
        pairs.negatives += negatives;
    }
    return pairs;
}

// A class with no positives or no negatives has no curve, and is left out.
static double value(const void *self, const MetricTotal *total) {
    const Auroc *metric = self;
    Item *items = NEW_ARRAY(total->arena, Item, (int64_t)total->count);
    double sum = 0, weights = 0;
    for (int64_t c = 0; c < total->tally.classes; c++) {
        int64_t count = gather(total, c, items);
        if (count < 0) return NAN;
        Pairs pairs = count_pairs(items, count);
        if (pairs.positives == 0 || pairs.negatives == 0) continue;
        double weight = metric->average == AVERAGE_WEIGHTED ? pairs.positives : 1;
        sum += weight * pairs.ordered / (pairs.positives * pairs.negatives);
        weights += weight;
    }
    return weights > 0 ? sum / weights : NAN;
}

const MetricType auroc_metric = {
    COMPONENT("auroc", Auroc, fields,
              "the area under the ROC curve, of each class against the rest",
              .torch_name = "torchmetrics.AUROC"),
    .higher_is_better = true,
    .tally = tally,
    .add = add,
    .value = value,
};
