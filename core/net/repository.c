// Finds a file by its name, wherever the model is.
#include "core/net/repository.h"

Repository repository_open(Arena *arena, const char *source, bool may_download, Error *error) {
    Hub *hub = hub_is_address(source) ? hub_open(arena, source, may_download, error) : NULL;
    return (Repository){arena, source, hub, error};
}

const char *repository_file_at_hand(const Repository *repository, const char *name) {
    if (repository->hub) return hub_cached_file(repository->hub, name);
    const char *path = path_join(repository->arena, repository->source, name);
    return path_is_file(path) ? path : NULL;
}

const char *repository_file(const Repository *repository, const char *name) {
    const char *path = NULL;
    if (failed(repository->error)) return NULL;
    if (!repository->hub) return repository_file_at_hand(repository, name);
    hub_file(repository->hub, name, &path, repository->error);
    return path;
}

json_t *repository_json(const Repository *repository, const char *name) {
    const char *path = repository_file(repository, name);
    return path ? json_read_file(repository->arena, path, repository->error) : NULL;
}

bool repository_fail_missing(const Repository *repository, const char *name) {
    if (repository->hub) return hub_fail_missing(repository->hub, name, repository->error);
    return fail(repository->error, ERROR_DATA, "%s has no %s", repository->source, name);
}

const char *repository_pin(const Repository *repository) {
    return repository->hub ? hub_pin(repository->hub) : repository->source;
}
