// The ranks' collective calls.
//
// All but large summands go through one buffer. That gathers small ones into one message, and a
// call that is abandoned can write nowhere else.
#include "core/base/ranks_private.h"
#include "core/base/system.h"

#include <sched.h>
#include <unistd.h>

enum { BUFFER_BYTES = 4 << 20, SMALL_SUMMAND = 16 << 10, LARGEST_SUM = 1 << 28 }; // those in floats

Ranks ranks = {.timeout = 1800};

typedef struct {
    Summand summand;
    const float *sum; // in the buffer
} Buffered;

static uint8_t *buffer;
static LIST(Buffered) buffered;
static int64_t started, filled; // floats of the buffer
static bool is_summing;

int ranks_count(void) {
    return ranks.transport ? ranks.transport->count : 1;
}

int ranks_own(void) {
    return ranks.transport ? ranks.transport->own : 0;
}

bool ranks_lead(void) {
    return ranks_own() == 0;
}

const char *ranks_name(int rank) {
    return ranks.names ? ranks.names[rank] : "rank 0";
}

RowRange ranks_part(int64_t total, int rank) {
    int64_t small = total / ranks_count(), large_count = total % ranks_count();
    return (RowRange){rank * small + min_i64(rank, large_count), small + (rank < large_count)};
}

bool ranks_broadcast(int from, void *data, size_t size, Error *error) {
    for (size_t done = 0; ranks.transport && done < size; done += BUFFER_BYTES) {
        int length = (int)min_i64((int64_t)(size - done), BUFFER_BYTES);
        if (!ranks_check(error)) return false;
        if (from == ranks_own()) memcpy(buffer, (char *)data + done, (size_t)length);
        ranks.transport->broadcast(from, buffer, length);
        if (!ranks_wait(error)) return false;
        if (from != ranks_own()) memcpy((char *)data + done, buffer, (size_t)length);
    }
    return true;
}

bool ranks_gather(const void *own, size_t size, void *all, Error *error) {
    if (!ranks.transport) return memmove(all, own, size);
    size_t count = (size_t)ranks_count(), most = BUFFER_BYTES / count;
    for (size_t done = 0; done < size; done += most) {
        size_t length = size - done < most ? size - done : most;
        if (!ranks_check(error)) return false;
        memcpy(buffer + (size_t)ranks_own() * length, (const char *)own + done, length);
        ranks.transport->gather(buffer, (int)length);
        if (!ranks_wait(error)) return false;
        for (size_t rank = 0; rank < count; rank++)
            memcpy((char *)all + rank * size + done, buffer + rank * length, length);
    }
    return true;
}

Bytes *ranks_gather_bytes(Arena *arena, Bytes own, Error *error) {
    size_t *sizes = NEW_ARRAY(arena, size_t, ranks_count()), room = 0;
    if (!ranks_gather(&own.size, sizeof own.size, sizes, error)) return NULL;
    for (int rank = 0; rank < ranks_count(); rank++)
        if (sizes[rank] >= room) room = sizes[rank] + 1;
    uint8_t *padded = arena_alloc(arena, room),
            *all = arena_alloc(arena, room * (size_t)ranks_count());
    if (own.size) memcpy(padded, own.data, own.size);
    if (!ranks_gather(padded, room, all, error)) return NULL;
    Bytes *each = NEW_ARRAY(arena, Bytes, ranks_count());
    for (int rank = 0; rank < ranks_count(); rank++)
        each[rank] = (Bytes){all + (size_t)rank * room, sizes[rank]};
    return each;
}

bool ranks_take_least(int64_t *value, Error *error) {
    Arena *arena = arena_new();
    int64_t *all = NEW_ARRAY(arena, int64_t, ranks_count());
    bool done = ranks_gather(value, sizeof *value, all, error);
    for (int rank = 0; done && rank < ranks_count(); rank++)
        *value = min_i64(*value, all[rank]);
    arena_free(arena);
    return done;
}

typedef struct {
    ErrorKind failure;
    unsigned flags;
} Vote;

// A stop is the least of failures.
static int gravest(const Vote *votes) {
    int chosen = 0;
    for (int rank = 1; rank < ranks_count(); rank++)
        if (votes[rank].failure &&
            (!votes[chosen].failure ||
             (votes[chosen].failure == ERROR_STOPPED && votes[rank].failure != ERROR_STOPPED)))
            chosen = rank;
    return chosen;
}

bool ranks_agree_on(unsigned *flags, Error *error) {
    if (!ranks.transport || !ranks_check(error)) return !failed(error);
    Vote *votes = (Vote *)buffer;
    votes[ranks_own()] = (Vote){error->kind, *flags};
    ranks.transport->gather(votes, sizeof *votes);
    if (!ranks_wait(error)) return false;
    int culprit = gravest(votes);
    bool is_common = true;
    for (int rank = 0; rank < ranks_count(); rank++) {
        *flags |= votes[rank].flags;
        is_common &= votes[rank].failure == votes[culprit].failure;
    }
    if (!votes[culprit].failure) return true;
    Error chosen = *error;
    if (!ranks_broadcast(culprit, &chosen, sizeof chosen, error)) return false;
    *error = chosen;
    return culprit && !is_common && error_context(error, "%s", ranks_name(culprit));
}

bool ranks_agree(Error *error) {
    return ranks_agree_on(&(unsigned){0}, error);
}

// Those that have come since the last call, as one message.
static void start_buffered(void) {
    if (filled == started) return;
    while (filled < started + ranks_count())
        ((float *)buffer)[filled++] = 0;
    ranks.transport->sum((float *)buffer + started, (int)(filled - started));
    started = filled;
}

static bool start_small(Summand summand, Error *error) {
    if ((size_t)(filled + summand.count + ranks_count()) * sizeof(float) > BUFFER_BYTES) {
        start_buffered();
        if (!ranks_finish_sums(error)) return false;
    }
    PUSH(ranks.arena, &buffered, (Buffered){summand, (float *)buffer + filled});
    memcpy((float *)buffer + filled, summand.data, (size_t)summand.count * sizeof(float));
    filled += summand.count;
    return true;
}

static void start_large(Summand summand) {
    for (int64_t parts = ceil_div(summand.count, LARGEST_SUM); parts; parts--) {
        int64_t count = summand.count / parts;
        ranks.transport->sum(summand.data, (int)count);
        summand = (Summand){summand.data + count, summand.count - count};
    }
}

bool ranks_start_sums(const Summand *summands, int count, Error *error) {
    if (!ranks.transport || !ranks_check(error)) return !ranks.transport;
    for (int i = 0; i < count; i++)
        if (summands[i].count > SMALL_SUMMAND)
            start_large(summands[i]);
        else if (!start_small(summands[i], error))
            return false;
    start_buffered();
    return is_summing = true;
}

void ranks_advance_sums(void) {
    if (is_summing) is_summing = !ranks.transport->is_done();
}

bool ranks_finish_sums(Error *error) {
    is_summing = false;
    if (!ranks.transport || !ranks_wait(error)) return !ranks.transport;
    for (const Buffered *own = buffered.items; own < buffered.items + buffered.count; own++)
        memcpy(own->summand.data, own->sum, (size_t)own->summand.count * sizeof(float));
    started = filled = buffered.count = 0;
    return true;
}

// Where a rank runs.
typedef struct {
    char host[256];
    cpu_set_t cores;
    int64_t start_time;
} Seat;

// A launcher may have given each rank cores of its own, or each group of them a socket.
static Share share_of_host(const Seat *seats) {
    const Seat *own = &seats[ranks_own()];
    Share share = {0};
    for (const Seat *seat = seats; seat < seats + ranks_count(); seat++) {
        if (!str_equal(seat->host, own->host)) continue;
        cpu_set_t both;
        CPU_AND(&both, &seat->cores, &own->cores);
        share.place += seat < own;
        share.count++;
        share.with_other_cores += seat != own && !CPU_COUNT(&both);
    }
    return share;
}

bool ranks_join(const Transport *transport, Error *error) {
    Arena *arena = ranks.arena = arena_new();
    ranks.transport = transport;
    ranks.present = NEW_ARRAY(arena, bool, transport->count);
    ranks.names = NEW_ARRAY(arena, const char *, transport->count);
    for (int rank = 0; rank < transport->count; rank++)
        ranks.names[rank] = str_format(arena, "rank %d", rank);
    buffer = arena_alloc(arena, BUFFER_BYTES);

    Seat own = {.start_time = system_start_time()},
         *seats = NEW_ARRAY(arena, Seat, transport->count);
    gethostname(own.host, sizeof own.host - 1);
    sched_getaffinity(0, sizeof own.cores, &own.cores);
    if (!ranks_gather(&own, sizeof own, seats, error)) return false;
    for (int rank = 0; rank < transport->count; rank++)
        ranks.names[rank] = str_format(arena, "rank %d on %s", rank, seats[rank].host);
    system_set_start_time(seats[0].start_time);
    system_set_share(share_of_host(seats));
    return true;
}

void ranks_leave(void) {
    if (ranks.transport) ranks.transport->close();
}
