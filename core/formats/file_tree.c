// Lists and reads a folder or an archive.
#include "core/formats/file_tree.h"

#include "core/base/log.h"
#include "core/formats/archive.h"

#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

struct FileTree {
    Arena *arena;
    const char *path;
    StringList names;
    int64_t ignored;
    bool is_folder;
    LIST(Archive *) archives;
};

// The folders that are being listed, from the innermost out.
typedef struct Ancestor {
    struct stat status;
    const struct Ancestor *parent;
} Ancestor;

// `name` ends at a slash or at its end.
static bool is_clutter(const char *name) {
    static const char *const names[] = {"Thumbs.db", "ehthumbs.db", "desktop.ini",
                                        "__MACOSX",  "@eaDir",      "Icon\r"};
    size_t length = strcspn(name, "/");
    for (int i = 0; i < COUNT_OF(names); i++)
        if (length == strlen(names[i]) && strncasecmp(name, names[i], length) == 0) return true;
    return *name == '.';
}

static bool list_folder(FileTree *tree, const char *folder, const Ancestor *above, Error *error) {
    Arena *scratch = arena_new();
    const char *path = file_tree_locate(tree, scratch, folder);
    Ancestor own = {.parent = above};
    if (stat(path, &own.status) != 0 || access(path, R_OK | X_OK) != 0)
        fail_errno(error, ERROR_DATA, "cannot list %s", path);
    for (; above; above = above->parent)
        if (above->status.st_ino == own.status.st_ino && above->status.st_dev == own.status.st_dev)
            fail(error, ERROR_DATA, "%s is a link to a folder that holds it", path);
    StringList entries = folder_list(scratch, path);
    int before = tree->names.count;
    for (int i = 0; i < entries.count && !failed(error); i++) {
        const char *name = path_join(scratch, folder, entries.items[i]);
        if (is_clutter(entries.items[i]))
            tree->ignored++;
        else if (path_is_folder(file_tree_locate(tree, scratch, name)))
            list_folder(tree, name, &own, error);
        else
            PUSH(tree->arena, &tree->names, str_copy(tree->arena, name));
    }
    if (*folder && tree->names.count == before && !failed(error))
        log_warning("the folder %s has no files, and is left out", path);
    arena_free(scratch);
    return !failed(error);
}

static int compare_name(const void *name, const void *item) {
    return strcmp(name, *(const char *const *)item);
}

static bool has(StringList sorted, const char *name) {
    return sorted.count &&
           bsearch(name, sorted.items, (size_t)sorted.count, sizeof *sorted.items, compare_name);
}

static bool add_archive(FileTree *tree, const char *path, Error *error) {
    Archive *archive = archive_open(tree->arena, path, error);
    if (!archive) return false;
    StringList entries = archive_names(archive), names = tree->names;
    for (int i = 0; i < entries.count; i++) {
        const char *name = entries.items[i];
        bool ignored = is_clutter(name);
        for (const char *slash = name; (slash = strchr(slash, '/'));)
            ignored |= is_clutter(++slash);
        tree->ignored += ignored;
        if (!ignored && !has(names, name)) PUSH(tree->arena, &tree->names, name);
    }
    PUSH(tree->arena, &tree->archives, archive);
    strings_sort(tree->names);
    return true;
}

FileTree *file_tree_open(Arena *arena, const char *path, Error *error) {
    FileTree *tree = NEW(arena, FileTree);
    *tree = (FileTree){arena, str_copy(arena, path), .is_folder = path_is_folder(path)};
    if (tree->is_folder)
        list_folder(tree, "", NULL, error);
    else if (!path_is_file(path))
        fail(error, ERROR_DATA, "there is no folder or archive %s", path);
    else
        add_archive(tree, path, error);
    strings_sort(tree->names);
    return failed(error) ? NULL : tree;
}

bool file_tree_mount(FileTree *tree, const char *name, Error *error) {
    if (!tree->is_folder || !file_tree_has(tree, name)) return true;
    int at = strings_index(tree->names, name);
    memmove(&tree->names.items[at], &tree->names.items[at + 1],
            (size_t)(--tree->names.count - at) * sizeof *tree->names.items);
    return add_archive(tree, file_tree_locate(tree, tree->arena, name), error);
}

bool file_tree_has(const FileTree *tree, const char *name) {
    return has(tree->names, name);
}

StringList file_tree_names(const FileTree *tree) {
    return tree->names;
}

int64_t file_tree_ignored(const FileTree *tree) {
    return tree->ignored;
}

char *file_tree_locate(const FileTree *tree, Arena *arena, const char *name) {
    if (!*name) return str_copy(arena, tree->path);
    return path_join(arena, tree->path, name);
}

bool file_tree_read(FileTree *tree, Arena *arena, const char *name, Bytes *bytes, Error *error) {
    const char *path = file_tree_locate(tree, arena, name);
    for (int i = 0; i < tree->archives.count; i++)
        if (archive_has(tree->archives.items[i], name) && !(tree->is_folder && path_is_file(path)))
            return archive_read(tree->archives.items[i], arena, name, bytes, error);
    return tree->is_folder ? file_map(arena, path, bytes, error)
                           : fail(error, ERROR_DATA, "%s has no file %s", tree->path, name);
}
