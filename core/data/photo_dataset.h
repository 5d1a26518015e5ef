// What datasets of photos share, once they know their files.
#pragma once

#include "core/data/dataset.h"
#include "core/data/normalization.h"
#include "core/data/photos.h"

typedef struct {
    int channels;
    bool cache, skip_bad;
    NormalizationConfig normalization;
    int usual_size; // no field: what an `image_size` of auto comes to; 0 for 224
} PhotoFields;

// For FIELD_INCLUDE.
extern const Field photo_fields[];

typedef enum {
    TARGET_NONE,
    TARGET_CLASS,
    TARGET_NUMBERS,
    TARGET_MASK,
    TARGET_PAINTED_MASK,
    TARGET_PICTURE,
} PhotoTarget;

typedef struct {
    PhotoList splits[SPLIT_COUNT];
    PhotoTarget target;
    int numbers;            // how many a photo has
    StringList class_names; // masks may have none, and are then read to count their classes
    IntList class_colors;
    MaskCoding coding;
    bool guesses_void; // 255 is void, or a second class in masks that hold no others
} PhotoSet;

// Opens the folder or archive that the dataset's field `path` names.
FileTree *photo_dataset_tree(const Dataset *dataset, const char *path, Error *error);
// As photos_in, with the count in the dataset's report.
bool photo_dataset_list(const Dataset *dataset, FileTree *tree, const char *prefix,
                        PhotoList *photos, Error *error);
// The classes of a trained model that is being evaluated, or else `own`.
StringList photo_dataset_classes(const Dataset *dataset, StringList own);
// Fails with the nearest of the `classes`, which lack the one that `place` is said to be of.
bool photo_dataset_refuse_class(const Dataset *dataset, const char *place, const char *name,
                                StringList classes, Error *error);

// Checks the photos, and makes the signature and a split of each list that is not empty.
bool photo_dataset_open(Dataset *dataset, const PhotoFields *fields, PhotoSet *set, Error *error);
// Opens photos whose folders name their splits and, with `has_classes`, their classes.
bool image_folder_open(Dataset *dataset, const PhotoFields *options, PhotoList photos,
                       bool has_classes, Error *error);
