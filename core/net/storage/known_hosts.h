// Finds a server's keys in OpenSSH's known_hosts files.
//
// libcurl is shown only those. Given a whole file, it asks the server for the type of the first
// hashed entry whoever's that is, gives up at lines that it does not know, and takes no notice of
// @revoked.
#pragma once

#include "core/base/file.h"

// The lines "NAME TYPE KEY" for `name`, which is HOST or [HOST]:PORT, from the files' `text`: the
// best type first, and none that is revoked. Empty if there are none.
const char *known_hosts_pick(Arena *arena, const char *text, const char *name);
