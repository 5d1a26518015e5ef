// kiln data serve, and kiln data keys.
#pragma once

#include "cli/command.h"

#define DATA_SERVER_ADDRESS "tcp://127.0.0.1:5560"

// Serves the config's dataset until a signal comes.
bool data_serve(const Invocation *call, const ConfigRequest *request, Error *error);
// Adds a client to a folder of keys.
bool data_keys(const Invocation *call, const char *folder, Error *error);
