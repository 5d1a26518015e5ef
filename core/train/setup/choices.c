// Writes and reads the manifest's `choices`.
#include "core/train/setup/choices.h"

static const json_t *saved_value(const Checkpoint *resumed, const char *key) {
    return resumed ? json_object_get(json_object_get(resumed->manifest, "choices"), key) : NULL;
}

const char *chosen_text(const Checkpoint *resumed, const char *key) {
    return json_string_value(saved_value(resumed, key));
}

int64_t chosen_ranks(const Checkpoint *resumed) {
    return max_i64(json_integer_value(saved_value(resumed, "ranks")), 1);
}

int64_t chosen_number(const Checkpoint *resumed, const char *key) {
    if (chosen_ranks(resumed) != ranks_count()) return 0;
    const json_t *choice = saved_value(resumed, key);
    return max_i64(json_is_true(choice), json_integer_value(choice));
}

// A value that the config fixed is no choice: setting it to `auto` later chooses afresh.
void choices_record(const Setup *setup, CheckpointDraft *draft) {
    json_t *choices = json_object();
    if (ranks_count() > 1) json_object_set_new(choices, "ranks", json_integer(ranks_count()));
    if (!setup->settings->device)
        json_object_set_new(choices, "device", json_string(device_name(setup->device)));
    if (!setup->settings->dtype)
        json_object_set_new(choices, "dtype", json_string(dtype_name(device_dtype(setup->device))));
    if (!setup->settings->threads && !device_own_memory(setup->device))
        json_object_set_new(choices, "threads", json_integer(device_threads(setup->device)));
    if (!setup->settings->micro_batch_size)
        json_object_set_new(choices, "micro_batch_size",
                            json_integer(setup->program->choice.micro_batch_size));
    if (setup->settings->recompute == RECOMPUTE_AUTO)
        json_object_set_new(choices, "recompute", json_boolean(setup->program->choice.recompute));
    json_object_set_new(draft->manifest, "choices", choices);
}
