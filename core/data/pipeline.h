// Sorts a dataset's transforms into its framings and its augmentations.
#pragma once

#include "core/data/split.h"
#include "core/data/transform.h"

// The fields that every dataset has for this.
typedef struct {
    IntPair image_size; // 0 for auto
    InstanceList transforms, val_transforms;
} PipelineFields;

extern const Field pipeline_fields[];

typedef struct {
    int size[2];                  // of every picture that the loader delivers
    Framing training, evaluation; // no steps for pictures that have that size already
    Framing typical;              // the central form of `training`
    InstanceList augmentations;   // of a training batch
    int32_t outside_label;        // see Augmenter
    int32_t void_label;           // for the pixels of a mask's file that have no class
} Pipeline;

typedef struct {
    const int *stored; // the size that all pictures have; NULL for photos
    int usual_size;    // of photos, where no field says; 0 for 224
    bool has_classes;  // one for each picture
} PipelineSource;

bool pipeline_make(Arena *arena, const Registry *registry, const PipelineFields *fields,
                   PipelineSource source, Pipeline *pipeline, Error *error);
// Checks that the transforms can be applied to all the fields of a sample.
bool pipeline_check(const Pipeline *pipeline, const Instance *dataset, const Signature *stored,
                    Error *error);

// The framing for a `key` that Split.read is given.
static inline const Framing *pipeline_framing(const Pipeline *pipeline, uint64_t key) {
    return key ? &pipeline->training : &pipeline->evaluation;
}

// `batch` has the raw fields, of any type.
void pipeline_augment(const Pipeline *pipeline, Augmenter *batch);

// Delivers the pictures and masks of a split, which all have one size, in the sizes of `framed`.
Split *pipeline_frame_split(Arena *arena, const Pipeline *pipeline, const Split *stored,
                            const Signature *framed);
