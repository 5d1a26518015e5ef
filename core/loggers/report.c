// Keeps report.html in the run's folder up to date.
#include "core/report/report.h"

#include "core/loggers/loggers.h"

#include <time.h>

// Writes are spaced by their own cost, so that they take this share of a core at most.
static const double share_of_core = 0.002, shortest_pause = 5;

typedef struct {
    Report *report;
} Memory;

static double thread_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

// Reading costs as much whenever it is done, so a longer pause would only leave it for the end.
static bool catch_up(Logger *logger, Error *error) {
    Memory *memory = logger->memory;
    bool is_first = !memory->report;
    if (is_first) {
        StringList folders = {0};
        PUSH(logger->arena, &folders, logger->folder);
        memory->report = report_new(logger->arena, NULL, folders);
        logger->pause = shortest_pause;
    }
    if (!report_catch_up(memory->report) && !is_first && !logger->is_last) return true;
    Arena *arena = arena_new();
    double began = thread_seconds();
    bool written = report_write(memory->report, path_join(arena, logger->folder, REPORT_FILE),
                                logger->is_last ? 0 : logger->pause, error);
    logger->pause = fmax(shortest_pause, (thread_seconds() - began) / share_of_core);
    arena_free(arena);
    return written;
}

const LoggerType report_logger = {
    COMPONENT_WITHOUT_FIELDS("report", "keeps report.html in the run's folder up to date"),
    .memory_size = sizeof(Memory),
    .catch_up = catch_up,
};
