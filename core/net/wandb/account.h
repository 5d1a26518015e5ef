// Where Weights & Biases is, and who the user is there. Both come from the environment alone, as
// they do for its own client.
#pragma once

#include "core/base/str.h"

// WANDB_BASE_URL, else the hosted service; without a login or a slash at its end.
const char *wandb_server(Arena *arena);
// Where that server's pages are.
const char *wandb_site(Arena *arena);
// WANDB_API_KEY, else the server's password in ~/.netrc, or in the file that NETRC names. Failures
// are ERROR_CONFIG.
const char *wandb_key(Arena *arena, Error *error);
