// PNG, through libpng.
#include "core/base/byte_map.h"
#include "core/formats/image/codec.h"

#include <png.h>

static void on_error(png_structp png, const char *message) {
    const Reading *reading = png_get_error_ptr(png);
    fail(reading->error, ERROR_DATA, "the PNG is damaged: %s", message);
    png_longjmp(png, 1);
}

// Warnings are about colour profiles and other chunks that hold no pixels.
static void on_warning(png_structp png, const char *message) {
}

static void serve(png_structp png, uint8_t *to, size_t size) {
    Bytes *rest = png_get_io_ptr(png);
    if (size > rest->size) png_error(png, "it is cut short");
    memcpy(to, rest->data, size);
    *rest = (Bytes){rest->data + size, rest->size - size};
}

static void read_palette(png_structp png, png_infop header, Reading *reading) {
    ImagePalette *palette = &reading->palette;
    png_color *colors;
    if (!png_get_PLTE(png, header, &colors, &palette->count)) return;
    for (int i = 0; i < palette->count; i++)
        palette->colors[i] = colors[i].red << 16 | colors[i].green << 8 | colors[i].blue;
    reading->info.palette_hash = bytes_hash((Bytes){(const uint8_t *)palette, sizeof *palette}) | 1;
}

static void describe(png_structp png, png_infop header, Reading *reading) {
    int type = png_get_color_type(png, header);
    reading->info.height = (int)png_get_image_height(png, header);
    reading->info.width = (int)png_get_image_width(png, header);
    reading->info.colors = type & PNG_COLOR_MASK_PALETTE ? "palette"
                           : type & PNG_COLOR_MASK_COLOR ? "RGB"
                                                         : "grey";
    reading->info.has_alpha =
        type & PNG_COLOR_MASK_ALPHA || png_get_valid(png, header, PNG_INFO_tRNS);
    reading->info.is_bilevel = type == PNG_COLOR_TYPE_GRAY && png_get_bit_depth(png, header) == 1;
    if (type == PNG_COLOR_TYPE_PALETTE) read_palette(png, header, reading);
    png_uint_32 size;
    uint8_t *exif;
    if (png_get_eXIf_1(png, header, &size, &exif))
        reading->exif = (Bytes){arena_copy(reading->arena, exif, size), size};
}

static void decode(png_structp png, png_infop header, Reading *reading) {
    png_set_read_fn(png, arena_copy(reading->arena, &reading->bytes, sizeof(Bytes)), serve);
    png_read_info(png, header);
    describe(png, header, reading);
    if (reading->header_only) return;
    if (reading->as_stored) {
        png_set_packing(png);
        png_set_strip_alpha(png);
        reading->info.has_alpha = false;
    } else {
        png_set_expand(png);
    }
    if (!reading->as_stored || str_equal(reading->info.colors, "RGB")) png_set_scale_16(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, header);
    if (!reading_allocate(reading, reading->info.height, reading->info.width,
                          png_get_channels(png, header) * png_get_bit_depth(png, header) / 8))
        return;
    Image image = reading->image;
    for (int pass = 0; pass < passes; pass++)
        for (int64_t y = 0; y < image.height; y++)
            png_read_row(png, image.pixels + y * image.width * image.channels, NULL);
}

bool png_read(Reading *reading) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, reading, on_error, on_warning);
    png_infop header = png_create_info_struct(png);
    if (!header)
        fail(reading->error, ERROR_RUN, "out of memory");
    else if (!setjmp(png_jmpbuf(png)))
        decode(png, header, reading);
    png_destroy_read_struct(&png, &header, NULL);
    return !failed(reading->error);
}

static bool write_png(const char *path, Image image, png_uint_32 format, const uint8_t *palette,
                      int count, Error *error) {
    png_image png = {.version = PNG_IMAGE_VERSION,
                     .width = (png_uint_32)image.width,
                     .height = (png_uint_32)image.height,
                     .format = format,
                     .colormap_entries = (png_uint_32)count};
    Arena *arena = arena_new();
    png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
    void *bytes = arena_alloc(arena, size);
    bool written = png_image_write_to_memory(&png, bytes, &size, false, image.pixels, 0, palette)
                       ? file_write(path, bytes, size, error)
                       : fail(error, ERROR_RUN, "cannot write %s: %s", path, png.message);
    arena_free(arena);
    return written;
}

bool image_write_png(const char *path, Image image, Error *error) {
    return write_png(path, image, image.channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB, NULL, 0,
                     error);
}

bool image_write_indexed_png(const char *path, Image image, const int32_t *colors, int count,
                             Error *error) {
    uint8_t palette[3 * PNG_MAX_PALETTE_LENGTH];
    for (int i = 0; i < 3 * count; i++)
        palette[i] = (uint8_t)(colors[i / 3] >> (16 - 8 * (i % 3)));
    return write_png(path, image, PNG_FORMAT_RGB_COLORMAP, palette, count, error);
}
