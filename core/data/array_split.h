// A split whose samples are the rows of arrays in memory or in mapped files.
#pragma once

#include "core/data/split.h"

// The array that holds one field of every sample.
typedef struct {
    Array array;        // [samples, ...]
    const char *place;  // for messages: "train.npz: input", or "x.npy"
    bool channels_last; // its rows are images as [H, W, C]
} Column;

// Finds the array `name` among those read from `path`. A file's only array stands in for `input` or
// `target`, unless it is named as the other.
bool column_find(Arena *arena, const char *path, ArrayList arrays, const char *name, Column *column,
                 Error *error);

// Checks that the column has one or more samples, none empty.
bool column_check(const Column *column, Error *error);

// The shape of the column's rows as images, [C, H, W]. They must have rank 2 or 3.
Shape column_image_shape(const Column *column);

// Checks that the column's rows can be delivered as `field`, and sets `channels_last` if they are
// images that need it. With `any_size`, the field takes the rows' sizes. `owner` says in messages
// where the field comes from: "the model takes".
bool column_fit(Column *column, SampleField *field, bool any_size, const char *owner, Error *error);

// Takes one checked and fitted column per field of the signature. Fails if their lengths differ.
Split *array_split_new(Arena *arena, const Signature *signature, const Column *columns,
                       Error *error);
