// Storage on an SFTP server.
#include "core/net/storage/sftp_login.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define ARROW " -> "

// OpenSSH starts to drop connections when ten are logging in.
enum { CONNECTIONS = 4 };
// A listing gives times to the minute. Up to this many files, each is asked for its exact one.
enum { MOST_DATED_EXACTLY = 200 };

static bool open_server(Storage *storage, Error *error) {
    storage->self = sftp_login(storage);
    storage->most_connections = CONNECTIONS;
    return true;
}

static const char *path_of(const Storage *storage, Arena *arena, const char *name) {
    return name_join(arena, *storage->url.path ? storage->url.path : "/~/", name);
}

static bool excuse_absence(const SftpTransfer *own, Error *error) {
    if (own->transfer.code == CURLE_REMOTE_FILE_NOT_FOUND) *error = (Error){0};
    return !failed(error);
}

// Sets `*lines` to NULL if there is no such folder.
static bool read_folder(Storage *storage, Arena *arena, const char *name, char **lines,
                        Error *error) {
    SftpTransfer own = {{arena}};
    bool read =
        sftp_perform(storage, path_join(arena, path_of(storage, arena, name), ""), &own, error);
    *lines = read ? str_copy(arena, text_string(&own.transfer.text)) : NULL;
    return excuse_absence(&own, error);
}

// libcurl calls the length of an empty file unknown.
static bool describe(Storage *storage, Arena *arena, const char *name, StoredFile *file,
                     Error *error) {
    SftpTransfer own = {{arena, .wants_no_body = true}};
    *file = (StoredFile){0};
    if (!sftp_perform(storage, path_of(storage, arena, name), &own, error))
        return excuse_absence(&own, error);
    int64_t modified = max_i64(own.transfer.modified, 0);
    *file = (StoredFile){str_copy(storage->arena, name), max_i64(own.transfer.length, 0), modified,
                         modified ? str_format(storage->arena, "%lld", (long long)modified) : NULL,
                         llabs(time(NULL) - modified) <= 1};
    return true;
}

// Only listing it tells a folder from a file. Servers differ in how they refuse to list a file.
static bool find(Storage *storage, Arena *arena, const char *name, StoredFile *file, Error *error) {
    char *lines;
    if (!read_folder(storage, arena, name, &lines, error) &&
        strstr(error->message, "Could not open directory"))
        *error = (Error){0};
    return !failed(error) && (lines || describe(storage, arena, name, file, error));
}

// A link is shown as "NAME -> TARGET", and its size is usually the target's length.
static void cut_target(char *name, int64_t size) {
    int64_t length = (int64_t)strlen(name) - size - (int64_t)strlen(ARROW);
    char *arrow =
        length > 0 && str_starts_with(name + length, ARROW) ? name + length : strstr(name, ARROW);
    if (arrow) *arrow = '\0';
}

// "Mar 25 2024", or "Mar 25 14:29" within the last half year, in the server's time zone.
static int64_t listed_time(const char *text) {
    enum { DAY = 24 * 3600 };
    time_t now = time(NULL);
    struct tm today, date = {.tm_year = gmtime_r(&now, &today)->tm_year};
    if (!strptime(text, strchr(text, ':') ? "%b %d %H:%M" : "%b %d %Y", &date)) return 0;
    date.tm_year += strchr(text, ':') != NULL;
    while (strchr(text, ':') && timegm(&date) > now + DAY)
        date.tm_year--;
    return timegm(&date);
}

// A line is as `ls -l` prints it: "-rw-r--r-- 1 OWNER GROUP SIZE Mar 25 14:29 NAME". An owner's
// name may have spaces, so this looks for the size and the date.
static bool parse_line(Arena *arena, char *line, StoredFile *file) {
    for (char *at = strchr(line, ' '); at; at = strchr(at + 1, ' ')) {
        char size[20], month[4], day[3], clock[6];
        int end = 0;
        if (sscanf(at, " %19[0-9]%*[ ]%3[A-Za-z]%*[ ]%2[0-9]%*[ ]%5[0-9:]%n", size, month, day,
                   clock, &end) != 4 ||
            at[end] != ' ')
            continue;
        char *name = at + end + 1;
        const char *date = str_format(arena, "%s %s %s", month, day, clock);
        *file = (StoredFile){name, strtoll(size, NULL, 10), listed_time(date), date,
                             .is_roughly_dated = true};
        if (*line == 'l') cut_target(name, file->size);
        return true;
    }
    return false;
}

// A link stands for what it leads to.
static bool list_within(Storage *storage, Arena *arena, const char *folder, int depth,
                        StoredFiles *files, Error *error) {
    if (!depth) return fail(error, ERROR_DATA, "its folders go more than %d deep", DEEPEST_FOLDER);
    char *lines;
    if (!read_folder(storage, arena, folder, &lines, error)) return false;
    for (char *line; (line = strsep(&lines, "\n")) && !failed(error);) {
        StoredFile file;
        if (!*line) continue;
        if (!parse_line(storage->arena, line, &file))
            return fail(error, ERROR_DATA, "its listing has a line of an unknown form: %s", line);
        if (str_equal(file.name, ".") || str_equal(file.name, "..")) continue;
        const char *name = file.name = name_join(storage->arena, folder, file.name);
        if (*line != '-') file = (StoredFile){0};
        if (*line == 'l' && !find(storage, arena, name, &file, error)) return false;
        if (file.name)
            PUSH(storage->arena, files, file);
        else if (*line == 'd' || *line == 'l')
            list_within(storage, arena, name, depth - 1, files, error);
    }
    return !failed(error);
}

static bool list(Storage *storage, Arena *arena, const char *folder, StoredFiles *files,
                 Error *error) {
    if (!list_within(storage, arena, folder, DEEPEST_FOLDER, files, error)) return false;
    for (int i = 0; i < files->count && files->count <= MOST_DATED_EXACTLY; i++) {
        StoredFile exact;
        if (!describe(storage, arena, files->items[i].name, &exact, error)) return false;
        if (exact.name) files->items[i] = exact;
    }
    return true;
}

static bool receive(Transfer *transfer, Bytes bytes, Error *error) {
    return sink_write(transfer->context, bytes, error);
}

static bool read_file(Storage *storage, Arena *arena, StoredFile file, Sink *sink, Error *error) {
    SftpTransfer own = {{arena, .receive = receive, .context = sink}, .offset = sink->size};
    bool read = sftp_perform(storage, path_of(storage, arena, file.name), &own, error);
    bool differs = file.modified && !file.is_roughly_dated && own.transfer.modified > 0 &&
                   own.transfer.modified != file.modified;
    if (!differs && own.transfer.code != CURLE_REMOTE_FILE_NOT_FOUND) return read;
    *error = (Error){0};
    return storage_fail_changed(storage, error);
}

// A command's path is relative to the home folder by itself.
static const char *quoted(const Storage *storage, Arena *arena, const char *name) {
    const char *path = path_of(storage, arena, name);
    Text text = {.arena = arena};
    for (const char *c = path + (str_starts_with(path, "/~/") ? 3 : 0); *c; c++)
        text_printf(&text, strchr("\"\\", *c) ? "\\%c" : "%c", *c);
    return str_format(arena, "\"%s\"", text_string(&text));
}

// A command that starts with `*` may fail.
static bool run(Storage *storage, Arena *arena, const char **commands, int count, Error *error) {
    SftpTransfer own = {{arena, .wants_no_body = true}, {commands, count}};
    return sftp_perform(storage, "/", &own, error);
}

static bool remove_file(Storage *storage, Arena *arena, const char *name, Error *error) {
    const char *command = str_format(arena, "rm %s", quoted(storage, arena, name));
    return run(storage, arena, &command, 1, error);
}

// SFTP renames only to a free name, so an earlier file of that name is gone for a moment.
static bool write_file(Storage *storage, Arena *arena, const char *name, Bytes bytes,
                       Error *error) {
    const char *last = path_name(name);
    const char *partial = str_format(arena, "%.*s.%s" PARTIAL_MARK, (int)(last - name), name, last);
    SftpTransfer own = {{arena, .upload = &bytes}};
    StoredFile written;
    if (sftp_perform(storage, path_of(storage, arena, partial), &own, error) &&
        describe(storage, arena, partial, &written, error) && written.size != (int64_t)bytes.size)
        connection_fail(storage->connection, FAULT_PASSING, error, "only %lld of %zu bytes arrived",
                        (long long)written.size, bytes.size);
    if (own.transfer.code == CURLE_SSH || own.transfer.code == CURLE_REMOTE_DISK_FULL) {
        error_hint(error, "the server's disk, or your quota there, may be full");
        remove_file(storage, arena, partial, &(Error){0});
        storage->connection->fault = FAULT_PASSING;
    }
    const char *target = quoted(storage, arena, name);
    const char *commands[] = {
        str_format(arena, "*rm %s", target),
        str_format(arena, "rename %s %s", quoted(storage, arena, partial), target)};
    return !failed(error) && run(storage, arena, commands, COUNT_OF(commands), error);
}

const StorageType sftp_storage = {open_server, find, read_file, list, write_file, remove_file};
