// Compiles the step in one way after another, until it fits.
#include "core/train/setup/memory_plan.h"

#include "core/base/log.h"
#include "core/losses/fixed_network.h"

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

static Footprint data_footprint(const Setup *setup) {
    Footprint total = {0};
    for (const Mode *mode = setup->modes.items; mode < setup->modes.items + setup->modes.count;
         mode++) {
        if (mode->shares_data) continue;
        Footprint own = dataset_footprint(mode->dataset);
        total.resident +=
            own.resident + (mode->source->rollouts ? mode->source->split->footprint.resident : 0);
        total.mapped += own.mapped;
    }
    return total;
}

typedef struct {
    int64_t activations, weights, gradients, optimizer, average, batches;
} Usage;

static void add_program(const Program *program, Usage *usage) {
    usage->batches += program->resident_bytes;
    for (int s = 0; s < program->steps.count; s++) {
        const Step *step = program->steps.items[s];
        usage->activations = max_i64(usage->activations, step->workspace_bytes);
        usage->batches += step->batch_bytes;
        for (int i = 0; i < step->updates.count; i++)
            usage->gradients += store_bytes(step->updates.items[i].updater->scratch);
    }
    for (int i = 0; i < program->learners.count; i++) {
        const Learner *learner = program->learners.items[i];
        for (int m = 0; m < learner->moved.count; m++) {
            usage->gradients += store_bytes(learner->moved.items[m].gradients);
            usage->optimizer += store_bytes(learner->moved.items[m].optimizer_state);
        }
    }
}

static MemoryPlan measure(const Setup *setup) {
    bool is_on_host = !device_own_memory(setup->device);
    Usage usage = {setup->workshop->workspace_bytes, .batches = setup->workshop->variable_bytes};
    add_program(setup->program, &usage);
    for (int i = 0; i < setup->task->models.count; i++) {
        const Model *model = setup->task->models.items[i];
        usage.weights += store_bytes(model->store);
        usage.average += model->average ? store_bytes(model->average) : 0;
    }
    for (const Mode *mode = setup->modes.items; mode < setup->modes.items + setup->modes.count;
         mode++) {
        if (is_on_host) usage.batches += loader_bytes(mode->source->loader);
        for (int i = 0; i < mode->task->updates.count; i++)
            usage.weights += fixed_networks_bytes(mode->task->updates.items[i]->terms);
    }
    Footprint data = data_footprint(setup);
    MemoryPlan plan = {
        .parts =
            {
                [PART_ACTIVATIONS] = {"activations", usage.activations},
                {"weights", usage.weights},
                {"gradients", usage.gradients},
                {"optimizer", usage.optimizer},
                {"ema", usage.average},
                {"batches", usage.batches},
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

int64_t memory_plan_batch_size(const Setup *setup) {
    int64_t samples = 1;
    for (int i = 0; i < setup->modes.count; i++)
        samples = max_i64(samples, batch_source_most_rows(setup->modes.items[i].source));
    return samples;
}

static bool compile_all(Arena *arena, Setup *setup, MemoryChoice choice, Error *error) {
    setup->program =
        program_compile(arena, setup->modes, setup->timetable, setup->device, choice, error);
    if (!setup->program) return false;
    Workshop *workshop = setup->workshop = NEW(arena, Workshop);
    *workshop = (Workshop){arena, setup->device, choice.micro_batch_size,
                           setup->settings->ema_decay && setup->settings->use_ema};
    for (Mode *mode = setup->modes.items; mode < setup->modes.items + setup->modes.count; mode++) {
        Evaluator *evaluator = mode->evaluator = NEW(arena, Evaluator);
        *evaluator = (Evaluator){mode->task, mode->dataset, workshop};
        Rollouts *rollouts = mode->source->rollouts;
        if (!evaluator_start(evaluator, error) || !evaluator_compile(evaluator, SPLIT_VAL, error) ||
            !evaluator_compile(evaluator, SPLIT_TEST, error) ||
            (rollouts && !rollouts->compile(rollouts, workshop, error)))
            return false;
    }
    return true;
}

// Activations shrink about in proportion to the micro-batch, and little else does.
static int64_t next_size(const MemoryPlan *plan, int64_t batch, int64_t micro) {
    int64_t activations = plan->parts[PART_ACTIVATIONS].bytes;
    int64_t room = plan->limit - (plan->required - activations);
    int64_t guess = room > 0 ? (int64_t)((double)micro * (double)room / (double)activations) : 1;
    int64_t pieces = ceil_div(batch, max_i64(1, min_i64(guess, micro - 1)));
    return ceil_div(batch, max_i64(pieces, 1));
}

static bool refuse(const Setup *setup, const MemoryPlan *plan, int64_t micro, Error *error) {
    const Instance *root = setup->config->settings;
    instance_fail(
        root, "memory_limit", error,
        "training needs %s with micro-batches of %lld, and the limit is %s, which is %s short",
        bytes_text(plan->required).text, (long long)micro, bytes_text(plan->limit).text,
        bytes_text(plan->required - plan->limit).text);
    if (data_footprint(setup).resident > plan->limit / 2)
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
    int64_t batch = memory_plan_batch_size(setup), least = 1, measured = 0;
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
