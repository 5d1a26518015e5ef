// Finds out which files a URL stands for, and has the cache hold them.
#include "core/net/remote.h"

#include "core/base/log.h"
#include "core/net/remote_cache.h"

#include <fnmatch.h>
#include <pthread.h>

enum { MOST_SURVEYS = 3 }; // of files that change while they are downloaded

typedef struct {
    const char *key, *path;
    const char *root, *root_url; // the file or folder that the path starts with, and its source
} Fetched;

// Until the program ends. The arena also holds the locks on the copies.
static struct {
    Arena *arena;
    LIST(Fetched) all;
    pthread_mutex_t lock; // against readers of the list on other threads
} fetched = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool is_web(const Storage *storage) {
    return !storage_has_folders(storage);
}

// The copy's name: the last of the path, else the server's.
static const char *own_name(Arena *arena, const Storage *storage) {
    const char *path = storage->url.path;
    char *name = str_copy_n(arena, path, is_web(storage) ? strcspn(path, "?#") : strlen(path));
    while (str_ends_with(name, "/"))
        name[strlen(name) - 1] = '\0';
    const char *last = path_name(is_web(storage) ? url_decode(arena, name) : name);
    return storage_name_is_plain(last) ? last : storage->url.host;
}

// What writers have not finished is left out.
static bool list_matches(Storage *storage, const char *glob, StoredFiles *files, Error *error) {
    if (!storage_list(storage, "", files, error)) return false;
    int kept = 0;
    for (int i = 0; i < files->count; i++) {
        const char *name = files->items[i].name;
        if (!strstr(name, PARTIAL_MARK) &&
            (!glob || fnmatch(glob, name, FNM_PATHNAME | FNM_PERIOD) == 0))
            files->items[kept++] = files->items[i];
    }
    files->count = kept;
    return true;
}

// Lists the folder that the fixed part of the URL names.
static bool survey_glob(Arena *arena, Order *order, Error *error) {
    const Storage *whole = order->storage;
    const char *glob = strpbrk(whole->url.path, "*?[");
    if (!glob) return true;
    while (glob > whole->url.path && glob[-1] != '/')
        glob--;
    order->inner = glob;
    order->storage = storage_open(
        arena, str_copy_n(arena, whole->place, (size_t)(glob - whole->place)), NULL, error);
    if (!order->storage) return false;
    order->name = own_name(arena, order->storage);
    return list_matches(order->storage, glob, &order->files, error);
}

static bool fail_absent(const Storage *storage, Error *error) {
    fail(error, ERROR_DATA, "there is no file %s%s", is_web(storage) ? "" : "or folder ",
         storage->place);
    if (is_web(storage))
        return error_hint(error, "a web server cannot list a folder: name a file or an archive");
    if (str_equal(storage->url.scheme, "sftp") && !str_starts_with(storage->url.path, "/~"))
        error_hint(error, "a path in the home folder is written sftp://%s/~/PATH",
                   storage->url.server);
    return false;
}

static bool survey(Arena *arena, Storage *storage, const Chooser *chooser, Order *order,
                   Error *error) {
    *order = (Order){storage, own_name(arena, storage), "", storage->url.sha256};
    StoredFile file = {0};
    if ((is_web(storage) || !str_ends_with(storage->place, "/")) &&
        !storage_find(storage, "", &file, error))
        return false;
    if (file.name) {
        PUSH(arena, &order->files, file);
        return true;
    }
    if (!is_web(storage) && (!list_matches(storage, NULL, &order->files, error) ||
                             (!order->files.count && !survey_glob(arena, order, error))))
        return false;
    if (!order->files.count) return fail_absent(storage, error);
    if (order->sha256)
        return fail(error, ERROR_CONFIG, "%s is not one file, so #sha256 cannot be checked",
                    storage->place);
    if (!chooser || *order->inner) return true;
    order->may_be_damaged = chooser->copes_with_damage;
    return chooser->choose(arena, &order->files, &order->inner, error) ||
           error_context(error, "%s", storage->place);
}

// NULL, and no failure, if the earlier copy is to serve. With one, the server gets few tries.
static const char *refresh(Arena *arena, Storage *storage, const char *key, const Chooser *chooser,
                           bool has_earlier, Error *error) {
    int retries = storage->retries;
    for (int surveys = 1;; surveys++) {
        Order order;
        storage->retries = has_earlier ? (int)min_i64(retries, 1) : retries;
        if (!survey(arena, storage, chooser, &order, error)) {
            if (!has_earlier || error->kind != ERROR_DATA ||
                storage->connection->fault != FAULT_PASSING)
                return NULL;
            log_warning("%s; using the copy from an earlier download", error->message);
            *error = (Error){0};
            return NULL;
        }
        storage->retries = retries;
        const char *path = remote_cache_fill(fetched.arena, key, &order, error);
        if (path || order.storage->connection->fault != FAULT_CHANGED || surveys == MOST_SURVEYS)
            return path;
        log_warning("%s; looking again", error->message);
        *error = (Error){0};
    }
}

static const char *find_copy(Arena *arena, Storage *storage, const char *key, FetchOptions options,
                             Error *error) {
    bool has_earlier = options.mode != FETCH_FRESH && remote_cache_has(key);
    bool asks = options.mode != FETCH_CACHED && !(has_earlier && storage->url.sha256);
    const char *path =
        asks ? refresh(arena, storage, key, options.chooser, has_earlier, error) : NULL;
    if (path || failed(error) || (path = remote_cache_newest(fetched.arena, key))) return path;
    fail(error, ERROR_DATA, "%s is not in the cache, and only a new run downloads it",
         storage->place);
    error_hint(error, "start the experiment again");
    return NULL;
}

static void remember(const char *key, const char *path, const char *url) {
    Arena *arena = fetched.arena;
    const char *root = remote_cache_root(arena, key, path), *inner = path + strlen(root);
    bool is_glob = strpbrk(inner, "*?[") && str_ends_with(url, inner);
    size_t length = strlen(url) - (is_glob ? strlen(inner) : str_ends_with(url, "/"));
    Fetched entry = {str_copy(arena, key), path, root, str_copy_n(arena, url, length)};
    pthread_mutex_lock(&fetched.lock);
    PUSH(arena, &fetched.all, entry);
    pthread_mutex_unlock(&fetched.lock);
}

const char *remote_restore_urls(Arena *arena, const char *text) {
    pthread_mutex_lock(&fetched.lock);
    for (int i = 0; i < fetched.all.count; i++) {
        Fetched entry = fetched.all.items[i];
        for (const char *at; (at = strstr(text, entry.root));)
            text = str_format(arena, "%.*s%s%s", (int)(at - text), text, entry.root_url,
                              at + strlen(entry.root));
    }
    pthread_mutex_unlock(&fetched.lock);
    return text;
}

const char *remote_fetch(const char *url, FetchOptions options, Error *error) {
    if (!fetched.arena) fetched.arena = arena_new();
    Arena *scratch = arena_new();
    Storage *storage = storage_open(scratch, url, NULL, error);
    const char *path = NULL;
    if (storage) {
        const char *key = str_format(scratch, "%s\n%s\n%s", storage->identity,
                                     storage->url.sha256 ? storage->url.sha256 : "",
                                     options.chooser ? options.chooser->name : "");
        for (int i = 0; i < fetched.all.count; i++)
            if (str_equal(fetched.all.items[i].key, key)) path = fetched.all.items[i].path;
        if (!path && (path = find_copy(scratch, storage, key, options, error)))
            remember(key, path, storage->place);
    }
    arena_free(scratch);
    return path;
}

bool remote_fetch_field(PathField field, FetchOptions options, Error *error) {
    const char *path = remote_fetch(field.leaf.value->text, options, error);
    if (!path) return error->kind != ERROR_STOPPED && error_context(error, "%s", field.leaf.path);
    *field.text = path;
    return true;
}

bool remote_fetch_fields(Arena *arena, const Instance *instance, Error *error) {
    PathFields fields = instance_url_fields(arena, instance);
    for (int i = 0; i < fields.count; i++)
        if (!remote_fetch_field(fields.items[i], (FetchOptions){0}, error)) return false;
    return true;
}
