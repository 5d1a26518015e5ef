// Compares each rank's config, data and device with the leader's.
#include "core/train/muster.h"

#include "core/base/ranks.h"
#include "core/base/utf8.h"
#include "core/config/yaml.h"
#include "core/train/run/resume.h"

#include <stdlib.h>
#include <unistd.h>

static const char *const own_keys[] = {"device", "threads",     "num_workers", "memory_limit",
                                       "hydra",  "results_dir", "run_dir",     "experiment_name"};

// The leader's; NULL on failure.
static const char *broadcast_text(Arena *arena, const char *text, Error *error) {
    size_t size = ranks_lead() ? strlen(text) + 1 : 0;
    if (!ranks_broadcast(0, &size, sizeof size, error)) return NULL;
    char *copy = ranks_lead() ? str_copy(arena, text) : arena_alloc(arena, size);
    return ranks_broadcast(0, copy, size, error) ? copy : NULL;
}

// A checkpoint ends with the checksums of its entries, so its end tells it from any other.
typedef struct {
    size_t size;
    uint8_t end[4096];
} Likeness;

static Likeness likeness_of(Bytes file) {
    Likeness likeness = {file.size};
    size_t length = file.size < sizeof likeness.end ? file.size : sizeof likeness.end;
    if (length) memcpy(likeness.end, file.data + file.size - length, length);
    return likeness;
}

static void remove_file(void *path) {
    remove(path);
}

// A path with that name in a new folder, which both go with the arena.
static const char *temporary_path(Arena *arena, const char *name, Error *error) {
    const char *parent = getenv("TMPDIR");
    char *folder = path_join(arena, parent && *parent ? parent : "/tmp", "kiln-rank-XXXXXX");
    if (!mkdtemp(folder)) {
        fail_errno(error, ERROR_RUN, "cannot make %s", folder);
        return NULL;
    }
    char *path = path_join(arena, folder, name);
    arena_defer(arena, remove_file, folder);
    arena_defer(arena, remove_file, path);
    return path;
}

// To `copy`, on the ranks that have one. One that cannot write still takes part to the end.
static bool send_file(Arena *arena, Bytes file, size_t size, AtomicFile *copy, Error *error) {
    uint8_t *stretch = arena_alloc(arena, FILE_STRETCH);
    for (size_t done = 0; done < size; done += FILE_STRETCH) {
        size_t length = size - done < FILE_STRETCH ? size - done : FILE_STRETCH;
        if (ranks_lead()) memcpy(stretch, file.data + done, length);
        if (!ranks_broadcast(0, stretch, length, error)) return false;
        if (copy && !failed(error)) atomic_write(copy, stretch, length, error);
    }
    if (copy && !failed(error)) atomic_commit(copy, error);
    return ranks_agree(error);
}

// Where this rank finds the leader's file: at the same path, or else in a copy.
static const char *mirror(Arena *arena, const char *path, Error *error) {
    Arena *scratch = arena_new();
    Bytes file = {0};
    file_map(scratch, path, &file, ranks_lead() ? error : NEW(scratch, Error));
    Likeness own = likeness_of(file), wanted = own;
    bool lacks =
        ranks_broadcast(0, &wanted, sizeof wanted, error) && memcmp(&own, &wanted, sizeof own) != 0;
    if (lacks) path = temporary_path(arena, path_name(path), error);
    AtomicFile *copy = lacks && path ? atomic_open(scratch, path, error) : NULL;
    unsigned any_lacks = lacks;
    if (ranks_agree_on(&any_lacks, error) && any_lacks)
        send_file(scratch, file, wanted.size, copy, error);
    arena_free(scratch);
    return failed(error) ? NULL : path;
}

// The file that a resumed run's config comes from; empty for a new run.
static const char *source_of(Arena *arena, const Launch *launch) {
    if (launch->checkpoint) return launch->checkpoint->path;
    return launch->earlier_folder ? path_join(arena, launch->earlier_folder, RUN_CONFIG) : "";
}

static bool is_own_key(const char *path) {
    for (int i = 0; i < COUNT_OF(own_keys); i++)
        if (key_is_within(path, own_keys[i])) return true;
    return false;
}

static bool check_config(Arena *arena, const Config *config, Error *error) {
    const char *own = config_format(arena, config->tree),
               *leaders = broadcast_text(arena, own, error);
    const Value *theirs = leaders ? yaml_parse(arena, "rank 0's config", leaders, error) : NULL;
    const Value *ours = theirs ? yaml_parse(arena, "the config", own, error) : NULL;
    ChangeList changes = ours ? value_diff(arena, theirs, ours) : (ChangeList){0};
    for (const Change *change = changes.items; change < changes.items + changes.count; change++) {
        if (is_own_key(change->path)) continue;
        fail(error, ERROR_CONFIG, "its config is not that of rank 0: %s is %s, not %s",
             change->path, value_describe(change->after).text, value_describe(change->before).text);
        error_hint(error, "give all ranks the same files, overrides and environment");
    }
    return ranks_agree(error);
}

Launch *muster_launch(Arena *arena, const Registry *registry, const LaunchRequest *request,
                      Launch *leaders, Error *error) {
    if (!ranks_agree(error)) return NULL;
    if (ranks_count() == 1) return leaders;
    const char *version = broadcast_text(arena, KILN_VERSION, error);
    if (version && !str_equal(version, KILN_VERSION))
        fail(error, ERROR_CONFIG, "it has kiln " KILN_VERSION ", and rank 0 has %s", version);
    unsigned is_finished = leaders && leaders->nothing_to_do;
    if (!ranks_agree_on(&is_finished, error)) return NULL;
    if (is_finished)
        return leaders ? leaders
                       : arena_copy(arena, &(Launch){.nothing_to_do = true}, sizeof(Launch));

    const char *source = broadcast_text(arena, leaders ? source_of(arena, leaders) : "", error);
    if (source && *source) source = mirror(arena, source, error);
    if (!source) return NULL;
    Launch *launch = leaders   ? leaders
                     : *source ? resume_follow(arena, registry, request, source, error)
                               : launch_follow(arena, registry, &request->config, error);
    return ranks_agree(error) && launch && check_config(arena, launch->config, error) ? launch
                                                                                      : NULL;
}

bool muster_work(const char *fingerprint, const Device *device, Error *error) {
    Arena *arena = arena_new();
    const char *own =
        str_format(arena, "%s in %s", device_name(device), dtype_name(device_dtype(device)));
    const char *data = broadcast_text(arena, fingerprint, error),
               *hardware = broadcast_text(arena, own, error);
    if (data && !str_equal(data, fingerprint)) {
        fail(error, ERROR_DATA, "its data is not that of rank 0");
        error_hint(error, "every host needs the same files, at the same path");
    } else if (hardware && !str_equal(hardware, own)) {
        fail(error, ERROR_CONFIG, "it trains on %s, and rank 0 on %s", own, hardware);
        error_hint(error, "set device and dtype; `kiln doctor` on that host says what it has");
    }
    arena_free(arena);
    return ranks_agree(error);
}
