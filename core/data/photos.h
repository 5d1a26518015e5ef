// Samples that are picture files, each with a target or none.
#pragma once

#include "core/data/mask_tally.h"
#include "core/data/pipeline.h"
#include "core/formats/file_tree.h"

#define CONTACT_SHEET "contact-sheet.png"

// Its target is its partner, its numbers or its label.
typedef struct {
    FileTree *tree; // NULL if the names are paths
    const char *name;
    const char *partner; // a mask, or another picture
    const float *numbers;
    int32_t label;
    int height, width;        // 0 until it has been checked
    uint64_t partner_palette; // likewise: its hash, if it has one
} Photo;

typedef LIST(Photo) PhotoList;

static inline Photo photo_partner(Photo photo) {
    return (Photo){photo.tree, photo.partner};
}

// Its path, as the user knows it.
char *photo_locate(Arena *arena, Photo photo);
bool photo_bytes(Arena *arena, Photo photo, Bytes *bytes, Error *error);
// Whether a file is a picture by its name or, failing that, by its first bytes.
bool photo_is_picture(Photo file);
// The pictures in a tree whose names begin with `prefix`, in its order. Tells the user how many
// files it ignores, and adds them to `ignored` unless that is NULL. Fails if it finds none.
bool photos_in(Arena *arena, FileTree *tree, const char *prefix, PhotoList *photos,
               int64_t *ignored, Error *error);

// What reading a photo and its partner showed.
typedef struct {
    ImageInfo info;
    const char *fault, *hint; // NULL if they are sound
} PhotoCheck;

typedef struct {
    bool whole;              // else their headers alone
    const MaskCoding *masks; // NULL unless the partners are masks
    MaskTally *tally;        // optional: has masks read whole until it is content
} PhotoChecking;

// Reads the photos on all cores, and notes their sizes in the list.
PhotoCheck *photos_check(Arena *arena, PhotoList photos, PhotoChecking checking);
// Takes those with a fault out of the list. With `tells`, it names the first few, and counts them.
void photos_drop_bad(PhotoList *photos, const PhotoCheck *checks, bool tells);

typedef struct {
    const Pipeline *pipeline;
    const MaskCoding *masks; // as above; a target that is a picture gets them in colour
    bool cache;       // each file is decoded once, and kept at about the size that training needs
    const char *hint; // optional: for a file that cannot be read
} PhotoReading;

// The signature's fields are `input` and, optionally, `target`.
Split *photo_split_new(Arena *arena, const Signature *signature, PhotoList photos,
                       PhotoReading reading);
