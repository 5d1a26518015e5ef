// Joins the ranks that mpirun or srun has started. The module that links to MPI is loaded only
// then.
#pragma once

#include "core/base/transport.h"
#include "core/net/libraries.h"

// How many processes the launcher has started, by what it has put in the environment; 0 for none.
int mpi_launched_count(void);
// Failures are ERROR_CONFIG.
bool mpi_join(Arena *arena, Error *error);
// Fails as that would, if MPI cannot be used here.
bool mpi_check(Arena *arena, Error *error);
void mpi_add_status(Arena *arena, LibraryStatuses *statuses);

// What kiln-mpi.so exports, as `mpi_module`.
typedef struct {
    const char *kiln_version;
    ShortText (*version)(void);
    const Transport *(*start)(void); // NULL if MPI does not
} MpiModule;
