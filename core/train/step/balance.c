// Measures the time in which a rank works, as against waits for the others.
#include "core/train/step/balance.h"

#include "core/base/log.h"

enum { TIMED_STEPS = 3, RESTING_STEPS = 50 };

// The first step on new shares compiles their plans.
void balance_begin_step(const Balance *balance, Device *device) {
    if (balance->steps > balance->rest) device_begin_timing(device);
}

static bool reconsider(Arena *arena, BatchSource *source, const double *seconds) {
    for (int rank = 0; rank < ranks_count(); rank++)
        if (!(seconds[rank] > 0)) return false;
    if (!shares_balance(&source->shares, seconds)) return false;
    batch_source_follow_shares(source);
    StringList rows = {0};
    for (int rank = 0; rank < ranks_count(); rank++)
        PUSH(arena, &rows, str_format(arena, "%lld", (long long)source->shares.shares[rank]));
    log_info("the ranks now take %.300s samples of a batch", str_join(arena, rows, ", "));
    return true;
}

bool balance_end_step(Balance *balance, Device *device, BatchSource *source, Error *error) {
    double busy = device_end_timing(device);
    balance->busy += busy;
    balance->timed += busy > 0;
    if (failed(error) || ++balance->steps <= balance->rest + TIMED_STEPS) return !failed(error);
    Arena *arena = arena_new();
    double own = balance->timed ? balance->busy / balance->timed : 0;
    double *seconds = NEW_ARRAY(arena, double, ranks_count());
    bool has_moved =
        ranks_gather(&own, sizeof own, seconds, error) && reconsider(arena, source, seconds);
    *balance = (Balance){.rest = has_moved ? 0 : RESTING_STEPS};
    arena_free(arena);
    return !failed(error);
}
