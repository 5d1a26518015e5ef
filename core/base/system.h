// What the machine offers this process: cores, memory, a clock and threads.
#pragma once

#include "core/base/error.h"
#include "core/base/str.h"

#include <pthread.h>
#include <signal.h>

// Cores that the process may use, by affinity and cgroup quota.
int system_core_count(void);
// Bytes that the process may use, by installed memory, cgroup limit and address-space limit.
int64_t system_memory(void);

// This process is number `place` of `count` like it that run side by side.
typedef struct {
    int place, count;
    int with_other_cores; // those of them that cannot run on any of its cores
} Share;

// From now on, cores, memory and GPUs are those of that share.
void system_set_share(Share own);
Share system_share(void);
// The most bytes that the process has had in memory so far, mapped files included; 0 if unknown.
int64_t system_peak_memory(void);
// The bytes of one core's second-level cache, or 0 if the system does not say.
int64_t system_second_level_cache(void);
// The path of the running program; empty if the system does not say.
const char *system_program(Arena *arena);
// The processor's brand name, or "unknown".
ShortText system_cpu_name(void);
// The same from the text of /proc/cpuinfo.
ShortText cpu_name_in(const char *cpuinfo);
// Seconds on a clock that never goes back.
double system_seconds(void);
// Seconds since 1970.
double system_date(void);
// The date at the first call, in microseconds since 1970, so that a command has one time.
int64_t system_start_time(void);
void system_set_start_time(int64_t microseconds);
// 16 hex digits that no other call gives, whatever the seed.
ShortText system_random_name(void);

// From now on, long work that comes before a run ends once the flag is set.
void system_stop_on(const volatile sig_atomic_t *flag);
// So does this thread's, once that time on system_seconds has come; 0 is never.
void system_stop_at(double time);
// Fails with ERROR_STOPPED if it is to end. `work` is "the download" or the like.
bool system_check_stop(const char *work, Error *error);

// Starts a thread with signals blocked, so that the main thread alone receives them.
bool thread_start(pthread_t *thread, void *(*run)(void *), void *context, Error *error);
// As pthread_cond_wait. False once the time, on system_seconds, has come.
bool condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double until);
// Calls `visit` with each index below `count`, on a thread for each core.
void threads_for_each(int64_t count, void (*visit)(void *context, int64_t index), void *context);
