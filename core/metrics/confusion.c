// Metrics that count hits and misses by class: precision, recall, F1, IoU, the confusion matrix.
#include "core/metrics/classes.h"

typedef struct {
    double hits, false_alarms, misses;
} Counts;

static Tally tally(const void *self, MetricInput input) {
    return tally_classes(input);
}

static bool is_class(const MetricTotal *total, float value) {
    return value >= 0 && value < (float)total->tally.classes;
}

static bool add_counts(MetricTotal *total, Array guess_array, Array label_array, Error *error) {
    int64_t classes = total->tally.classes;
    if (!total->kept) total->kept = NEW_ARRAY(total->arena, Counts, classes);
    Counts *counts = total->kept;
    const float *guesses = guess_array.data, *labels = label_array.data;
    for (int64_t i = 0, length = shape_count(label_array.shape); i < length; i++) {
        if (labels[i] < 0) continue;
        if (total->tally.yes_or_no) {
            counts[i % classes].hits += guesses[i] && labels[i];
            counts[i % classes].false_alarms += guesses[i] && !labels[i];
            counts[i % classes].misses += !guesses[i] && labels[i];
        } else if (!is_class(total, labels[i])) {
            continue;
        } else if (guesses[i] == labels[i]) {
            counts[(int64_t)labels[i]].hits++;
        } else {
            counts[(int64_t)labels[i]].misses++;
            if (is_class(total, guesses[i])) counts[(int64_t)guesses[i]].false_alarms++;
        }
        total->count++;
    }
    return true;
}

typedef struct {
    enum { AVERAGE_MACRO, AVERAGE_MICRO, AVERAGE_WEIGHTED, AVERAGE_NONE } average;
} Averaged;

static const Field fields[] = {
    FIELD_CHOICE(Averaged, average, "macro",
                 "over the classes that occur, over all items, by each class's labels, or a table",
                 WORDS("macro", "micro", "weighted", "none")),
    {0},
};

// Each score is hits / (hits + a * false alarms + b * misses), or 0 where that is 0 / 0.
typedef struct {
    double a, b;
    bool drops_ignored_class; // as torchmetrics does for IoU alone
} Formula;

static double score(Formula formula, Counts counts) {
    double all = counts.hits + formula.a * counts.false_alarms + formula.b * counts.misses;
    return all > 0 ? counts.hits / all : 0;
}

static bool takes_part(Formula formula, const MetricTotal *total, int64_t c) {
    Counts counts = ((const Counts *)total->kept)[c];
    if (formula.drops_ignored_class && c == total->tally.ignore_index) return false;
    return total->tally.yes_or_no || counts.hits + counts.false_alarms + counts.misses > 0;
}

static double average(const Averaged *metric, Formula formula, const MetricTotal *total) {
    Counts pooled = {0};
    double sum = 0, weights = 0;
    for (int64_t c = 0; c < total->tally.classes; c++) {
        if (!takes_part(formula, total, c)) continue;
        Counts counts = ((const Counts *)total->kept)[c];
        pooled.hits += counts.hits;
        pooled.false_alarms += counts.false_alarms;
        pooled.misses += counts.misses;
        double weight = metric->average == AVERAGE_WEIGHTED ? counts.hits + counts.misses : 1;
        sum += weight * score(formula, counts);
        weights += weight;
    }
    if (metric->average == AVERAGE_MICRO) return score(formula, pooled);
    return weights > 0 ? sum / weights : 0;
}

static void list_scores(Formula formula, const MetricTotal *total, json_t *table) {
    const Counts *counts = total->kept;
    double *scores = NEW_ARRAY(total->arena, double, total->tally.classes);
    for (int64_t c = 0; c < total->tally.classes; c++)
        scores[c] = takes_part(formula, total, c) ? score(formula, counts[c]) : NAN;
    json_object_set_new(table, "values", json_from_numbers(scores, (int)total->tally.classes));
}

static bool is_table(const void *self) {
    return ((const Averaged *)self)->average == AVERAGE_NONE;
}

#define SCORE_METRIC(name, torchmetrics_name, help, ...)                                  \
    static double name##_value(const void *self, const MetricTotal *total) {              \
        return average(self, (Formula){__VA_ARGS__}, total);                              \
    }                                                                                     \
    static void name##_table(const void *self, const MetricTotal *total, json_t *table) { \
        list_scores((Formula){__VA_ARGS__}, total, table);                                \
    }                                                                                     \
    const MetricType name##_metric = {                                                    \
        COMPONENT(#name, Averaged, fields, help, .torch_name = (torchmetrics_name)),      \
        .higher_is_better = true,                                                         \
        .tally = tally,                                                                   \
        .add = add_counts,                                                                \
        .value = name##_value,                                                            \
        .is_table = is_table,                                                             \
        .table = name##_table,                                                            \
    }

SCORE_METRIC(precision, "torchmetrics.Precision", "the share of a class's guesses that are right",
             1, 0);
SCORE_METRIC(recall, "torchmetrics.Recall", "the share of a class's labels that are found", 0, 1);
SCORE_METRIC(f1, "torchmetrics.F1Score", "the harmonic mean of precision and recall", 0.5, 0.5);
SCORE_METRIC(iou, "torchmetrics.JaccardIndex",
             "a class's guesses and labels: their intersection over their union", 1, 1, true);

// The matrix is written as JSON, whole.
enum { MOST_MATRIX_CLASSES = 2048 };

static Tally matrix_tally(const void *self, MetricInput input) {
    Tally rows = tally_classes(input);
    Graph *graph = input.pred->graph;
    bool several_questions = rows.yes_or_no && rows.classes > 1;
    if (!failed(&graph->error) && (several_questions || rows.classes > MOST_MATRIX_CLASSES)) {
        graph_fail(graph, "takes one label for each item, of at most %d classes",
                   MOST_MATRIX_CLASSES);
        error_hint(&graph->error,
                   "precision and recall with average: none give a row for each class");
    }
    if (rows.yes_or_no)
        rows = (Tally){.guesses = rows.guesses, .labels = rows.labels, .classes = 2};
    return rows;
}

static bool add_to_matrix(MetricTotal *total, Array guess_array, Array label_array, Error *error) {
    int64_t classes = total->tally.classes;
    if (!total->kept) total->kept = NEW_ARRAY(total->arena, int64_t, classes * classes);
    int64_t *matrix = total->kept;
    const float *guesses = guess_array.data, *labels = label_array.data;
    for (int64_t i = 0; i < label_array.shape.dims[0]; i++) {
        if (!is_class(total, labels[i]) || !is_class(total, guesses[i])) continue;
        matrix[(int64_t)labels[i] * classes + (int64_t)guesses[i]]++;
        total->count++;
    }
    return true;
}

static void matrix_table(const void *self, const MetricTotal *total, json_t *table) {
    const int64_t *matrix = total->kept;
    json_t *rows = json_array();
    for (int64_t label = 0; label < total->tally.classes; label++) {
        json_t *row = json_array();
        for (int64_t guess = 0; guess < total->tally.classes; guess++)
            json_array_append_new(row, json_integer(*matrix++));
        json_array_append_new(rows, row);
    }
    json_object_set_new(table, "counts", rows);
}

const MetricType confusion_matrix_metric = {
    COMPONENT_WITHOUT_FIELDS("confusion_matrix",
                             "a table with a row for each label, and a column for each guess",
                             .torch_name = "torchmetrics.ConfusionMatrix"),
    .tally = matrix_tally,
    .add = add_to_matrix,
    .table = matrix_table,
};
