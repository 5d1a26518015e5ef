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

Split *split_subset(Arena *arena, const Split *whole, const int64_t *indices, int64_t count) {
    Subset *subset = NEW(arena, Subset);
    *subset = (Subset){
        {count, whole->signature, whole->is_cheap, subset_read, subset_locate}, whole, indices};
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
