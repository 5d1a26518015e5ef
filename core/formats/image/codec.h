// What each format's reader provides; private to core/formats/image.
#pragma once

#include "core/formats/image/image.h"

// One reading of a file. Sizes are those before it is turned.
typedef struct {
    Arena *arena;
    Bytes bytes;
    bool header_only, as_stored;
    double least_scale;
    Error *error;

    ImageInfo info;
    ImagePalette palette;
    Bytes exif;  // from its TIFF header on; may be empty
    Image image; // with 2 or 4 channels if `info.has_alpha`
} Reading;

bool jpeg_read(Reading *reading);
bool png_read(Reading *reading);
bool webp_read(Reading *reading);

// Gives `image` its sizes and memory, unless the picture is past the limit.
bool reading_allocate(Reading *reading, int64_t height, int64_t width, int channels);
