// Compiles the step of each mode in each stage.
#include "core/train/step/program.h"

#include "core/base/log.h"

// Its schedule spans the stages from its first to its last.
static Learner *learner_for(Arena *arena, Program *program, const Task *task, const Update *update,
                            const PhaseSpan *span, DType dtype) {
    Learner *learner = NULL;
    for (int i = 0; i < program->learners.count; i++)
        if (learner_serves(program->learners.items[i], update))
            learner = program->learners.items[i];
    if (!learner) {
        learner = learner_new(arena, task, update, dtype);
        learner->first_span = span;
        learner->schedule.steps_per_epoch = span->steps_per_epoch;
        PUSH(arena, &program->learners, learner);
    }
    learner->last_span = span;
    return learner;
}

// An epoch's last batch is compiled if it is short, and the run may get that far.
static bool compile_sizes(Step *step, const BatchSource *source, int64_t total_steps,
                          Error *error) {
    const Settings *settings = step->task->settings;
    int64_t whole = min_i64(settings->batch_size, source->split->count);
    int64_t micro = step->options.micro_batch_size, rest = source->split->count % whole;
    if (!step_compile(step, whole, error))
        return micro < batch_source_most_rows(source) &&
               error_context(error, "in micro-batches of %lld", (long long)micro);
    if (!rest || settings->drop_last || total_steps < loader_batches_per_epoch(source->loader) ||
        step_compile(step, rest, error))
        return true;
    error_context(error, "an epoch's last batch has a size of %lld", (long long)rest);
    return error_rehint(error, "set drop_last=true, or choose another batch_size");
}

// By mode.
static Resident **keep_resident(Arena *arena, Program *program, ModeList modes) {
    Resident **residents = NEW_ARRAY(arena, Resident *, modes.count);
    for (int i = 0; i < modes.count; i++) {
        const BatchSource *source = modes.items[i].source;
        for (int j = 0; j < i; j++)
            if (modes.items[j].source->split == source->split) residents[i] = residents[j];
        if (residents[i] || !source->is_resident) continue;
        Resident own = {source->split,
                        feed_new(arena, &modes.items[i].task->batch, source->split->count)};
        residents[i] = arena_copy(arena, &own, sizeof own);
        program->resident_bytes += store_bytes(own.feed->store);
    }
    return residents;
}

static Step *add_step(Arena *arena, Program *program, const Mode *mode, const Stage *stage,
                      Device *device, Resident *resident) {
    const Task *task = mode->task;
    Learner **learners = NEW_ARRAY(arena, Learner *, task->updates.count);
    for (int i = 0; i < task->updates.count; i++)
        learners[i] = learner_for(arena, program, task, task->updates.items[i], stage->span,
                                  device_dtype(device));
    StepOptions options = {program->choice.micro_batch_size,
                           program->choice.recompute,
                           &mode->dataset->pipeline,
                           resident,
                           &stage->holding,
                           learners,
                           &mode->source->shares};
    Step *step = step_new(arena, task, device, options);
    PUSH(arena, &program->steps, step);
    for (int i = 0; i < step->keys.count; i++)
        if (!row_find(program->keys, step->keys.items[i].key))
            PUSH(arena, &program->keys, step->keys.items[i]);
    return step;
}

Program *program_compile(Arena *arena, ModeList modes, const Timetable *timetable, Device *device,
                         MemoryChoice choice, Error *error) {
    Program *program = NEW(arena, Program);
    int slots = timetable->stages.count * modes.count;
    *program =
        (Program){choice, timetable, .mode_count = modes.count, NEW_ARRAY(arena, Step *, slots)};
    Resident **residents = keep_resident(arena, program, modes);
    for (int s = 0; s < timetable->stages.count; s++) {
        const Stage *stage = &timetable->stages.items[s];
        IntList turns = stage->span->phase->turns;
        for (const int64_t *mode = turns.items; mode < turns.items + turns.count; mode++) {
            Step **slot = &program->by_stage[s * modes.count + *mode];
            if (!*slot)
                *slot =
                    add_step(arena, program, &modes.items[*mode], stage, device, residents[*mode]);
        }
    }
    program_retime(program, 1);
    for (int i = 0; i < program->learners.count; i++) {
        Learner *learner = program->learners.items[i];
        if (!schedule_start(&learner->schedule, learner->update->optimizer, error)) return NULL;
    }
    for (int slot = 0; slot < slots; slot++)
        if (program->by_stage[slot] &&
            !compile_sizes(program->by_stage[slot], modes.items[slot % modes.count].source,
                           timetable->total_steps, error))
            return NULL;
    return program;
}

static bool is_trained(const Program *program, Reached own) {
    for (int i = 0; i < program->learners.count; i++) {
        const Learner *learner = program->learners.items[i];
        for (const Moved *moved = learner->moved.items;
             moved < learner->moved.items + learner->moved.count; moved++)
            if (moved->model->store == own.owner->model->store &&
                store_find(moved->gradients, own.parameter->name))
                return true;
    }
    return false;
}

// A run that ends early may not come to the phase that trains them.
void program_warn_of_untrained(const Program *program) {
    const PhaseSpan *last = &program->timetable->spans.items[program->timetable->spans.count - 1];
    Arena *arena = arena_new();
    StringList names = {0};
    for (int s = 0; s < program->steps.count && last->start < last->end; s++)
        for (int u = 0; u < program->steps.items[s]->updates.count; u++) {
            const Updater *updater = program->steps.items[s]->updates.items[u].updater;
            for (int i = 0; i < updater->missed.count; i++) {
                const char *name = updater->missed.items[i].parameter->name;
                if (!is_trained(program, updater->missed.items[i]) && !strings_contain(names, name))
                    PUSH(arena, &names, name);
            }
        }
    if (names.count)
        log_warning(
            "no loss reaches %.300s, so training leaves %s alone; `freeze` says that this is meant",
            str_join(arena, names, ", "), names.count > 1 ? "them" : "it");
    arena_free(arena);
}

Step *program_step(const Program *program, Moment moment) {
    return program->by_stage[moment.stage * program->mode_count + moment.mode];
}

double program_lr(const Program *program, int64_t index) {
    const Step *step = program_step(program, timetable_at(program->timetable, index));
    return learner_rates(step->options.learners[0], index).lr;
}

void program_retime(const Program *program, double lr_scale) {
    for (int i = 0; i < program->learners.count; i++) {
        Learner *learner = program->learners.items[i];
        learner->schedule.steps = learner->last_span->end - learner->first_span->start;
        learner->lr_scale = lr_scale;
    }
}

void program_observe(const Program *program, int64_t steps_done, Row row) {
    for (int i = 0; i < program->learners.count; i++)
        learner_observe(program->learners.items[i], steps_done, row);
}

void program_sync(const Program *program, State state) {
    for (int i = 0; i < program->learners.count; i++)
        learner_sync(program->learners.items[i], state);
}

void program_limit_pieces(Program *program, int64_t micro_batch_size) {
    program->choice.micro_batch_size = micro_batch_size;
    for (int i = 0; i < program->steps.count; i++)
        program->steps.items[i]->options.micro_batch_size = micro_batch_size;
}

bool program_rejoin(const Program *program, Error *error) {
    for (int i = 0; i < program->steps.count; i++)
        if (!step_rejoin(program->steps.items[i], error)) return false;
    return true;
}
