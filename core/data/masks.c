// Turns a mask's pixels into classes, and classes into colours.
#include "core/data/masks.h"

#include "core/formats/binary.h"

#include <stdlib.h>

static int index_in(IntList list, int64_t value) {
    for (int i = 0; i < list.count; i++)
        if (list.items[i] == value) return i;
    return -1;
}

static bool label_of(const MaskCoding *coding, int32_t value, int channels, int32_t *label) {
    bool is_number = !coding->colors.count;
    if (is_number && channels == 3 && value != (value & 0xff) * 0x010101) return false;
    if (is_number && channels == 3) value &= 0xff;
    *label = MASK_VOID;
    if (index_in(coding->ignored, value) >= 0) return true;
    if (!is_number) return (*label = index_in(coding->colors, value)) >= 0;
    if (coding->classes.count && value >= coding->classes.count) return false;
    *label = coding->classes.count ? (int32_t)coding->classes.items[value] : value;
    return true;
}

static bool refuse_pixel(const MaskCoding *coding, Image image, int64_t at, int32_t value,
                         Error *error) {
    long long x = at % image.width, y = at / image.width;
    if (image.channels < 3)
        return fail(error, ERROR_DATA, "the pixel at x=%lld, y=%lld is %d, which is no class", x, y,
                    value);
    fail(error, ERROR_DATA, "the pixel at x=%lld, y=%lld has the colour #%06x, which is no class's",
         x, y, (unsigned)value);
    return error_hint(error, coding->colors.count
                                 ? "add it to the dataset's colors or ignore_colors"
                                 : "list each class's colour in the dataset's colors");
}

// Each pixel is the same as the next.
static bool is_plain(Image image) {
    size_t size = (size_t)image.height * (size_t)image.width * (size_t)image.channels;
    return memcmp(image.pixels, image.pixels + image.channels, size - (size_t)image.channels) == 0;
}

bool mask_decode(Arena *arena, Bytes bytes, const MaskCoding *coding, Image *mask, Error *error) {
    const char *format = image_format_of(bytes);
    if (format && str_equal(format, "JPEG")) {
        fail(error, ERROR_DATA, "it is a JPEG, which blurs a mask's classes");
        return error_hint(error, "save masks as PNG");
    }
    Image image;
    ImageRequest request = {coding->colors.count ? 3 : IMAGE_AS_STORED};
    if (!image_decode(arena, bytes, request, &image, error)) return false;
    int64_t count = (int64_t)image.height * image.width;
    int32_t *labels = content_alloc(arena, (uint64_t)count * sizeof *labels, error);
    int32_t previous = -1, label = 0;
    for (int64_t i = 0; labels && i < count; i++) {
        int32_t value = (int32_t)load_big_endian(image.pixels + i * image.channels, image.channels);
        if (value != previous && !label_of(coding, previous = value, image.channels, &label))
            return refuse_pixel(coding, image, i, value, error);
        labels[i] = label;
    }
    if (labels && is_plain(image) && image_alpha_varies(bytes)) {
        fail(error, ERROR_DATA, "its shapes are drawn by transparency alone, which is not read");
        return error_hint(error, "save its alpha channel as the mask, in black and white");
    }
    *mask = (Image){image.height, image.width, sizeof *labels, (uint8_t *)labels};
    return labels;
}

bool mask_check_colors(const Instance *instance, const char *field, StringList texts,
                       Error *error) {
    for (int i = 0; i < texts.count; i++) {
        const char *digits = texts.items[i] + (*texts.items[i] == '#');
        if (strlen(digits) == 6 && strspn(digits, "0123456789abcdefABCDEF") == 6) continue;
        instance_fail(instance, field, error, "\"%s\" is not a colour", texts.items[i]);
        return error_hint(error, "write each as '#rrggbb', with the quotes");
    }
    return true;
}

IntList mask_parse_colors(Arena *arena, StringList texts) {
    IntList colors = {0};
    for (int i = 0; i < texts.count; i++)
        PUSH(arena, &colors, strtol(texts.items[i] + (*texts.items[i] == '#'), NULL, 16));
    return colors;
}

// The palette deals a label's bits out to the channels, from their highest bits down.
int32_t mask_color(IntList colors, int64_t label) {
    if (label >= 0 && label < colors.count) return (int32_t)colors.items[label];
    int32_t color = 0;
    for (int bit = 0; bit < 24 && label > 0; bit++)
        color |= (int32_t)(label >> bit & 1) << (23 - 8 * (bit % 3) - bit / 3);
    return color;
}

void mask_paint(IntList colors, const int32_t *labels, int64_t count, uint8_t *to) {
    for (int64_t i = 0; i < count; i++) {
        int32_t color = mask_color(colors, labels[i]);
        for (int c = 0; c < 3; c++)
            to[c * count + i] = (uint8_t)(color >> (16 - 8 * c));
    }
}

Tensor mask_picture(IntList colors, int64_t classes, Tensor labels) {
    Array palette = array_new(labels->graph->arena, DTYPE_U8, SHAPE(classes, 3));
    for (int32_t label = 0; label < classes; label++)
        mask_paint(colors, &label, 1, array_rows(palette, label, 1).data);
    return k_permute(k_gather(k_array(labels->graph, palette), labels), AXES(0, 3, 1, 2));
}
