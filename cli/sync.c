// kiln sync.
#include "cli/command.h"

static bool run(Invocation *call, Error *error) {
    return fail(error, ERROR_CONFIG, "this command is not built yet");
}

const Command sync_command = {"sync", "", "is not built yet", "", .run = run};
