// Puts a batch of pictures on one sheet.
#include "core/formats/image/image.h"

#include <math.h>

enum { GAP = 2, GAP_SHADE = 255 };

Image image_grid(Arena *arena, Array pictures, int columns) {
    int count = (int)pictures.shape.dims[0], channels = (int)pictures.shape.dims[1];
    int height = (int)pictures.shape.dims[2], width = (int)pictures.shape.dims[3];
    columns = (int)min_i64(columns, count);
    Image sheet = {(int)ceil_div(count, columns) * (height + GAP) - GAP,
                   columns * (width + GAP) - GAP, channels};
    size_t size = (size_t)sheet.height * (size_t)sheet.width * (size_t)channels;
    sheet.pixels = memset(arena_alloc(arena, size), GAP_SHADE, size);
    for (int64_t i = 0, total = shape_count(pictures.shape); i < total; i++) {
        int64_t plane = i / width / height, n = plane / channels;
        int64_t y = n / columns * (height + GAP) + i / width % height,
                x = n % columns * (width + GAP) + i % width;
        sheet.pixels[(y * sheet.width + x) * channels + plane % channels] =
            (uint8_t)lround(fmin(255, fmax(0, array_get(pictures, i))));
    }
    return sheet;
}
