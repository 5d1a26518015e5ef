// Datasets of text and conversations, mixed by weight. An epoch is just long enough to have every
// row of each, so the others come more than once.
#include "core/base/random.h"
#include "core/data/text/text_datasets.h"

typedef struct {
    const Instance *dataset;
    double weight;
} Ingredient;

static const Field ingredient_fields[] = {
    FIELD_COMPONENT(Ingredient, dataset, &dataset_kind, REQUIRED, "of text or conversations"),
    FIELD_FLOAT(
        Ingredient, weight, auto,
        "its share of the rows, relative to the others; if all are auto, each row comes once",
        .above = 0),
    {0},
};

static const Component ingredient_record =
    COMPONENT("part of a mixture", Ingredient, ingredient_fields, "a dataset and its weight");

typedef struct {
    InstanceList parts;
} Mixture;

static const Field fields[] = {
    FIELD_RECORDS(Mixture, parts, &ingredient_record, REQUIRED, "{NAME: {dataset, weight}}"),
    {0},
};

static const Ingredient *ingredient(const Instance *mixture, int index) {
    return ((const Mixture *)mixture->self)->parts.items[index]->self;
}

static bool check(const Instance *instance, Error *error) {
    static const char *const idle[] = {"val_fraction", "split_seed"};
    InstanceList parts = ((const Mixture *)instance->self)->parts;
    if (!parts.count) return instance_fail(instance, "parts", error, "is empty");
    for (int i = 0; i < COUNT_OF(idle); i++)
        if (instance_has(instance, idle[i]))
            return instance_fail(instance, idle[i], error, "is for each part's own dataset");
    for (int i = 0; i < parts.count; i++) {
        if (!((const DatasetType *)ingredient(instance, i)->dataset->type)->find_text)
            return instance_fail(parts.items[i], "dataset", error,
                                 "holds no text or conversations");
        if (!ingredient(instance, i)->weight != !ingredient(instance, 0)->weight)
            return instance_fail(parts.items[i], "weight", error, "give every part one, or none");
    }
    return true;
}

static bool find_text(Arena *arena, const Instance *instance, TextFileList *files, Error *error) {
    for (int i = 0; i < ((const Mixture *)instance->self)->parts.count && !failed(error); i++)
        dataset_find_text(arena, ingredient(instance, i)->dataset, files, error);
    return !failed(error);
}

typedef struct {
    const Split *split;
    int64_t rows; // in an epoch
} Share;

typedef struct {
    Split split;
    LIST(Share) shares;
} Mixed;

static const Split *source_of(const Split *split, int64_t *index) {
    const Share *share = ((const Mixed *)split)->shares.items;
    for (; *index >= share->rows; share++)
        *index -= share->rows;
    // The rows of a last pass that is not whole come from all over the part.
    int64_t count = share->split->count;
    bool is_of_rest = *index >= share->rows / count * count;
    *index = is_of_rest ? random_permute(0, *index % count, count) : *index % count;
    return share->split;
}

// A row that is not packed is one segment.
static bool read_mixed(const Split *split, int64_t index, uint64_t key, void *const *to,
                       Error *error) {
    const Split *source = source_of(split, &index);
    for (int field = source->signature->count; field < split->signature->count; field++)
        for (int32_t i = 0; to[field] && i < split->signature->fields[0].shape.dims[0]; i++)
            ((int32_t *)to[field])[i] = field == 2 ? 0 : i;
    return source->read(source, index, key, to, error);
}

static char *locate(const Split *split, Arena *arena, int64_t index, int field) {
    const Split *source = source_of(split, &index);
    return source->locate(source, arena, index, field);
}

static const Split *mix(const Dataset *dataset, Dataset *const *parts, int count, SplitId id) {
    Mixed *mixed = NEW(dataset->arena, Mixed);
    mixed->split = (Split){0, &dataset->signature, true, read_mixed, locate};
    double rows_per_weight = 0;
    for (int i = 0; i < count && id == SPLIT_TRAIN && ingredient(dataset->instance, i)->weight; i++)
        rows_per_weight = fmax(rows_per_weight, (double)parts[i]->splits[id]->count /
                                                    ingredient(dataset->instance, i)->weight);
    for (int i = 0; i < count; i++) {
        const Split *own = parts[i]->splits[id];
        if (!own) continue;
        double rows = fmin(rows_per_weight * ingredient(dataset->instance, i)->weight, 0x1p48);
        Share share = {own, max_i64(own->count, llround(rows))};
        PUSH(dataset->arena, &mixed->shares, share);
        mixed->split.count += share.rows;
        mixed->split.footprint.resident += own->footprint.resident;
        mixed->split.footprint.mapped += own->footprint.mapped;
    }
    return mixed->shares.count ? &mixed->split : NULL;
}

static bool open_mixture(Dataset *dataset, Error *error) {
    int count = ((const Mixture *)dataset->instance->self)->parts.count;
    DatasetOptions options = dataset->options;
    options.tokenizer = (TokenizerSource){.ready = dataset->signature.tokenizer};
    if (options.needs.form == NEEDS_PROBLEMS)
        return instance_fail(dataset->instance, NULL, error,
                             "the task takes the prompts of one dataset");
    if (options.shard_folder)
        return fail(error, ERROR_CONFIG,
                    "a folder holds one dataset's shards, and this is a mixture");
    Dataset **parts = NEW_ARRAY(dataset->arena, Dataset *, count);
    for (int i = 0; i < count; i++) {
        parts[i] =
            dataset_open(dataset->arena, ingredient(dataset->instance, i)->dataset, options, error);
        if (!parts[i]) return false;
        Shape own = parts[i]->signature.fields[0].shape,
              first = parts[0]->signature.fields[0].shape;
        if (!shape_equal(own, first))
            return instance_fail(parts[i]->instance, "max_length", error,
                                 "is %lld, but that of the first part is %lld",
                                 (long long)own.dims[0], (long long)first.dims[0]);
        if (parts[i]->signature.count > dataset->signature.count)
            dataset->signature = parts[i]->signature;
        json_array_extend(dataset->figures, parts[i]->figures);
    }
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        dataset->splits[id] = mix(dataset, parts, count, id);
    return true;
}

const DatasetType mixture_dataset = {
    COMPONENT("mixture", Mixture, fields, "several datasets of text or conversations, by weight",
              .check = check),
    .find_text = find_text,
    .open = open_mixture,
};
