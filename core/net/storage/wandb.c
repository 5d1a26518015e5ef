// Storage in a project of Weights & Biases, where it is the files of one run that holds no more.
#include "core/formats/digest.h"
#include "core/net/http.h"
#include "core/net/storage/ranges.h"
#include "core/net/wandb/account.h"
#include "core/net/wandb/client.h"

#include <nettle/base64.h>
#include <nettle/md5.h>
#include <time.h>

#define HOLDER "kiln-backups"

enum { FILES_PER_PAGE = 500 };

static const char files_query[] =
    "query RunFiles($project: String!, $entity: String!, $name: String!, $fileNames: [String], "
    "$pattern: String, $fileCursor: String, $fileLimit: Int) { "
    "project(name: $project, entityName: $entity) { run(name: $name) { "
    "files(names: $fileNames, pattern: $pattern, after: $fileCursor, first: $fileLimit) { "
    "edges { node { id name directUrl sizeBytes updatedAt md5 } } "
    "pageInfo { endCursor hasNextPage } } } } }";

static const char delete_query[] =
    "mutation deleteFiles($files: [ID!]!) { deleteFiles(input: {files: $files}) { success } }";

typedef struct {
    Wandb wandb;
    WandbRun run;
    const char *root; // among the run's files
    bool has_run;     // it is known to be there
} Project;

static bool open_project(Storage *storage, Error *error) {
    Arena *arena = storage->arena;
    char *root = str_copy(arena, storage->url.path + (storage->url.path[0] == '/'));
    while (str_ends_with(root, "/"))
        root[strlen(root) - 1] = '\0';
    const char *name = strsep(&root, "/");
    Project project = {{storage->connection}, {storage->url.host, name, HOLDER}, root ? root : ""};
    storage->self = arena_copy(arena, &project, sizeof project);
    storage->identity = str_format(arena, "%s %s", wandb_server(arena), storage->place);
    storage->most_connections = 4;
    return true;
}

static const char *full_name(const Storage *storage, Arena *arena, const char *name) {
    return name_join(arena, ((const Project *)storage->self)->root, name);
}

// NULL if there is no such project or run yet.
static const json_t *ask_for_files(Storage *storage, Arena *arena, json_t *variables,
                                   Error *error) {
    Project *project = storage->self;
    json_object_set_new(variables, "fileLimit", json_integer(FILES_PER_PAGE));
    return wandb_field(
        wandb_query(&project->wandb, arena, project->run, files_query, variables, error),
        "project.run.files");
}

// A file is listed as empty from when its upload is asked for, so empty ones count as absent.
static const json_t *node_at(const json_t *files, size_t index) {
    const json_t *node = wandb_field(json_array_get(wandb_field(files, "edges"), index), "node");
    bool is_there = json_integer_value(wandb_field(node, "sizeBytes")) > 0 &&
                    json_is_string(wandb_field(node, "name"));
    return is_there ? node : NULL;
}

static const json_t *node_named(Storage *storage, Arena *arena, const char *name, Error *error) {
    const char *full = full_name(storage, arena, name);
    if (!*full) return NULL;
    json_t *variables = json_pack("{s:[o]}", "fileNames", json_from_text(full));
    return node_at(ask_for_files(storage, arena, variables, error), 0);
}

static StoredFile file_of(Arena *arena, const json_t *node, const char *name) {
    const char *md5 = json_string_value(wandb_field(node, "md5"));
    const char *date = json_string_value(wandb_field(node, "updatedAt"));
    struct tm time = {0};
    return (StoredFile){str_copy(arena, name), json_integer_value(wandb_field(node, "sizeBytes")),
                        date && strptime(date, "%Y-%m-%dT%H:%M:%S", &time) ? timegm(&time) : 0,
                        md5 ? str_copy(arena, md5) : NULL};
}

static bool find(Storage *storage, Arena *arena, const char *name, StoredFile *file, Error *error) {
    const json_t *node = node_named(storage, arena, name, error);
    if (node) *file = file_of(storage->arena, node, name);
    return !failed(error);
}

// The URL is signed, so it needs no key.
static bool get(Storage *storage, const char *name, Transfer *transfer, Error *error) {
    if (!http_follow(storage->connection, transfer, error)) return false;
    long status = transfer->reply.status;
    return status_is_answer(status) ||
           connection_fail(storage->connection, fault_of_status(status), error,
                           "W&B's storage answers with status %ld", status);
}

// Empty unless the text is an MD5 in Base64.
static ShortText md5_in_hex(const char *text) {
    enum { LENGTH = BASE64_ENCODE_RAW_LENGTH(MD5_DIGEST_SIZE) };
    uint8_t digest[BASE64_DECODE_LENGTH(LENGTH)];
    size_t size = sizeof digest;
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    if (text && strlen(text) == LENGTH &&
        base64_decode_update(&decoder, &size, digest, LENGTH, text) && size == MD5_DIGEST_SIZE)
        return digest_text(digest, size);
    return (ShortText){""};
}

// The version is W&B's, and not the ETag of the server that has the bytes.
static bool read_file(Storage *storage, Arena *arena, StoredFile file, Sink *sink, Error *error) {
    const json_t *node = node_named(storage, arena, file.name, error);
    if (failed(error)) return false;
    const char *version = file_of(arena, node, file.name).version;
    if (!node || (version && file.version && !str_equal(version, file.version)))
        return storage_fail_changed(storage, error);
    Transfer transfer = {arena, wandb_file_url(arena, wandb_field(node, "directUrl"), error)};
    sink->md5 = md5_in_hex(version);
    return transfer.url &&
           ranges_read(get, storage, (StoredFile){file.name, file.size}, sink, &transfer, error);
}

// The pattern is one of SQL's, so it may match more than the folder.
static bool list(Storage *storage, Arena *arena, const char *folder, StoredFiles *files,
                 Error *error) {
    const char *prefix = path_join(arena, full_name(storage, arena, folder), "");
    char *pattern = str_format(arena, "%s%%", prefix);
    for (char *backslash; (backslash = strchr(pattern, '\\'));)
        *backslash = '_';
    for (json_t *cursor = NULL, *next;; cursor = next) {
        json_t *variables =
            json_pack("{s:o, s:O?}", "pattern", json_from_text(pattern), "fileCursor", cursor);
        const json_t *page = ask_for_files(storage, arena, variables, error);
        for (size_t i = 0; i < json_array_size(wandb_field(page, "edges")); i++) {
            const char *name = json_string_value(wandb_field(node_at(page, i), "name"));
            if (name && str_starts_with(name, prefix))
                PUSH(storage->arena, files,
                     file_of(storage->arena, node_at(page, i),
                             name_join(arena, folder, name + strlen(prefix))));
        }
        next = wandb_field(page, "pageInfo.endCursor");
        if (!json_is_true(wandb_field(page, "pageInfo.hasNextPage"))) return !failed(error);
        if (!next || json_equal(next, cursor))
            return fail(error, ERROR_DATA, "the server's list of files does not end");
    }
}

// The run is left as finished, or else W&B would report it as crashed.
static bool write_file(Storage *storage, Arena *arena, const char *name, Bytes bytes,
                       Error *error) {
    Project *project = storage->self;
    WandbRun run = project->run;
    WandbFile file = {full_name(storage, arena, name), bytes};
    project->has_run =
        project->has_run ||
        wandb_upsert(&project->wandb, arena, &run,
                     json_pack("{s:s, s:s}", "displayName", HOLDER, "jobType", "backup"), error);
    return project->has_run &&
           wandb_upload(&project->wandb, arena, run, (WandbFiles){&file, 1}, error) &&
           wandb_stream(&project->wandb, arena, run,
                        json_pack("{s:[o], s:b, s:i}", "uploaded", json_from_text(file.name),
                                  "complete", true, "exitcode", 0),
                        error);
}

static bool remove_file(Storage *storage, Arena *arena, const char *name, Error *error) {
    Project *project = storage->self;
    json_t *id = wandb_field(node_named(storage, arena, name, error), "id");
    if (id)
        wandb_query(&project->wandb, arena, project->run, delete_query,
                    json_pack("{s:[O]}", "files", id), error);
    return !failed(error);
}

const StorageType wandb_storage = {open_project, find, read_file, list, write_file, remove_file};
