// Decides what to ask the Hub, and what to take from the cache.
#include "core/net/hub.h"

#include "core/base/log.h"
#include "core/net/hub_cache.h"

#include <stdlib.h>
#include <strings.h>

#define SCHEME "hf://"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

struct Hub {
    Arena *arena;
    const char *address, *repository, *revision;
    const char *offline; // why only the cache is asked; NULL if the Hub is too
    HubCache cache;
};

bool hub_is_address(const char *text) {
    return str_starts_with(text, SCHEME);
}

// Whether the text can be part of a path and of a URL as it is.
static bool is_plain(const char *text, const char *letters) {
    return text && *text && *text != '.' && *text != '/' && !text[strspn(text, letters)] &&
           !strstr(text, "..");
}

static bool is_switched_on(const char *name) {
    static const char *const words[] = {"1", "on", "yes", "true"};
    const char *value = net_variable(name);
    for (int i = 0; value && i < COUNT_OF(words); i++)
        if (strcasecmp(value, words[i]) == 0) return true;
    return false;
}

static void go_offline(Hub *hub, const char *reason) {
    hub->offline = reason;
    if (!hub->cache.commit) hub->cache.commit = hub_cache_commit(&hub->cache, hub->revision);
}

Hub *hub_open(Arena *arena, const char *address, bool online, Error *error) {
    const char *rest = address + strlen(SCHEME), *at = strchr(rest, '@');
    const char *repository = str_copy_n(arena, rest, strcspn(rest, "@"));
    const char *revision = at ? at + 1 : "main";
    const char *owner = path_parent(arena, repository);
    if (str_starts_with(owner, HUB_DATASETS)) owner += strlen(HUB_DATASETS);
    if (!is_plain(owner, NAME_LETTERS) || !is_plain(path_name(repository), NAME_LETTERS) ||
        !is_plain(revision, NAME_LETTERS "/+")) {
        fail(error, ERROR_CONFIG, "%s is not the address of a model", address);
        error_hint(error, "write hf://ORG/NAME or hf://ORG/NAME@REVISION");
        return NULL;
    }
    Hub *hub = NEW(arena, Hub);
    *hub = (Hub){arena, address, repository, revision, .cache = hub_cache_of(arena, repository)};
    if (hub_is_commit(revision)) hub->cache.commit = revision;
    if (!online)
        go_offline(hub, "only a new run downloads");
    else if (is_switched_on("HF_HUB_OFFLINE"))
        go_offline(hub, "HF_HUB_OFFLINE is set");
    return hub;
}

static const char *find_token(Arena *arena) {
    if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return NULL;
    const char *token = net_variable("HF_TOKEN"), *path = net_variable("HF_TOKEN_PATH");
    path = path ? path_expand(arena, path) : path_join(arena, hub_home(arena), "token");
    Bytes bytes;
    if (!token && file_read(arena, path, &bytes, &(Error){0})) token = (const char *)bytes.data;
    if (!token) return NULL;
    token += strspn(token, " \t\r\n");
    return *token ? str_copy_n(arena, token, strcspn(token, " \t\r\n")) : NULL;
}

static HttpRequest request_for(const Hub *hub, const char *name) {
    const char *endpoint = net_variable("HF_ENDPOINT");
    const char *patience = net_variable("HF_HUB_DOWNLOAD_TIMEOUT");
    Text url = {.arena = hub->arena};
    text_printf(
        &url, "%s/resolve/",
        path_join(hub->arena, endpoint ? endpoint : "https://huggingface.co", hub->repository));
    for (const char *c = hub->cache.commit ? hub->cache.commit : hub->revision; *c; c++)
        text_printf(&url, strchr("/+", *c) ? "%%%02X" : "%c", *c);
    text_printf(&url, "/%s", name);
    return (HttpRequest){url.data, find_token(hub->arena),
                         .patience = patience ? strtol(patience, NULL, 10) : 0};
}

// A large file lies elsewhere, and the redirect to it describes it in headers of the Hub's own.
static HubEntry entry_of(Arena *arena, const HttpReply *reply, const char *name) {
    const char *etag = http_header(reply, "X-Linked-Etag");
    const char *size = http_header(reply, "X-Linked-Size");
    if (!etag) etag = http_header(reply, "ETag");
    if (!size && reply->status < 300) size = http_header(reply, "Content-Length");
    if (etag && str_starts_with(etag, "W/")) etag += 2;
    if (etag) etag += strspn(etag, "\"");
    return (HubEntry){name, etag ? str_copy_n(arena, etag, strcspn(etag, "\"")) : NULL,
                      size ? strtoll(size, NULL, 10) : -1};
}

// A 404 with no more said is a file that the repository lacks.
static bool check_status(const Hub *hub, const HttpReply *reply, Error *error) {
    const char *code = http_header(reply, "X-Error-Code");
    if (code && str_equal(code, "RevisionNotFound"))
        return fail(error, ERROR_DATA, "%s has no revision %s", hub->repository, hub->revision);
    if (reply->status == 401 || reply->status == 403 || (code && str_equal(code, "RepoNotFound"))) {
        fail(error, ERROR_DATA, "%s does not exist, or is not open to you (status %ld)",
             hub->address, reply->status);
        return error_hint(error, "check the name; a private or gated model needs HF_TOKEN");
    }
    return reply->status < 400 || reply->status == 404 ||
           fail(error, ERROR_DATA, "the Hub answers with status %ld for %s", reply->status,
                hub->address);
}

static bool fall_back(Hub *hub, const char *name, const Error *problem, Error *error) {
    bool is_model = !str_starts_with(hub->repository, HUB_DATASETS);
    go_offline(hub, str_copy(hub->arena, problem->message));
    if (problem->kind == ERROR_DATA &&
        hub_cache_file(&hub->cache, is_model ? "config.json" : name)) {
        log_warning("%s; going by the cache", problem->message);
        return true;
    }
    if (!failed(error)) *error = *problem;
    if (error->kind != ERROR_DATA) return false;
    return error_hint(error, "try again, or download it elsewhere and name its folder");
}

// Leaves `entry` without an etag if there is no such file to be had.
static bool look_up(Hub *hub, const char *name, HubEntry *entry, Error *error) {
    *entry = (HubEntry){name};
    if (hub->offline || hub_cache_knows_absent(&hub->cache, name)) return true;
    HttpReply reply;
    Error *problem = NEW(hub->arena, Error);
    if (!http_head(hub->arena, request_for(hub, name), &reply, problem) ||
        !check_status(hub, &reply, problem))
        return fall_back(hub, name, problem, error);
    const char *commit = http_header(&reply, "X-Repo-Commit");
    if (!hub->cache.commit && hub_is_commit(commit)) hub->cache.commit = commit;
    if (reply.status == 404) {
        // A mirror that names no commit may merely not carry the file.
        if (hub_is_commit(commit)) hub_cache_note_absent(&hub->cache, name);
        return true;
    }
    *entry = entry_of(hub->arena, &reply, name);
    if (hub->cache.commit && is_plain(entry->etag, NAME_LETTERS)) return true;
    fail(error, ERROR_DATA, "the answer for %s of %s lacks a commit or a hash, unlike the Hub's",
         name, hub->address);
    return error_hint(error, "check HF_ENDPOINT, and any proxy");
}

const char *hub_cached_file(const Hub *hub, const char *name) {
    return hub_cache_file(&hub->cache, name);
}

bool hub_file(Hub *hub, const char *name, const char **path, Error *error) {
    *path = NULL;
    if (!is_plain(name, NAME_LETTERS "/"))
        return fail(error, ERROR_DATA, "%s: `%s` is not a plain file name", hub->address, name);
    HubEntry entry = {0};
    if (!hub_cached_file(hub, name) && !look_up(hub, name, &entry, error)) return false;
    if (entry.etag && !hub_cached_file(hub, name) &&
        !hub_cache_add(&hub->cache, entry, request_for(hub, name), error))
        return error_context(error, "%s", hub->address);
    *path = hub_cached_file(hub, name);
    return true;
}

bool hub_fail_missing(const Hub *hub, const char *name, Error *error) {
    if (hub->offline && !hub_cache_knows_absent(&hub->cache, name)) {
        fail(error, ERROR_DATA, "the cache %s lacks %s of %s, and %s", hub->cache.folder, name,
             hub->address, hub->offline);
        bool is_data = str_starts_with(hub->repository, HUB_DATASETS);
        return error_hint(error, "fetch it with `hf download %s%s --revision %s`",
                          is_data ? "--repo-type dataset " : "",
                          hub->repository + (is_data ? strlen(HUB_DATASETS) : 0), hub->revision);
    }
    if (hub->cache.commit) return fail(error, ERROR_DATA, "%s has no %s", hub->address, name);
    fail(error, ERROR_DATA, "%s does not exist", hub->address);
    return error_hint(error, "check the name");
}

const char *hub_pin(const Hub *hub) {
    if (!hub->offline && !hub_is_commit(hub->revision))
        hub_cache_note_revision(&hub->cache, hub->revision);
    return str_format(hub->arena, SCHEME "%s@%s", hub->repository, hub->cache.commit);
}
