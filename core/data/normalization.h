// The fields by which a dataset's config states how its input is normalised.
#pragma once

#include "core/data/signature.h"
#include "core/registry/registry.h"

typedef struct {
    double scale; // NaN if not given
    FloatList mean, std;
} NormalizationConfig;

// For FIELD_INCLUDE.
extern const Field normalization_fields[];

// Sets the field's normalisation. What the config leaves out is the given mean and deviation, and a
// scale of 1/255 for images and 1 otherwise; but other inputs than images get none unless asked.
bool normalization_apply(Arena *arena, const Instance *instance, const NormalizationConfig *config,
                         double usual_mean, double usual_std, SampleField *field, Error *error);
