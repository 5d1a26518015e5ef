// Views of splits.
#include "core/data/split.h"

#include <math.h>

typedef struct {
    Split split;
    const Split *whole;
    const int64_t *indices;
} Subset;

static bool subset_read(const Split *split, int64_t index, uint64_t key, void *const *fields,
                        Error *error) {
    const Subset *subset = (const Subset *)split;
    return subset->whole->read(subset->whole, subset->indices[index], key, fields, error);
}

static char *subset_locate(const Split *split, Arena *arena, int64_t index, int field) {
    const Subset *subset = (const Subset *)split;
    return subset->whole->locate(subset->whole, arena, subset->indices[index], field);
}

static bool subset_fetch(const Split *split, const SampleRows *rows, Error *error) {
    const Subset *subset = (const Subset *)split;
    Arena *arena = arena_new();
    SampleRows of_whole = *rows;
    int64_t *indices = NEW_ARRAY(arena, int64_t, rows->count);
    for (int64_t i = 0; i < rows->count; i++)
        indices[i] = subset->indices[rows->indices[i]];
    of_whole.indices = indices;
    bool fetched = subset->whole->fetch(subset->whole, &of_whole, error);
    arena_free(arena);
    return fetched;
}

Split *split_subset(Arena *arena, const Split *whole, const int64_t *indices, int64_t count) {
    Subset *subset = NEW(arena, Subset);
    *subset = (Subset){
        {count, whole->signature, whole->is_cheap, subset_read, subset_locate}, whole, indices};
    if (whole->fetch) subset->split.fetch = subset_fetch;
    double share = (double)count / (double)whole->count;
    subset->split.footprint = (Footprint){llround(share * (double)whole->footprint.resident) +
                                              count * (int64_t)sizeof *indices,
                                          llround(share * (double)whole->footprint.mapped)};
    return &subset->split;
}

bool split_read_field(const Split *split, int64_t index, int field, void *to, Error *error) {
    void *fields[MAX_SAMPLE_FIELDS] = {0};
    fields[field] = to;
    return split->read(split, index, 0, fields, error);
}

bool split_read_rows(const Split *split, const SampleRows *rows, Error *error) {
    if (split->fetch) return split->fetch(split, rows, error);
    int field_count = split->signature->count;
    int64_t strides[MAX_SAMPLE_FIELDS];
    for (int field = 0; field < field_count; field++)
        strides[field] = sample_field_bytes(&split->signature->fields[field]);
    void *fields[MAX_SAMPLE_FIELDS] = {0};
    for (int64_t i = 0; i < rows->count; i++) {
        for (int field = 0; field < field_count; field++)
            if (rows->fields[field])
                fields[field] = (char *)rows->fields[field] + i * strides[field];
        if (!split->read(split, rows->indices[i], rows->keys[i], fields, error)) return false;
    }
    return true;
}

SampleRows sample_rows_part(const SampleRows *rows, const Signature *signature, int64_t first,
                            int64_t count) {
    SampleRows part = {count, rows->indices + first, rows->keys + first,
                       .is_unwanted = rows->is_unwanted};
    for (int field = 0; field < signature->count; field++)
        if (rows->fields[field])
            part.fields[field] =
                (char *)rows->fields[field] + first * sample_field_bytes(&signature->fields[field]);
    return part;
}
