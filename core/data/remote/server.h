// Serves an offer to any number of clients. The caller's thread receives and sends, and workers
// share out the samples of each request, so that one client can keep all of them busy.
#pragma once

#include "core/data/remote/offer.h"
#include "core/net/curve_keys.h"

#include <signal.h>

typedef struct DataServer DataServer;

typedef struct {
    const char *address;
    const ServerKeys *keys; // optional
    int workers;            // at least 1
} DataServerOptions;

// Listens until the arena is freed, which must happen before the dataset's is, unless they share
// one. Failures are ERROR_RUN.
DataServer *data_server_open(Arena *arena, const Offer *offer, DataServerOptions options,
                             Error *error);
// With the port that a `*` has come to.
const char *data_server_address(const DataServer *server);
// Answers requests until the flag is set, and returns the number of samples that it has sent.
int64_t data_server_run(DataServer *server, const volatile sig_atomic_t *stop);
