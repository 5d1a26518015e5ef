// Starts and reopens sweeps. All of a sweep's jobs get their run folders, with their resolved
// configs, before the first one starts; running a job is then resuming it.
//
//     Sweep *sweep = sweep_plan(arena, registry, &request, error);
//     ... check each of sweep->planned ...
//     sweep_claim(sweep, error);
//     ... resume sweep_job_request(sweep, job) for each job ...
#pragma once

#include "core/config/sweep.h"
#include "core/train/run/launch.h"
#include "core/train/sweep/sweep_folder.h"

// What goes into a job's folder.
typedef struct {
    ConfigRequest request;
    Recipe recipe;
    const char *config;
    AttachmentList attachments;
} PlannedJob;

typedef struct {
    Arena *arena;
    const Registry *registry;
    ConfigRequest request;
    Recipe recipe;
    SweepFolder record;
    const char *dated; // the folder without a suffix, if it is named after the time; else NULL
    RunFolder *folder; // locked; NULL until it is claimed
    LIST(PlannedJob) planned; // empty if the jobs have their folders
    bool changed;             // by the overrides that came with a resume
    bool starts_over;         // it was killed while its folders were being made
} Sweep;

// The jobs that a request means. With `plain`, a `sweep` key in the config is the user's own.
bool sweep_jobs(Arena *arena, const Registry *registry, ConfigRequest request, bool plain,
                SweepJobList *jobs, Error *error);
// Says which job the error is about. Returns false.
bool sweep_blame(int job, const Value *swept, Error *error);
// "lr=0.1 seed=2"
const char *sweep_label(Arena *arena, const Value *swept);

// Loads every job's config. It writes nothing.
Sweep *sweep_plan(Arena *arena, const Registry *registry, const ConfigRequest *request,
                  Error *error);
// Locks a sweep, and takes from `typed` the overrides that are new to it, which are for all jobs.
// Jobs whose folders are missing are planned again.
Sweep *sweep_open(Arena *arena, const Registry *registry, const char *path,
                  const LaunchRequest *typed, Error *error);
// Makes and locks what folders are missing, and records the sweep as running.
bool sweep_claim(Sweep *sweep, Error *error);
// With those of the overrides that came with resumes which the job has yet to get.
LaunchRequest sweep_job_request(const Sweep *sweep, int job);
bool sweep_job_has_folder(const Sweep *sweep, int job);
// Fills `planned`, and the jobs of the record, from the request.
bool sweep_plan_jobs(Sweep *sweep, Error *error);
