// Counts confusions, and keeps the worst samples.
#include "core/callbacks/mistakes.h"

#include <float.h>

static void keep_if_bad(Mistakes *mistakes, Mistake mistake) {
    if (!(mistake.error > 0)) return;
    if (mistakes->worst.count < mistakes->most_kept)
        PUSH(mistakes->arena, &mistakes->worst, mistake);
    else if (!mistakes->worst.count ||
             mistake.error <= mistakes->worst.items[mistakes->worst.count - 1].error)
        return;
    Mistake *place = &mistakes->worst.items[mistakes->worst.count - 1];
    for (; place > mistakes->worst.items && place[-1].error < mistake.error; place--)
        *place = place[-1];
    *place = mistake;
}

static bool is_class(const Mistakes *mistakes, double label) {
    return label >= 0 && label < (double)mistakes->class_count;
}

// Returns the share that is wrong. Neighbouring pixels mostly agree, which spares the look-up.
static double count_labels(Mistakes *mistakes, Answer answer) {
    int64_t counted = 0, wrong = 0;
    int32_t last[2];
    MapEntry *cell = NULL;
    for (int64_t i = 0, count = shape_count(answer.target.shape); i < count; i++) {
        double target = round(array_get(answer.target, i)), pred = array_get(answer.pred, i);
        if (target == (double)mistakes->ignored_label || !is_class(mistakes, target) ||
            !is_class(mistakes, pred))
            continue;
        int32_t pair[2] = {(int32_t)target, (int32_t)pred};
        if (!cell || memcmp(pair, last, sizeof pair) != 0)
            cell = byte_map_add(&mistakes->confusion, (Bytes){(uint8_t *)pair, sizeof pair}, 0);
        memcpy(last, pair, sizeof pair);
        cell->value++;
        counted++;
        wrong += target != pred;
    }
    return counted ? (double)wrong / (double)counted : 0;
}

static double distance(Answer answer) {
    double sum = 0, counted = 0;
    for (int64_t i = 0, count = shape_count(answer.target.shape); i < count; i++) {
        double target = array_get(answer.target, i);
        if (isnan(target)) continue;
        sum += pow(array_get(answer.pred, i) - target, 2);
        counted++;
    }
    return isnan(sum) ? INFINITY : sqrt(sum / fmax(counted, 1));
}

void mistakes_add(Mistakes *mistakes, Answer answer) {
    mistakes->samples++;
    mistakes->confusion.arena = mistakes->arena;
    Mistake mistake = {answer.index,
                       mistakes->class_count ? count_labels(mistakes, answer) : distance(answer),
                       .pred_probability = NAN, .target_probability = NAN};
    int64_t count = shape_count(answer.target.shape);
    if (count <= (mistakes->class_count ? 1 : NUMBERS_SHOWN)) mistake.shown = (int)count;
    for (int i = 0; i < mistake.shown; i++) {
        double target = array_get(answer.target, i);
        mistake.target[i] = mistakes->class_count ? round(target) : target;
        mistake.pred[i] = array_get(answer.pred, i);
    }
    if (answer.probabilities.data && mistake.error > 0) {
        mistake.pred_probability = array_get(answer.probabilities, (int64_t)mistake.pred[0]);
        mistake.target_probability = array_get(answer.probabilities, (int64_t)mistake.target[0]);
        mistake.error = -log(fmax(mistake.target_probability, FLT_MIN));
    }
    keep_if_bad(mistakes, mistake);
}
