// Palette masks are read by their indices, which is right only if those agree from file to file.
#pragma once

#include "core/data/photos.h"

// Fails if a colour has one index in one mask and another in a second. The photos of the `count`
// lists have been checked. No mask is read if all have the same palette.
bool mask_check_palettes(const PhotoList *lists, int count, Error *error);
