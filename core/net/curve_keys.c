// Makes and reads the files of keys, which are JSON objects.
#include "core/base/log.h"
#include "core/formats/json.h"
#include "core/net/zeromq_library.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SERVER_FILE "server.key"
#define ALLOWED ".allowed"

typedef struct {
    const char *name; // in the file; NULL ends a list
    CurveKey *key;
} Entry;

static bool take_key(const json_t *json, CurveKey *key) {
    uint8_t decoded[CURVE_KEY_BYTES];
    if (json_string_length(json) != CURVE_KEY_LENGTH) return false;
    memcpy(key->text, json_string_value(json), sizeof key->text);
    for (const char *c = key->text; *c; c++)
        if (*c <= ' ' || *c > '~') return false;
    return zmq.z85_decode(decoded, key->text);
}

// The parser's own message would quote the file.
static bool read_keys(Arena *arena, const char *path, const char *what, const Entry *entries,
                      Error *error) {
    Bytes bytes;
    if (!file_map(arena, path, &bytes, error)) return false;
    const json_t *json = json_parse(arena, bytes, path, NEW(arena, Error));
    for (; entries->name; entries++)
        if (!take_key(json_object_get(json, entries->name), entries->key))
            return fail(error, ERROR_DATA, "%s does not hold %s", path, what);
    return true;
}

// Only its owner can read the file, from the moment that it exists.
static bool write_keys(Arena *arena, const char *path, const Entry *entries, Error *error) {
    json_t *json = json_own(arena, json_object());
    for (; entries->name; entries++)
        json_object_set_new(json, entries->name, json_string(entries->key->text));
    const char *text = str_format(arena, "%s\n", json_indented(arena, json));
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) return fail_errno(error, ERROR_RUN, "cannot make %s", path);
    if (!descriptor_write(file, text, strlen(text)) || fsync(file) != 0) {
        fail_errno(error, ERROR_RUN, "cannot write %s", path);
        unlink(path);
    }
    close(file);
    return !failed(error);
}

static void warn_if_exposed(const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && (status.st_mode & S_IROTH))
        log_warning("anyone on this machine may read the secret key in %s; chmod 600 it", path);
}

static bool succeeded(int result, Error *error) {
    return result == 0 ||
           fail(error, ERROR_RUN, "this ZeroMQ cannot encrypt: %s", zmq.strerror(errno));
}

static bool read_server_secret(Arena *arena, const char *folder, CurveKey *secret, Error *error) {
    const char *path = path_join(arena, folder, SERVER_FILE);
    warn_if_exposed(path);
    return read_keys(arena, path, "a server's key", (Entry[]){{"server_secret", secret}, {0}},
                     error);
}

static bool find_or_make_server(Arena *arena, const char *folder, CurveKey *public, Error *error) {
    const char *path = path_join(arena, folder, SERVER_FILE);
    CurveKey secret;
    if (path_is_file(path))
        return read_server_secret(arena, folder, &secret, error) &&
               succeeded(zmq.curve_public(public->text, secret.text), error);
    return succeeded(zmq.curve_keypair(public->text, secret.text), error) &&
           folder_make(folder, error) &&
           write_keys(arena, path, (Entry[]){{"server_secret", &secret}, {0}}, error);
}

const char *curve_keys_add_client(Arena *arena, const char *folder, const char *name,
                                  Error *error) {
    if (!*name || strchr(name, '/') || str_equal(name, "server")) {
        fail(error, ERROR_CONFIG, "a client cannot be named \"%s\"", name);
        return NULL;
    }
    const char *path = path_join(arena, folder, str_format(arena, "%s.key", name));
    const char *allowed = path_join(arena, folder, str_format(arena, "%s" ALLOWED, name));
    if (path_is_file(path) || path_is_file(allowed)) {
        fail(error, ERROR_CONFIG, "%s has a client named %s already", folder, name);
        return NULL;
    }
    ClientKeys keys;
    Entry own[] = {{"client_secret", &keys.secret}, {"server_public", &keys.server}, {0}};
    bool added = zeromq_load(error) && find_or_make_server(arena, folder, &keys.server, error) &&
                 succeeded(zmq.curve_keypair(keys.public.text, keys.secret.text), error) &&
                 write_keys(arena, path, own, error) &&
                 write_keys(arena, allowed, (Entry[]){{"client_public", &keys.public}, {0}}, error);
    return added ? path : NULL;
}

const ServerKeys *curve_keys_of_server(Arena *arena, const char *folder, Error *error) {
    ServerKeys *keys = NEW(arena, ServerKeys);
    if (!zeromq_load(error) || !read_server_secret(arena, folder, &keys->secret, error))
        return NULL;
    StringList names = folder_list(arena, folder);
    for (int i = 0; i < names.count; i++) {
        CurveKey key;
        if (!str_ends_with(names.items[i], ALLOWED)) continue;
        if (!read_keys(arena, path_join(arena, folder, names.items[i]), "a client's public key",
                       (Entry[]){{"client_public", &key}, {0}}, error))
            return NULL;
        PUSH(arena, &keys->admitted, key);
    }
    if (keys->admitted.count) return keys;
    fail(error, ERROR_DATA, "%s has no NAME" ALLOWED " file, so no client could connect", folder);
    return NULL;
}

const ClientKeys *curve_keys_of_client(Arena *arena, const char *path, Error *error) {
    ClientKeys *keys = NEW(arena, ClientKeys);
    Entry entries[] = {{"client_secret", &keys->secret}, {"server_public", &keys->server}, {0}};
    if (!zeromq_load(error) || !read_keys(arena, path, "a client's keys", entries, error) ||
        !succeeded(zmq.curve_public(keys->public.text, keys->secret.text), error))
        return NULL;
    warn_if_exposed(path);
    return keys;
}
