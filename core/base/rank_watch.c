// Waits for the other ranks, and finds out which of them is the cause if that does not end.
//
// A rank that waits also reads its notes. So it learns when another gives up, and it answers a roll
// call, which a rank that hangs, or is stuck in work of its own, does not.
#include "core/base/ranks_private.h"
#include "core/base/system.h"

#include <math.h>
#include <sched.h>
#include <time.h>

// In seconds.
static const double spinning = 2e-3, longest_nap = 1e-3, before_notes = 0.2, longest_roll_call = 5,
                    for_the_leader = 10, for_the_post = 0.05;

// Ranks may share cores, so one that waits long sleeps.
static void pause_after(double waited) {
    if (waited < spinning)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * fmin(waited / 64, longest_nap))},
                  NULL);
}

static void post_to_all(Note note) {
    note.from = ranks_own();
    for (int rank = 0; rank < ranks_count(); rank++)
        if (rank != note.from) ranks.transport->post(rank, &note);
}

static void take_failure(const Note *note) {
    ranks.leader_has_left |= note->from == 0;
    if (ranks_have_parted()) return;
    ranks.parting = note->error;
    ranks.lost_one = note->lost_one;
    if (note->from && !note->lost_one) error_context(&ranks.parting, "%s", ranks_name(note->from));
}

static void read_notes(void) {
    for (Note note; ranks.transport->fetch(&note);) {
        if (note.kind == NOTE_FAILURE) take_failure(&note);
        if (note.kind == NOTE_PRESENT) ranks.present[note.from] = true;
        if (note.kind == NOTE_ROLL_CALL)
            ranks.transport->post(note.from, &(Note){NOTE_PRESENT, ranks_own()});
    }
}

static void call_the_roll(void) {
    for (int rank = 0; rank < ranks_count(); rank++)
        ranks.present[rank] = rank == ranks_own();
    post_to_all((Note){NOTE_ROLL_CALL});
}

static void time_out(void) {
    StringList absent = {0};
    for (int rank = 0; rank < ranks_count(); rank++)
        if (!ranks.present[rank]) PUSH(ranks.arena, &absent, ranks_name(rank));
    if (absent.count)
        fail(&ranks.parting, ERROR_RUN, "%.1000s %s not answered for %g s",
             str_join(ranks.arena, absent, ", "), absent.count > 1 ? "have" : "has", ranks.timeout);
    else
        fail(&ranks.parting, ERROR_RUN, "all ranks answer, yet an exchange has not ended in %g s",
             ranks.timeout);
    error_hint(&ranks.parting,
               "check %s, then --resume; if it is only slow, raise ranks.timeout_sec",
               absent.count ? "that host" : "the devices and the links between them");
    ranks.lost_one = true;
}

bool ranks_check(Error *error) {
    const char *trouble = ranks.transport->trouble();
    if (trouble && !ranks_have_parted()) {
        fail(&ranks.parting, ERROR_RUN, "%s has lost the others: %s", ranks_name(ranks_own()),
             trouble);
        ranks.lost_one = true;
    }
    if (ranks_have_parted() && !failed(error)) *error = ranks.parting;
    return !ranks_have_parted();
}

bool ranks_await(bool (*is_done)(void *context), void *context, Error *error) {
    double began = system_seconds();
    bool has_called = false;
    while (ranks_check(error) && !is_done(context)) {
        double waited = system_seconds() - began;
        if (waited > before_notes) read_notes();
        if (has_called && waited > ranks.timeout + fmin(ranks.timeout, longest_roll_call))
            time_out();
        if (!has_called && waited > ranks.timeout) call_the_roll();
        has_called = waited > ranks.timeout;
        pause_after(waited);
    }
    return ranks_check(error);
}

static bool transport_is_done(void *unused) {
    return ranks.transport->is_done();
}

bool ranks_wait(Error *error) {
    return ranks_await(transport_is_done, NULL, error);
}

void ranks_set_timeout(double seconds) {
    ranks.timeout = seconds;
}

bool ranks_have_parted(void) {
    return failed(&ranks.parting);
}

bool ranks_lost_one(void) {
    return ranks.lost_one;
}

// The first rank to exit has the launcher end the rest, so the others let the leader go first.
bool ranks_give_up(const Error *error) {
    if (!ranks.transport) return false;
    if (!ranks_have_parted()) ranks.parting = *error;
    post_to_all((Note){NOTE_FAILURE, .lost_one = ranks.lost_one, .error = *error});
    bool is_leader_absent = ranks.lost_one && ranks.present[ranks_own()] && !ranks.present[0];
    double patience = ranks_lead() || is_leader_absent ? for_the_post : for_the_leader;
    for (double began = system_seconds(), waited = 0; !ranks.leader_has_left && waited < patience;
         waited = system_seconds() - began) {
        read_notes();
        pause_after(waited);
    }
    return ranks.leader_has_left;
}
