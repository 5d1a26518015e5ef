// Reads the process's time and memory, and the device's.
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

static void add(Arena *arena, Row *row, const char *key, double value) {
    if (isfinite(value)) PUSH(arena, row, (Scalar){key, value});
}

static double percent(double share) {
    return round(1000 * share) / 10;
}

static double mebibytes(double bytes) {
    return round(bytes / (1 << 20));
}

Row gauges_read(Gauges *gauges, Arena *arena) {
    Row row = {0};
    double now = system_seconds(), span = now - gauges->read_at;
    bool is_due = span >= seconds_between_readings;
    if (gauges->has_read && !is_due) return row;
    double busy = busy_seconds(), share = (busy - gauges->busy_seconds) / span / gauges->cores;
    *gauges = (Gauges){gauges->device, gauges->cores, true, now, busy};
    DeviceUse use = gauges->device ? device_use(gauges->device) : (DeviceUse){NAN, NAN};
    // A shorter span would show how the run started, and not how it trains.
    if (is_due) {
        add(arena, &row, "system/cpu_percent", percent(fmin(share, 1)));
        add(arena, &row, "system/gpu_percent", percent(use.busy_share));
    }
    add(arena, &row, "system/memory_mib", mebibytes(resident_bytes()));
    add(arena, &row, "system/gpu_memory_mib", mebibytes(use.bytes));
    return row;
}
