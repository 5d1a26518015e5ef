// File system helpers over POSIX.
#include "core/base/file.h"

#include "core/base/process.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

char *path_join(Arena *arena, const char *folder, const char *name) {
    if (name[0] == '/' || !folder[0]) return str_copy(arena, name);
    return str_format(arena, "%s%s%s", folder, str_ends_with(folder, "/") ? "" : "/", name);
}

char *path_parent(Arena *arena, const char *path) {
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    const char *slash = memrchr(path, '/', length);
    if (!slash) return str_copy(arena, ".");
    return str_copy_n(arena, path, slash == path ? 1 : (size_t)(slash - path));
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_expand(Arena *arena, const char *path) {
    const char *home = getenv("HOME");
    bool at_home = home && (str_equal(path, "~") || str_starts_with(path, "~/"));
    return at_home ? str_format(arena, "%s%s", home, path + 1) : str_copy(arena, path);
}

char *path_data_folder(Arena *arena) {
    const char *root = getenv("KILN_DATA");
    return path_expand(arena, root && root[0] ? root : "~/.cache/kiln");
}

char *path_absolute(Arena *arena, const char *path) {
    char folder[PATH_MAX];
    while (str_starts_with(path, "./"))
        path += 1 + strspn(path + 1, "/");
    return path_join(arena, getcwd(folder, sizeof folder) ? folder : "", path);
}

char *path_real(Arena *arena, const char *path) {
    char real[PATH_MAX];
    return str_copy(arena, realpath(path, real) ? real : path);
}

bool path_names_onnx(const char *path) {
    const char *extension = strrchr(path, '.');
    return extension && strcasecmp(extension, ".onnx") == 0;
}

bool path_is_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_is_same(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

// Some network file systems cannot sync a folder and answer EINVAL; there is no more to do there.
static bool sync_path(const char *path) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    bool synced = fsync(descriptor) == 0 || errno == EINVAL;
    int number = errno;
    close(descriptor);
    errno = number;
    return synced;
}

bool folder_make(const char *path, Error *error) {
    if (path_is_folder(path)) return true;
    Arena *arena = arena_new();
    const char *parent = path_parent(arena, path);
    if (str_equal(parent, path) || folder_make(parent, error)) {
        if (mkdir(path, 0777) == 0)
            sync_path(parent);
        else if (errno != EEXIST || !path_is_folder(path))
            fail_errno(error, ERROR_RUN, "cannot make the folder %s", path);
    }
    arena_free(arena);
    return path_is_folder(path);
}

StringList folder_list(Arena *arena, const char *path) {
    StringList names = {0};
    DIR *folder = opendir(path);
    if (!folder) return names;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (!str_equal(entry->d_name, ".") && !str_equal(entry->d_name, ".."))
            PUSH(arena, &names, str_copy(arena, entry->d_name));
    closedir(folder);
    strings_sort(names);
    return names;
}

bool file_read(Arena *arena, const char *path, Bytes *bytes, Error *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return fail_errno(error, ERROR_DATA, "cannot open %s", path);
    Text text = {.arena = arena};
    char chunk[16 << 10];
    ssize_t got;
    while ((got = read(descriptor, chunk, sizeof chunk)) > 0 || (got < 0 && errno == EINTR))
        if (got > 0) text_append_n(&text, chunk, (size_t)got);
    if (got < 0) fail_errno(error, ERROR_DATA, "cannot read %s", path);
    close(descriptor);
    *bytes = (Bytes){(const uint8_t *)text_string(&text), text.length};
    return got == 0;
}

static void release_atomic(void *resource) {
    const AtomicFile *file = resource;
    close(file->descriptor);
    if (!file->committed) unlink(file->temporary);
}

AtomicFile *atomic_open(Arena *arena, const char *path, Error *error) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        fail(error, ERROR_RUN, "cannot write %s: it exists and is not a regular file", path);
        return NULL;
    }
    AtomicFile *file = NEW(arena, AtomicFile);
    file->path = str_copy(arena, path);
    file->temporary = str_format(arena, "%s/.%.200s.%d" PARTIAL_MARK, path_parent(arena, path),
                                 path_name(path), (int)getpid());
    unlink(file->temporary);
    file->descriptor = open(file->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file->descriptor < 0) {
        fail_errno(error, ERROR_RUN, "cannot write %s", path);
        return NULL;
    }
    arena_defer(arena, release_atomic, file);
    return file;
}

bool descriptor_write(int descriptor, const void *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write(descriptor, (const char *)data + done, size - done);
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) done += (size_t)written;
    }
    return true;
}

bool atomic_write(AtomicFile *file, const void *data, size_t size, Error *error) {
    return descriptor_write(file->descriptor, data, size) ||
           fail_errno(error, ERROR_RUN, "cannot write %s", file->path);
}

// Syncs by path, since a library may have replaced the file that the descriptor refers to.
bool atomic_commit(AtomicFile *file, Error *error) {
    Arena *arena = arena_new();
    file->committed = sync_path(file->temporary) && rename(file->temporary, file->path) == 0;
    bool done = (file->committed && sync_path(path_parent(arena, file->path))) ||
                fail_errno(error, ERROR_RUN, "cannot write %s", file->path);
    arena_free(arena);
    return done;
}

void atomic_sweep(const char *folder) {
    Arena *arena = arena_new();
    StringList names = folder_list(arena, folder);
    for (int i = 0; i < names.count; i++)
        if (strstr(names.items[i], PARTIAL_MARK)) unlink(path_join(arena, folder, names.items[i]));
    arena_free(arena);
}

// Without stdio or malloc, which the signal may have interrupted.
void atomic_abandon(const char *folder) {
    char text[32] = "", *end = text + sizeof text - sizeof PARTIAL_MARK;
    memcpy(end, PARTIAL_MARK, sizeof PARTIAL_MARK);
    for (pid_t id = getpid(); id; id /= 10)
        *--end = (char)('0' + id % 10);
    *--end = '.';
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) return;
    _Alignas(struct dirent64) char entries[4096];
    for (ssize_t size; (size = getdents64(descriptor, entries, sizeof entries)) > 0;)
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            if (str_ends_with(entry->d_name, end)) unlinkat(descriptor, entry->d_name, 0);
            at += entry->d_reclen;
        }
    close(descriptor);
}

int lock_open(Arena *arena, const char *path) {
    return descriptor_own(arena, open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
}

bool file_write(const char *path, const void *data, size_t size, Error *error) {
    Arena *arena = arena_new();
    AtomicFile *file = atomic_open(arena, path, error);
    bool written = file != NULL;
    FOR_STRETCH(part, ((Bytes){data, size})) {
        written = written && atomic_write(file, part.data, part.size, error);
    }
    written = written && atomic_commit(file, error);
    arena_free(arena);
    return written;
}
