// What signals do to a command.
#pragma once

#include <signal.h>

// From now on a write past the limit on a file's size fails, as on a full disk, and a mapped file
// that is cut short gives an error in place of a crash.
void signals_explain_files(void);
// From now on a crash says so, and names the plugins that have been loaded.
void signals_explain_crashes(void);
// From now on SIGINT, SIGTERM, SIGUSR1 and SIGHUP set the flag that is returned, a second SIGINT
// leaves at once, and a closed pipe does not end the process.
const volatile sig_atomic_t *signals_request_stop(void);
// From now on those signals, unless they are ignored, call `clean_up` and then end the process.
void signals_end_after(void (*clean_up)(void));
// Holds those signals back between the two calls, so that no half-written file is left behind.
void signals_hold(void);
void signals_release(void);
