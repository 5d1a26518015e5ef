// Writes mistakes.json, and the thumbnails of the worst samples.
#include "core/callbacks/mistakes.h"

#include "core/net/remote.h"

enum { MISTAKES_FORMAT_VERSION = 1, THUMBNAIL_SIDE = 128, SMALLEST_PICTURE = 8 };

static bool looks_like_picture(const SampleField *field) {
    const int64_t *dims = field->shape.dims;
    return field->is_image || (field->shape.rank == 3 && (dims[0] == 1 || dims[0] == 3) &&
                               min_i64(dims[1], dims[2]) >= SMALLEST_PICTURE);
}

// Numbers of no known range are stretched from black to white.
static Array as_pixels(Arena *arena, Array values) {
    if (values.dtype == DTYPE_U8) return values;
    Array pixels = array_new(arena, DTYPE_F32, values.shape);
    int64_t count = shape_count(values.shape);
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = 0; i < count; i++) {
        low = fmin(low, array_get(values, i));
        high = fmax(high, array_get(values, i));
    }
    for (int64_t i = 0; high > low && i < count; i++)
        array_set(pixels, i, 255 * (array_get(values, i) - low) / (high - low));
    return pixels;
}

// Fills `thumbnail`, which is [1 or 3, height, width].
static bool draw_thumbnail(const Split *split, int64_t index, Array thumbnail, Error *error) {
    Arena *arena = arena_new();
    const SampleField *field = &split->signature->fields[0];
    Array input = array_new(arena, field->dtype, field->shape);
    if (split_read_field(split, index, 0, input.data, error)) {
        input.shape.dims[0] = thumbnail.shape.dims[0];
        input.shape = shape_prepend(1, input.shape);
        Image image = image_grid(arena, as_pixels(arena, input), 1);
        Framing framing = {
            1, {{FRAME_RESIZE, {(int)thumbnail.shape.dims[1], (int)thumbnail.shape.dims[2]}}}};
        Frame frame = frame_place(&framing, image.height, image.width, 0);
        frame_render(arena, &frame, image, false, thumbnail.data);
    }
    arena_free(arena);
    return !failed(error);
}

static bool save_thumbnails(const Mistakes *mistakes, const char *folder, json_t *json,
                            Error *error) {
    Arena *arena = mistakes->arena;
    const SampleField *field = &mistakes->split->signature->fields[0];
    int count = mistakes->worst.count;
    if (!count || !looks_like_picture(field)) return true;
    const int64_t *dims = field->shape.dims;
    int64_t side = max_i64(THUMBNAIL_SIDE, max_i64(dims[1], dims[2]));
    int64_t height = ceil_div(dims[1] * THUMBNAIL_SIDE, side);
    int64_t width = ceil_div(dims[2] * THUMBNAIL_SIDE, side);
    Array all = array_new(arena, DTYPE_U8, SHAPE(count, dims[0] == 3 ? 3 : 1, height, width));
    for (int i = 0; i < count; i++) {
        Array thumbnail = {DTYPE_U8, shape_tail(all.shape), array_rows(all, i, 1).data};
        if (!draw_thumbnail(mistakes->split, mistakes->worst.items[i].index, thumbnail, error))
            return false;
    }
    json_object_set_new(json, "thumbnail", json_pack("[i, i]", (int)height, (int)width));
    return image_write_png(path_join(arena, folder, MISTAKES_PICTURES),
                           image_grid(arena, all, count), error);
}

static void add_confusion(const Mistakes *mistakes, json_t *json) {
    json_t *names = json_array(), *cells = json_array();
    for (int i = 0; i < mistakes->class_count; i++)
        json_array_append_new(names, i < mistakes->class_names.count
                                         ? json_from_text(mistakes->class_names.items[i])
                                         : json_sprintf("%d", i));
    for (int i = 0; i < mistakes->confusion.entries.count; i++) {
        MapEntry cell = mistakes->confusion.entries.items[i];
        int32_t pair[2];
        memcpy(pair, cell.key.data, sizeof pair);
        json_array_append_new(cells,
                              json_pack("[i, i, I]", pair[0], pair[1], (json_int_t)cell.value));
    }
    json_object_update_new(json, json_pack("{s:o, s:o}", "classes", names, "confusion", cells));
}

static json_t *mistake_to_json(const Mistakes *mistakes, const Mistake *mistake) {
    const Split *split = mistakes->split;
    const char *place = split->locate(split, mistakes->arena, mistake->index, 0);
    json_t *json = json_pack("{s:o, s:o, s:o, s:o}", "sample",
                             json_from_text(remote_restore_urls(mistakes->arena, place)), "error",
                             json_from_number(mistake->error), "target",
                             json_from_numbers(mistake->target, mistake->shown), "pred",
                             json_from_numbers(mistake->pred, mistake->shown));
    if (!isnan(mistake->pred_probability))
        json_object_update_new(json, json_pack("{s:o, s:o}", "target_probability",
                                               json_from_number(mistake->target_probability),
                                               "pred_probability",
                                               json_from_number(mistake->pred_probability)));
    return json;
}

bool mistakes_save(const Mistakes *mistakes, const char *folder, Error *error) {
    Arena *arena = mistakes->arena;
    json_t *worst = json_array();
    for (int i = 0; i < mistakes->worst.count; i++)
        json_array_append_new(worst, mistake_to_json(mistakes, &mistakes->worst.items[i]));
    json_t *json = json_own(
        arena, json_pack("{s:i, s:I, s:s, s:I, s:I, s:o}", "format_version",
                         MISTAKES_FORMAT_VERSION, "step", (json_int_t)mistakes->step, "split",
                         mistakes->split_name, "split_size", (json_int_t)mistakes->split->count,
                         "samples", (json_int_t)mistakes->samples, "worst", worst));
    if (mistakes->class_count) add_confusion(mistakes, json);
    if (!save_thumbnails(mistakes, folder, json, error)) return false;
    const char *text = str_format(arena, "%s\n", json_line(arena, json));
    return file_write(path_join(arena, folder, MISTAKES_FILE), text, strlen(text), error);
}
