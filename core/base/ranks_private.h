// What ranks.c and rank_watch.c share.
#pragma once

#include "core/base/transport.h"

typedef struct {
    const Transport *transport; // NULL for a process that is alone
    Arena *arena;
    const char **names;
    bool *present; // by rank: it has answered the latest roll call
    double timeout;
    Error parting; // why they have parted, if they have
    bool lost_one, leader_has_left;
} Ranks;

extern Ranks ranks;

// Until the transport has done all that was started.
bool ranks_wait(Error *error);
// Fails if they have parted.
bool ranks_check(Error *error);
