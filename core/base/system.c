// Reads the machine's limits from Linux.
#include "core/base/system.h"

#include "core/base/file.h"
#include "core/base/random.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static const char *read_text(Arena *arena, const char *folder, const char *name) {
    Bytes bytes;
    Error ignored = {0};
    bool found = file_read(arena, path_join(arena, folder, name), &bytes, &ignored);
    return found ? (const char *)bytes.data : "";
}

// "max", -1 and a missing file all mean no limit.
static double parse_limit(const char *text) {
    double limit = strtod(text, NULL);
    return limit > 0 ? limit : INFINITY;
}

// Each limit has one spelling in version 2 of cgroups and another in version 1.
static double core_limit(Arena *arena, const char *folder) {
    const char *quota = read_text(arena, folder, "cpu.max"), *period = strchr(quota, ' ');
    if (!period) {
        quota = read_text(arena, folder, "cpu.cfs_quota_us");
        period = read_text(arena, folder, "cpu.cfs_period_us");
    }
    return isinf(parse_limit(quota)) ? INFINITY : parse_limit(quota) / parse_limit(period);
}

static double memory_limit(Arena *arena, const char *folder) {
    return fmin(parse_limit(read_text(arena, folder, "memory.max")),
                parse_limit(read_text(arena, folder, "memory.limit_in_bytes")));
}

// The tightest limit of this process's cgroups and their ancestors.
static double cgroup_limit(double (*limit_of)(Arena *, const char *folder)) {
    Arena *arena = arena_new();
    double limit = INFINITY;
    char *lines = str_copy(arena, read_text(arena, "/proc/self", "cgroup"));
    for (char *line; (line = strsep(&lines, "\n"));) { // ID:CONTROLLERS:PATH
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (!line) continue;
        const char *folder = str_format(arena, "/sys/fs/cgroup/%s%s", controllers, line);
        for (; str_starts_with(folder, "/sys/fs/cgroup"); folder = path_parent(arena, folder))
            limit = fmin(limit, limit_of(arena, folder));
    }
    arena_free(arena);
    return limit;
}

static Share share = {.count = 1};

void system_set_share(Share own) {
    share = own;
}

Share system_share(void) {
    return share;
}

int system_core_count(void) {
    cpu_set_t allowed;
    bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    double cores = known ? CPU_COUNT(&allowed) : (double)sysconf(_SC_NPROCESSORS_ONLN);
    return (int)fmax(1, fmin(cores / (share.count - share.with_other_cores),
                             round(cgroup_limit(core_limit)) / share.count));
}

// glibc knows it on x86 alone. Linux lists the two first-level caches before it.
int64_t system_second_level_cache(void) {
#ifdef _SC_LEVEL2_CACHE_SIZE
    int64_t known = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (known > 0) return known;
#endif
    Arena *arena = arena_new();
    const char *kib = read_text(arena, "/sys/devices/system/cpu/cpu0/cache/index2", "size");
    int64_t bytes = strtoll(kib, NULL, 10) * 1024;
    arena_free(arena);
    return bytes;
}

int64_t system_memory(void) {
    double bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    bytes = fmin(bytes, cgroup_limit(memory_limit)) / share.count;
    struct rlimit space;
    if (getrlimit(RLIMIT_AS, &space) == 0) bytes = fmin(bytes, (double)space.rlim_cur);
    return (int64_t)bytes;
}

// getrusage would also count the peak of the program that started this one.
int64_t system_peak_memory(void) {
    Arena *arena = arena_new();
    const char *line = strstr(read_text(arena, "/proc/self", "status"), "VmHWM:");
    int64_t kibibytes = line ? strtoll(line + strlen("VmHWM:"), NULL, 10) : 0;
    arena_free(arena);
    return kibibytes * 1024;
}

const char *system_program(Arena *arena) {
    char path[PATH_MAX] = "";
    return readlink("/proc/self/exe", path, sizeof path - 1) < 0 ? "" : str_copy(arena, path);
}

// What follows the colon on the first line that has the key; "" if there is none.
static ShortText cpuinfo_value(const char *cpuinfo, const char *key) {
    ShortText value = {""};
    const char *line = strstr(cpuinfo, key);
    if (line) sscanf(line, "%*[^:]:%*[ ]%95[^\n]", value.text);
    return value;
}

ShortText cpu_name_in(const char *cpuinfo) {
    static const char *const arm_cores[][2] = {
        {"0xd08", "Cortex-A72"},  {"0xd0b", "Cortex-A76"},  {"0xd0c", "Neoverse-N1"},
        {"0xd40", "Neoverse-V1"}, {"0xd49", "Neoverse-N2"}, {"0xd4f", "Neoverse-V2"},
    };
    ShortText name = cpuinfo_value(cpuinfo, "model name");
    if (name.text[0]) return name;
    // On aarch64 Linux gives only the numbers of the core's designer, and of the design.
    ShortText designer = cpuinfo_value(cpuinfo, "CPU implementer");
    ShortText part = cpuinfo_value(cpuinfo, "CPU part");
    if (!part.text[0]) return (ShortText){"unknown"};
    snprintf(name.text, sizeof name.text, "Arm (implementer %.8s, part %.8s)", designer.text,
             part.text);
    for (int i = 0; i < COUNT_OF(arm_cores); i++)
        if (str_equal(designer.text, "0x41") && str_equal(part.text, arm_cores[i][0]))
            snprintf(name.text, sizeof name.text, "Arm %s", arm_cores[i][1]);
    return name;
}

ShortText system_cpu_name(void) {
    Arena *arena = arena_new();
    ShortText name = cpu_name_in(read_text(arena, "/proc", "cpuinfo"));
    arena_free(arena);
    return name;
}

double system_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double system_date(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double until) {
    time_t whole = (time_t)until;
    struct timespec time = {whole, (long)(1e9 * (until - (double)whole))};
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &time) == 0;
}

static int64_t start;

void system_set_start_time(int64_t microseconds) {
    start = microseconds;
}

int64_t system_start_time(void) {
    struct timespec now;
    if (!start && clock_gettime(CLOCK_REALTIME, &now) == 0)
        start = (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
    return start;
}

ShortText system_random_name(void) {
    uint64_t number;
    if (getrandom(&number, sizeof number, 0) < 0)
        number = random_derive((uint64_t)getpid(), (uint64_t)(1e9 * system_seconds()));
    ShortText name;
    snprintf(name.text, sizeof name.text, "%016llx", (unsigned long long)number);
    return name;
}

static const volatile sig_atomic_t *stop;
static _Thread_local double stop_time;

void system_stop_on(const volatile sig_atomic_t *flag) {
    stop = flag;
}

void system_stop_at(double time) {
    stop_time = time;
}

bool system_check_stop(const char *work, Error *error) {
    bool ends = (stop && *stop) || (stop_time && system_seconds() >= stop_time);
    return !ends || fail(error, ERROR_STOPPED, "%s was stopped", work);
}

bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, Error *error) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (int i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int number = pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = number;
    return number == 0 || fail_errno(error, ERROR_RUN, "cannot start a thread");
}

typedef struct {
    void (*visit)(void *context, int64_t index);
    void *context;
    int64_t count;
    _Atomic int64_t next;
} Round;

static void *take_turns(void *context) {
    Round *round = context;
    for (int64_t index; (index = atomic_fetch_add(&round->next, 1)) < round->count;)
        round->visit(round->context, index);
    return NULL;
}

// If threads cannot be had, fewer do the work.
void threads_for_each(int64_t count, void (*visit)(void *context, int64_t index), void *context) {
    enum { MOST_THREADS = 64 };
    Round round = {visit, context, count};
    pthread_t threads[MOST_THREADS];
    int64_t started = 0, wanted = min_i64(min_i64(system_core_count(), count), MOST_THREADS) - 1;
    while (started < wanted && thread_start(&threads[started], take_turns, &round, &(Error){0}))
        started++;
    take_turns(&round);
    while (started)
        pthread_join(threads[--started], NULL);
}
