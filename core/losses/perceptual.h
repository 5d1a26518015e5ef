// The pretrained networks that terms of a loss run. Training never moves them, and no checkpoint
// holds them: whoever runs a loss gives them their weights first.
#pragma once

#include "core/losses/loss.h"

struct FixedNetwork {
    Store *store;
    Store needed; // once the term is built: the variables up to its last layer
    Shape input;  // of one sample
};

// Downloads the weights that the loss names, which may be NULL, unless they are in the cache.
bool fixed_networks_fetch(Arena *arena, const Instance *loss, Error *error);
// Makes the weights, from files or the cache alone, the initial values of the variables. Call it
// once the terms have been built, and before they run. The files stay open as long as the arena.
bool fixed_networks_load(Arena *arena, LossTermList terms, Error *error);
int64_t fixed_networks_bytes(LossTermList terms);
