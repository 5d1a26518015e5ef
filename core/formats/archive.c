// Indexes an archive's files by name.
#include "core/formats/archive.h"

#include "core/formats/gzip.h"
#include "core/formats/tar.h"
#include "core/formats/zipfile.h"

#include <pthread.h>
#include <stdlib.h>
#include <strings.h>

typedef struct {
    const char *name;
    TarEntry stored; // of a zip, its name alone
    int place;       // among those that were added
} Member;

struct Archive {
    LIST(Member) members;
    StringList names;
    ZipFile *zip;
    pthread_mutex_t lock; // of that
};

bool archive_has_extension(const char *name) {
    static const char *const extensions[] = {".zip", ".tar", ".tgz", ".tar.gz"};
    for (int i = 0; i < COUNT_OF(extensions); i++) {
        size_t length = strlen(name), own = strlen(extensions[i]);
        if (length > own && strcasecmp(name + length - own, extensions[i]) == 0) return true;
    }
    return false;
}

// Some of Windows's tools put backslashes between a name's parts, and tar often puts `./` first.
static void add_member(Arena *arena, Archive *archive, TarEntry stored) {
    char *name = str_copy(arena, stored.name);
    for (char *at = name; (at = strchr(at, '\\'));)
        *at = '/';
    while (*name == '/' || str_starts_with(name, "./"))
        name++;
    if (*name && !str_ends_with(name, "/"))
        PUSH(arena, &archive->members, (Member){name, stored, archive->members.count});
}

static bool list_members(Arena *arena, Archive *archive, const char *path, Error *error) {
    Bytes bytes;
    if (!file_map(arena, path, &bytes, error) ||
        (gzip_detect(bytes) && !gzip_inflate(arena, bytes, path, &bytes, error)))
        return false;
    TarEntries entries = {0};
    if (tar_detect(bytes))
        tar_parse(arena, bytes, path, &entries, error);
    else if (zipfile_detect(bytes))
        archive->zip = zipfile_parse(arena, bytes, path, error);
    else
        fail(error, ERROR_DATA, "%s is no zip or tar archive", path);
    for (int i = 0; i < entries.count; i++)
        add_member(arena, archive, entries.items[i]);
    StringList zipped = archive->zip ? zipfile_names(archive->zip) : (StringList){0};
    for (int i = 0; i < zipped.count; i++)
        add_member(arena, archive, (TarEntry){zipped.items[i]});
    return !failed(error);
}

static int compare_members(const void *a, const void *b) {
    return strcmp(((const Member *)a)->name, ((const Member *)b)->name);
}

// Of those with one name, the last stands, as it does when the archive is unpacked.
static void sort_members(Archive *archive) {
    Member *members = archive->members.items;
    if (!members) return;
    qsort(members, (size_t)archive->members.count, sizeof(Member), compare_members);
    int kept = 0;
    for (int i = 1; i < archive->members.count; i++)
        if (!str_equal(members[i].name, members[kept].name))
            members[++kept] = members[i];
        else if (members[i].place > members[kept].place)
            members[kept] = members[i];
    archive->members.count = kept + 1;
}

Archive *archive_open(Arena *arena, const char *path, Error *error) {
    Archive *archive = NEW(arena, Archive);
    *archive = (Archive){.lock = PTHREAD_MUTEX_INITIALIZER};
    if (!list_members(arena, archive, path, error)) return NULL;
    sort_members(archive);
    for (int i = 0; i < archive->members.count; i++)
        PUSH(arena, &archive->names, archive->members.items[i].name);
    return archive;
}

StringList archive_names(const Archive *archive) {
    return archive->names;
}

static const Member *find(const Archive *archive, const char *name) {
    if (!archive->members.count) return NULL;
    return bsearch(&(Member){name}, archive->members.items, (size_t)archive->members.count,
                   sizeof(Member), compare_members);
}

bool archive_has(const Archive *archive, const char *name) {
    return find(archive, name);
}

bool archive_read(Archive *archive, Arena *arena, const char *name, Bytes *bytes, Error *error) {
    TarEntry stored = find(archive, name)->stored;
    *bytes = stored.content;
    if (!archive->zip) return true;
    pthread_mutex_lock(&archive->lock);
    bool read = zipfile_read_into(archive->zip, arena, stored.name, bytes, error);
    pthread_mutex_unlock(&archive->lock);
    return read;
}
