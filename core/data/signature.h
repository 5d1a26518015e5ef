// What a dataset's samples look like. A checkpoint keeps it, so that it alone is enough to predict
// and export.
#pragma once

#include "core/formats/image/frame.h"
#include "core/registry/field.h"
#include "core/text/tokenizer.h"

enum { MAX_SAMPLE_FIELDS = 32 };

// The model sees (x * scale - mean[c]) / std[c] as float32, where c runs along a sample's first
// axis. Samples are delivered raw: the graph does this.
typedef struct {
    int channels; // the length of `mean` and `std`: 0 for no normalisation at all, 1 for one pair
                  // that serves the whole sample, else the size of the sample's first axis
    double scale;
    const double *mean, *std;
    bool along_last; // c runs along the last axis instead
} Normalization;

typedef struct {
    const char *name; // "input", "target"
    DType dtype;      // float32, int32, or uint8 for images; int32 inputs may be tokens or features
    Shape shape;      // of one sample; a label is a scalar
    bool is_image;    // uint8 [C, H, W]; always has a normalisation
    Normalization normalization;
    // The number of class names if it has them; else, of an int32 field, one more than the largest
    // label or token in any split. 0 for other types, and for a field too large to read through
    // when it is opened; the config must then say.
    int64_t num_classes;
    StringList class_names; // of its labels, or of its yes-or-no columns; may be empty
    IntList class_colors;   // 0xRRGGBB, in which a mask's classes are shown; may be empty
    const Framing *framing; // how a picture of any size gets this shape; NULL if it must have it
    bool is_text;           // int32 bytes of UTF-8, and zeros after them
    // Of an action or a discrete observation: the least and the greatest value of each element,
    // which may be infinite. NULL for other fields.
    const double *low, *high;
    // If it comes from a table, its columns: see core/formats/table/encoding.h.
    const struct ColumnEncodings *columns;
    // Of an input that is a window of time series: see core/data/series/layout.h.
    const struct SeriesLayout *series;
} SampleField;

typedef struct {
    int count;
    SampleField fields[MAX_SAMPLE_FIELDS];
    const Tokenizer *tokenizer; // if the inputs were text; it is not part of the JSON
} Signature;

// NULL or -1 if there is no such field.
const SampleField *signature_find(const Signature *signature, const char *name);
int signature_index(const Signature *signature, const char *name);

// Of one sample.
int64_t sample_field_bytes(const SampleField *field);
// "uint8 [1, 28, 28]"
ShortText sample_field_text(const SampleField *field);
// The first element of a batch that is not finite, or lies outside the field's bounds; else -1.
int64_t sample_field_misfit(const SampleField *field, Array batch);
// "7, outside the range from 0 to 2"
ShortText sample_field_misfit_text(const SampleField *field, Array batch, int64_t index);

// A new reference.
json_t *signature_to_json(const Signature *signature);
// Failures are ERROR_DATA and begin with `name`.
Signature *signature_from_json(Arena *arena, const json_t *json, const char *name, Error *error);

// Checks that a model trained on `trained` can be given the samples of `given`, which comes from
// `name`: the fields that they share have the same types, shapes and class names. With `any_size`,
// shapes need only the same rank, as for sequences. Failures are ERROR_DATA.
bool signature_accepts(const Signature *trained, const Signature *given, bool any_size,
                       const char *name, Error *error);
