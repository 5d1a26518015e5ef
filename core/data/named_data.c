// The search for a published data set's files.
#include "core/data/named_data.h"

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/formats/sha256.h"
#include "core/net/download.h"

#include <stdlib.h>

const char *cache_folder(Arena *arena, const char *kind, const char *inputs) {
    return str_format(arena, "%s/%s/%.24s", path_data_folder(arena), kind,
                      sha256_of(bytes_of_text(inputs)).text);
}

const char *named_data_in_folder(Arena *arena, const char *folder, const char *file) {
    char *path = path_join(arena, folder, file);
    if (path_is_file(path)) return path;
    if (!str_ends_with(path, ".gz")) return NULL;
    *strrchr(path, '.') = '\0';
    return path_is_file(path) ? path : NULL;
}

static bool download_from_mirrors(Arena *arena, const NamedData *data, const char *file,
                                  const char *sha256, const char *path, Error *error) {
    for (const char *const *mirror = data->mirrors;; mirror++) {
        const char *url = str_format(arena, "%s%s", *mirror, file);
        log_info("downloading %s", url);
        Error attempt = {0};
        if (download(url, sha256, path, &attempt)) return true;
        if (!mirror[1] || attempt.kind != ERROR_DATA)
            return fail(error, attempt.kind, "%s", attempt.message);
        log_warning("%s", attempt.message);
    }
}

const char *named_data_find(Arena *arena, const NamedData *data, const char *file,
                            const char *sha256, bool may_download, Error *error) {
    const char *folder = path_join(arena, path_data_folder(arena), data->name);
    const char *path = named_data_in_folder(arena, folder, file);
    if (!path && data->system_folder) path = named_data_in_folder(arena, data->system_folder, file);
    if (path) return path;

    path = path_join(arena, folder, file);
    if (!may_download)
        fail(error, ERROR_DATA, "%s is missing, and downloads are turned off", path);
    else if (download_from_mirrors(arena, data, file, sha256, path, error))
        return path;
    error_hint(error, "save %s%s as %s, %s%s%sor set KILN_DATA to another folder", data->mirrors[0],
               file, path, data->system_package ? "install the package " : "",
               data->system_package ? data->system_package : "", data->system_package ? ", " : "");
    return NULL;
}
