// The dataset kind, and what opening any dataset involves.
#include "core/data/dataset.h"

#include "core/base/random.h"
#include "core/data/environments/environment.h"
#include "core/data/holdout.h"
#include "core/data/labels.h"
#include "core/data/text/problems.h"
#include "core/data/text/text_files.h"
#include "core/formats/sha256.h"
#include "core/net/remote.h"
#include "core/registry/table.h"

#include <errno.h>
#include <inttypes.h>
#include <strings.h>

// clang-format off
#define DATASETS(X) \
    X(arrays) X(table) X(image_folder) X(image_csv) X(image_pairs) X(fashion_mnist) X(mnist) X(cifar10) \
    X(cifar100) X(imagenet) X(div2k) X(camvid) X(cityscapes) X(text) X(chat) X(mixture) \
    X(tiny_shakespeare) X(wikitext) X(fineweb_edu) X(smoltalk) X(gsm8k) X(arithmetic) \
    X(cartpole) X(pendulum) X(acrobot) X(mountain_car) X(push_blocks) X(gymnasium) \
    X(time_series) X(coupled_sites) X(remote)
// clang-format on

#define DECLARE(name) extern const DatasetType name##_dataset;
#define ADDRESS(name) &name##_dataset,

DATASETS(DECLARE)

const void *const builtin_datasets[] = {DATASETS(ADDRESS) NULL};

typedef struct {
    double val_fraction; // NaN for the type's own
    int64_t split_seed;
    SamplerKind sampler;
    PipelineFields pipeline;
} CommonFields;

static const Field common_fields[] = {
    FIELD_FLOAT(CommonFields, val_fraction, auto,
                "share of the training data held out for validation; auto is 0 for arrays, else "
                "0.1, or less of a large text",
                .min = 0, .below = 1, .unset = NAN),
    FIELD_INT(CommonFields, split_seed, 0, "chooses the samples that are held out", .min = 0),
    FIELD_CHOICE(CommonFields, sampler, uniform, "balanced draws every class equally often",
                 WORDS("uniform", "balanced")),
    FIELD_INCLUDE(CommonFields, pipeline, pipeline_fields),
    {0},
};

const Kind dataset_kind = {"dataset", "the samples that a model learns from", common_fields,
                           sizeof(CommonFields)};

const char *const split_names[SPLIT_COUNT + 1] = {"train", "val", "test", NULL};

bool dataset_is_remote(const Instance *instance) {
    return instance && instance->type == &remote_dataset;
}

SplitId split_named(const char *name, size_t length) {
    static const char *const names[][4] = {
        {"train", "training"}, {"val", "valid", "validation", "eval"}, {"test", "testing"}};
    static const char *const endings[] = {"_set", "-set", " set", "set", "_data"};
    for (int i = 0; i < COUNT_OF(endings); i++) {
        size_t own = strlen(endings[i]);
        if (length > own && strncasecmp(name + length - own, endings[i], own) == 0) length -= own;
    }
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        for (int i = 0; i < COUNT_OF(names[id]) && names[id][i]; i++)
            if (length == strlen(names[id][i]) && strncasecmp(name, names[id][i], length) == 0)
                return id;
    return SPLIT_COUNT;
}

bool dataset_val_fraction(const Dataset *dataset, bool has_val, double *fraction, Error *error) {
    const CommonFields *common = dataset->instance->common;
    *fraction = has_val ? 0 : common->val_fraction;
    // A run's share was for its own data, and does not stand in the way of a later validation file.
    if (!has_val || !(common->val_fraction > 0) || dataset->options.trained) return true;
    instance_fail(dataset->instance, "val_fraction", error,
                  "the data has a validation split already");
    return error_hint(error, "set val_fraction to 0, or remove that split");
}

uint64_t dataset_split_seed(const Dataset *dataset) {
    return (uint64_t)((const CommonFields *)dataset->instance->common)->split_seed;
}

bool dataset_refuse_split_seed(const Dataset *dataset, const char *reason, Error *error) {
    return !dataset_split_seed(dataset) || dataset->options.trained ||
           instance_fail(dataset->instance, "split_seed", error, "would do nothing, since %s",
                         reason);
}

int64_t holdout_count(double fraction, int64_t total) {
    return fraction > 0 ? max_i64(1, llround(fraction * (double)total)) : 0;
}

uint64_t holdout_key(const Dataset *dataset) {
    return random_derive(dataset_split_seed(dataset), str_hash("holdout"));
}

static bool hold_out(Dataset *dataset, Error *error) {
    const Instance *instance = dataset->instance;
    const Split *train = dataset->splits[SPLIT_TRAIN];
    double fraction;
    if (!dataset_val_fraction(dataset, dataset->splits[SPLIT_VAL], &fraction, error)) return false;
    if (isnan(fraction)) fraction = ((const DatasetType *)instance->type)->val_fraction;
    if (!train || fraction == 0)
        return dataset_refuse_split_seed(dataset, "nothing is held out", error);
    int64_t count = holdout_count(fraction, train->count);
    if (count >= train->count)
        return instance_fail(instance, "val_fraction", error,
                             "holding out %g of %" PRId64 " samples leaves none to train on",
                             fraction, train->count);
    dataset->undivided = train;
    return holdout_draw(dataset, count, error);
}

static bool check_sampler(const Dataset *dataset, Error *error) {
    return dataset->sampler != SAMPLER_BALANCED || labels_are_classes(&dataset->signature) ||
           instance_fail(dataset->instance, "sampler", error,
                         "balanced needs one integer label as each sample's target");
}

// Where no label is ignored, what lies outside a mask is background, and void pixels are an error.
bool dataset_make_pipeline(Dataset *dataset, PipelineSource source, Error *error) {
    const CommonFields *common = dataset->instance->common;
    DataNeeds needs = dataset->options.needs;
    Pipeline *pipeline = &dataset->pipeline;
    bool made = pipeline_make(dataset->arena, dataset->options.registry, &common->pipeline, source,
                              pipeline, error);
    pipeline->outside_label = needs.ignores_label ? needs.ignored_label : 0;
    pipeline->void_label = needs.ignores_label ? needs.ignored_label : 255;
    return made;
}

static bool check_no_transforms(const Dataset *dataset, const SampleField *input, Error *error) {
    const PipelineFields *fields = &((const CommonFields *)dataset->instance->common)->pipeline;
    const char *given = fields->image_size.height      ? "image_size"
                        : fields->transforms.count     ? "transforms"
                        : fields->val_transforms.count ? "val_transforms"
                                                       : NULL;
    if (!given) return true;
    instance_fail(dataset->instance, given, error, "is for pictures, but each input is %s",
                  sample_field_text(input).text);
    return input->shape.rank > 1 && error_hint(error, "store pictures as uint8");
}

// The splits keep the signature that they were made with, behind others that resize.
static bool frame_stored_pictures(Dataset *dataset, Error *error) {
    Signature *signature = &dataset->signature;
    const Signature *stored = arena_copy(dataset->arena, signature, sizeof *signature);
    const SampleField *input = stored->fields;
    const Pipeline *pipeline = &dataset->pipeline;
    if (!input->is_image) return check_no_transforms(dataset, input, error);
    if (input->framing) return true;
    int size[] = {(int)input->shape.dims[1], (int)input->shape.dims[2]};
    PipelineSource source = {size, .has_classes = labels_are_classes(stored)};
    if (!dataset_make_pipeline(dataset, source, error) ||
        !pipeline_check(pipeline, dataset->instance, stored, error))
        return false;
    if (!pipeline->training.count && !pipeline->evaluation.count) return true;
    for (SampleField *field = signature->fields; field < signature->fields + signature->count;
         field++) {
        if (!field_moves_with(field, input)) continue;
        field->shape.dims[field->shape.rank - 2] = pipeline->size[0];
        field->shape.dims[field->shape.rank - 1] = pipeline->size[1];
        if (field->is_image && pipeline->evaluation.count) field->framing = &pipeline->evaluation;
    }
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        if (!dataset->splits[id]) continue;
        ((Split *)dataset->splits[id])->signature = stored;
        dataset->splits[id] =
            pipeline_frame_split(dataset->arena, pipeline, dataset->splits[id], signature);
    }
    return true;
}

static void sign_pixels(Dataset *dataset) {
    static const double half = 0.5;
    if (instance_has(dataset->instance, "mean") || instance_has(dataset->instance, "std")) return;
    for (int i = 0; i < dataset->signature.count; i++) {
        SampleField *field = &dataset->signature.fields[i];
        if (field->is_image)
            field->normalization = (Normalization){1, field->normalization.scale, &half, &half};
    }
}

bool dataset_find_text(Arena *arena, const Instance *instance, TextFileList *files, Error *error) {
    const DatasetType *type = instance->type;
    return type->find_text
               ? remote_fetch_fields(arena, instance, error) &&
                     type->find_text(arena, instance, files, error)
               : instance_fail(instance, NULL, error, "%s holds no text", type->component.name);
}

static bool find_text_and_tokenizer(Dataset *dataset, Error *error) {
    TokenizerSource source = dataset->options.tokenizer;
    dataset->figures = json_own(dataset->arena, json_array());
    if (!dataset_find_text(dataset->arena, dataset->instance, &dataset->files, error)) return false;
    for (int i = 0; i < dataset->files.count; i++)
        dataset->files.items[i].layout.poses_problems =
            dataset->options.needs.form == NEEDS_PROBLEMS;
    dataset->signature.tokenizer =
        source.ready ? source.ready : source.make(source.context, &dataset->files, error);
    return dataset->signature.tokenizer;
}

static bool check_form(const Instance *instance, DataNeeds needs, Error *error) {
    const DatasetType *type = instance->type;
    bool acts = needs.form == NEEDS_EPISODES || needs.form == NEEDS_DEMONSTRATIONS;
    if (type->is_environment && !acts) {
        instance_fail(instance, NULL, error, "%s is an environment, and the task needs samples",
                      type->component.name);
        return error_hint(error, "set task=ppo");
    }
    if (acts && !type->is_environment) {
        instance_fail(instance, NULL, error, "the task needs an environment, and %s is none",
                      type->component.name);
        return error_hint(error, "take cartpole, gymnasium or another from `kiln list dataset`");
    }
    return true;
}

static bool check_problems(const Dataset *dataset, Error *error) {
    if (dataset->problems || dataset->options.needs.form != NEEDS_PROBLEMS) return true;
    instance_fail(dataset->instance, NULL, error, "the task needs prompts, and %s has none",
                  dataset->instance->component->name);
    return error_hint(error, "take a dataset of conversations, such as chat or gsm8k");
}

// A reader knows only the path that it could not open, and not the field that gave it.
static void blame_missing_file(Arena *arena, const Instance *instance, Error *error) {
    for (int i = 0; i < instance->value->children.count && !error->hint[0]; i++) {
        const Value *field = instance->value->children.items[i];
        const char *path = value_is(field, VALUE_STRING) ? path_expand(arena, field->text) : "";
        if (!str_equal(error->message,
                       str_format(arena, "cannot open %s: %s", path, strerror(ENOENT))))
            continue;
        error_context(error, "%s.%s", instance->path, field->key);
        StringList beside = folder_list(arena, path_parent(arena, path));
        if (beside.count) hint_nearest(error, path_name(path), beside);
        if (!str_starts_with(error->hint, "did you mean")) error->hint[0] = '\0';
        error_hint(error, "it was looked for as %s", path_absolute(arena, path));
    }
}

Dataset *dataset_open(Arena *arena, const Instance *instance, DatasetOptions options,
                      Error *error) {
    const DatasetType *type = instance->type;
    const CommonFields *common = instance->common;
    Dataset *dataset = NEW(arena, Dataset);
    *dataset = (Dataset){arena, instance, options, .sampler = common->sampler};
    if (!check_form(instance, options.needs, error) || !remote_fetch_fields(arena, instance, error))
        return NULL;
    if (dataset_is_remote(instance))
        return type->open(dataset, error) && check_sampler(dataset, error) ? dataset : NULL;
    bool opened =
        (!type->find_text || find_text_and_tokenizer(dataset, error)) &&
        type->open(dataset, error) && check_problems(dataset, error) &&
        frame_stored_pictures(dataset, error) && check_sampler(dataset, error) &&
        (type->is_environment || labels_count_classes(dataset, error)) &&
        (type->find_text || type->is_environment || type->is_table || hold_out(dataset, error));
    if (!opened) blame_missing_file(arena, instance, error);
    if (opened && options.needs.signed_pixels) sign_pixels(dataset);
    return opened ? dataset : NULL;
}

const char *dataset_validation_hint(const Dataset *dataset) {
    if (dataset_is_remote(dataset->instance))
        return "hold one out with the server's dataset.val_fraction=0.1";
    return str_format(dataset->arena,
                      dataset->world ? "play some episodes with %s.val_episodes=20"
                                     : "hold one out with %s.val_fraction=0.1",
                      dataset->instance->path);
}

bool dataset_fail_split(const Dataset *dataset, const char *name, Error *error) {
    const char *path = dataset->instance->path;
    StringList known = {(const char **)split_names, SPLIT_COUNT};
    if (!strings_contain(known, name)) {
        fail(error, ERROR_CONFIG, "there is no split named %s", name);
        return hint_nearest(error, name, known);
    }
    instance_fail(dataset->instance, NULL, error, "the data has no %s split", name);
    if (str_equal(name, "val")) return error_hint(error, "%s", dataset_validation_hint(dataset));
    if (dataset_is_remote(dataset->instance))
        return error_hint(error, "the server's config makes the splits");
    if (dataset->world)
        return error_hint(error, "episodes are played for val and test: see %s.test_episodes",
                          path);
    if (!table_find(&dataset_kind, dataset->instance->component, name))
        return error_hint(error, "photos are of that split if they lie in a folder named %s", name);
    return error_hint(error, "name its file with %s.%s=FILE", path, name);
}

const Split *dataset_split(const Dataset *dataset, const char *name, Error *error) {
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        if (str_equal(name, split_names[id]) && dataset->splits[id]) return dataset->splits[id];
    dataset_fail_split(dataset, name, error);
    return NULL;
}

int64_t dataset_count(const Dataset *dataset, SplitId split) {
    if (dataset->splits[split]) return dataset->splits[split]->count;
    if (dataset->problems) return dataset->problems->splits[split].count;
    return dataset->world ? dataset->world->fields->episodes[split] : 0;
}

Footprint dataset_footprint(const Dataset *dataset) {
    Footprint total = {dataset->problems ? dataset->problems->bytes : 0};
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        const Split *split = dataset->splits[id];
        if (!split) continue;
        total.resident += split->footprint.resident;
        total.mapped += split->footprint.mapped;
        if (id == SPLIT_TRAIN && dataset->sampler == SAMPLER_BALANCED)
            total.resident += split->count * (int64_t)sizeof(int64_t);
    }
    return total;
}

// Hashes one field of evenly spread samples, the first and the last among them: about a megabyte,
// which covers all the labels of most data sets.
static bool hash_field(Arena *arena, Sha256 *hash, const Split *split, int field, Error *error) {
    enum { BYTES = 1 << 20, FEWEST = 8, MOST = 1 << 16 };
    int64_t size = sample_field_bytes(&split->signature->fields[field]);
    int64_t count = min_i64(split->count, min_i64(MOST, max_i64(FEWEST, BYTES / size)));
    void *value = arena_alloc(arena, (size_t)size);
    for (int64_t i = 0; i < count; i++) {
        int64_t index = i * (split->count - 1) / max_i64(count - 1, 1);
        if (!split_read_field(split, index, field, value, error)) return false;
        sha256_add(hash, value, (size_t)size);
    }
    return true;
}

const char *dataset_fingerprint(const Dataset *dataset, Error *error) {
    if (dataset->fingerprint) return dataset->fingerprint;
    Arena *arena = arena_new();
    Sha256 hash = sha256_start();
    const char *signature =
        json_line(arena, json_own(arena, signature_to_json(&dataset->signature)));
    sha256_add(&hash, signature, strlen(signature));
    if (dataset->problems) problems_hash(dataset->problems, &hash);
    bool read = true;
    for (SplitId id = SPLIT_TRAIN; id <= SPLIT_VAL; id++) {
        const Split *split = dataset->splits[id];
        sha256_add(&hash, &(int64_t){split ? split->count : 0}, sizeof(int64_t));
        for (int field = 0; read && split && field < dataset->signature.count; field++)
            read = hash_field(arena, &hash, split, field, error);
    }
    arena_free(arena);
    return read ? str_copy_n(dataset->arena, sha256_finish(&hash).text, 16) : NULL;
}
