// This process as one of a run's ranks, which mpirun or srun has started.
#pragma once

#include "cli/command.h"

// Joins the others, if there are any and the config does not say that each trains alone.
bool rank_enter(Invocation *call, const ConfigRequest *request, Error *error);
// Holds a config to the ranks that there are, and takes its timeout.
bool rank_check(const Config *config, Error *error);
// Before the first step.
void rank_begin(Arena *arena);
// For launcher.c, if that has started the ranks: the run has its folder.
void rank_report_folder(const char *folder);
// Ends the command on all ranks. It clears a failure that the leader shows, and sets the exit code.
void rank_leave(Invocation *call, Error *error);

// In this variable the launcher tells its ranks the width of its terminal, the seconds that the
// command has run, and whether it is a sweep's job. They report to it in lines of their standard
// output, which is all that reaches it from another host.
#define LAUNCHER_VARIABLE "KILN_LAUNCHER"
#define REPORT_JOINED "\036joined"
#define REPORT_FOLDER "\036folder "
#define REPORT_EXIT "\036exit "
#define REPORT_LOST "\036lost"
