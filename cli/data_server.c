// Opens a dataset as `kiln train` would, and serves it.
#include "cli/data_server.h"

#include "cli/display/table.h"
#include "cli/display/terminal.h"
#include "cli/processes/signals.h"
#include "cli/subject.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/data/remote/link.h"
#include "core/data/remote/server.h"
#include "core/train/run/launch.h"
#include "core/train/setup/inherited.h"
#include "core/train/setup/run_tokenizer.h"

#include <stdio.h>

static bool choose_door(const Invocation *call, DataServerOptions *options, Error *error) {
    Arena *arena = call->arena;
    const char *given = option_value(call, "bind"), *folder = option_value(call, "keys");
    TcpAddress address;
    if (!tcp_address_parse(arena, given ? given : DATA_SERVER_ADDRESS, true, &address)) {
        fail(error, ERROR_CONFIG, "--bind takes tcp://HOST:PORT, but got %s", given);
        return error_hint(error, "the host * is every interface, and the port * is a free one");
    }
    options->address = address.text;
    if (folder)
        options->keys = curve_keys_of_server(arena, path_expand(arena, folder), error);
    else if (!address.is_loopback)
        fail(error, ERROR_CONFIG, "other machines can reach %s, so it needs --keys", given);
    return !failed(error) ||
           error_hint(error, "make them with `kiln data keys DIR`, and add --keys DIR");
}

static const Offer *make_offer(const Invocation *call, const Config *config, Error *error) {
    Arena *arena = call->arena;
    const Course *course = course_of(arena, config, error);
    if (!course) return NULL;
    const Instance *instance = course->modes.items[course->main].dataset;
    DataNeeds needs = task_data_needs(arena, call->registry, settings_of(config));
    if (instance && !offer_check_config(instance, needs, error)) return NULL;
    DatasetOptions options = {
        call->registry,
        .inherited =
            inherited_signature(arena, call->registry, config, course, course->main, NULL, error),
        .tokenizer = tokenizer_source(arena, call->registry, config, true),
    };
    const Dataset *dataset = failed(error) ? NULL : setup_dataset(arena, config, options, error);
    return dataset ? offer_make(arena, dataset, error) : NULL;
}

// The address goes last, and alone to the standard output, for a script that waits for it.
static void announce(Arena *arena, const Offer *offer, DataServerOptions options,
                     const char *address) {
    StringList counts = {0};
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        if (offer->dataset->splits[id])
            PUSH(arena, &counts,
                 str_format(arena, "%s %s", count_text(offer->dataset->splits[id]->count).text,
                            split_names[id]));
    int clients = options.keys ? options.keys->admitted.count : 0;
    log_info("serving %s samples (identity %s) on %d thread%s, to %s",
             str_join(arena, counts, ", "), offer->identity.text, options.workers,
             options.workers == 1 ? "" : "s",
             clients ? str_format(arena, "%d client key%s", clients, clients == 1 ? "" : "s")
                     : "anyone on this machine");
    puts(address);
    fflush(stdout);
}

bool data_serve(const Invocation *call, const ConfigRequest *request, Error *error) {
    Arena *arena = call->arena;
    const volatile sig_atomic_t *stop = signals_request_stop();
    DataServerOptions options = {0};
    const Config *config = choose_door(call, &options, error)
                               ? launch_config(arena, call->registry, request, error)
                               : NULL;
    const Offer *offer = config && refuse_unread(config, (const char *[]){DATA_KEYS, NULL}, error)
                             ? make_offer(call, config, error)
                             : NULL;
    if (!offer) return false;
    int workers = settings_of(config)->num_workers;
    options.workers = workers < 0 ? system_core_count() : (int)max_i64(workers, 1);
    DataServer *server = data_server_open(arena, offer, options, error);
    if (!server) return error_hint(error, "choose another address with --bind");
    announce(arena, offer, options, data_server_address(server));
    log_info("stopped after %s samples", count_text(data_server_run(server, stop)).text);
    return true;
}

bool data_keys(const Invocation *call, const char *folder, Error *error) {
    Arena *arena = call->arena;
    if (call->overrides.count)
        return fail(error, ERROR_CONFIG, "%s would do nothing, since keys have no config",
                    call->overrides.items[0]);
    const char *name = option_value(call, "client");
    const char *path =
        curve_keys_add_client(arena, path_expand(arena, folder), name ? name : "client", error);
    if (!path)
        return error->kind == ERROR_CONFIG && error_hint(error, "name another with --client NAME");
    log_info("start the server with --keys %s; move this file to the client, and name it there "
             "in " KEY_FILE_VARIABLE ":",
             shell_word(arena, folder));
    puts(path);
    return true;
}
