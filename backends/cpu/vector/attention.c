// What attention does to a tile of scores. Each lane has a query, so nothing crosses lanes.
#include "backends/cpu/vector/functions.h"

// The scaled score of a key for the queries from `column` on, or -inf where they do not see it.
INLINE Vec visible_score(const Scores *tile, bool masked, int64_t key, int64_t column) {
    Vec score = vec_load(tile->scores + key * QUERY_BLOCK + column) * tile->scale;
    if (!masked) return score;
    const Queries *queries = tile->queries;
    Mask seen = (Mask)vec_load(queries->limits + column) > (int32_t)(tile->first_key + key);
    if (tile->segments) seen &= (Mask)vec_load(queries->segments + column) == tile->segments[key];
    return vec_blend(seen, score, vec_splat(-INFINITY));
}

// -inf less -inf would be NaN.
INLINE Vec shift_for(Vec top) {
    return vec_blend(top == -INFINITY, (Vec){0}, top);
}

INLINE void weigh_column(const Scores *tile, bool masked, int64_t column) {
    Queries *queries = tile->queries;
    Vec old_top = vec_load(queries->tops + column), top = old_top, other = old_top, sum = {0};
    for (int64_t key = 0; key < tile->keys; key++) {
        Vec next = vec_max(other, visible_score(tile, masked, key, column));
        other = top; // two maxima in turn, so that neither waits for itself
        top = next;
    }
    top = vec_max(top, other);
    Vec shift = shift_for(top), fading = vec_exp(old_top - shift);
    for (int64_t key = 0; key < tile->keys; key++) {
        Vec weight = vec_exp(visible_score(tile, masked, key, column) - shift);
        vec_store(tile->scores + key * QUERY_BLOCK + column, weight);
        sum += weight;
    }
    vec_store(queries->tops + column, top);
    vec_store(queries->sums + column, vec_fma(vec_load(queries->sums + column), fading, sum));
    for (int64_t i = 0; i < tile->depth; i++) {
        float *at = tile->other + i * QUERY_BLOCK + column;
        vec_store(at, vec_load(at) * fading);
    }
}

static void weigh(const Scores *shared) {
    const Scores tile = *shared;
    for (int64_t column = tile.first_query; column < tile.queries->count; column += LANES) {
        if (tile.masked)
            weigh_column(&tile, true, column);
        else
            weigh_column(&tile, false, column);
    }
}

static void normalise(Queries *queries, float *results, int64_t depth) {
    for (int64_t column = 0; column < queries->count; column += LANES) {
        Vec sum = vec_load(queries->sums + column);
        Vec share = vec_blend(sum == 0, (Vec){0}, 1 / sum);
        for (int64_t i = 0; i < depth; i++) {
            float *at = results + i * QUERY_BLOCK + column;
            vec_store(at, vec_load(at) * share);
        }
        vec_store(queries->tops + column, vec_load(queries->tops + column) + vec_log(sum));
    }
}

INLINE void differentiate_column(const Scores *tile, bool masked, int64_t column) {
    Vec shift = shift_for(vec_load(tile->queries->tops + column));
    Vec expected = vec_load(tile->queries->sums + column);
    for (int64_t key = 0; key < tile->keys; key++) {
        Vec weight = vec_exp(visible_score(tile, masked, key, column) - shift);
        float *gradient = tile->other + key * QUERY_BLOCK + column;
        vec_store(tile->scores + key * QUERY_BLOCK + column, weight);
        vec_store(gradient, weight * ((vec_load(gradient) - expected) * tile->scale));
    }
}

static void differentiate(const Scores *shared) {
    const Scores tile = *shared;
    for (int64_t column = tile.first_query; column < tile.queries->count; column += LANES) {
        if (tile.masked)
            differentiate_column(&tile, true, column);
        else
            differentiate_column(&tile, false, column);
    }
}

static void expect(Queries *queries, const float *results, const float *seeds, int64_t depth) {
    for (int64_t column = 0; column < queries->count; column += LANES) {
        Vec sum = {0};
        for (int64_t at = column; at < depth * QUERY_BLOCK; at += QUERY_BLOCK)
            sum = vec_fma(vec_load(results + at), vec_load(seeds + at), sum);
        vec_store(queries->sums + column, sum);
    }
}

const AttentionLoops FOR_ISA(attention_loops) = {weigh, normalise, expect, differentiate};
