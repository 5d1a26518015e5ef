// The `image_pairs` dataset: photos with a mask or another picture each.
#include "core/data/pairing.h"

const Field image_pairs_fields[] = {
    FIELD_PATH(ImagePairs, path, REQUIRED,
               "a folder or archive with the two folders, or with train/, val/ and test/ that hold "
               "them"),
    FIELD_STRING(ImagePairs, images, "images", "the folder of the photos"),
    FIELD_STRING(ImagePairs, masks, "masks", "the folder of their masks or other partners"),
    FIELD_STRING(ImagePairs, mask_suffix, null, "what a partner's name has after its photo's"),
    FIELD_CHOICE(ImagePairs, target_type, labels,
                 "a class for each pixel, a picture of the classes in their colours, or the "
                 "partner as the picture that it is",
                 WORDS("labels", "colors", "pictures")),
    FIELD_STRINGS(ImagePairs, class_names, auto, "auto numbers the classes that the masks hold"),
    FIELD_INTS(ImagePairs, ignore_labels, auto,
               "the values of pixels that have no class; auto is 255, unless all others are 0",
               .min = 0),
    FIELD_STRINGS(ImagePairs, colors, null,
                  "for masks that are painted: each class's colour, as '#804080'"),
    FIELD_STRINGS(ImagePairs, ignore_colors, null, "the colours of pixels that have no class"),
    FIELD_INCLUDE(ImagePairs, photos, photo_fields),
    {0},
};

static bool find_layout(const Dataset *dataset, PhotoList files, PairLayout *layout, Error *error) {
    static const char *const around[][2] = {{"*/", "/"}, {"", "/*/"}, {"", "/"}};
    const ImagePairs *self = dataset->instance->self;
    for (int i = 0; i < COUNT_OF(around); i++) {
        *layout = (PairLayout){
            str_format(dataset->arena, "%s%s%s", around[i][0], self->images, around[i][1]),
            str_format(dataset->arena, "%s%s%s", around[i][0], self->masks, around[i][1]),
            .partner_suffix = self->mask_suffix};
        if (pairing_fits(files, *layout)) return true;
    }
    fail(error, ERROR_DATA, "%s lacks photos in %s/ or partners in %s/; it has %s", self->path,
         self->images, self->masks, files.items[files.count / 2].name);
    return error_hint(error, "name the two folders with %s.images and %s.masks",
                      dataset->instance->path, dataset->instance->path);
}

static bool check_used(const Instance *instance, bool has_layout, Error *error) {
    static const char *const for_layout[] = {"images", "masks", "mask_suffix", NULL};
    static const char *const for_masks[] = {"class_names", "ignore_labels", "colors",
                                            "ignore_colors"};
    const ImagePairs *self = instance->self;
    if (has_layout &&
        !instance_refuse(instance, for_layout, "the set lies as it is published", error))
        return false;
    for (int i = 0; self->target_type == PAIR_PICTURES && i < COUNT_OF(for_masks); i++)
        if (instance_has(instance, for_masks[i]))
            return instance_fail(instance, for_masks[i], error,
                                 "is for masks, and the target is pictures");
    if (instance_has(instance, self->colors.count ? "ignore_labels" : "ignore_colors"))
        return instance_fail(instance, self->colors.count ? "ignore_labels" : "ignore_colors",
                             error, "with colors, give ignore_colors; without, ignore_labels");
    return !self->colors.count || !self->class_names.count ||
           self->colors.count == self->class_names.count ||
           instance_fail(instance, "colors", error, "has %d colours for %d class names",
                         self->colors.count, self->class_names.count);
}

// What the fields say replaces what the set came with.
static bool apply_fields(const Dataset *dataset, PhotoSet *set, Error *error) {
    const Instance *instance = dataset->instance;
    const ImagePairs *self = instance->self;
    if (self->class_names.count) set->class_names = self->class_names;
    if (instance_has(instance, "ignore_labels")) set->coding.ignored = self->ignore_labels;
    set->guesses_void = !instance_has(instance, "ignore_labels") && !self->colors.count &&
                        !set->coding.ignored.count && !set->coding.classes.count;
    if (!self->colors.count) return true;
    if (!self->class_names.count) set->class_names = (StringList){0};
    if (!mask_check_colors(instance, "colors", self->colors, error) ||
        !mask_check_colors(instance, "ignore_colors", self->ignore_colors, error))
        return false;
    IntList colors = set->class_colors = mask_parse_colors(dataset->arena, self->colors);
    set->coding =
        (MaskCoding){colors, .ignored = mask_parse_colors(dataset->arena, self->ignore_colors)};
    for (int i = 0; i < colors.count; i++)
        for (int j = 0; j < i; j++)
            if (colors.items[i] == colors.items[j])
                return instance_fail(instance, "colors", error, "has %s twice",
                                     self->colors.items[i]);
    return true;
}

bool image_pairs_open(Dataset *dataset, PhotoList files, const PairLayout *layout, PhotoSet set,
                      Error *error) {
    static const PhotoTarget targets[] = {TARGET_MASK, TARGET_PAINTED_MASK, TARGET_PICTURE};
    const ImagePairs *self = dataset->instance->self;
    PairLayout found;
    set.target = targets[self->target_type];
    return check_used(dataset->instance, layout, error) && apply_fields(dataset, &set, error) &&
           (layout || find_layout(dataset, files, &found, error)) &&
           pairing_make(dataset, files, layout ? *layout : found, &set, error) &&
           photo_dataset_open(dataset, &self->photos, &set, error);
}

static bool open_pairs(Dataset *dataset, Error *error) {
    const ImagePairs *self = dataset->instance->self;
    FileTree *tree = photo_dataset_tree(dataset, self->path, error);
    PhotoList files = {0};
    return tree && photo_dataset_list(dataset, tree, "", &files, error) &&
           image_pairs_open(dataset, files, NULL, (PhotoSet){0}, error);
}

const DatasetType image_pairs_dataset = {
    COMPONENT("image_pairs", ImagePairs, image_pairs_fields,
              "photos with a mask or another picture each, matched by name"),
    .val_fraction = 0.1,
    .open = open_pairs,
};
