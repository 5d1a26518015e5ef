// Counter-based random numbers: a number is a function of a key and an index, so there is no state
// to save, and any part of a sequence can be drawn on any thread.
#pragma once

#include "core/base/common.h"

// An independent key for a purpose: random_derive(seed, str_hash("shuffle")), then by epoch.
uint64_t random_derive(uint64_t key, uint64_t salt);
// Uniform in [0, 1).
double random_uniform(uint64_t key, uint64_t index);
// Standard normal.
float random_normal(uint64_t key, uint64_t index);
// Where `index` goes in a random permutation of [0, count). Takes constant time and no memory.
int64_t random_permute(uint64_t key, int64_t index, int64_t count);
