// This process as one of a run's ranks, which mpirun or srun has started.
#pragma once

#include "cli/command.h"

// Joins the others, if there are any and the config does not say that each trains alone.
bool rank_enter(Invocation *call, const ConfigRequest *request, Error *error);
// Holds a config to the ranks that there are, and takes its timeout.
bool rank_check(const Config *config, Error *error);
// For launcher.c, if that has started the ranks: the run has its folder.
void rank_report_folder(const char *folder);
// Ends the command on all ranks. It clears a failure that the leader shows, and sets the exit code.
void rank_leave(Invocation *call, Error *error);

// The launcher tells its ranks the width of its terminal in this variable. They report to it in
// lines of their standard output, which is all that reaches it from another host.
#define LAUNCHER_VARIABLE "KILN_LAUNCHER"
#define REPORT_FOLDER "\036folder "
#define REPORT_EXIT "\036exit "
#define REPORT_LOST "\036lost"
