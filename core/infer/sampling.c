// Narrows the tokens down without sorting them all.
#include "core/infer/sampling.h"

#include "core/base/heap.h"

#include <math.h>
#include <string.h>

// Positive floats are in the order of their bits.
static int64_t rank_of(float weight) {
    int32_t bits;
    memcpy(&bits, &weight, sizeof bits);
    return -bits;
}

// Takes the heaviest until there are `most`, or they weigh `enough`, and sets the others to 0.
// Returns their sum.
static double keep_heaviest(Arena *arena, float *weights, int32_t count, int64_t most,
                            double enough, double least) {
    Heap heap = {0};
    for (int32_t id = 0; id < count; id++) {
        if (weights[id] >= least)
            heap_push(arena, &heap, (HeapItem){rank_of(weights[id]), id});
        else
            weights[id] = 0;
    }
    double total = 0;
    for (int64_t taken = 0; heap.count && taken < most && (!taken || total < enough); taken++)
        total += weights[heap_pop(&heap).tie];
    for (int i = 0; i < heap.count; i++)
        weights[heap.items[i].tie] = 0;
    return total;
}

int32_t sample_token(const float *logits, int32_t count, Sampling sampling, double uniform) {
    int32_t chosen = 0;
    for (int32_t id = 1; id < count; id++)
        if (logits[id] > logits[chosen]) chosen = id;
    if (sampling.temperature == 0) return chosen;
    Arena *arena = arena_new();
    float *weights = NEW_ARRAY(arena, float, count);
    double total = 0;
    for (int32_t id = 0; id < count; id++)
        total += weights[id] = expf((float)((logits[id] - logits[chosen]) / sampling.temperature));
    if (sampling.top_k) total = keep_heaviest(arena, weights, count, sampling.top_k, INFINITY, 0);
    // All that are lighter than an even share of what is cut off lie within it.
    if (sampling.top_p < 1)
        total = keep_heaviest(arena, weights, count, count, sampling.top_p * total,
                              (1 - sampling.top_p) * total / count);
    double left = uniform * total;
    for (int32_t id = 0; id < count && left >= 0; id++) {
        if (weights[id] > 0) chosen = id;
        left -= weights[id];
    }
    arena_free(arena);
    return chosen;
}
