// Speaks to Weights & Biases: GraphQL for runs and their files, and the file stream for rows. That
// is no documented interface, so only what W&B's own client uses is used.
//
// Each function makes one attempt, and its results live in `arena`. A failure leaves its kind in
// `connection->fault`. Those that take a json_t take over its reference.
#pragma once

#include "core/formats/json.h"
#include "core/net/transfer.h"

typedef struct {
    Connection *connection;
    double not_before; // on system_seconds: a request waits for what Retry-After has asked for
} Wandb;

typedef struct {
    const char *entity; // NULL for the user's default one
    const char *project, *id;
} WandbRun;

typedef struct {
    const char *name; // among the run's files
    Bytes bytes;
    bool has_arrived; // set by wandb_upload, also if a later file fails
} WandbFile;

typedef LIST(WandbFile) WandbFiles;

// The reply's `data`. The variables `entity`, `project` and `name` are added, for the run.
json_t *wandb_query(Wandb *wandb, Arena *arena, WandbRun run, const char *query, json_t *variables,
                    Error *error);
// Makes or updates the run, and gives it the entity and project that the server has settled on.
// `fields` has any of id, displayName, groupName, jobType, notes, tags and config.
bool wandb_upsert(Wandb *wandb, Arena *arena, WandbRun *run, json_t *fields, Error *error);
// Posts to the run's file stream. An empty message says that the run is alive.
bool wandb_stream(Wandb *wandb, Arena *arena, WandbRun run, json_t *message, Error *error);
// Puts the files where the server says, without the key. The stream must then list them as
// `uploaded`.
bool wandb_upload(Wandb *wandb, Arena *arena, WandbRun run, WandbFiles files, Error *error);

// A URL that the server has given, which may be relative to it. NULL unless it is a web server's.
const char *wandb_file_url(Arena *arena, const json_t *given, Error *error);
// The run's page.
const char *wandb_run_url(Arena *arena, WandbRun run);
// What lies at a dotted path of keys; NULL if nothing does.
json_t *wandb_field(const json_t *reply, const char *path);
