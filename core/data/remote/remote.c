// The dataset that `kiln data serve` serves, as its client sees it.
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/data/remote/agreement.h"
#include "core/data/remote/reading.h"
#include "core/data/remote/remote_split.h"

typedef struct {
    const char *address, *identity;
    double timeout_sec;
    Reading reading;
} Remote;

static const Field fields[] = {
    FIELD_STRING(Remote, address, REQUIRED,
                 "of the server, as tcp://HOST:PORT; $" KEY_FILE_VARIABLE " names the keys for it",
                 .reaches_outside = true),
    FIELD_FLOAT(Remote, timeout_sec, 300,
                "seconds to wait for an answer, before the run saves and stops", .above = 0,
                .nullable = true),
    FIELD_STRING(Remote, identity, null,
                 "of the data that the server must have; a run saves the one that it began with"),
    FIELD_INCLUDE(Remote, reading, reading_fields),
    {0},
};

Reading reading_of_remote(const Instance *dataset) {
    return dataset_is_remote(dataset) ? ((const Remote *)dataset->self)->reading : (Reading){0};
}

static bool parse_address(Arena *arena, const Instance *instance, TcpAddress *address,
                          Error *error) {
    const char *text = ((const Remote *)instance->self)->address;
    if (tcp_address_parse(arena, text, false, address)) return true;
    instance_fail(instance, "address", error, "%s is no address", text);
    return error_hint(error, "write tcp://HOST:PORT, as `kiln data serve` prints it");
}

static bool fail_servers_field(const Instance *instance, const char *field, Error *error) {
    instance_fail(instance, field, error, "would do nothing, since the server makes the samples");
    return error_hint(error, "give it to `kiln data serve`, and leave it out here");
}

static bool check(const Instance *instance, Error *error) {
    static const char *const of_server[] = {"val_fraction", "split_seed", "image_size",
                                            "transforms", "val_transforms"};
    for (int i = 0; i < COUNT_OF(of_server); i++)
        if (instance_has(instance, of_server[i]))
            return fail_servers_field(instance, of_server[i], error);
    Arena *arena = arena_new();
    parse_address(arena, instance, &(TcpAddress){0}, error);
    arena_free(arena);
    return !failed(error);
}

static const Description *describe(const Dataset *dataset, Link *link, Identity *identity,
                                   Error *error) {
    Arena *scratch = arena_new();
    const Description *served = NULL;
    Message reply;
    if (link_ask(link, scratch, (Message){ASK_DESCRIPTION}, NULL, &reply, error)) {
        *identity = reply.identity;
        served = description_decode(dataset->arena, dataset->options.registry, reply.body, error);
        if (!served) error_context(error, "%s", link_name(link));
    }
    arena_free(scratch);
    // There is no run yet that the server's absence could stop.
    if (error->kind == ERROR_STOPPED && system_check_stop("", &(Error){0}))
        error->kind = ERROR_DATA;
    return served;
}

// A trained model may be evaluated on any data.
static bool check_identity(const Dataset *dataset, const Link *link, Identity served,
                           Error *error) {
    const char *wanted = ((const Remote *)dataset->instance->self)->identity;
    if (!wanted || str_equal(wanted, served.text)) return true;
    if (dataset->options.trained) {
        log_warning("%s has other data than the run was trained on", link_name(link));
        return true;
    }
    const char *path = dataset->instance->path;
    fail(error, ERROR_DATA, "%s has the data %s, but %s.identity is %s", link_name(link),
         served.text, path, wanted);
    return error_hint(error,
                      "start it with the files and the config that it had before; if only its "
                      "transforms or its test split are meant to differ, add %s.identity=null",
                      path);
}

static bool settle_fields(Dataset *dataset, const Description *served, Identity identity,
                          Error *error) {
    Arena *arena = dataset->arena;
    ValueList own = reading_given(arena, dataset->instance)->children;
    for (int i = 0; i < own.count; i++) {
        const Value *theirs = value_get(served->reading, own.items[i]->key);
        if (!theirs || !value_equal(theirs, own.items[i]))
            return fail_servers_field(dataset->instance, own.items[i]->key, error);
    }
    Value *settled = value_copy(arena, served->reading);
    value_set(arena, settled, "identity", value_string(arena, identity.text, (Origin){0}));
    dataset->settled = settled;
    return true;
}

// The order of the samples is the client's business, so its config may choose another sampler.
static bool choose_sampler(Dataset *dataset, const Description *served, Error *error) {
    enum { BYTES_TO_GROUP_A_SAMPLE = 32 };
    if (!instance_has(dataset->instance, "sampler")) dataset->sampler = served->sampler;
    return dataset->sampler != SAMPLER_BALANCED ||
           served->counts[SPLIT_TRAIN] <= system_memory() / BYTES_TO_GROUP_A_SAMPLE ||
           instance_fail(dataset->instance, "sampler", error,
                         "there is no memory to group the server's %lld samples by class",
                         (long long)served->counts[SPLIT_TRAIN]);
}

static bool open_remote(Dataset *dataset, Error *error) {
    Arena *arena = dataset->arena;
    const Instance *instance = dataset->instance;
    if (dataset->options.needs.form == NEEDS_PROBLEMS) {
        instance_fail(instance, NULL, error,
                      "the task needs prompts, and a server has only samples");
        return error_hint(error, "give this machine the file, as a chat dataset");
    }
    TcpAddress address;
    Identity identity;
    if (!parse_address(arena, instance, &address, error)) return false;
    Link *link = link_open(arena, address, ((const Remote *)instance->self)->timeout_sec, error);
    const Description *served = link ? describe(dataset, link, &identity, error) : NULL;
    if (!served || !check_identity(dataset, link, identity, error) ||
        !agreement_check(dataset, served, error) ||
        !settle_fields(dataset, served, identity, error))
        return false;
    dataset->signature = served->signature;
    dataset->pipeline = served->pipeline;
    dataset->fingerprint = served->fingerprint;
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        if (served->counts[id])
            dataset->splits[id] =
                remote_split_new(arena, link, &dataset->signature, id, served->counts[id]);
    return choose_sampler(dataset, served, error);
}

const DatasetType remote_dataset = {
    COMPONENT("remote", Remote, fields, "the samples that `kiln data serve` serves", .check = check,
              .main_field = "address"),
    .open = open_remote,
};
