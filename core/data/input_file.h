// Opens a file of inputs without targets, for prediction.
#pragma once

#include "core/data/photos.h"
#include "core/formats/table/table.h"

// Reads a .npy file, or a .npz or .safetensors file, as a split with the fields of `trained`, whose
// first is `input`. A file's only array stands for that. A sample without a batch axis counts as
// one; images may also be [H, W, C], or [H, W] if grey. With `any_size`, shapes need only the same
// rank, as for sequences. Failures are ERROR_DATA.
Split *input_file_open(Arena *arena, const char *path, const Signature *trained, bool any_size,
                       Error *error);

// Reads a table, in which it finds the columns of `trained` by their names.
Split *input_table_open(Arena *arena, const char *path, const Signature *trained,
                        TableOptions options, const DataTable **table, Error *error);

// Adds the picture at `path`, or those in the folder or archive there. It adds none for a file of
// arrays.
bool input_photos_find(Arena *arena, const char *path, PhotoList *photos, Error *error);
// Frames them as the model's validation pictures were. One that was trained on pictures of a fixed
// size gets them resized and cropped to it.
Split *input_photos_open(Arena *arena, PhotoList photos, const Signature *trained, Error *error);
// How such a photo gets the input's size.
const Framing *input_framing(Arena *arena, const SampleField *input);
