// Runs each logger on its thread.
#include "core/train/journal/logger.h"

#include "core/base/log.h"
#include "core/base/system.h"

const Kind logger_kind = {"logger", "shows a run in another tool"};

typedef struct {
    Logger logger;
    Loggers *all;
    pthread_t thread;
    atomic_bool cancel;
    // Under the lock.
    double final_wait; // the logger's, as of its last call
    bool has_ended, has_caught_up;
} Follower;

struct Loggers {
    Arena *arena;
    LIST(Follower *) followers;
    pthread_mutex_t lock; // of the rest
    pthread_cond_t changed;
    double ended_at; // on system_seconds; 0 while the run goes on
};

static bool catch_up(Follower *follower, bool has_failed) {
    Logger *logger = &follower->logger;
    const LoggerType *type = logger->instance->type;
    Error error = {0};
    bool done = type->catch_up(logger, &error);
    if (done && has_failed) log_info("%s works again", logger->instance->path);
    if (!done && !has_failed && !follower->cancel)
        log_warning("%s: %s%s%s", logger->instance->path, error.message,
                    error.hint[0] ? "\n  hint: " : "", error.hint);
    return done;
}

static void *follow(void *context) {
    Follower *follower = context;
    Logger *logger = &follower->logger;
    Loggers *all = follower->all;
    pthread_setname_np(pthread_self(),
                       str_format(logger->arena, "log %.11s", logger->instance->name));
    pthread_mutex_lock(&all->lock);
    for (bool done = true; !follower->has_ended;) {
        logger->is_last = all->ended_at;
        pthread_mutex_unlock(&all->lock);
        done = catch_up(follower, !done);
        pthread_mutex_lock(&all->lock);
        double next = system_seconds() + logger->pause;
        follower->final_wait = logger->final_wait;
        follower->has_caught_up = done && logger->is_last;
        follower->has_ended =
            logger->is_last && (done || next >= all->ended_at + logger->final_wait);
        pthread_cond_broadcast(&all->changed);
        while (!follower->has_ended && logger->is_last == (all->ended_at != 0) &&
               condition_wait_until(&all->changed, &all->lock, next)) {
        }
    }
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

Loggers *loggers_start(InstanceList instances, const char *folder) {
    Arena *arena = arena_new();
    Loggers *all = NEW(arena, Loggers);
    *all = (Loggers){arena, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    for (int i = 0; i < instances.count; i++) {
        const LoggerType *type = instances.items[i]->type;
        Follower *follower = NEW(arena, Follower);
        follower->all = all;
        follower->logger = (Logger){
            instances.items[i],          arena_new(), arena_alloc(arena, type->memory_size), folder,
            .cancel = &follower->cancel, .pause = 1};
        Error error = {0};
        if (thread_start(&follower->thread, follow, follower, &error)) {
            PUSH(arena, &all->followers, follower);
            continue;
        }
        log_warning("%s: %s", instances.items[i]->path, error.message);
        arena_free(follower->logger.arena);
    }
    return all;
}

// One with no `final_wait` works on this machine alone, and takes as long as it needs.
static void await_end(Loggers *all, Follower *follower) {
    while (!follower->has_ended) {
        if (!follower->final_wait || follower->cancel)
            pthread_cond_wait(&all->changed, &all->lock);
        else if (!condition_wait_until(&all->changed, &all->lock,
                                       all->ended_at + follower->final_wait))
            follower->cancel = true;
    }
}

bool loggers_finish(Loggers *all) {
    if (!all) return true;
    pthread_mutex_lock(&all->lock);
    all->ended_at = system_seconds();
    pthread_cond_broadcast(&all->changed);
    for (int i = 0; i < all->followers.count; i++)
        await_end(all, all->followers.items[i]);
    pthread_mutex_unlock(&all->lock);
    bool have_caught_up = true;
    for (int i = 0; i < all->followers.count; i++) {
        Follower *follower = all->followers.items[i];
        pthread_join(follower->thread, NULL);
        have_caught_up &= follower->has_caught_up;
        arena_free(follower->logger.arena);
    }
    arena_free(all->arena);
    return have_caught_up;
}
