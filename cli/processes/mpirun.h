// Runs kiln on several ranks through Open MPI's mpirun, once.
#pragma once

#include "cli/command.h"

#include <signal.h>

typedef struct {
    const char *name; // NULL for this machine
    int ranks;
} Host;

typedef LIST(Host) HostList;

typedef struct {
    bool has_joined;      // the ranks found each other
    bool has_ended;       // by itself, rather than by the loss of a rank
    int exit_code;        // then
    const char *folder;   // NULL if the run did not get as far as having one
    const char *obituary; // what mpirun has said of the end; may be empty
} LaunchAttempt;

// Passes on the ranks' output. Once `stop` is set, it has them save and stop.
bool mpirun_train(const Invocation *call, HostList hosts, StringList arguments,
                  const volatile sig_atomic_t *stop, LaunchAttempt *attempt, Error *error);
// Whether kiln can be started there.
bool mpirun_reaches(const Invocation *call, Host host, const volatile sig_atomic_t *stop);
