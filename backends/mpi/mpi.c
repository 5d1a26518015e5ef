// Recognises a launcher, and hands over to the module.
#include "backends/mpi/mpi.h"

#include "backends/module.h"

#include <stdlib.h>

#define MODULE "kiln-mpi.so"

// SLURM_NTASKS would also be set for a batch script's own commands.
int mpi_launched_count(void) {
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        const char *text = getenv(names[i]);
        if (text) return (int)strtol(text, NULL, 10);
    }
    return 0;
}

static const MpiModule *load_module(Arena *arena, Error *error) {
    const char *path = module_path(arena, MODULE);
    const MpiModule *module = path ? module_load(path, "mpi_module", error) : NULL;
    if (!path) {
        fail(error, ERROR_CONFIG, "this kiln runs on one rank only: " MODULE MODULE_IS_MISSING);
        error_hint(error, "install Open MPI (libopenmpi-dev and openmpi-bin on Debian), then build "
                          "and install kiln again");
    } else if (!module) {
        error_hint(error, "install the Open MPI that kiln was built with (openmpi-bin on Debian)");
    }
    return module;
}

bool mpi_check(Arena *arena, Error *error) {
    return load_module(arena, error);
}

bool mpi_join(Arena *arena, Error *error) {
    const MpiModule *module = load_module(arena, error);
    const Transport *transport = module ? module->start() : NULL;
    if (!transport) return fail(error, ERROR_CONFIG, "MPI does not start");
    if (transport->count == mpi_launched_count()) return ranks_join(transport, error);
    fail(error, ERROR_CONFIG, "the launcher has started %d processes, but %s joins %d",
         mpi_launched_count(), module->version().text, transport->count);
    return error_hint(error, "use its own mpirun, or srun --mpi=pmix; with distributed=false, each "
                             "process trains alone");
}

void mpi_add_status(Arena *arena, LibraryStatuses *statuses) {
    const MpiModule *module = load_module(arena, &(Error){0});
    PUSH(arena, statuses,
         (LibraryStatus){MODULE, module ? str_copy(arena, module->version().text) : NULL,
                         "training on several ranks"});
}
