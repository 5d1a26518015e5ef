// Turns reads into requests.
#include "core/data/remote/remote_split.h"

#include <inttypes.h>
#include <pthread.h>

enum { BLOCK_BYTES = 1 << 18 };

// One field of neighbouring samples.
typedef struct {
    int field;
    int64_t first, count;
    char *values; // BLOCK_BYTES
} Block;

typedef struct {
    Split split;
    Link *link;
    SplitId id;
    pthread_mutex_t lock; // guards the block
    Block block;
} RemoteSplit;

static bool fetch_part(const RemoteSplit *self, const SampleRows *rows, Error *error) {
    Arena *arena = arena_new();
    Message reply;
    if (link_ask(self->link, arena, message_asking_for(arena, self->id, rows), rows->is_unwanted,
                 &reply, error) &&
        !message_take_samples(&reply, self->split.signature, rows, error))
        error_context(error, "%s", link_name(self->link));
    arena_free(arena);
    return !failed(error);
}

static bool fetch(const Split *split, const SampleRows *rows, Error *error) {
    uint32_t fields = message_fields_of(rows);
    int64_t most = message_most_rows(split->signature, fields);
    for (int64_t first = 0; fields && first < rows->count; first += most) {
        SampleRows part =
            sample_rows_part(rows, split->signature, first, min_i64(most, rows->count - first));
        if (!fetch_part((const RemoteSplit *)split, &part, error)) return false;
    }
    return true;
}

static bool fill_block(RemoteSplit *self, int field, int64_t first, Error *error) {
    int64_t size = sample_field_bytes(&self->split.signature->fields[field]);
    int64_t count = min_i64(BLOCK_BYTES / size, self->split.count - first);
    Arena *arena = arena_new();
    int64_t *indices = NEW_ARRAY(arena, int64_t, count);
    for (int64_t i = 0; i < count; i++)
        indices[i] = first + i;
    SampleRows rows = {count, indices, NEW_ARRAY(arena, uint64_t, count)};
    rows.fields[field] = self->block.values;
    bool is_filled = fetch(&self->split, &rows, error);
    self->block = (Block){field, first, is_filled ? count : 0, self->block.values};
    arena_free(arena);
    return is_filled;
}

static bool read_from_block(RemoteSplit *self, int64_t index, int field, void *to, Error *error) {
    int64_t size = sample_field_bytes(&self->split.signature->fields[field]);
    const Block *block = &self->block;
    pthread_mutex_lock(&self->lock);
    bool is_there =
        (block->field == field && index >= block->first && index < block->first + block->count) ||
        fill_block(self, field, index, error);
    if (is_there) memcpy(to, block->values + (index - block->first) * size, (size_t)size);
    pthread_mutex_unlock(&self->lock);
    return is_there;
}

// Labels are checked and grouped one by one, in order, which would take a round trip for each.
static bool read_one(const Split *split, int64_t index, uint64_t key, void *const *fields,
                     Error *error) {
    SampleRows rows = {1, &index, &key};
    memcpy(rows.fields, fields, (size_t)split->signature->count * sizeof *fields);
    uint32_t wanted = message_fields_of(&rows);
    if (key || __builtin_popcount(wanted) != 1) return fetch(split, &rows, error);
    int field = __builtin_ctz(wanted);
    const SampleField *labels = &split->signature->fields[field];
    return labels->dtype == DTYPE_I32 && sample_field_bytes(labels) <= BLOCK_BYTES
               ? read_from_block((RemoteSplit *)split, index, field, fields[field], error)
               : fetch(split, &rows, error);
}

static char *locate(const Split *split, Arena *arena, int64_t index, int field) {
    const RemoteSplit *self = (const RemoteSplit *)split;
    Arena *scratch = arena_new();
    Message reply,
        request = message_asking_for(scratch, self->id, &(SampleRows){1, &index, &(uint64_t){0}});
    request.kind = ASK_PLACE;
    request.fields = 1U << field;
    char *place =
        link_ask(self->link, scratch, request, NULL, &reply, NEW(scratch, Error))
            ? str_format(arena, "the server's %s", message_text(scratch, reply.body))
            : str_format(arena, "the server's %s sample %" PRId64, split_names[self->id], index);
    arena_free(scratch);
    return place;
}

Split *remote_split_new(Arena *arena, Link *link, const Signature *signature, SplitId id,
                        int64_t count) {
    RemoteSplit *self = NEW(arena, RemoteSplit);
    *self = (RemoteSplit){
        {count, signature, false, read_one, locate, {BLOCK_BYTES}, fetch},
        link,
        id,
        PTHREAD_MUTEX_INITIALIZER,
        {.values = arena_alloc(arena, BLOCK_BYTES)},
    };
    return &self->split;
}
