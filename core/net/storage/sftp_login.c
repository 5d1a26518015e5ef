// Gives libcurl the keys for an SFTP server, and explains a failed login.
#include "core/net/storage/sftp_login.h"

#include "core/base/secrets.h"
#include "core/net/storage/known_hosts.h"

#include <ctype.h>
#include <pwd.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SSH_PORT = 22 };

struct SftpLogin {
    const char *user, *password, *key;
    const char *host; // as known_hosts has it
    const char *known_hosts;
    int host_keys; // a file in memory with those of this server; -1 until it is needed
};

static const char *own_name(Arena *arena) {
    struct passwd entry, *found = NULL;
    char strings[4096];
    getpwuid_r(getuid(), &entry, strings, sizeof strings, &found);
    return found ? str_copy(arena, found->pw_name) : net_variable("USER");
}

static const char *own_key(Arena *arena) {
    static const char *const usual[] = {"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"};
    if (net_variable("KILN_SSH_KEY")) return path_expand(arena, net_variable("KILN_SSH_KEY"));
    for (int i = 0; i < COUNT_OF(usual); i++)
        if (path_is_file(path_expand(arena, usual[i]))) return path_expand(arena, usual[i]);
    return NULL;
}

static void close_host_keys(void *resource) {
    const SftpLogin *login = resource;
    if (login->host_keys >= 0) close(login->host_keys);
}

SftpLogin *sftp_login(Storage *storage) {
    Arena *arena = storage->arena;
    const Url *url = &storage->url;
    char *host = url->port && url->port != SSH_PORT
                     ? str_format(arena, "[%s]:%d", url->host, url->port)
                     : str_copy(arena, url->host);
    for (char *c = host; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    const char *file = net_variable("KILN_SSH_KNOWN_HOSTS");
    SftpLogin *login = NEW(arena, SftpLogin);
    *login = (SftpLogin){url->user ? url->user : own_name(arena),
                         secrets_of(arena, storage->place).password,
                         own_key(arena),
                         host,
                         path_expand(arena, file ? file : "~/.ssh/known_hosts"),
                         .host_keys = -1};
    arena_defer(arena, close_host_keys, login);
    return login;
}

static bool load_host_keys(const Storage *storage, Arena *arena, Error *error) {
    SftpLogin *login = storage->self;
    const char *paths[] = {login->known_hosts, "/etc/ssh/ssh_known_hosts"};
    Text all = {.arena = arena};
    Bytes bytes;
    for (int i = 0; i < (net_variable("KILN_SSH_KNOWN_HOSTS") ? 1 : COUNT_OF(paths)); i++)
        if (file_read(arena, paths[i], &bytes, &(Error){0}))
            text_printf(&all, "%s\n", (const char *)bytes.data);
    const char *keys = known_hosts_pick(arena, text_string(&all), login->host);
    if (!*keys) {
        fail(error, ERROR_DATA, "%s has no host key for %s", login->known_hosts, login->host);
        return error_hint(error, "run `ssh -p %d %s` once, and check the fingerprint that it shows",
                          storage->url.port ? storage->url.port : SSH_PORT, storage->url.host);
    }
    login->host_keys = memfd_create("known_hosts", MFD_CLOEXEC);
    return (login->host_keys >= 0 && descriptor_write(login->host_keys, keys, strlen(keys))) ||
           fail_errno(error, ERROR_RUN, "cannot hold the host's keys");
}

static void configure(Transfer *transfer, CURL *handle) {
    const CurlLibrary *curl = curl_library();
    const SftpTransfer *own = (const SftpTransfer *)transfer;
    curl->easy_setopt(handle, CURLOPT_SSH_KNOWNHOSTS,
                      str_format(transfer->arena, "/proc/self/fd/%d", own->login->host_keys));
    curl->easy_setopt(handle, CURLOPT_SSH_PRIVATE_KEYFILE, own->login->key ? own->login->key : "");
    curl->easy_setopt(handle, CURLOPT_KEYPASSWD, net_variable("KILN_SSH_PASSPHRASE"));
    curl->easy_setopt(handle, CURLOPT_QUOTE, curl_list_of(transfer->arena, own->commands));
    curl->easy_setopt(handle, CURLOPT_RESUME_FROM_LARGE, (curl_off_t)own->offset);
    curl->easy_setopt(handle, CURLOPT_FTP_CREATE_MISSING_DIRS, 1L);
    curl->easy_setopt(handle, CURLOPT_FILETIME, 1L);
}

static bool explain(const Storage *storage, CURLcode code, Error *error) {
    const SftpLogin *login = storage->self;
    if (code == CURLE_PEER_FAILED_VERIFICATION) {
        *error = (Error){0};
        fail(error, ERROR_DATA, "the host key of %s is not the one in %s", login->host,
             login->known_hosts);
        error_hint(error,
                   "someone may be posing as the server; if its key was really changed, run "
                   "`ssh-keygen -R '%s'` and connect once with ssh",
                   login->host);
    } else if (code == CURLE_LOGIN_DENIED) {
        *error = (Error){0};
        fail(error, ERROR_DATA, "the server does not let %s in with %s", login->user,
             login->key ? login->key : "no key");
        error_hint(error, "KILN_SSH_KEY names another key, and KILN_SSH_PASSPHRASE opens it; take "
                          "Ed25519 or ECDSA, since an RSA key needs libssh2 1.11");
    } else if (code == CURLE_FAILED_INIT) {
        error_hint(error,
                   "if ssh can connect, add the server's Ed25519 key to %s: an RSA one "
                   "needs libssh2 1.11",
                   login->known_hosts);
    }
    return false;
}

bool sftp_perform(Storage *storage, const char *path, SftpTransfer *own, Error *error) {
    Transfer *transfer = &own->transfer;
    Arena *arena = transfer->arena;
    own->login = storage->self;
    if (own->login->host_keys < 0 && !load_host_keys(storage, arena, error)) return false;
    transfer->url =
        str_format(arena, "sftp://%s%s", storage->url.server, url_encode(arena, path, "/"));
    transfer->user = own->login->user;
    transfer->password = own->login->password;
    transfer->reads_netrc = true;
    transfer->configure = configure;
    return transfer_perform(storage->connection, transfer, error) ||
           explain(storage, transfer->code, error);
}
