// The logger `wandb`: its fields, its pace, and how long it keeps a run that has ended.
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/loggers/loggers.h"
#include "core/loggers/wandb/sender.h"
#include "core/net/storage/storage.h"
#include "core/train/run/summary.h"

#include <sys/mman.h>

// In seconds. The pause grows to the longest, which is that of W&B's own client.
static const double first_pause = 0.25, longest_pause = 15, pause_after_refusal = 60;
static const double longest_final_pause = 2, short_wait = 4;

// Whether the last job to end could not send all. NULL outside a sweep.
static atomic_bool *sweep_has_outage;

static const Field fields[] = {
    FIELD_STRING(WandbOptions, project, null,
                 "where the run goes; null is WANDB_PROJECT, else kiln", .reaches_outside = true),
    FIELD_STRING(WandbOptions, entity, null,
                 "a user or team; null is WANDB_ENTITY, else your default one",
                 .reaches_outside = true),
    FIELD_STRING(WandbOptions, name, null,
                 "of the run; null is WANDB_NAME, else EXPERIMENT/FOLDER or the swept values",
                 .reaches_outside = true),
    FIELD_STRING(WandbOptions, group, null,
                 "of runs shown together; null is WANDB_RUN_GROUP, else the sweep",
                 .reaches_outside = true),
    FIELD_STRINGS(WandbOptions, tags, "[]", "to filter runs by; with none, those in WANDB_TAGS",
                  .reaches_outside = true),
    FIELD_STRING(WandbOptions, notes, null, "a description; null is WANDB_NOTES",
                 .reaches_outside = true),
    FIELD_CHOICE(WandbOptions, mode, null,
                 "offline leaves all to `kiln sync`; null is WANDB_MODE, else online",
                 WORDS("online", "offline"), .unset = WANDB_MODE_UNSET),
    FIELD_FLOAT(WandbOptions, final_wait_sec, 60,
                "the longest that a run which has ended waits for W&B", .above = 0, .max = 1e6),
    {0},
};

typedef struct {
    Logger *logger;
    Connection *connection;
    WandbSender *sender; // NULL until the run has its identity
    double began, deadline;
    int failures; // in a row
    bool is_offline, is_ending, has_sent_all;
    bool is_in_outage; // an earlier job has waited in vain, and this one has sent nothing yet
} Memory;

static bool check(const Instance *instance, Error *error) {
    const WandbOptions *options = instance->self;
    if (!str_equal(instance->name, instance->component->name))
        return instance_fail(instance, NULL, error,
                             "a run has one W&B logger, under the key wandb");
    const char *fault = options->project ? portrait_project_fault(options->project) : NULL;
    if (fault) return instance_fail(instance, "project", error, "%s", fault);
    fault = portrait_tags_fault(options->tags);
    return !fault || instance_fail(instance, "tags", error, "%s", fault);
}

// A mistyped WANDB_MODE sends nothing, which `kiln sync` can make up for.
static bool is_offline(const WandbOptions *options) {
    const char *mode = net_variable("WANDB_MODE");
    if (options->mode != WANDB_MODE_UNSET) return options->mode == WANDB_OFFLINE;
    return mode && !str_equal(mode, "online") && !str_equal(mode, "run") &&
           !str_equal(mode, "shared");
}

// A signal ends the call that it finds at once, since the last one follows.
static bool is_out_of_time(void *context) {
    Memory *memory = context;
    double now = system_seconds();
    if (!system_check_stop("W&B", &(Error){0}))
        memory->deadline = fmin(memory->deadline, memory->is_ending ? now + short_wait : 0);
    return now >= memory->deadline;
}

static void take_leave(void *context) {
    const Memory *memory = context;
    if (sweep_has_outage && !memory->is_offline) *sweep_has_outage = !memory->has_sent_all;
    if (memory->has_sent_all) return;
    Arena *arena = arena_new();
    const char *folder = shell_word(arena, memory->logger->folder);
    if (memory->is_offline)
        log_info("W&B is offline; `kiln sync %s` sends the run", folder);
    else
        log_warning("W&B does not have all of the run; `kiln sync %s` sends the rest", folder);
    arena_free(arena);
}

static void begin(Logger *logger) {
    Memory *memory = logger->memory;
    *memory =
        (Memory){logger, connection_new(logger->arena, logger->cancel), .began = system_seconds(),
                 .deadline = INFINITY, .is_offline = is_offline(logger->instance->self)};
    memory->is_in_outage = sweep_has_outage && *sweep_has_outage;
    memory->connection->should_stop = is_out_of_time;
    memory->connection->context = memory;
    logger->final_wait = ((const WandbOptions *)logger->instance->self)->final_wait_sec;
    arena_defer(logger->arena, take_leave, memory);
}

static void begin_ending(Logger *logger) {
    Memory *memory = logger->memory;
    if (memory->is_in_outage || summary_status(logger->folder) == RUN_STOPPED)
        logger->final_wait = fmin(logger->final_wait, short_wait);
    memory->deadline = system_seconds() + logger->final_wait;
    memory->is_ending = true;
}

// An attempt that gets somewhere starts the pauses anew.
static void send_waiting(Memory *memory, Error *error) {
    int64_t before = wandb_sent_count(memory->sender);
    wandb_send(memory->sender, memory->is_ending, error);
    bool has_gained = wandb_sent_count(memory->sender) > before;
    if (has_gained) memory->failures = memory->failures > 0;
    if (has_gained || !failed(error)) memory->is_in_outage = false;
}

static double next_pause(Memory *memory) {
    if (!memory->failures)
        return fmin(longest_pause, fmax(first_pause, (system_seconds() - memory->began) / 4));
    bool may_pass = memory->connection->fault == FAULT_PASSING;
    double pause = storage_pause_seconds(memory->failures);
    if (!memory->is_ending) return may_pass ? pause : pause_after_refusal;
    return may_pass && !is_out_of_time(memory) ? fmin(pause, longest_final_pause)
                                               : memory->logger->final_wait;
}

// The first call contacts nothing, so that `final_wait` is known before one can hang.
static bool catch_up(Logger *logger, Error *error) {
    Memory *memory = logger->memory;
    bool is_first = !memory->logger;
    if (is_first) begin(logger);
    if (logger->is_last && !memory->is_ending) begin_ending(logger);
    if (!memory->sender)
        memory->sender = wandb_sender_open(logger->arena, logger->instance->self, logger->folder,
                                           memory->connection, error);
    if (memory->sender && (memory->is_offline || (is_first && !logger->is_last))) {
        logger->pause = memory->is_offline ? longest_pause : 0;
        return true;
    }
    if (memory->sender) send_waiting(memory, error);
    memory->has_sent_all = logger->is_last && !failed(error);
    if (error->kind == ERROR_STOPPED) {
        logger->pause = logger->final_wait;
        *error = (Error){0};
        // What a signal has cut short is no news, so the verdict of the call before stands.
        return logger->is_last ? fail(error, ERROR_RUN, "W&B takes too long") : !memory->failures;
    }
    if (memory->connection->fault == FAULT_PASSING && failed(error))
        error_hint(error, "the rows wait in the run's folder, and are sent when W&B is back");
    memory->failures = failed(error) ? memory->failures + 1 : 0;
    logger->pause = next_pause(memory);
    return !failed(error);
}

void wandb_share_outages(void) {
    void *shared = mmap(NULL, sizeof *sweep_has_outage, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared != MAP_FAILED) sweep_has_outage = shared;
}

const LoggerType wandb_logger = {
    COMPONENT("wandb", WandbOptions, fields, "sends the run to Weights & Biases", .check = check,
              .reaches_outside = true),
    .memory_size = sizeof(Memory),
    .catch_up = catch_up,
};
