// Sums for a small model to learn. They are written to the cache as conversations.
#include "core/base/random.h"
#include "core/data/named_data.h"
#include "core/data/text/text_datasets.h"

typedef struct {
    TextFields text;
    int digits;
    int64_t counts[SPLIT_COUNT];
} Arithmetic;

#define FIELD_COUNT(split, count, key, help) \
    FIELD_INT(Arithmetic, counts[split], count, help, .name = key, .min = 0, .max = 1e7)

static const Field fields[] = {
    FIELD_INT(Arithmetic, digits, 3, "at most, in each of the two numbers", .min = 1, .max = 9),
    FIELD_COUNT(SPLIT_TRAIN, 10000, "train_count",
                "sums to train on; a larger count adds to a smaller one's"),
    FIELD_COUNT(SPLIT_VAL, 500, "val_count", "other sums, for validation"),
    FIELD_COUNT(SPLIT_TEST, 2000, "test_count", "yet others, for testing"),
    FIELD_INCLUDE(Arithmetic, text.rows, packing_fields),
    {0},
};

static int64_t number_count(const Arithmetic *self) {
    return llround(pow(10, self->digits));
}

static bool check(const Instance *instance, Error *error) {
    const Arithmetic *self = instance->self;
    int64_t pairs = number_count(self) * number_count(self);
    if (!self->counts[SPLIT_TRAIN])
        return instance_fail(instance, "train_count", error, "must be at least 1");
    return self->counts[0] + self->counts[1] + self->counts[2] <= pairs ||
           instance_fail(instance, "digits", error,
                         "gives only %lld sums, which is fewer than the three counts",
                         (long long)pairs);
}

// The splits are stretches of one shuffle of all pairs, so none shares a sum with another. Training
// takes from its end, so that its count leaves the others alone.
static bool write_sums(Arena *arena, const Arithmetic *self, SplitId split, const char *path,
                       Error *error) {
    int64_t numbers = number_count(self), pairs = numbers * numbers;
    Text lines = {arena};
    for (int64_t i = 0; i < self->counts[split]; i++) {
        int64_t place = split == SPLIT_TRAIN
                            ? pairs - 1 - i
                            : i + (split == SPLIT_VAL ? self->counts[SPLIT_TEST] : 0);
        int64_t pair = random_permute(str_hash("arithmetic"), place, pairs);
        long long a = pair / numbers, b = pair % numbers;
        text_printf(&lines, "{\"question\": \"%lld+%lld\", \"answer\": \"%lld\"}\n", a, b, a + b);
    }
    return folder_make(path_parent(arena, path), error) &&
           file_write(path, lines.data, lines.length, error);
}

static bool find_text(Arena *arena, const Instance *instance, TextFileList *files, Error *error) {
    const Arithmetic *self = instance->self;
    const char *folder = cache_folder(
        arena, "arithmetic",
        str_format(arena, "%d %lld %lld %lld", self->digits, (long long)self->counts[0],
                   (long long)self->counts[1], (long long)self->counts[2]));
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        if (!self->counts[id]) continue;
        const char *path = str_format(arena, "%s/%s.jsonl", folder, split_names[id]);
        if (!path_is_file(path) && !write_sums(arena, self, id, path, error))
            return error_hint(error, "KILN_DATA puts the cache in another folder");
        PUSH(arena, files, (TextFile){path, id});
    }
    return true;
}

const DatasetType arithmetic_dataset = {
    COMPONENT("arithmetic", Arithmetic, fields,
              "sums of two numbers, such as 127+58, with their answers", .check = check),
    .find_text = find_text,
    .open = text_open,
};
