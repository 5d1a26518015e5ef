// Finds the mask or other picture that belongs to each photo.
#pragma once

#include "core/data/photo_dataset.h"

// Two files are a pair if their paths below the two folders are the same, but for the suffixes and
// the extensions. The folders may lie at any depth, and a `*` in them stands for a split's name.
typedef struct {
    const char *images, *partners; // end in a slash
    const char *image_suffix, *partner_suffix;
} PairLayout;

// Whether there are files in both of its folders.
bool pairing_fits(PhotoList files, PairLayout layout);
// Adds the pairs to the set's splits. A file that lacks the other of its pair is an error.
bool pairing_make(const Dataset *dataset, PhotoList files, PairLayout layout, PhotoSet *set,
                  Error *error);

// The fields of a dataset of pairs.
typedef struct {
    const char *path, *images, *masks, *mask_suffix;
    enum { PAIR_LABELS, PAIR_COLORS, PAIR_PICTURES } target_type;
    StringList class_names, colors, ignore_colors;
    IntList ignore_labels;
    PhotoFields photos;
} ImagePairs;

extern const Field image_pairs_fields[];

// Pairs the files as those fields say. `set` may have the classes and the coding to start from.
bool image_pairs_open(Dataset *dataset, PhotoList files, const PairLayout *layout, PhotoSet set,
                      Error *error);
