// Reads the process's time and memory.
#include "core/train/journal/gauges.h"

#include "core/base/system.h"

#include <math.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static const double seconds_between_readings = 2;

struct Gauges {
    Device *device;
    int cores;
    bool has_read;
    double read_at, busy_seconds;
};

static double busy_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static double resident_bytes(void) {
    long long pages = 0;
    FILE *file = fopen("/proc/self/statm", "re");
    if (file && fscanf(file, "%*s %lld", &pages) != 1) pages = 0;
    if (file) fclose(file);
    return (double)pages * (double)sysconf(_SC_PAGESIZE);
}

Gauges *gauges_new(Arena *arena, Device *device) {
    Gauges gauges = {device, system_core_count(), false, system_seconds(), busy_seconds()};
    return arena_copy(arena, &gauges, sizeof gauges);
}

Row gauges_read(Gauges *gauges, Arena *arena) {
    Row row = {0};
    double now = system_seconds(), span = now - gauges->read_at;
    if (gauges->has_read && span < seconds_between_readings) return row;
    double busy = busy_seconds(), share = (busy - gauges->busy_seconds) / span / gauges->cores;
    *gauges = (Gauges){gauges->device, gauges->cores, true, now, busy};
    PUSH(arena, &row, (Scalar){"system/cpu_percent", round(1000 * fmin(share, 1)) / 10});
    PUSH(arena, &row, (Scalar){"system/memory_mib", round(resident_bytes() / (1 << 20))});
    return row;
}
