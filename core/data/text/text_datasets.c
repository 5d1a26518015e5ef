// The datasets `text` and `chat`, of the user's own files.
#include "core/data/text/text_datasets.h"

#include "core/base/log.h"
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
        "samples", (json_int_t)dataset->splits[split]->count, "tokens", (json_int_t)tokens);
    if (more) json_object_update_new(row, more);
    json_array_append_new(dataset->figures, row);
}

bool text_open(Dataset *dataset, Error *error) {
    const Shards *shards = shards_for(dataset, dataset->files, error);
    if (!shards) return false;
    if (shards->is_chat == (dataset->files.items[0].layout.column != NULL))
        return instance_fail(dataset->instance, "path", error, "%s holds %s, for the dataset `%s`",
                             shards->folder, shards->is_chat ? "conversations" : "text",
                             shards->is_chat ? "chat" : "text");
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        TextTally tally = shards->splits[id].tally;
        if (tally.empty || tally.bad)
            log_warning("left out of the %s split: %lld empty and %lld bad records or files",
                        split_names[id], (long long)tally.empty, (long long)tally.bad);
    }
    double fraction;
    return dataset_val_fraction(dataset, shards->splits[SPLIT_VAL].count, &fraction, error) &&
           (shards->is_chat ? packing_open : windows_open)(dataset, shards, fraction, error);
}

typedef struct {
    RowFields rows;
    const char *paths[SPLIT_COUNT];
    TextLayout layout;
} OwnText;

static bool find_files(Arena *arena, const Instance *instance, TextFileList *files, Error *error) {
    const OwnText *self = instance->self;
    bool has_others = self->paths[SPLIT_VAL] || self->paths[SPLIT_TEST];
    for (SplitId id = 0; id < SPLIT_COUNT && !failed(error); id++)
        if (self->paths[id])
            text_files_add(arena, self->paths[id], has_others ? id : SPLIT_COUNT, self->layout,
                           files, error);
    return !failed(error);
}

#define OWN_FIELDS(what)                                                                        \
    FIELD_PATH(OwnText, paths[SPLIT_TRAIN], REQUIRED,                                           \
               "a file, folder or glob of " what "; or what `kiln data prepare -o` wrote",      \
               .name = "path"),                                                                 \
        FIELD_PATH(OwnText, paths[SPLIT_VAL], null, "the same, for validation", .name = "val"), \
        FIELD_PATH(OwnText, paths[SPLIT_TEST], null, "the same, for testing", .name = "test"),  \
        FIELD_BOOL(OwnText, layout.skip_bad_records, false,                                     \
                   "leave out and count records of the wrong form", .name = "skip_bad_records")

static const Field text_fields[] = {
    OWN_FIELDS("text, JSON Lines or Parquet"),
    FIELD_STRING(OwnText, layout.column, "text", "the key of each record's text", .name = "column"),
    FIELD_BOOL(OwnText, layout.join_rows, false, "a file's records are one document, not one each",
               .name = "join_rows"),
    FIELD_INCLUDE(OwnText, rows, window_fields),
    {0},
};

const DatasetType text_dataset = {
    COMPONENT("text", OwnText, text_fields, "documents, packed into rows of tokens"),
    .find_text = find_files,
    .open = text_open,
};

static const Field chat_fields[] = {
    OWN_FIELDS("JSON Lines, JSON or Parquet"),
    FIELD_STRING(OwnText, layout.prompt_column, "prompt",
                 "the user's side of a record that has no list of messages",
                 .name = "prompt_column"),
    FIELD_STRING(OwnText, layout.completion_column, "completion", "the assistant's side",
                 .name = "completion_column"),
    FIELD_INCLUDE(OwnText, rows, packing_fields),
    {0},
};

const DatasetType chat_dataset = {
    COMPONENT("chat", OwnText, chat_fields, "conversations, of which the answers are learned"),
    .find_text = find_files,
    .open = text_open,
};
