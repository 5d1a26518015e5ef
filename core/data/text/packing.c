// Packs whole conversations into rows. Each has a segment and positions of its own, so that it is
// learned as if it were alone.
#include "core/base/log.h"
#include "core/base/random.h"
#include "core/data/text/text_datasets.h"

enum { OPEN_ROWS = 64, MOST_USUALLY_HELD = 1000, NONE = -1 };

const Field packing_fields[] = {
    FIELD_INT(RowFields, max_length, 1024, "tokens in a row", .min = 2, .max = 1 << 22),
    FIELD_BOOL(RowFields, packing, true, "put several conversations in a row"),
    FIELD_CHOICE(RowFields, overlong, "error", "what becomes of a conversation that fits no row",
                 WORDS("error", "truncate", "skip")),
    {0},
};

typedef struct {
    const Example *example;
    int64_t start; // in the stream
    int length;    // of its inputs, which lack its last token
    int next;      // in its row
} Member;

typedef struct {
    Split split;
    const Shards *shards;
    const TokenStream *stream;
    int32_t ignored;
    LIST(Member) members;
    LIST(int) rows; // the first member of each
    int64_t tokens, cut, dropped;
} Packed;

// Padding is a segment too.
static bool read_row(const Split *split, int64_t index, uint64_t key, void *const *fields,
                     Error *error) {
    const Packed *self = (const Packed *)split;
    int64_t length = split->signature->fields[0].shape.dims[0], at = 0;
    int32_t *inputs = fields[0], *targets = fields[1], segment = 0;
    int32_t *segments = split->signature->count > 2 ? fields[2] : NULL;
    int32_t *positions = split->signature->count > 2 ? fields[3] : NULL;
    for (int next = self->rows.items[index]; at < length; segment++) {
        const Member *member = next == NONE ? NULL : &self->members.items[next];
        for (int32_t i = 0; member ? i < member->length : at < length; i++, at++) {
            uint32_t pair[2] = {0};
            if (member) tokens_read(self->stream, member->start + i, 2, pair);
            if (inputs) inputs[at] = (int32_t)(pair[0] & ~TRAINED_BIT);
            if (targets)
                targets[at] =
                    pair[1] & TRAINED_BIT ? (int32_t)(pair[1] & ~TRAINED_BIT) : self->ignored;
            if (segments) segments[at] = segment;
            if (positions) positions[at] = i;
        }
        if (member) next = member->next;
    }
    return true;
}

static char *locate(const Split *split, Arena *arena, int64_t index, int field) {
    const Packed *self = (const Packed *)split;
    const Member *first = &self->members.items[self->rows.items[index]];
    return str_format(arena, "%s%s", shards_locate(arena, self->shards, first->example),
                      first->next == NONE ? "" : ", with those packed after it");
}

typedef struct {
    int last; // member
    int64_t room;
} OpenRow;

// Each goes to the fullest of the latest rows that has room for it.
static void pack(Arena *arena, Packed *self, int64_t length, bool shares_rows) {
    OpenRow open[OPEN_ROWS] = {0};
    for (int m = 0; m < self->members.count; m++) {
        int needed = self->members.items[m].length;
        OpenRow *best = NULL, *fullest = open;
        for (OpenRow *row = open; shares_rows && row < open + OPEN_ROWS; row++) {
            if (row->room >= needed && (!best || row->room < best->room)) best = row;
            if (row->room < fullest->room) fullest = row;
        }
        if (best) {
            self->members.items[best->last].next = m;
            *best = (OpenRow){m, best->room - needed};
        } else {
            PUSH(arena, &self->rows, m);
            *fullest = (OpenRow){m, length - needed};
        }
    }
}

static bool admit(const Dataset *dataset, Packed *self, const Example *example, int64_t start,
                  Error *error) {
    const RowFields *rows = dataset->instance->self;
    int64_t length = example->length;
    if (length > rows->max_length && rows->overlong == OVERLONG_ERROR) {
        const char *path = dataset->instance->path;
        fail(error, ERROR_DATA, "%s: the conversation has %lld tokens, and max_length is %lld",
             shards_locate(dataset->arena, self->shards, example), (long long)length,
             (long long)rows->max_length);
        return error_hint(error, "raise %s.max_length, or set %s.overlong to truncate or skip",
                          path, path);
    }
    if (length > rows->max_length &&
        (rows->overlong == OVERLONG_SKIP || example->first_trained >= rows->max_length)) {
        self->dropped++;
        return true;
    }
    self->cut += length > rows->max_length;
    length = min_i64(length, rows->max_length);
    self->tokens += length;
    PUSH(dataset->arena, &self->members, (Member){example, start, (int)length - 1, NONE});
    return true;
}

// The conversations of `source` whose places in a random order are from `first` to before `end`.
static Packed *gather(const Dataset *dataset, const Shards *shards, SplitId source, int64_t first,
                      int64_t end, Error *error) {
    const TokenStream *stream = &shards->splits[source];
    Packed *self = NEW(dataset->arena, Packed);
    *self = (Packed){{0, &dataset->signature, true, read_row, locate},
                     shards,
                     stream,
                     text_ignored_label(dataset)};
    uint64_t key = holdout_key(dataset);
    for (int64_t i = 0, start = 0; i < stream->documents; start += stream->examples[i++].length) {
        int64_t place = random_permute(key, i, stream->documents);
        if (place >= first && place < end &&
            !admit(dataset, self, &stream->examples[i], start, error))
            return NULL;
    }
    return self;
}

static const Split *finish(const Dataset *dataset, Packed *self) {
    const RowFields *rows = dataset->instance->self;
    pack(dataset->arena, self, rows->max_length, rows->packing);
    self->split.count = self->rows.count;
    self->split.footprint = (Footprint){2 * self->members.capacity * (int64_t)sizeof(Member),
                                        self->tokens * self->stream->width};
    return self->rows.count ? &self->split : NULL;
}

static bool add_split(Dataset *dataset, SplitId id, Packed *self) {
    if (!self) return false;
    if (self->cut || self->dropped)
        log_warning("of the %s split's %lld conversations, %lld are cut short at max_length, and "
                    "%lld dropped",
                    split_names[id], (long long)self->dropped + self->members.count,
                    (long long)self->cut, (long long)self->dropped);
    dataset->splits[id] = finish(dataset, self);
    if (id == SPLIT_TRAIN && !dataset->options.trained && self->rows.count < self->members.count)
        log_info("%d conversations are packed into %d row%s, and each row is one sample",
                 self->members.count, self->rows.count, self->rows.count == 1 ? "" : "s");
    if (dataset->splits[id])
        text_add_figures(dataset, id, self->tokens,
                         json_pack("{s:i, s:I, s:I}", "conversations", self->members.count, "cut",
                                   (json_int_t)self->cut, "dropped", (json_int_t)self->dropped));
    return true;
}

bool packing_open(Dataset *dataset, const Shards *shards, double fraction, Error *error) {
    const RowFields *rows = dataset->instance->self;
    text_set_signature(dataset, rows->max_length, rows->packing);
    int64_t all = shards->splits[SPLIT_TRAIN].documents;
    int64_t held =
        isnan(fraction) ? min_i64(all / 10, MOST_USUALLY_HELD) : holdout_count(fraction, all);
    if (!held && !dataset_refuse_split_seed(dataset, "nothing is held out", error)) return false;
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        bool is_held = id == SPLIT_VAL && held;
        if (!add_split(dataset, id,
                       gather(dataset, shards, is_held ? SPLIT_TRAIN : id,
                              id == SPLIT_TRAIN ? held : 0, is_held ? held : INT64_MAX, error)))
            return false;
    }
    if (held && dataset->options.trained)
        dataset->undivided = finish(dataset, gather(dataset, shards, SPLIT_TRAIN, 0, all, error));
    return dataset->splits[SPLIT_TRAIN] ||
           fail(error, ERROR_DATA, "%s has %lld conversations, and none is left to train on",
                dataset->files.items[0].path, (long long)all);
}
