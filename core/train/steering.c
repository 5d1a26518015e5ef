// Applies what callbacks ask for to the timetable and the schedules, and again when a run resumes.
#include "core/train/steering.h"

bool steer_is_wanted(Steer steer) {
    return steer.lr_factor || steer.thaws || steer.ends_phase;
}

void steering_apply(Steering *steering, Steer steer, int64_t step) {
    if (steer.lr_factor) steering->lr_scale *= steer.lr_factor;
    for (int i = 0; i < steer.thaws; i++)
        timetable_thaw_at(steering->timetable, step);
    if (steer.ends_phase) timetable_end_phase_at(steering->timetable, step + 1);
    program_retime(steering->program, steering->lr_scale);
}

void steering_restore_lr(Steering *steering) {
    program_retime(steering->program, steering->lr_scale = 1);
}

static void sync_steps(Timetable *timetable, State state, const char *key, IntList steps,
                       void (*repeat)(Timetable *, int64_t)) {
    json_t *list = json_array();
    for (int i = 0; i < steps.count; i++)
        json_array_append_new(list, json_integer(steps.items[i]));
    const json_t *saved = state_json(state, key, list);
    for (size_t i = 0; i < json_array_size(saved); i++)
        repeat(timetable, json_integer_value(json_array_get(saved, i)));
}

void steering_sync(Steering *steering, State state) {
    Timetable *timetable = steering->timetable;
    state_number(state, "lr_scale", &steering->lr_scale);
    sync_steps(timetable, state, "thaws", timetable->thawed_at, timetable_thaw_at);
    sync_steps(timetable, state, "phase_ends", timetable->ended_at, timetable_end_phase_at);
    program_retime(steering->program, steering->lr_scale);
}
