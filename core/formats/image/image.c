// Picks a picture's reader, and makes what it reads upright, opaque, and grey or RGB.
#include "core/formats/binary.h"
#include "core/formats/image/codec.h"

#include <libexif/exif-data.h>
#include <strings.h>

typedef struct {
    const char *name, *magic;
    size_t offset, length;
    bool (*read)(Reading *reading);
} Format;

static const Format formats[] = {
    {"JPEG", "\xff\xd8\xff", 0, 3, jpeg_read},
    {"PNG", "\x89PNG\r\n\x1a\n", 0, 8, png_read},
    {"WebP", "WEBPVP8", 8, 7, webp_read},
    {"GIF", "GIF8", 0, 4},
    {"TIFF", "II*\0", 0, 4},
    {"TIFF", "MM\0*", 0, 4},
    {"HEIC", "ftyphei", 4, 7},
    {"HEIC", "ftypmif1", 4, 8},
    {"AVIF", "ftypavif", 4, 8},
    {"JPEG XL", "\xff\x0a", 0, 2},
};

static const Format *format_of(Bytes bytes) {
    static const Format bmp = {"BMP"};
    for (const Format *format = formats; format < formats + COUNT_OF(formats); format++)
        if (bytes.size >= format->offset + format->length &&
            memcmp(bytes.data + format->offset, format->magic, format->length) == 0)
            return format;
    // Text can begin with BM too, but has no zeros after it.
    return bytes.size >= 10 && bytes_start_with(bytes, "BM", 2) && !bytes.data[9] ? &bmp : NULL;
}

const char *image_format_of(Bytes start) {
    const Format *format = format_of(start);
    return format ? format->name : NULL;
}

bool image_has_extension(const char *name) {
    static const char *const extensions[] = {".jpg",  ".jpeg", ".jpe", ".jfif", ".png",
                                             ".webp", ".gif",  ".bmp", ".tif",  ".tiff",
                                             ".heic", ".avif", ".jxl", ".ppm",  ".pgm"};
    const char *dot = strrchr(name, '.');
    for (int i = 0; dot && i < COUNT_OF(extensions); i++)
        if (strcasecmp(dot, extensions[i]) == 0) return true;
    return false;
}

static bool check_size(int64_t height, int64_t width, Error *error) {
    return height * width <= IMAGE_MAX_PIXELS ||
           fail(error, ERROR_DATA, "its %lld x %lld pixels are more than the limit of %d",
                (long long)width, (long long)height, IMAGE_MAX_PIXELS);
}

bool reading_allocate(Reading *reading, int64_t height, int64_t width, int channels) {
    if (!check_size(reading->info.height, reading->info.width, reading->error)) return false;
    uint8_t *pixels =
        content_alloc(reading->arena, (uint64_t)(height * width * channels), reading->error);
    reading->image = (Image){(int)height, (int)width, channels, pixels};
    return pixels;
}

// Like viewers, this takes EXIF data that it cannot read as upright.
static int orientation_in(Arena *arena, Bytes tiff) {
    enum { LONGEST = 0xfff0 }; // that libexif reads
    if (!tiff.size) return 1;
    size_t size = (size_t)min_i64((int64_t)tiff.size, LONGEST);
    uint8_t *marked = arena_alloc(arena, size + 6);
    memcpy(marked, "Exif\0", 6);
    memcpy(marked + 6, tiff.data, size);
    ExifData *data = exif_data_new_from_data(marked, (unsigned)size + 6);
    const ExifEntry *entry =
        data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : NULL;
    int orientation = entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2
                          ? exif_get_short(entry->data, exif_data_get_byte_order(data))
                          : 1;
    exif_data_unref(data);
    return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

static bool read_picture(Reading *reading) {
    const Format *format = format_of(reading->bytes);
    if (!format)
        return fail(reading->error, ERROR_DATA,
                    reading->bytes.size ? "it is no JPEG, PNG or WebP picture" : "it is empty");
    if (!format->read) {
        fail(reading->error, ERROR_DATA, "kiln cannot read the format %s", format->name);
        return error_hint(reading->error, "convert it to JPEG, PNG or WebP");
    }
    reading->info.format = format->name;
    if (!format->read(reading)) return false;
    reading->info.orientation = orientation_in(reading->arena, reading->exif);
    return check_size(reading->info.height, reading->info.width, reading->error);
}

static bool swaps_axes(int orientation) {
    return orientation > 4;
}

bool image_probe(Bytes bytes, ImageInfo *info, Error *error) {
    Reading reading = {arena_new(), bytes, .header_only = true, .error = error};
    bool read = read_picture(&reading);
    arena_free(reading.arena);
    *info = reading.info;
    if (swaps_axes(info->orientation)) {
        info->height = reading.info.width;
        info->width = reading.info.height;
    }
    return read;
}

ImagePalette image_palette(Bytes bytes) {
    Reading reading = {arena_new(), bytes, .header_only = true, .error = &(Error){0}};
    read_picture(&reading);
    arena_free(reading.arena);
    return reading.palette;
}

static void convert_pixel(uint8_t *to, int channels, const uint8_t *from, int stored) {
    if (channels == stored) {
        memcpy(to, from, (size_t)stored);
        return;
    }
    int color[3];
    for (int c = 0; c < 3; c++) {
        color[c] = from[stored < 3 ? 0 : c];
        if (stored % 2 == 0) color[c] = 255 - ((255 - color[c]) * from[stored - 1] + 127) / 255;
    }
    // ITU-R 601, as Pillow rounds it.
    if (channels == 1)
        color[0] = (color[0] * 19595 + color[1] * 38470 + color[2] * 7471 + 0x8000) >> 16;
    for (int c = 0; c < (channels == 1 ? 1 : 3); c++)
        to[c] = (uint8_t)color[c];
}

static void turn_and_convert(Image to, Image from, int orientation) {
    bool right_first = orientation == 2 || orientation == 3 || orientation >= 7;
    bool bottom_first =
        orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    int64_t row = (int64_t)from.width * from.channels;
    int64_t across = right_first ? -from.channels : from.channels, down = bottom_first ? -row : row;
    int64_t corner =
        (right_first ? row - from.channels : 0) + (bottom_first ? (from.height - 1) * row : 0);
    uint8_t *pixel = to.pixels;
    for (int y = 0; y < to.height; y++)
        for (int x = 0; x < to.width; x++, pixel += to.channels)
            convert_pixel(
                pixel, to.channels,
                from.pixels + corner +
                    (swaps_axes(orientation) ? y * across + x * down : y * down + x * across),
                from.channels);
}

bool image_decode(Arena *arena, Bytes bytes, ImageRequest request, Image *image, Error *error) {
    Reading reading = {arena, bytes, .least_scale = request.least_scale ? request.least_scale : 1,
                       .as_stored = request.channels == IMAGE_AS_STORED, .error = error};
    if (!read_picture(&reading)) return false;
    Image stored = *image = reading.image;
    if (reading.as_stored) request.channels = (int)min_i64(stored.channels, 3);
    int orientation = reading.info.orientation;
    if (orientation == 1 && stored.channels == request.channels) return true;
    bool swaps = swaps_axes(orientation);
    if (!reading_allocate(&reading, swaps ? stored.width : stored.height,
                          swaps ? stored.height : stored.width, request.channels))
        return false;
    turn_and_convert(*image = reading.image, stored, orientation);
    return true;
}

bool image_alpha_varies(Bytes bytes) {
    ImageInfo info;
    Error error = {0};
    if (!image_probe(bytes, &info, &error) || !info.has_alpha) return false;
    Reading reading = {arena_new(), bytes, .least_scale = 1, .error = &error};
    bool varies = false;
    if (read_picture(&reading)) {
        Image image = reading.image;
        const uint8_t *alpha = image.pixels + image.channels - 1;
        for (int64_t i = 0; !varies && i < (int64_t)image.height * image.width; i++)
            varies = alpha[i * image.channels] != alpha[0];
    }
    arena_free(reading.arena);
    return varies;
}
