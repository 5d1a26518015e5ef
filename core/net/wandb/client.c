// Makes W&B's requests, and turns its refusals into messages.
#include "core/net/wandb/client.h"

#include "core/base/system.h"
#include "core/base/url.h"
#include "core/base/utf8.h"
#include "core/net/wandb/account.h"

#include <math.h>
#include <stdlib.h>

enum { LONGEST_REASON = 300, LONGEST_DELAY = 600, CONFLICT = 409 };

static const char upsert_query[] =
    "mutation UpsertBucket($id: String, $name: String, $project: String, $entity: String, "
    "$displayName: String, $groupName: String, $jobType: String, $notes: String, "
    "$tags: [String!], $config: JSONString) { "
    "upsertBucket(input: {id: $id, name: $name, modelName: $project, entityName: $entity, "
    "displayName: $displayName, groupName: $groupName, jobType: $jobType, notes: $notes, "
    "tags: $tags, config: $config}) { bucket { id project { name entity { name } } } } }";

static const char upload_query[] =
    "mutation CreateRunFiles($entity: String!, $project: String!, $name: String!, "
    "$files: [String!]!) { "
    "createRunFiles(input: {entityName: $entity, projectName: $project, runName: $name, "
    "files: $files}) { uploadHeaders files { name uploadUrl } } }";

json_t *wandb_field(const json_t *reply, const char *path) {
    size_t length = strcspn(path, ".");
    json_t *value = json_object_getn(reply, path, length);
    if (path[length]) return wandb_field(value, path + length + 1);
    return json_is_null(value) ? NULL : value;
}

static const char *run_path(Arena *arena, WandbRun run, const char *before_id) {
    return str_format(arena, "%s/%s/%s%s", url_encode(arena, run.entity, ""),
                      url_encode(arena, run.project, ""), before_id, url_encode(arena, run.id, ""));
}

const char *wandb_run_url(Arena *arena, WandbRun run) {
    return path_join(arena, wandb_site(arena), run_path(arena, run, "runs/"));
}

static bool perform(Wandb *wandb, Transfer *transfer, Error *error) {
    PUSH(transfer->arena, &transfer->headers, "Expect:");
    if (!connection_wait_until(wandb->connection, wandb->not_before, error) ||
        !transfer_perform(wandb->connection, transfer, error))
        return false;
    const char *delay = http_header(&transfer->reply, "Retry-After");
    if (delay) wandb->not_before = system_seconds() + fmin(strtod(delay, NULL), LONGEST_DELAY);
    return true;
}

// The server's words end up in log.txt, so they lose the key if they repeat it. NULL if it has
// none.
static const char *reason_in(Arena *arena, const json_t *reply, const char *key) {
    const json_t *first = json_array_get(wandb_field(reply, "errors"), 0);
    const char *given =
        json_string_value(first ? wandb_field(first, "message") : wandb_field(reply, "error"));
    if (!given) return first ? "an error" : NULL;
    Text reason = {.arena = arena};
    while (*given && reason.length < LONGEST_REASON) {
        bool is_key = str_starts_with(given, key);
        text_append_n(&reason, is_key ? "*" : (unsigned char)*given < ' ' ? " " : given, 1);
        given += is_key ? strlen(key) : 1;
    }
    return text_string(&reason);
}

// Runs that start together can conflict over making their project.
static void refuse(Wandb *wandb, Arena *arena, long status, const char *reason, Error *error) {
    bool is_deleted = reason && strstr(reason, "deleted");
    connection_fail(wandb->connection,
                    status == CONFLICT && !is_deleted ? FAULT_PASSING : fault_of_status(status),
                    error, "%s answers%s%s%s", wandb_server(arena),
                    status < 300 ? "" : str_format(arena, " with status %ld", status),
                    reason ? ": " : "", reason ? reason : "");
    if (is_deleted)
        error_hint(error, "undelete the run in W&B, or choose another project");
    else if (status == 401)
        error_hint(error, "set WANDB_API_KEY to the key at %s/authorize", wandb_site(arena));
    else if (wandb->connection->fault == FAULT_LASTING)
        error_hint(error, "check the entity and the project, and that your key may write to them");
}

// No redirect is followed, so the key goes to the server alone.
static json_t *post(Wandb *wandb, Arena *arena, const char *path, json_t *body, Error *error) {
    Bytes bytes = bytes_of_text(json_line(arena, json_own(arena, body)));
    const char *server = wandb_server(arena), *timeout = net_variable("WANDB_HTTP_TIMEOUT");
    Transfer transfer = {arena,
                         path_join(arena, server, path),
                         "POST",
                         .upload = &bytes,
                         .user = "api",
                         .password = wandb_key(arena, error),
                         .deadline = timeout ? max_i64(0, strtol(timeout, NULL, 10)) : 0};
    wandb->connection->fault = FAULT_LASTING;
    if (!transfer.password) return NULL;
    PUSH(arena, &transfer.headers, "Content-Type: application/json");
    if (!perform(wandb, &transfer, error)) {
        error_context(error, "cannot reach %s", server);
        return NULL;
    }
    json_t *reply = json_own(arena, json_loads(text_string(&transfer.text), 0, NULL));
    const char *reason = reason_in(arena, reply, transfer.password);
    if (reason || transfer.reply.status >= 300)
        refuse(wandb, arena, transfer.reply.status, reason, error);
    return reply;
}

// A proxy's page, for one, may be gone soon.
static bool fail_garbled(Wandb *wandb, Arena *arena, Error *error) {
    connection_fail(wandb->connection, FAULT_PASSING, error, "%s does not answer as W&B does",
                    wandb_server(arena));
    return error_hint(error, "check WANDB_BASE_URL");
}

json_t *wandb_query(Wandb *wandb, Arena *arena, WandbRun run, const char *query, json_t *variables,
                    Error *error) {
    json_object_update_new(
        variables, json_pack("{s:o, s:o, s:o}", "entity", json_from_text(run.entity), "project",
                             json_from_text(run.project), "name", json_from_text(run.id)));
    json_t *body = json_pack("{s:s, s:o}", "query", query, "variables", variables);
    json_t *data = wandb_field(post(wandb, arena, "graphql", body, error), "data");
    if (!data && !failed(error)) fail_garbled(wandb, arena, error);
    return failed(error) ? NULL : data;
}

bool wandb_upsert(Wandb *wandb, Arena *arena, WandbRun *run, json_t *fields, Error *error) {
    const json_t *data = wandb_query(wandb, arena, *run, upsert_query, fields, error);
    if (!data) return false;
    const json_t *project = wandb_field(data, "upsertBucket.bucket.project");
    WandbRun settled = {json_string_value(wandb_field(project, "entity.name")),
                        json_string_value(wandb_field(project, "name")), run->id};
    if (!settled.entity || !settled.project) return fail_garbled(wandb, arena, error);
    *run = settled;
    return true;
}

bool wandb_stream(Wandb *wandb, Arena *arena, WandbRun run, json_t *message, Error *error) {
    post(wandb, arena, str_format(arena, "files/%s/file_stream", run_path(arena, run, "")), message,
         error);
    return !failed(error);
}

const char *wandb_file_url(Arena *arena, const json_t *given, Error *error) {
    const char *url = json_is_string(given) ? json_string_value(given) : "";
    if (*url == '/') return str_format(arena, "%s%s", wandb_server(arena), url);
    if (str_starts_with(url, "https://") || str_starts_with(url, "http://")) return url;
    fail(error, ERROR_DATA, "%s gives no web address for the file", wandb_server(arena));
    return NULL;
}

static bool put(Wandb *wandb, Arena *arena, const json_t *places, WandbFile file, Error *error) {
    const json_t *all = wandb_field(places, "files"), *url = NULL;
    for (size_t i = 0; i < json_array_size(all); i++) {
        const char *name = json_string_value(wandb_field(json_array_get(all, i), "name"));
        if (name && str_equal(name, file.name))
            url = wandb_field(json_array_get(all, i), "uploadUrl");
    }
    Transfer transfer = {arena, wandb_file_url(arena, url, error), .upload = &file.bytes};
    json_to_strings(arena, wandb_field(places, "uploadHeaders"), &transfer.headers);
    if (!transfer.url || !perform(wandb, &transfer, error)) return false;
    long status = transfer.reply.status;
    return status < 300 || connection_fail(wandb->connection, fault_of_status(status), error,
                                           "W&B's storage answers with status %ld", status);
}

bool wandb_upload(Wandb *wandb, Arena *arena, WandbRun run, WandbFiles files, Error *error) {
    json_t *names = json_array();
    for (int i = 0; i < files.count; i++)
        json_array_append_new(names, json_from_text(files.items[i].name));
    const json_t *data =
        wandb_query(wandb, arena, run, upload_query, json_pack("{s:o}", "files", names), error);
    for (WandbFile *file = files.items; data && file < files.items + files.count; file++) {
        file->has_arrived = put(wandb, arena, wandb_field(data, "createRunFiles"), *file, error);
        if (!file->has_arrived) return error_context(error, "uploading %s", path_name(file->name));
    }
    return data;
}
