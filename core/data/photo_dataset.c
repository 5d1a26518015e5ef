// Checks a dataset's photos, and reports on them.
#include "core/data/photo_dataset.h"

#include "core/base/log.h"
#include "core/base/system.h"
#include "core/data/mask_palettes.h"

#include <strings.h>

// Reading this many headers takes a few seconds.
enum { MOST_PROBED = 100000, MOST_NAMED = 12 };

const Field photo_fields[] = {
    FIELD_INT(PhotoFields, channels, 3, "3 for RGB, or 1 for grey", .min = 1, .max = 3),
    FIELD_BOOL(PhotoFields, cache, false, "decode each photo once, and keep it in memory"),
    FIELD_BOOL(PhotoFields, skip_bad, false,
               "read every photo at the start, and leave out those that are damaged"),
    FIELD_INCLUDE(PhotoFields, normalization, normalization_fields),
    {0},
};

FileTree *photo_dataset_tree(const Dataset *dataset, const char *path, Error *error) {
    FileTree *tree = file_tree_open(dataset->arena, path, error);
    if (!tree)
        error_hint(error, "set %s.path to a folder, zip or tar of photos", dataset->instance->path);
    return tree;
}

bool photo_dataset_list(const Dataset *dataset, FileTree *tree, const char *prefix,
                        PhotoList *photos, Error *error) {
    int64_t ignored = 0;
    bool found = photos_in(dataset->arena, tree, prefix, photos, &ignored, error);
    json_t *report = dataset->options.report;
    ignored += json_integer_value(json_object_get(report, "ignored_files"));
    if (report) json_object_set_new(report, "ignored_files", json_integer(ignored));
    return found;
}

static const SampleField *trained_target(const Dataset *dataset) {
    return dataset->options.trained ? signature_find(dataset->options.trained, "target") : NULL;
}

StringList photo_dataset_classes(const Dataset *dataset, StringList own) {
    const SampleField *known = trained_target(dataset);
    return own.count && known && known->class_names.count ? known->class_names : own;
}

bool photo_dataset_refuse_class(const Dataset *dataset, const char *place, const char *name,
                                StringList classes, Error *error) {
    fail(error, ERROR_DATA, "%s has the class \"%s\", which %s", place, name,
         dataset->options.trained ? "the model does not know" : "the training photos lack");
    return hint_nearest(error, name, classes);
}

static void tally(json_t *report, const char *table, const char *key) {
    if (!json_object_get(report, table)) json_object_set_new(report, table, json_object());
    json_t *counts = json_object_get(report, table);
    json_object_set_new(counts, key,
                        json_integer(json_integer_value(json_object_get(counts, key)) + 1));
}

static void report_on(Arena *arena, json_t *report, PhotoCheck check) {
    if (check.fault) {
        json_array_append_new(json_object_get(report, "bad_files"), json_from_text(check.fault));
        return;
    }
    ImageInfo info = check.info;
    tally(report, "formats",
          str_format(arena, "%s, %s%s%s", info.format, info.colors,
                     info.has_alpha ? " with alpha" : "",
                     info.orientation > 1 ? ", turned by EXIF" : ""));
    tally(report, "sizes", str_format(arena, "%dx%d", info.width, info.height));
}

static bool refuse(const Dataset *dataset, PhotoCheck first, int count, Error *error) {
    fail(error, ERROR_DATA, "%s%s", first.fault,
         count > 1 ? str_format(dataset->arena, "; %d more cannot be read", count - 1) : "");
    return error_hint(
        error, "%s%s`kiln data inspect` lists all bad files, and %s.skip_bad=true leaves them out",
        first.hint, *first.hint ? "; " : "", dataset->instance->path);
}

// Leaves the sound ones in the list.
static bool check_photos(Dataset *dataset, PhotoChecking checking, PhotoList *photos,
                         Error *error) {
    json_t *report = dataset->options.report;
    if (!checking.whole && !checking.tally && photos->count > MOST_PROBED) return true;
    Arena *scratch = arena_new();
    const PhotoCheck *checks = photos_check(scratch, *photos, checking), *first = NULL;
    int all = photos->count;
    for (int i = 0; i < all; i++) {
        if (report) report_on(scratch, report, checks[i]);
        if (checks[i].fault && !first) first = &checks[i];
    }
    photos_drop_bad(photos, checks, checking.whole && !report);
    if (first && !report && (!checking.whole || !photos->count))
        refuse(dataset, *first, all - photos->count, error);
    arena_free(scratch);
    return !failed(error);
}

// Whether the masks may be of black and white, which only all of them can show.
static bool may_have_two_classes(const PhotoSet *set) {
    return set->class_names.count < 3;
}

// A trained model may have learned with 255 as void, so it gets a warning.
static bool check_void(const MaskTally *tally, bool is_trained, Error *error) {
    if (!is_trained) return mask_check_void(tally, error);
    Error doubt = {0};
    if (!mask_check_void(tally, &doubt)) log_warning("%s", doubt.message);
    return true;
}

// Masks of black and white alone show a background and one class. A trained model may be measured
// on masks that show only some of its classes.
static bool count_mask_classes(Dataset *dataset, const PhotoSet *set, const MaskTally *tally,
                               MaskCoding *coding, Error *error) {
    static int64_t white_is_one[256] = {[1] = 1, [255] = 1};
    int64_t count = max_i64(set->class_names.count, coding->colors.count);
    const SampleField *known = trained_target(dataset);
    bool guesses = tally && set->guesses_void && (!known || known->num_classes <= 2);
    bool is_binary = guesses && may_have_two_classes(set) && mask_is_black_and_white(tally);
    if (is_binary) count = 2;
    if (!count && known) count = known->num_classes;
    bool is_sound = known || !tally || mask_check_variety(tally, is_binary, error);
    if (is_sound && !count && set->target == TARGET_MASK)
        is_sound = mask_count_classes(tally, &count, error);
    if (is_sound && guesses && !is_binary) is_sound = check_void(tally, known, error);
    if (!is_sound) return error_context(error, "%s", dataset->instance->path);
    if (is_binary) {
        log_info("the masks hold 0 and 255 alone, which are taken as two classes");
        *coding = (MaskCoding){.classes = {white_is_one, COUNT_OF(white_is_one)}};
    }
    if (set->target == TARGET_MASK) dataset->signature.fields[1].num_classes = count;
    return true;
}

// Says what the user might not expect, and returns the pixels of the largest photo.
static int64_t survey(const Dataset *dataset, const PhotoSet *set) {
    int64_t largest = 0, padded = 0;
    for (const PhotoList *list = set->splits; list < set->splits + SPLIT_COUNT; list++) {
        for (int i = 0; i < list->count && list->items[i].height; i++) {
            Frame frame = frame_place(&dataset->pipeline.evaluation, list->items[i].height,
                                      list->items[i].width, 0);
            padded += frame_is_padded(&frame);
            largest = max_i64(largest, (int64_t)list->items[i].height * list->items[i].width);
        }
    }
    if (padded)
        log_warning("%lld of the photos are smaller than their crop, and get padding; a `resize` "
                    "before it would avoid that",
                    (long long)padded);
    StringList names = set->class_names;
    names.count = (int)min_i64(names.count, MOST_NAMED);
    if (set->target == TARGET_CLASS && !dataset->options.trained && !dataset->options.report)
        log_info("%d class%s: %s%s", set->class_names.count, names.count == 1 ? "" : "es",
                 str_join(dataset->arena, names, ", "),
                 names.count < set->class_names.count ? ", ..." : "");
    return largest;
}

// Those of ImageNet unless the config says, since pretrained models expect them.
static bool normalize(Dataset *dataset, const PhotoFields *fields, SampleField *field,
                      Error *error) {
    static double mean[] = {0.485, 0.456, 0.406}, std[] = {0.229, 0.224, 0.225};
    static double grey_mean[] = {0.449}, grey_std[] = {0.226};
    NormalizationConfig config = fields->normalization;
    int channels = (int)field->shape.dims[0];
    if (!config.mean.count) config.mean = (FloatList){channels == 3 ? mean : grey_mean, channels};
    if (!config.std.count) config.std = (FloatList){channels == 3 ? std : grey_std, channels};
    return normalization_apply(dataset->arena, dataset->instance, &config, 0, 1, field, error);
}

static bool describe(Dataset *dataset, const PhotoFields *fields, const PhotoSet *set,
                     Error *error) {
    Signature *signature = &dataset->signature;
    SampleField *input = &signature->fields[0], *target = &signature->fields[1];
    *signature = (Signature){1 + (set->target != TARGET_NONE), {{"input"}, {"target", DTYPE_I32}}};
    target->class_colors = set->class_colors;
    if (set->target == TARGET_CLASS || set->target == TARGET_MASK)
        target->class_names = set->class_names;
    if (set->target == TARGET_NUMBERS) target->dtype = DTYPE_F32;
    PipelineSource source = {.usual_size = fields->usual_size,
                             .has_classes = set->target == TARGET_CLASS};
    if (!dataset_make_pipeline(dataset, source, error)) return false;

    const int *size = dataset->pipeline.size;
    *input = (SampleField){"input", DTYPE_U8, SHAPE(fields->channels, size[0], size[1]),
                           .is_image = true, .framing = &dataset->pipeline.evaluation};
    if (set->target == TARGET_NUMBERS) target->shape = SHAPE(set->numbers);
    if (set->target == TARGET_MASK) target->shape = SHAPE(size[0], size[1]);
    if (set->target == TARGET_PICTURE || set->target == TARGET_PAINTED_MASK) {
        int channels = set->target == TARGET_PICTURE ? fields->channels : 3;
        *target = (SampleField){"target", DTYPE_U8, SHAPE(channels, size[0], size[1]),
                                .is_image = true, .class_colors = set->class_colors};
    }
    return normalize(dataset, fields, input, error) &&
           (!target->is_image || normalize(dataset, fields, target, error)) &&
           pipeline_check(&dataset->pipeline, dataset->instance, signature, error);
}

bool photo_dataset_open(Dataset *dataset, const PhotoFields *fields, PhotoSet *set, Error *error) {
    static int64_t usual_void[] = {255};
    if (fields->channels == 2)
        return instance_fail(dataset->instance, "channels", error, "must be 1 or 3");
    if (!describe(dataset, fields, set, error)) return false;
    bool has_masks = set->target == TARGET_MASK || set->target == TARGET_PAINTED_MASK;
    MaskCoding *coding =
        has_masks ? arena_copy(dataset->arena, &set->coding, sizeof *coding) : NULL;
    if (coding && set->guesses_void) coding->ignored = (IntList){usual_void, 1};
    PhotoChecking checking = {.whole = fields->skip_bad || dataset->options.report,
                              .masks = coding};
    if (coding && !coding->colors.count && !coding->classes.count &&
        (may_have_two_classes(set) || set->splits[SPLIT_TRAIN].count <= MOST_PROBED))
        checking.tally = mask_tally_new(dataset->arena, may_have_two_classes(set));
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        if (!check_photos(dataset, checking, &set->splits[id], error)) return false;
    if (checking.tally && !mask_check_palettes(set->splits, SPLIT_COUNT, error))
        return error_context(error, "%s", dataset->instance->path);
    if (coding && !count_mask_classes(dataset, set, checking.tally, coding, error)) return false;
    // Each thread may hold the largest photo, as it is stored and once more upright, and its mask.
    int64_t decoding = survey(dataset, set) * (coding ? 12 : 6) * system_core_count();
    PhotoReading reading = {
        .pipeline = &dataset->pipeline,
        .masks = coding,
        .cache = fields->cache,
        .hint = str_format(dataset->arena,
                           "put a sound file in its place, or start again with %s.skip_bad=true; "
                           "`kiln data inspect` lists all bad files",
                           dataset->instance->path)};
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        if (!set->splits[id].count) continue;
        Split *split =
            photo_split_new(dataset->arena, &dataset->signature, set->splits[id], reading);
        split->footprint.resident += id == SPLIT_TRAIN ? decoding : 0;
        dataset->splits[id] = split;
    }
    return true;
}
