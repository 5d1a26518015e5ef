// Cuts a stream of tokens into rows. Each token but the first is a target exactly once.
#include "core/data/text/text_datasets.h"

// The usual validation split is the last tenth, unless that would take long to go through.
enum { MOST_USUALLY_HELD = 1 << 20 };

const Field window_fields[] = {
    FIELD_INT(RowFields, max_length, 1024, "tokens in a row", .min = 1, .max = 1 << 22),
    {0},
};

typedef struct {
    Split split;
    const char *folder;
    const TokenStream *stream;
    int64_t first, count, length;
    int32_t ignored;
} Windows;

static bool read_window(const Split *split, int64_t index, uint64_t key, void *const *fields,
                        Error *error) {
    const Windows *self = (const Windows *)split;
    int64_t start = index * self->length, used = min_i64(self->length, self->count - 1 - start);
    for (int is_target = 0; is_target < 2; is_target++) {
        int32_t *row = fields[is_target];
        if (row) tokens_read(self->stream, self->first + start + is_target, used, (uint32_t *)row);
        for (int64_t i = used; row && i < self->length; i++)
            row[i] = is_target ? self->ignored : 0;
    }
    return true;
}

static char *locate(const Split *split, Arena *arena, int64_t index, int field) {
    const Windows *self = (const Windows *)split;
    return str_format(arena, "%s: the row from token %lld", self->folder,
                      (long long)self->first + index * self->length);
}

static Split *windows_new(Dataset *dataset, const Shards *shards, SplitId source, int64_t first,
                          int64_t count) {
    const TokenStream *stream = &shards->splits[source];
    int64_t length = dataset->signature.fields[0].shape.dims[0];
    Windows windows = {{ceil_div(count - 1, length),
                        &dataset->signature,
                        true,
                        read_window,
                        locate,
                        {.mapped = count * stream->width}},
                       shards->folder,
                       stream,
                       first,
                       count,
                       length,
                       text_ignored_label(dataset)};
    return arena_copy(dataset->arena, &windows, sizeof windows);
}

bool windows_open(Dataset *dataset, const Shards *shards, double fraction, Error *error) {
    if (!dataset_refuse_split_seed(dataset, "text is not held out at random", error)) return false;
    text_set_signature(dataset, ((const RowFields *)dataset->instance->self)->max_length, false);
    int64_t all = shards->splits[SPLIT_TRAIN].count;
    int64_t held = isnan(fraction) ? min_i64(ceil_div(all, 10), MOST_USUALLY_HELD)
                                   : holdout_count(fraction, all);
    if (held) held = max_i64(held, 2);
    if (all - held < 2)
        return fail(error, ERROR_DATA, "%s has %lld tokens, which leaves none to train on",
                    dataset->files.items[0].path, (long long)all);
    if (held) dataset->undivided = windows_new(dataset, shards, SPLIT_TRAIN, 0, all);
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        bool is_tail = id == SPLIT_VAL && held;
        int64_t count = is_tail ? held : shards->splits[id].count - (id == SPLIT_TRAIN ? held : 0);
        if (count < 2) continue;
        dataset->splits[id] = windows_new(dataset, shards, is_tail ? SPLIT_TRAIN : id,
                                          is_tail ? all - held : 0, count);
        text_add_figures(dataset, id, count, NULL);
    }
    return true;
}
