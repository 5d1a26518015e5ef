// Sorts what comes out of mpirun: the ranks' results and messages are passed on, their reports fill
// in an attempt, and mpirun's own remarks are kept, since most are of no use unless a rank was
// lost.
#pragma once

#include "cli/processes/mpirun.h"

typedef struct {
    LaunchAttempt *attempt;
    bool is_shown;
    bool reports_loss; // a rank has, and has told the user why
    Text lines[2];     // so far, of the standard output and the standard error stream
    Text remarks, box; // mpirun puts most between two lines of dashes
    bool is_in_box;
} MpirunOutput;

MpirunOutput mpirun_output_new(Arena *arena, LaunchAttempt *attempt, bool is_shown);
// `stream` indexes `lines`.
void mpirun_output_take(MpirunOutput *output, int stream, const char *bytes, size_t count);
