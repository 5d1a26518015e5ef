// Uniform and class-balanced orders.
#include "core/data/sampler.h"

#include "core/base/random.h"

bool sampler_init(Arena *arena, Sampler *sampler, const Split *split, SamplerKind kind,
                  bool shuffle, uint64_t seed, Error *error) {
    *sampler = (Sampler){split->count, shuffle, random_derive(seed, str_hash("shuffle"))};
    return kind != SAMPLER_BALANCED || labels_group(arena, split, &sampler->classes, error);
}

// The classes take turns, across epochs. Each goes through all its members before it repeats one,
// so that no sample of a large class is left out for long.
static int64_t balanced_sample(const Sampler *sampler, int64_t draw) {
    ClassGroups classes = sampler->classes;
    int64_t group = draw % classes.count, turn = draw / classes.count;
    int64_t size = classes.starts[group + 1] - classes.starts[group], member = turn % size;
    if (sampler->shuffle) {
        uint64_t key = random_derive(~sampler->key, (uint64_t)group);
        member = random_permute(random_derive(key, (uint64_t)(turn / size)), member, size);
    }
    return classes.members[classes.starts[group] + member];
}

void sampler_draw(const Sampler *sampler, int64_t epoch, int64_t first, int64_t count,
                  int64_t *ids) {
    uint64_t key = random_derive(sampler->key, (uint64_t)epoch);
    for (int64_t i = 0; i < count; i++) {
        int64_t draw = first + i;
        if (sampler->shuffle) draw = random_permute(key, draw, sampler->count);
        ids[i] =
            sampler->classes.count ? balanced_sample(sampler, epoch * sampler->count + draw) : draw;
    }
}
