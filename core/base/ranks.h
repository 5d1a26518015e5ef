// The processes that train one run together. Rank 0 *leads*: it alone writes and speaks. A process
// that has joined no others is the only rank, and the functions below then cost nothing.
//
// Those that take an Error are *collective*: every rank calls them, in the same order. One fails if
// another rank has given up, or stays away for too long, and all later ones then fail at once.
#pragma once

#include "core/base/file.h"

int ranks_count(void);
int ranks_own(void);
bool ranks_lead(void);
// "rank 2 on node7".
const char *ranks_name(int rank);

typedef struct {
    int64_t first, count;
} RowRange;

// A rank's part of that many. The parts differ by one at most, and the larger ones come first.
RowRange ranks_part(int64_t total, int rank);

// If any rank comes with a failure, all leave with the same one. Unlike the others below, it is
// meant to be called after a failure too.
bool ranks_agree(Error *error);
// The same, and each gets the flags that any has set.
bool ranks_agree_on(unsigned *flags, Error *error);

// All get the bytes of rank `from`.
bool ranks_broadcast(int from, void *data, size_t size, Error *error);
// `all` gets the `size` bytes of each rank, in order.
bool ranks_gather(const void *own, size_t size, void *all, Error *error);
// The same for sizes that differ; NULL on failure. A NUL follows each rank's bytes.
Bytes *ranks_gather_bytes(Arena *arena, Bytes own, Error *error);
bool ranks_take_least(int64_t *value, Error *error);

typedef struct {
    float *data;
    int64_t count;
} Summand;

// Starts to replace each number by its sum over the ranks, which is the same on all of them.
bool ranks_start_sums(const Summand *summands, int count, Error *error);
// Lets those go on, without waiting. It is not collective.
void ranks_advance_sums(void);
bool ranks_finish_sums(Error *error);

// Waits for something that depends on the other ranks, such as a GPU's collective work.
bool ranks_await(bool (*is_done)(void *context), void *context, Error *error);
// How long a wait may take.
void ranks_set_timeout(double seconds);
// Whether a collective call has failed for good, or this rank has given up.
bool ranks_have_parted(void);
// Whether that is because a rank was lost or hung, so that a new start may succeed.
bool ranks_lost_one(void);

// Tells the others of a failure. For a rank that does not lead, it returns whether the leader has
// answered, and so has told the user.
bool ranks_give_up(const Error *error);
