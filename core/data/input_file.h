// Opens a file of inputs without targets, for prediction.
#pragma once

#include "core/data/split.h"

// Reads a .npy file, or the array `input` (or the only array) of a .npz or .safetensors file, as a
// split whose one field, `input`, has the type and normalisation of that in `trained`. A sample
// without a batch axis counts as one; images may also be [H, W, C], or [H, W] if grey. With
// `any_size`, shapes need only the same rank, as for sequences. Failures are ERROR_DATA.
Split *input_file_open(Arena *arena, const char *path, const Signature *trained, bool any_size,
                       Error *error);
