// Brings a W&B run up to date with a run's folder, whose journal is the queue.
#pragma once

#include "core/loggers/wandb/portrait.h"

typedef struct WandbSender WandbSender;

// Gives the run its identity if it has none, and contacts nothing. The caller holds the folder's
// lock.
WandbSender *wandb_sender_open(Arena *arena, const WandbOptions *options, const char *folder,
                               Connection *connection, Error *error);
// Sends what is waiting, and for a run that has ended its results and exit code. The first to reach
// the server logs the run's URL. A failure leaves its kind in `connection->fault`, and loses
// nothing: the next call asks what has arrived.
bool wandb_send(WandbSender *sender, bool has_ended, Error *error);
// The lines of history that it has sent.
int64_t wandb_sent_count(const WandbSender *sender);
