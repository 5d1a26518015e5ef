// Compiles the step in one way after another, until it fits.
#include "core/train/memory_plan.h"

#include "core/base/log.h"
#include "core/losses/perceptual.h"

// The parts from PART_CHECKPOINT on are always in the host's memory.
enum { PART_ACTIVATIONS = 0, PART_CHECKPOINT = 6 };

// Code, libraries, stacks, the config and the plans, as measured on Linux. It is a constant so that
// the same config always gets the same micro-batches.
enum { PROGRAM_BYTES = 12 << 20 };

// Saving and loading go through the host one tensor at a time.
static int64_t largest_tensor(const Task *task) {
    int64_t largest = 0;
    for (int i = 0; i < task->models.count; i++) {
        VariableList variables = task->models.items[i]->store->variables;
        for (int j = 0; j < variables.count; j++)
            largest = max_i64(largest, variable_bytes(variables.items[j]));
    }
    return largest;
}

static MemoryPlan measure(const Setup *setup) {
    bool is_on_host = !device_own_memory(setup->device);
    const Step *step = setup->step;
    int64_t weights = 0, average = 0, gradients = 0, optimizer = 0;
    for (int i = 0; i < setup->task->models.count; i++) {
        const Model *model = setup->task->models.items[i];
        weights += store_bytes(model->store);
        average += model->average ? store_bytes(model->average) : 0;
    }
    for (int i = 0; i < step->updates.count; i++) {
        const Updater *updater = step->updates.items[i].updater;
        weights += fixed_networks_bytes(updater->update->terms);
        gradients += store_bytes(updater->scratch);
        for (int m = 0; m < updater->moved.count; m++) {
            gradients += store_bytes(updater->moved.items[m].gradients);
            optimizer += store_bytes(updater->moved.items[m].optimizer_state);
        }
    }
    Footprint data = dataset_footprint(setup->dataset);
    if (setup->source->rollouts) data.resident += setup->source->split->footprint.resident;
    MemoryPlan plan = {
        .parts =
            {
                [PART_ACTIVATIONS] = {"activations", max_i64(step->workspace_bytes,
                                                             setup->workshop->workspace_bytes)},
                {"weights", weights},
                {"gradients", gradients},
                {"optimizer", optimizer},
                {"average", average},
                {"batches", step->batch_bytes + setup->workshop->variable_bytes +
                                (is_on_host ? loader_bytes(setup->source->loader) : 0)},
                [PART_CHECKPOINT] = {"checkpoint", largest_tensor(setup->task)},
                {"program", PROGRAM_BYTES},
                {"data", data.resident},
                {"mapped_data", data.mapped},
            },
        .limit = setup->memory.limit,
    };
    for (int i = 0; i < MEMORY_PARTS; i++) {
        if (i == PART_CHECKPOINT) plan.required = plan.total;
        plan.total += plan.parts[i].bytes;
    }
    if (is_on_host) plan.required = plan.total - data.mapped;
    return plan;
}

// The size of an epoch's last batch, if that is short and the run gets that far; else 0.
static int64_t short_batch_size(const Setup *setup) {
    if (setup->settings->drop_last ||
        setup->progress.total_steps < loader_batches_per_epoch(setup->source->loader))
        return 0;
    return setup->source->split->count % setup->settings->batch_size;
}

static int64_t batch_size(const Setup *setup) {
    return min_i64(setup->settings->batch_size, setup->source->split->count);
}

static bool compile_the_rest(Arena *arena, Setup *setup, int64_t micro, Error *error) {
    Workshop *workshop = setup->workshop = NEW(arena, Workshop);
    *workshop = (Workshop){arena, setup->device, micro,
                           setup->settings->ema_decay && setup->settings->use_ema};
    Evaluator *evaluator = setup->evaluator = NEW(arena, Evaluator);
    *evaluator = (Evaluator){setup->task, setup->dataset, workshop};
    Rollouts *rollouts = setup->source->rollouts;
    return evaluator_start(evaluator, error) && evaluator_compile(evaluator, SPLIT_VAL, error) &&
           evaluator_compile(evaluator, SPLIT_TEST, error) &&
           (!rollouts || rollouts->compile(rollouts, workshop, error));
}

static bool compile_all(Arena *arena, Setup *setup, MemoryChoice choice, Error *error) {
    int64_t batch = batch_size(setup), micro = choice.micro_batch_size;
    StepOptions options = {micro,
                           setup->progress.total_steps,
                           setup->progress.steps_per_epoch,
                           choice.recompute,
                           &setup->dataset->pipeline,
                           setup->source->is_resident ? setup->source->split : NULL};
    setup->step = step_new(arena, setup->task, setup->device, options, error);
    if (!setup->step) return false;
    if (!step_compile(setup->step, batch, error))
        return micro < batch ? error_context(error, "in micro-batches of %lld", (long long)micro)
                             : false;
    int64_t rest = short_batch_size(setup);
    if (rest && !step_compile(setup->step, rest, error)) {
        error->hint[0] = '\0';
        error_context(error, "an epoch's last batch has a size of %lld", (long long)rest);
        return error_hint(error, "set drop_last=true, or choose another batch_size");
    }
    return compile_the_rest(arena, setup, micro, error);
}

// Activations shrink about in proportion to the micro-batch, and little else does.
static int64_t next_size(const MemoryPlan *plan, int64_t batch, int64_t micro) {
    int64_t activations = plan->parts[PART_ACTIVATIONS].bytes;
    int64_t room = plan->limit - (plan->required - activations);
    int64_t guess = room > 0 ? (int64_t)((double)micro * (double)room / (double)activations) : 1;
    return ceil_div(batch, ceil_div(batch, max_i64(1, min_i64(guess, micro - 1))));
}

static bool refuse(const Setup *setup, const MemoryPlan *plan, int64_t micro, Error *error) {
    const Instance *root = setup->config->settings;
    instance_fail(root, "memory_limit", error,
                  "training needs %s with micro-batches of %lld, and the limit is %s",
                  bytes_text(plan->required).text, (long long)micro, bytes_text(plan->limit).text);
    if (dataset_footprint(setup->dataset).resident > plan->limit / 2)
        error_hint(error, "most of that is the data: raise memory_limit, or save the arrays "
                          "uncompressed, so that they are mapped");
    if (setup->settings->micro_batch_size && micro > 1)
        error_hint(error, "lower micro_batch_size, or set it to auto");
    return error_hint(error, "raise memory_limit, freeze layers, or use a smaller model");
}

static void free_arena(void *arena) {
    arena_free(arena);
}

// Others may be using the device too. What it refuses is taken to be a tenth too much.
static bool reserve(Setup *setup) {
    MemoryPlan *plan = &setup->memory;
    int64_t workspace = plan->parts[PART_ACTIVATIONS].bytes;
    if (!device_own_memory(setup->device) ||
        device_reserve(setup->device, workspace, plan->required - workspace))
        return true;
    plan->limit = plan->required / 10 * 9;
    log_warning("%s is out of memory for %s; planning again within %s", device_name(setup->device),
                bytes_text(plan->required).text, bytes_text(plan->limit).text);
    return false;
}

typedef enum { FITS, TOO_LARGE, DOES_NOT_COMPILE } Outcome;

// Leaves the memory plan in the setup if the step compiles, and the step too if it fits.
static Outcome attempt(Setup *setup, MemoryChoice choice, Error *error) {
    Arena *arena = arena_new();
    Outcome outcome = DOES_NOT_COMPILE;
    if (compile_all(arena, setup, choice, error)) {
        setup->memory = measure(setup);
        outcome =
            setup->memory.required <= setup->memory.limit && reserve(setup) ? FITS : TOO_LARGE;
    }
    if (outcome == FITS)
        arena_defer(setup->arena, free_arena, arena);
    else
        arena_free(arena);
    return outcome;
}

// If neither way fits, the smaller plan is left: recomputing does not help every model.
static Outcome attempt_both_ways(Setup *setup, MemoryChoice choice, Error *error) {
    Outcome outcome = attempt(setup, choice, error);
    if (outcome != TOO_LARGE || setup->settings->recompute != RECOMPUTE_AUTO) return outcome;
    MemoryPlan first = setup->memory;
    choice.recompute = !choice.recompute;
    outcome = attempt(setup, choice, error);
    first.limit = setup->memory.limit;
    if (first.required < setup->memory.required) setup->memory = first;
    return outcome;
}

bool memory_plan_fit(Setup *setup, MemoryChoice preferred, Error *error) {
    int64_t batch = batch_size(setup), least = 1, measured = 0;
    MemoryChoice choice = {min_i64(preferred.micro_batch_size, batch), preferred.recompute};
    setup->memory.limit = settings_memory_limit(setup->settings, device_own_memory(setup->device));
    for (;;) {
        // A later size that does not compile, as 1 under a batch norm, is just too small.
        Outcome outcome = attempt_both_ways(setup, choice, measured ? &(Error){0} : error);
        if (outcome == FITS) return true;
        if (outcome == TOO_LARGE)
            measured = choice.micro_batch_size;
        else
            least = choice.micro_batch_size + 1;
        if (measured <= least || setup->settings->micro_batch_size)
            return measured && refuse(setup, &setup->memory, measured, error);
        choice.micro_batch_size = max_i64(least, next_size(&setup->memory, batch, measured));
    }
}
