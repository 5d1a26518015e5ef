// Shows a row as the model sees it, by reading it as training does.
#include "cli/data_text.h"

#include "cli/display/table.h"
#include "cli/output.h"
#include "core/base/log.h"
#include "core/data/text/problems.h"
#include "core/data/text/shards.h"
#include "core/data/text/text_datasets.h"
#include "core/train/setup/setup.h"

#include <stdio.h>

enum { MOST_SHOWN = 2048, SHOWN_OF_TEXT = 256 };

// The row's first segment. A token is trained if it is the target of the position before it.
static bool read_sample(const Dataset *dataset, Rendered *sample, Error *error) {
    Arena *arena = dataset->arena;
    const Split *split = dataset->splits[SPLIT_TRAIN];
    int64_t length = dataset->signature.fields[0].shape.dims[0];
    int32_t *rows = NEW_ARRAY(arena, int32_t, 4 * length), *inputs = rows, *targets = rows + length;
    int32_t *segments = rows + 2 * length;
    if (!split->read(split, 0, 0, (void *[]){inputs, targets, segments, rows + 3 * length}, error))
        return false;
    int64_t end = 0,
            most = holds_conversations(dataset->files.items[0].layout) ? MOST_SHOWN : SHOWN_OF_TEXT;
    for (int64_t i = 0; i < min_i64(length, most) && !segments[i]; i++)
        if (targets[i] != text_ignored_label(dataset)) end = i + 1;
    for (int64_t i = 0; i <= end; i++) {
        bool is_trained = i && targets[i - 1] != text_ignored_label(dataset);
        int32_t token = is_trained ? targets[i - 1] : inputs[i];
        if (token < 0 || token >= dataset->signature.tokenizer->size)
            return fail(error, ERROR_DATA, "%s has the token %d, which the tokenizer lacks",
                        split->locate(split, arena, 0, 0), token);
        PUSH(arena, &sample->tokens, token);
        PUSH(arena, &sample->is_trained, is_trained);
    }
    return true;
}

// Its answer is the model's to write, so none of it is trained.
static bool read_problem(const Dataset *dataset, Rendered *sample, Error *error) {
    ProblemList problems = dataset->problems->splits[SPLIT_TRAIN];
    if (!problems.count) return dataset_fail_split(dataset, "train", error);
    sample->tokens = problems.items[0].prompt;
    sample->is_trained.items = NEW_ARRAY(dataset->arena, bool, sample->tokens.count);
    return true;
}

static json_t *sample_to_json(Arena *arena, const Tokenizer *tokenizer, const Rendered *sample) {
    json_t *tokens = json_array(), *marks = json_array();
    Text bytes = {.arena = arena}, text = {.arena = arena};
    const bool *is_trained = sample->is_trained.items;
    bool is_open = false;
    for (int i = 0; i < sample->tokens.count; i++) {
        json_array_append_new(tokens, json_integer(sample->tokens.items[i]));
        json_array_append_new(marks, json_boolean(is_trained[i]));
        Bytes so_far = {(const uint8_t *)text_string(&bytes), bytes.length};
        if (is_trained[i] != is_open && !utf8_unfinished_length(so_far)) {
            text_append(&bytes, is_open ? "⟧" : "⟦");
            is_open = !is_open;
        }
        tokenizer_decode(tokenizer, (TokenList){&sample->tokens.items[i], 1}, &bytes);
    }
    if (is_open) text_append(&bytes, "⟧");
    text_append_mended(&text, (Bytes){(const uint8_t *)text_string(&bytes), bytes.length});
    return json_pack("{s:s, s:o, s:o}", "text", text_string(&text), "tokens", tokens, "trained",
                     marks);
}

json_t *samples_to_json(const Dataset *dataset) {
    json_t *samples = json_object();
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        json_object_set_new(samples, split_names[id], json_integer(dataset_count(dataset, id)));
    return samples;
}

bool print_text_data(const Invocation *call, const Dataset *dataset, bool shows_sample,
                     Error *error) {
    Arena *arena = call->arena;
    const Tokenizer *tokenizer = dataset->signature.tokenizer;
    json_t *result =
        json_own(arena, json_pack("{s:o, s:i, s:O}", "samples", samples_to_json(dataset),
                                  "vocab_size", tokenizer->size, "splits", dataset->figures));
    Rendered sample = {0};
    if (shows_sample && !(dataset->problems ? read_problem : read_sample)(dataset, &sample, error))
        return false;
    if (shows_sample)
        json_object_set_new(result, "sample", sample_to_json(arena, tokenizer, &sample));
    if (option_given(call, "json")) {
        print_json(arena, result);
        return true;
    }
    print_table(arena, dataset->figures);
    if (shows_sample)
        printf("\nthe first %s\n%s\n",
               dataset->problems ? "prompt" : "sample, with the trained tokens in ⟦ ⟧",
               json_string_value(json_object_get(json_object_get(result, "sample"), "text")));
    return true;
}

static const Dataset *write_shards(Arena *arena, const Config *config, DatasetOptions options,
                                   const char *folder, Error *error) {
    options.shard_folder = shards_begin_draft(arena, folder);
    const Dataset *dataset = setup_dataset(arena, config, options, error);
    if (!shards_end_draft(arena, folder, error)) return NULL;
    log_info("wrote %s", folder);
    return dataset;
}

bool data_prepare(const Invocation *call, const Config *config, DatasetOptions options,
                  Error *error) {
    Arena *arena = call->arena;
    const char *output = option_value(call, "output");
    const Instance *instance = settings_of(config)->dataset;
    if (instance && !((const DatasetType *)instance->type)->find_text)
        return instance_fail(instance, NULL, error, "%s holds no text, and needs no preparing",
                             instance->component->name);
    const char *folder = output ? path_expand(arena, output) : NULL;
    if (folder && !output_check_folder(call, config_inputs(arena, config), folder,
                                       shards_were_written(folder), error))
        return false;
    const Dataset *dataset = folder ? write_shards(arena, config, options, folder, error)
                                    : setup_dataset(arena, config, options, error);
    return dataset && print_text_data(call, dataset, false, error);
}
