// Stratified sampling of a validation split.
#include "core/data/holdout.h"

#include "core/base/random.h"

static int64_t group_size(ClassGroups groups, int64_t group) {
    return groups.starts[group + 1] - groups.starts[group];
}

// Rounds the running total rather than each share, so that the shares add up to `count`.
static int64_t *apportion(Arena *arena, ClassGroups groups, int64_t count) {
    int64_t *shares = NEW_ARRAY(arena, int64_t, groups.count), given = 0;
    double fraction = (double)count / (double)groups.starts[groups.count];
    for (int64_t group = 0; group < groups.count; group++) {
        int64_t due = llround(fraction * (double)groups.starts[group + 1]) - given;
        shares[group] = min_i64(due, group_size(groups, group) - 1);
        given += shares[group];
    }
    // What the last, small classes could not give, others do.
    for (int64_t group = 0; given < count; group = (group + 1) % groups.count) {
        if (shares[group] == group_size(groups, group) - 1) continue;
        shares[group]++;
        given++;
    }
    return shares;
}

void holdout_choose(Arena *arena, ClassGroups groups, int64_t total, int64_t count, uint64_t key,
                    bool *held) {
    // Integers that seldom repeat are measurements rather than classes.
    if (!groups.count || groups.count > min_i64(total / 2, total - count)) {
        for (int64_t i = 0; i < count; i++)
            held[random_permute(key, i, total)] = true;
        return;
    }
    const int64_t *shares = apportion(arena, groups, count);
    for (int64_t group = 0; group < groups.count; group++) {
        const int64_t *members = groups.members + groups.starts[group];
        uint64_t group_key = random_derive(key, (uint64_t)group);
        for (int64_t i = 0; i < shares[group]; i++)
            held[members[random_permute(group_key, i, group_size(groups, group))]] = true;
    }
}

bool holdout_draw(Dataset *dataset, int64_t count, Error *error) {
    const Split *whole = dataset->splits[SPLIT_TRAIN];
    Arena *scratch = arena_new();
    bool *held = NEW_ARRAY(scratch, bool, whole->count);
    ClassGroups groups = {0};
    bool chosen =
        !labels_are_classes(whole->signature) || labels_group(scratch, whole, &groups, error);
    if (chosen) {
        holdout_choose(scratch, groups, whole->count, count, holdout_key(dataset), held);
        int64_t *indices = NEW_ARRAY(dataset->arena, int64_t, whole->count);
        int64_t *next_val = indices, *next_train = indices + count;
        for (int64_t i = 0; i < whole->count; i++)
            *(held[i] ? next_val++ : next_train++) = i;
        dataset->splits[SPLIT_VAL] = split_subset(dataset->arena, whole, indices, count);
        dataset->splits[SPLIT_TRAIN] =
            split_subset(dataset->arena, whole, indices + count, whole->count - count);
    }
    arena_free(scratch);
    return chosen;
}
