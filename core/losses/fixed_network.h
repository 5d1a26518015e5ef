// The pretrained networks that terms of a loss run. Training never moves them, and no checkpoint
// holds them: whoever runs a loss gives them their weights first.
#pragma once

#include "core/losses/loss.h"

struct FixedNetwork {
    const Instance *model;
    const char *weights; // the loss's field of that name
    Store *store;
    Store needed; // once the term is built: the variables up to its last layer
    Shape input;  // of one sample
};

// Sets those two, the first time that the network is built. No node after `last_node` is read.
void fixed_network_note_use(FixedNetwork *network, Tensor input, int last_node);

// Downloads the weights that the loss names, which may be NULL, unless they are in the cache.
bool fixed_networks_fetch(Arena *arena, const Instance *loss, Error *error);
// Makes the weights, from files or the cache alone, the initial values of the variables. Call it
// once the terms have been built, and before they run. The files stay open as long as the arena.
bool fixed_networks_load(Arena *arena, LossTermList terms, Error *error);
int64_t fixed_networks_bytes(LossTermList terms);
