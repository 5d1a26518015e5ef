// Polls a lock, so that a signal can end the wait.
#include "core/net/turn.h"

#include "core/base/log.h"
#include "core/base/system.h"

#include <errno.h>
#include <sys/file.h>
#include <unistd.h>

enum { POLL_MICROSECONDS = 100000 };

bool turn_take(Arena *arena, const char *path, const char *what, Error *error) {
    int lock = lock_open(arena, path);
    if (lock < 0) return false;
    for (bool told = false; flock(lock, LOCK_EX | LOCK_NB) != 0; told = true) {
        if (errno != EWOULDBLOCK) return false;
        if (!told) log_info("waiting for another kiln that downloads %s", what);
        if (!system_check_stop("the download", error)) return false;
        usleep(POLL_MICROSECONDS);
    }
    return true;
}
