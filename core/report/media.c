// Reads a run folder's own files, and makes samples small enough for a page.
#include "core/report/media.h"

#include "core/base/utf8.h"
#include "core/formats/base64.h"
#include "core/formats/image/frame.h"
#include "core/report/report.h"
#include "core/train/journal/entry.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <webp/encode.h>

enum {
    LARGEST_FILE = 64 << 20,
    LARGEST_EXACT_PICTURE = 96 << 10,
    LARGEST_DECODED = 1 << 26, // pixels, as is the next
    LARGEST_SHOWN = 1 << 20,
    WEBP_QUALITY = 80,
    LONGEST_TEXT = 16 << 10,
    MOST_POINTS = 2000,
};

const char *report_own_file(Arena *arena, const char *folder, const char *name) {
    char root[PATH_MAX], path[PATH_MAX];
    bool is_own = realpath(folder, root) && realpath(path_join(arena, folder, name), path) &&
                  str_starts_with(path, path_join(arena, root, "")) && path_is_file(path);
    return is_own ? str_copy(arena, path) : NULL;
}

Bytes media_bytes(Arena *arena, const char *folder, const char *name) {
    const char *path = report_own_file(arena, folder, name);
    struct stat status;
    Bytes bytes;
    bool is_read = path && stat(path, &status) == 0 && status.st_size <= LARGEST_FILE &&
                   file_read(arena, path, &bytes, &(Error){0});
    return is_read ? bytes : (Bytes){0};
}

json_t *media_object(Arena *arena, const char *folder, const char *name) {
    Bytes bytes = media_bytes(arena, folder, name);
    json_t *json = bytes.data ? json_parse(arena, bytes, name, &(Error){0}) : NULL;
    return json_is_object(json) ? json : NULL;
}

// Empty if it cannot be done.
static Bytes shrink(Arena *arena, Bytes file) {
    Image image;
    if (!image_decode(arena, file, (ImageRequest){3}, &image, &(Error){0})) return (Bytes){0};
    double scale = fmin(1, sqrt((double)LARGEST_SHOWN / image.height / image.width));
    int height = (int)ceil(scale * image.height), width = (int)ceil(scale * image.width);
    Framing framing = {1, {{FRAME_RESIZE, {height, width}}}};
    Frame frame = frame_place(&framing, image.height, image.width, 0);
    uint8_t *pixels = arena_alloc(arena, 3 * (size_t)height * (size_t)width), *webp = NULL;
    frame_render(arena, &frame, image, true, pixels);
    size_t size = WebPEncodeRGB(pixels, width, height, 3 * width, WEBP_QUALITY, &webp);
    arena_defer(arena, WebPFree, webp);
    return (Bytes){webp, size};
}

static json_t *finish(Text *text, bool is_sound) {
    json_t *string = is_sound ? json_string(text_string(text)) : NULL;
    arena_free(text->arena);
    return string;
}

json_t *media_picture(const char *folder, const char *name) {
    Text url = {.arena = arena_new()};
    Bytes bytes = media_bytes(url.arena, folder, name);
    ImageInfo info;
    if (!bytes.data || !image_probe(bytes, &info, &(Error){0}) ||
        (int64_t)info.height * info.width > LARGEST_DECODED)
        return finish(&url, false);
    bool is_exact = bytes.size <= LARGEST_EXACT_PICTURE && str_equal(info.format, "PNG");
    if (!is_exact) bytes = shrink(url.arena, bytes);
    text_printf(&url, "data:image/%s;base64,", is_exact ? "png" : "webp");
    if (bytes.size) text_append_base64(&url, bytes);
    return finish(&url, bytes.size);
}

json_t *media_text(const char *folder, const char *name) {
    Text text = {.arena = arena_new()};
    Bytes bytes = media_bytes(text.arena, folder, name);
    bool is_cut = bytes.size > LONGEST_TEXT;
    if (is_cut)
        bytes.size = LONGEST_TEXT - utf8_unfinished_length((Bytes){bytes.data, LONGEST_TEXT});
    if (bytes.data) text_append_mended(&text, bytes);
    if (is_cut) text_append(&text, "…");
    return finish(&text, bytes.data);
}

json_t *media_points(const char *folder, const char *name) {
    Text text = {.arena = arena_new()};
    Bytes bytes = media_bytes(text.arena, folder, name);
    const json_t *points = bytes.data ? json_parse(text.arena, bytes, name, &(Error){0}) : NULL;
    int64_t count = (int64_t)json_array_size(points), shown = min_i64(count, MOST_POINTS);
    for (int64_t i = 0; i < shown * POINT_SIZE; i++) {
        const json_t *point = json_array_get(points, (size_t)(i / POINT_SIZE * count / shown));
        text_printf(&text, "%s%.4g", i ? "," : "",
                    json_number_value(json_array_get(point, (size_t)(i % POINT_SIZE))));
    }
    return finish(&text, count);
}
