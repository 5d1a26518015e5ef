// URLs among a command's arguments.
#pragma once

#include "cli/command.h"

// Puts a local copy in the place of each that names a run or a file to read, so that commands see
// paths alone, and refuses one where it would be written to or taken as a config. `train` looks up
// its own RUN.
bool call_fetch_urls(Invocation *call, Error *error);
