// Datasets: the component kind, and what a component opens into.
//
//     Dataset *dataset = dataset_open(arena, settings->dataset, (DatasetOptions){registry}, error);
//     ... build the model from dataset->signature ...
//     dataset_check_labels(dataset, "target", (LabelRange){.count = 10}, error);
//     Loader *loader = loader_for_training(arena, dataset, options, error);
#pragma once

#include "core/data/pipeline.h"

typedef enum { SPLIT_TRAIN, SPLIT_VAL, SPLIT_TEST, SPLIT_COUNT } SplitId;

// "train", "val", "test", then NULL.
extern const char *const split_names[SPLIT_COUNT + 1];

// The split that the first `length` bytes of a folder's or file's name mean; else SPLIT_COUNT.
SplitId split_named(const char *name, size_t length);

typedef enum { SAMPLER_UNIFORM, SAMPLER_BALANCED } SamplerKind;

// Of the task that the data is for.
typedef struct {
    bool signed_pixels; // pictures go from -1 to 1, unless the config gives a mean or a deviation
    // A target that the loss ignores is no class, and marks the pixels of a mask that have none.
    bool ignores_label;
    int32_t ignored_label;
    enum { NEEDS_SAMPLES, NEEDS_EPISODES, NEEDS_DEMONSTRATIONS, NEEDS_PROBLEMS } form;
    enum { TARGETS_AS_FOUND, TARGETS_CLASSES, TARGETS_NUMBERS } targets; // of a table
    StringList keys; // `input/NAME` and `target/NAME`: further fields, if the data has them
    int64_t horizon; // the actions in a demonstration's target, or the tokens of an answer
    bool starts_from_weights; // the run has a `load_checkpoint_path`
} DataNeeds;

typedef struct World World;       // core/data/environments/environment.h
typedef struct Problems Problems; // core/data/text/problems.h

typedef struct TextFile TextFile;
typedef LIST(TextFile) TextFileList;

// Only a dataset of text asks for its tokenizer.
typedef struct {
    const Tokenizer *ready; // or else
    const Tokenizer *(*make)(const void *context, const TextFileList *files, Error *error);
    // For tokens that were made elsewhere: fails unless the config can mean their tokenizer.
    bool (*accept)(const void *context, const Tokenizer *used, Error *error);
    const void *context;
} TokenizerSource;

typedef struct {
    const Registry *registry;
    const Signature *trained;   // optional: that of a model, whose classes are matched by name
    const Signature *inherited; // optional: that of the model whose weights the run starts from
    // Optional: asks for every file to be read through. Bad ones then go to its list `bad_files`,
    // and are left out; it also gets the counts `ignored_files`, `formats` and `sizes`, or a
    // table's `columns`.
    json_t *report;
    DataNeeds needs;
    TokenizerSource tokenizer;
    const char *shard_folder; // optional: where tokens go, in place of the cache
} DatasetOptions;

typedef struct {
    Arena *arena;
    const Instance *instance;
    DatasetOptions options;
    Signature signature; // of every split; the first field is `input` or an `input/KEY`
    // NULL where there is no such split; none is empty. Even the training split can be absent,
    // from data that is only evaluated.
    const Split *splits[SPLIT_COUNT];
    const Split *undivided; // the training split before validation was held out of it; else NULL
    SamplerKind sampler;
    Pipeline pipeline; // empty unless the inputs are pictures
    // Of text: the files, and a row of counts for each split.
    TextFileList files;
    json_t *figures;
    // What a model acts on, in place of splits or beside them; usually NULL.
    World *world;
    const Problems *problems;
    // Of a `remote` one: the server's fingerprint, and a mapping of the fields that the server has
    // settled, which belong in the saved config.
    const char *fingerprint;
    const Value *settled;
} Dataset;

typedef struct {
    Component component;
    // The share of the training data that is held out if there is no validation split, and the
    // config does not say.
    double val_fraction;
    // Fills in the signature, except for `num_classes`, and the splits that the source has.
    bool (*open)(Dataset *dataset, Error *error);
    // Of text: adds its files. `open` then finds them and the signature's tokenizer in place, and
    // holds out the validation split itself.
    bool (*find_text)(Arena *arena, const Instance *instance, TextFileList *files, Error *error);
    bool is_environment; // `open` sets the world, and holds out any validation split itself
    bool is_table; // `open` holds out its splits itself, and takes encodings that are inherited
} DatasetType;

extern const Kind dataset_kind;
extern const void *const builtin_datasets[];

// Whether its samples come, finished, from `kiln data serve`. Accepts NULL.
bool dataset_is_remote(const Instance *instance);

// Opens the data, counts its classes and holds out the validation split. Failures are ERROR_DATA,
// or ERROR_CONFIG for fields that do not suit the data. Paths that are URLs are downloaded first,
// so a saved config must have passed trust_check.
Dataset *dataset_open(Arena *arena, const Instance *instance, DatasetOptions options, Error *error);

// Adds the files of a dataset of text, without reading them. Any other is an ERROR_CONFIG.
bool dataset_find_text(Arena *arena, const Instance *instance, TextFileList *files, Error *error);

// NULL, with an error that says how to get one, if the dataset has no such split.
const Split *dataset_split(const Dataset *dataset, const char *name, Error *error);
// That error alone.
bool dataset_fail_split(const Dataset *dataset, const char *name, Error *error);
const char *dataset_validation_hint(const Dataset *dataset);
// Of a split's samples, or else its problems or episodes.
int64_t dataset_count(const Dataset *dataset, SplitId split);

// Of all the splits, and of the sampler's index.
Footprint dataset_footprint(const Dataset *dataset);

typedef struct {
    int64_t count; // values from 0 to count - 1 are valid
    bool has_ignore_index;
    int64_t ignore_index;
    bool are_tokens; // for the message: a vocabulary rather than classes
    // If not 0, the values are a yes-or-no loss's: of any type, and from 0 to this, which is a yes.
    double yes;
    // Where this mask leaves such a value out, it may be anything. So only the values that a field
    // of the data keeps are checked, and only in data that is small enough to read through.
    const char *mask_key;
    bool mask_inverted;
} LabelRange;

// Holds a field to a model's range, in every split. A value outside it is an ERROR_DATA that
// names the file and the sample: now, or, in a field too large to read through, when the sample is
// loaded. That replaces the splits, so call this before taking one or making a loader.
bool dataset_check_labels(Dataset *dataset, const char *field, LabelRange range, Error *error);

// 16 hex digits that tell a resumed run whether its training or validation data has changed. They
// cover the signature, the splits' sizes and a spread of samples, but not the files' names or
// format; a change to a few samples of a large dataset can pass unseen. NULL on failure.
const char *dataset_fingerprint(const Dataset *dataset, Error *error);

// For those who write datasets.

// The share to hold out: 0 if the data `has_val`, and NaN if the config does not say.
bool dataset_val_fraction(const Dataset *dataset, bool has_val, double *fraction, Error *error);
uint64_t dataset_split_seed(const Dataset *dataset);
// Where nothing is drawn by it: fails if it is set, unless a trained model is being evaluated.
bool dataset_refuse_split_seed(const Dataset *dataset, const char *reason, Error *error);
// How many of `total` that share is: at least 1, unless it is 0.
int64_t holdout_count(double fraction, int64_t total);
// The key by which samples are held out, and conversations for fine-tuning and for rewards alike.
uint64_t holdout_key(const Dataset *dataset);
// Fills in the pipeline. A type that delivers stored pictures as they are need not call it.
bool dataset_make_pipeline(Dataset *dataset, PipelineSource source, Error *error);
