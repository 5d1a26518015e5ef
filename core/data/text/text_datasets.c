// The datasets `text` and `chat`, of the user's own files.
#include "core/data/text/text_datasets.h"

#include "core/base/log.h"
#include "core/data/text/problems.h"
#include "core/nn/container.h"

void text_set_signature(Dataset *dataset, int64_t length, bool is_packed) {
    static const char *const names[] = {"input", "target", SEGMENT_KEY, POSITION_KEY};
    Signature *signature = &dataset->signature;
    signature->count = is_packed ? 4 : 2;
    for (int i = 0; i < signature->count; i++)
        signature->fields[i] =
            (SampleField){names[i], DTYPE_I32, SHAPE(length),
                          .num_classes = i < 2 ? signature->tokenizer->size : length};
}

int32_t text_ignored_label(const Dataset *dataset) {
    return dataset->options.needs.ignores_label ? dataset->options.needs.ignored_label : -100;
}

void text_add_figures(Dataset *dataset, SplitId split, int64_t tokens, json_t *more) {
    json_t *row = json_pack(
        "{s:s, s:s, s:I, s:I}", "dataset", dataset->instance->path, "split", split_names[split],
        "samples", (json_int_t)dataset_count(dataset, split), "tokens", (json_int_t)tokens);
    if (more) json_object_update_new(row, more);
    json_array_append_new(dataset->figures, row);
}

// Fails at a field that is about records, if the files have none.
static bool require_records(const Instance *instance, const char *field, TextFileList files,
                            Error *error) {
    for (int i = 0; i < files.count; i++)
        if (files.items[i].is_prepared || records_detect(files.items[i].path)) return true;
    instance_fail(instance, field, error, "would do nothing, since %s is read as plain text",
                  files.items[0].path);
    return error_hint(error, "records come as JSON Lines, JSON or Parquet");
}

// A model that was trained on records can be measured on plain text.
static bool check_switches(const Dataset *dataset, Error *error) {
    const Instance *instance = dataset->instance;
    TextLayout layout = ((const TextFields *)instance->self)->layout;
    if (dataset->options.trained || holds_conversations(layout)) return true;
    const char *field = layout.skip_bad                                           ? "skip_bad"
                        : layout.join_rows && instance_has(instance, "join_rows") ? "join_rows"
                                                                                  : NULL;
    return !field || require_records(instance, field, dataset->files, error);
}

bool text_open(Dataset *dataset, Error *error) {
    if (dataset->options.needs.form == NEEDS_PROBLEMS) return problems_open(dataset, error);
    if (!check_switches(dataset, error)) return false;
    const Shards *shards = shards_for(dataset, dataset->files, error);
    if (!shards) return false;
    if (shards->is_chat != holds_conversations(dataset->files.items[0].layout))
        return instance_fail(dataset->instance, "path", error, "%s holds %s, for the dataset `%s`",
                             shards->folder, shards->is_chat ? "conversations" : "text",
                             shards->is_chat ? "chat" : "text");
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        TextTally tally = shards->splits[id].tally;
        if (tally.empty || tally.bad)
            log_warning("left out of the %s split: %lld empty and %lld bad records or files",
                        split_names[id], (long long)tally.empty, (long long)tally.bad);
        const char *path = ((const TextFields *)dataset->instance->self)->paths[id];
        if (id != SPLIT_TRAIN && path && shards->splits[id].count < 2)
            return fail(error, ERROR_DATA, "%s holds nothing for the %s split", path,
                        split_names[id]);
    }
    double fraction;
    return dataset_val_fraction(dataset, shards->splits[SPLIT_VAL].count, &fraction, error) &&
           (shards->is_chat ? packing_open : windows_open)(dataset, shards, fraction, error);
}

static bool is_among(Arena *arena, const char *path, StringList absolute) {
    return absolute.count && strings_contain(absolute, path_absolute(arena, path));
}

bool text_add_own(Arena *arena, const Instance *instance, TextFileList found, TextFileList *files,
                  Error *error) {
    const TextFields *self = instance->self;
    TextFileList named = {0};
    StringList held_out = {0};
    for (SplitId id = SPLIT_VAL; id < SPLIT_COUNT; id++) {
        if (!self->paths[id]) continue;
        int first = named.count;
        if (!text_files_add(arena, self->paths[id], id, self->layout, &named, error)) return false;
        if (self->paths[SPLIT_TRAIN] && str_equal(self->paths[id], self->paths[SPLIT_TRAIN]))
            continue;
        for (int i = first; i < named.count; i++)
            PUSH(arena, &held_out, path_absolute(arena, named.items[i].path));
    }
    for (int i = 0; i < found.count; i++) {
        TextFile file = found.items[i];
        bool is_replaced = file.split != SPLIT_TRAIN && self->paths[file.split];
        if (!is_replaced && !is_among(arena, file.path, held_out)) PUSH(arena, files, file);
    }
    for (int i = 0; i < named.count; i++)
        PUSH(arena, files, named.items[i]);
    const char *column = self->layout.column;
    return !column || str_equal(column, "text") ||
           require_records(instance, "column", *files, error);
}

bool text_find_own(Arena *arena, const Instance *instance, TextFileList *files, Error *error) {
    const TextFields *self = instance->self;
    TextFileList found = {0};
    return text_files_add(arena, self->paths[SPLIT_TRAIN], SPLIT_COUNT, self->layout, &found,
                          error) &&
           text_add_own(arena, instance, found, files, error);
}

static const Field file_fields[] = {
    FIELD_PATH(TextFields, paths[SPLIT_VAL], null, "files for validation", .name = "val"),
    FIELD_PATH(TextFields, paths[SPLIT_TEST], null, "files for testing", .name = "test"),
    FIELD_BOOL(TextFields, layout.skip_bad, false, "leave out and count records of the wrong form",
               .name = "skip_bad"),
    {0},
};

const Field document_fields[] = {
    FIELD_INCLUDE(TextFields, rows, file_fields),
    FIELD_STRING(TextFields, layout.column, "text", "the key of each record's text",
                 .name = "column"),
    FIELD_INCLUDE(TextFields, rows, window_fields),
    {0},
};

const Field conversation_fields[] = {
    FIELD_INCLUDE(TextFields, rows, file_fields),
    FIELD_STRING(
        TextFields, layout.prompt_column, auto,
        "the user's side of a record without messages; auto is prompt, question or instruction",
        .name = "prompt_column"),
    FIELD_STRING(TextFields, layout.completion_column, auto,
                 "the assistant's side; auto is completion, answer or output",
                 .name = "completion_column"),
    FIELD_INCLUDE(TextFields, rows, packing_fields),
    {0},
};

#define FIELD_OWN_PATH(what)                                                               \
    FIELD_PATH(TextFields, paths[SPLIT_TRAIN], REQUIRED,                                   \
               "a file, folder or glob of " what "; or what `kiln data prepare -o` wrote", \
               .name = "path")

static const Field text_fields[] = {
    FIELD_OWN_PATH("text, JSON Lines or Parquet"),
    FIELD_INCLUDE(TextFields, rows, document_fields),
    FIELD_BOOL(TextFields, layout.join_rows, false,
               "a file's records are one document, not one each", .name = "join_rows"),
    {0},
};

const DatasetType text_dataset = {
    COMPONENT("text", TextFields, text_fields, "documents, packed into rows of tokens"),
    .find_text = text_find_own,
    .open = text_open,
};

static const Field chat_fields[] = {
    FIELD_OWN_PATH("JSON Lines, JSON or Parquet"),
    FIELD_INCLUDE(TextFields, rows, conversation_fields),
    {0},
};

const DatasetType chat_dataset = {
    COMPONENT("chat", TextFields, chat_fields, "conversations, of which the answers are learned"),
    .find_text = text_find_own,
    .open = text_open,
};
