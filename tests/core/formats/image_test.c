// Pillow is the oracle for pixels, in tests/peers/test_images.py. These need no Python, and also
// run under the sanitizers.
#include "core/formats/image/image.h"
#include "tests/support/data.h"

#include <stdio.h>
#include <stdlib.h>

#include <jpeglib.h>
#include <webp/encode.h>

enum { HEIGHT = 16, WIDTH = 32 };

// White in its top left quarter, and black elsewhere.
static Image corner(void) {
    Image image = {HEIGHT, WIDTH, 3, arena_alloc(test_arena, (size_t)HEIGHT * WIDTH * 3)};
    for (size_t y = 0; y < HEIGHT / 2; y++)
        memset(image.pixels + y * WIDTH * 3, 255, (size_t)WIDTH / 2 * 3);
    return image;
}

static Bytes keep(uint8_t *data, size_t size) {
    Bytes bytes = {arena_copy(test_arena, data, size), size};
    free(data);
    return bytes;
}

static Bytes jpeg_turned(uint8_t orientation) {
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&(struct jpeg_error_mgr){0})};
    uint8_t *data = NULL,
            exif[] = "Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0?\0\0\0\0\0\0";
    unsigned long size = 0;
    exif[24] = orientation;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &data, &size);
    jpeg.image_height = HEIGHT;
    jpeg.image_width = WIDTH;
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_start_compress(&jpeg, true);
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif, sizeof exif);
    for (uint8_t *row = corner().pixels; jpeg.next_scanline < HEIGHT; row += (size_t)WIDTH * 3)
        jpeg_write_scanlines(&jpeg, &row, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    return keep(data, size);
}

static Bytes jpeg(void) {
    return jpeg_turned(1);
}

static Bytes png(void) {
    ASSERT_OK(image_write_png("a.png", corner(), test_error));
    return test_read("a.png");
}

static Bytes webp(void) {
    uint8_t *data;
    size_t size = WebPEncodeLosslessRGB(corner().pixels, WIDTH, HEIGHT, 3 * WIDTH, &data);
    return keep(data, size);
}

static Bytes (*const encoders[])(void) = {jpeg, png, webp};

static Image decode(Bytes bytes, ImageRequest request) {
    Image image;
    ASSERT_OK(image_decode(test_arena, bytes, request, &image, test_error));
    return image;
}

// 0 to 3, in reading order.
static int white_corner(Image grey) {
    int last = grey.width * grey.height - 1;
    int corners[] = {0, grey.width - 1, last - grey.width + 1, last}, found = -1;
    for (int i = 0; i < 4; i++)
        if (grey.pixels[corners[i]] > 128) found = found < 0 ? i : 4;
    return found;
}

TEST_EACH(each_format_gives_its_pixels_back, encoders) {
    Image image = decode(encoders[_i](), (ImageRequest){3}), want = corner();
    ck_assert(image.height == HEIGHT && image.width == WIDTH);
    for (int i = 0; i < HEIGHT * WIDTH * 3; i++)
        ck_assert_int_le(abs(image.pixels[i] - want.pixels[i]), 2);
}

TEST_CASES(exif_turns_a_photo_upright, 8) {
    static const int corners[] = {0, 1, 3, 2, 0, 1, 3, 2};
    Image image = decode(jpeg_turned((uint8_t)(_i + 1)), (ImageRequest){1});
    ck_assert_int_eq(image.height, _i < 4 ? HEIGHT : WIDTH);
    ck_assert_int_eq(white_corner(image), corners[_i]);
}

TEST(a_jpeg_is_decoded_at_the_smallest_scale_that_suffices) {
    Image image = decode(jpeg(), (ImageRequest){1, 0.3});
    ck_assert(image.width >= 0.3 * WIDTH && image.width <= WIDTH / 2);
    ck_assert_int_eq(white_corner(image), 0);
}

TEST_EACH(a_file_that_is_cut_short_is_refused, encoders) {
    Bytes whole = encoders[_i]();
    for (size_t size = 0; size < whole.size - 24; size++) {
        Error error = {0};
        image_decode(test_arena, test_cut(whole, size), (ImageRequest){3}, &(Image){0}, &error);
        ck_assert_int_eq(error.kind, ERROR_DATA);
    }
}

TEST_EACH(no_flipped_bit_does_worse_than_an_error, encoders) {
    Bytes whole = encoders[_i]();
    for (size_t bit = 0; bit < 8 * whole.size; bit += 11) {
        Arena *arena = arena_new();
        Error error = {0};
        bool read = image_decode(arena, test_flip(whole, bit), (ImageRequest){3, 0.125},
                                 &(Image){0}, &error);
        ck_assert_int_eq(error.kind, read ? ERROR_NONE : ERROR_DATA);
        arena_free(arena);
    }
}

TEST(a_format_that_kiln_lacks_is_named) {
    ASSERT_FAILS(
        image_probe((Bytes){(const uint8_t *)"GIF89a..........", 16}, &(ImageInfo){0}, test_error),
        ERROR_DATA, "GIF");
}

TEST(an_indexed_png_keeps_its_numbers_and_shows_its_colours) {
    Image mask = {1, 3, 1, (uint8_t[]){2, 0, 1}};
    ASSERT_OK(image_write_indexed_png("m.png", mask, (int32_t[]){0x010203, 0x040506, 0x070809}, 3,
                                      test_error));
    ck_assert_mem_eq(decode(test_read("m.png"), (ImageRequest){IMAGE_AS_STORED}).pixels, "\2\0\1",
                     3);
    ck_assert_mem_eq(decode(test_read("m.png"), (ImageRequest){3}).pixels, "\7\10\11\1\2\3\4\5\6",
                     9);
}
