// Pictures: JPEG, PNG and WebP in, as a viewer shows them, and PNG out.
//
// The format is told from the content. A picture is turned as its EXIF data says, CMYK and palettes
// become RGB, 16 bits become 8, and what is transparent lies over white. Colour profiles are not
// applied. Failures to read are ERROR_DATA, and do not name the file.
#pragma once

#include "core/base/array.h"
#include "core/base/file.h"

enum { IMAGE_MAX_PIXELS = 1 << 28, IMAGE_MAGIC_BYTES = 16 };

typedef struct {
    int height, width, channels; // 1 or 3 channels
    uint8_t *pixels;             // [height, width, channels]
} Image;

typedef struct {
    const char *format; // "JPEG"
    const char *colors; // "RGB", "grey", "palette" or "CMYK"
    int height, width;  // once it is turned
    bool has_alpha;
    bool is_bilevel;       // grey of one bit
    int orientation;       // EXIF's, from 1, which is upright, to 8
    uint64_t palette_hash; // 0 if it has no palette
} ImageInfo;

typedef struct {
    int count;
    int32_t colors[256]; // 0xRRGGBB
} ImagePalette;

// The name of the format that the bytes begin as, even one that kiln cannot read; else NULL.
const char *image_format_of(Bytes start);
// Whether the name ends as a picture's, in any letter case.
bool image_has_extension(const char *name);

// Reads the header alone.
bool image_probe(Bytes bytes, ImageInfo *info, Error *error);
// Likewise. It is empty if the picture has none, or cannot be read.
ImagePalette image_palette(Bytes bytes);

// For masks: a PNG's palette index or grey level in one channel, or in two if it has 16 bits, with
// the high byte first; else RGB. Alpha is dropped.
enum { IMAGE_AS_STORED = 0 };

typedef struct {
    int channels;       // 1, 3 or IMAGE_AS_STORED
    double least_scale; // the result may be smaller, down to this share of each side; 0 is 1
} ImageRequest;

bool image_decode(Arena *arena, Bytes bytes, ImageRequest request, Image *image, Error *error);
// Whether some pixels are more transparent than others. False if it cannot be read.
bool image_alpha_varies(Bytes bytes);

// Failures are ERROR_RUN.
bool image_write_png(const char *path, Image image, Error *error);
// For one channel of indices into `colors`, which are 0xRRGGBB. There are 256 of those at most.
bool image_write_indexed_png(const char *path, Image image, const int32_t *colors, int count,
                             Error *error);
// Lays out pictures, [N, 1 or 3, H, W] of any type with values from 0 to 255, with gaps between.
Image image_grid(Arena *arena, Array pictures, int columns);
