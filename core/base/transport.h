// What carries the ranks' messages. ranks.c builds its meetings and its timeouts on this.
#pragma once

#include "core/base/ranks.h"

// A message from one rank to another, apart from the collective calls.
typedef struct {
    enum { NOTE_ROLL_CALL, NOTE_PRESENT, NOTE_FAILURE } kind;
    int from;
    bool lost_one;
    Error error;
} Note;

// No call waits. Collective ones are under way until `is_done` has returned true.
typedef struct {
    int own, count;
    // `all` has a place of `size` bytes for each rank, and this one's is filled.
    void (*gather)(void *all, int size);
    void (*broadcast)(int from, void *data, int size);
    void (*sum)(float *data, int count); // of at least as many numbers as there are ranks
    bool (*is_done)(void);
    // NULL, or why it carries nothing any more.
    const char *(*trouble)(void);

    void (*post)(int to, const Note *note);
    // Returns false if there is none.
    bool (*fetch)(Note *note);
    // After the last meeting, if all went well.
    void (*close)(void);
} Transport;

// Collective. The ranks take the leader's start time, and those on a host share it out.
bool ranks_join(const Transport *transport, Error *error);
// After a last meeting at which none had failed.
void ranks_leave(void);
