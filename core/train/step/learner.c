// Makes, saves and restores an optimizer's state.
#include "core/train/step/learner.h"

#include "core/losses/weighting.h"
#include "core/optim/optimizer.h"

static void add_moved(Learner *learner, const Model *model) {
    Arena *arena = learner->arena;
    PUSH(arena, &learner->moved, (Moved){model, store_new(arena, 0), store_new(arena, 0)});
}

Learner *learner_new(Arena *arena, const Task *task, const Update *update, DType dtype) {
    const Settings *settings = task->settings;
    Learner *learner = NEW(arena, Learner);
    *learner = (Learner){arena,
                         update,
                         {update->scheduler ? update->scheduler : settings->scheduler,
                          optimizer_lr(update->optimizer, settings->lr)},
                         .lr_scale = 1};
    add_moved(learner, update->model);
    for (int i = 0; i < update->companions.count; i++)
        add_moved(learner, update->companions.items[i]);
    const WeightingType *weighting =
        settings->loss_weighting ? settings->loss_weighting->type : NULL;
    if (weighting && weighting->method == WEIGH_BY_UNCERTAINTY) {
        Model variances = {update->owner ? str_format(arena, "%s_log_variance", update->owner)
                                         : "log_variance",
                           .store = store_new(arena, 0)};
        add_moved(learner, learner->variances = arena_copy(arena, &variances, sizeof variances));
    }
    if (dtype == DTYPE_F16)
        learner->scaler =
            loss_scaler_new(learner->moved.items->optimizer_state, &settings->loss_scaler);
    return learner;
}

bool learner_serves(const Learner *learner, const Update *update) {
    const char *own = learner->update->owner;
    return own && update->owner ? str_equal(own, update->owner) : own == update->owner;
}

Magnitude *learner_magnitude(Learner *learner, const char *name) {
    for (int i = 0; i < learner->magnitudes.count; i++)
        if (str_equal(learner->magnitudes.items[i]->name, name))
            return learner->magnitudes.items[i];
    Magnitude *magnitude = arena_copy(learner->arena, &(Magnitude){name}, sizeof *magnitude);
    PUSH(learner->arena, &learner->magnitudes, magnitude);
    return magnitude;
}

Rates learner_rates(const Learner *learner, int64_t index) {
    Rates rates = schedule_at(&learner->schedule, index - learner->first_span->start);
    rates.lr *= learner->lr_scale;
    return rates;
}

void learner_observe(Learner *learner, int64_t steps_done, Row row) {
    Schedule *schedule = &learner->schedule;
    const Scalar *seen = schedule->monitor ? row_find(row, schedule->monitor) : NULL;
    if (seen && steps_done > learner->first_span->start)
        schedule_observe(schedule, steps_done - learner->first_span->start, seen->value);
}

void learner_sync(Learner *learner, State state) {
    Arena *arena = arena_new();
    const char *name = learner->update->owner;
    const char *prefix = name ? str_format(arena, "%s_", name) : "";
    for (int i = 0; i < learner->moved.count; i++) {
        Moved moved = learner->moved.items[i];
        const char *owner = i ? str_format(arena, "%s_", moved.model->name) : prefix;
        state_tensors(state, str_format(arena, "%soptimizer", owner),
                      moved.optimizer_state->variables);
    }
    if (learner->variances)
        state_tensors(state, learner->variances->name, learner->variances->store->variables);
    const json_t *saved = state_json(state, str_format(arena, "%sschedule", prefix),
                                     schedule_save(&learner->schedule));
    if (saved) schedule_restore(&learner->schedule, saved);
    for (int i = 0; i < learner->magnitudes.count; i++) {
        // A part for each, so that a term that is added on resuming starts fresh.
        Magnitude *magnitude = learner->magnitudes.items[i];
        state_number(state_child(state, str_format(arena, "%sloss/%s", prefix, magnitude->name)),
                     "magnitude", &magnitude->value);
    }
    arena_free(arena);
}
