// kiln report.
#include "cli/command.h"

static bool run(Invocation *call, Error *error) {
    return fail(error, ERROR_CONFIG, "this command is not built yet");
}

const Command report_command = {"report", "", "is not built yet", "", .run = run};
