// What is done to all the modes of a run.
#include "core/train/mode.h"

static const Phase *last_phase(const Course *course) {
    return &course->phases.items[course->phases.count - 1];
}

static bool is_measured(ModeList modes, const Phase *phase, int mode, SplitId split) {
    for (int i = 0; i < phase->turns.count; i++)
        if (phase->turns.items[i] == mode) return modes.items[mode].evaluator->keys[split].count;
    return false;
}

static bool has_sum(ModeList modes, const Course *course, SplitId split) {
    for (int i = 0; i < modes.count && modes.count > 1; i++)
        if (is_measured(modes, last_phase(course), i, split)) return true;
    return false;
}

static const char *const sum_keys[SPLIT_COUNT] = {"train/loss", "val/loss", "test/loss"};

Row modes_keys(Arena *arena, ModeList modes, const Course *course, SplitId split) {
    Row keys = {0};
    if (has_sum(modes, course, split)) PUSH(arena, &keys, (Scalar){sum_keys[split]});
    for (int i = 0; i < modes.count; i++)
        row_extend(arena, &keys, modes.items[i].evaluator->keys[split]);
    return keys;
}

bool modes_evaluate(ModeList modes, const Course *course, Moment moment, SplitId split,
                    int64_t step, Row *results, Error *error) {
    const Phase *phase = moment.span->phase;
    bool sums = phase == last_phase(course) && has_sum(modes, course, split);
    if (sums) PUSH(modes.items->evaluator->workshop->arena, results, (Scalar){sum_keys[split]});
    for (int i = 0; i < modes.count; i++) {
        if (!is_measured(modes, phase, i, split)) continue;
        int own = results->count;
        if (!evaluator_run(modes.items[i].evaluator, split, step, moment.epoch, results, error))
            return false;
        if (sums) results->items[0].value += results->items[own].value;
    }
    return true;
}

json_t *modes_tables(Arena *arena, ModeList modes) {
    json_t *tables = json_own(arena, json_object());
    for (int i = 0; i < modes.count; i++)
        json_object_update(tables, modes.items[i].evaluator->tables);
    return tables;
}

const char *modes_fingerprint(Arena *arena, ModeList modes, Error *error) {
    StringList parts = {0};
    for (int i = 0; i < modes.count && !failed(error); i++)
        if (!modes.items[i].shares_data)
            PUSH(arena, &parts, dataset_fingerprint(modes.items[i].dataset, error));
    return failed(error) ? NULL : str_join(arena, parts, " ");
}

void modes_sync(ModeList modes, State state) {
    for (const Mode *mode = modes.items; mode < modes.items + modes.count; mode++)
        batch_source_sync(
            mode->source,
            modes.count > 1 ? state_child(state_child(state, "modes"), mode->task->mode) : state);
}
