// The order in which samples are drawn: a function of seed, epoch and place, with no state.
#pragma once

#include "core/data/labels.h"

typedef struct {
    int64_t count; // samples in the split, and draws in an epoch
    bool shuffle;
    uint64_t key;
    ClassGroups classes; // to draw equally often; none for a uniform sampler
} Sampler;

bool sampler_init(Arena *arena, Sampler *sampler, const Split *split, SamplerKind kind,
                  bool shuffle, uint64_t seed, Error *error);

// Writes the indices of an epoch's draws from `first` to `first + count`.
void sampler_draw(const Sampler *sampler, int64_t epoch, int64_t first, int64_t count,
                  int64_t *ids);
