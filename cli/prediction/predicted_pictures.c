// Names every file first, so that a clash is found before any is written.
#include "cli/prediction/predicted_pictures.h"

#include "cli/output.h"
#include "cli/processes/signals.h"
#include "core/base/log.h"
#include "core/data/input_file.h"
#include "core/train/views/pictures.h"

#include <strings.h>

enum { VOID_INDEX = 255 };

typedef struct {
    const Task *task;
    const Predictions *source;
    const char **paths; // of the source's samples
    int64_t cropped;    // masks that do not cover their photo
} Writer;

static bool names_one_file(const char *output) {
    const char *dot = strrchr(path_name(output), '.');
    return dot && strcasecmp(dot, ".png") == 0 && !path_is_folder(output);
}

bool output_is_for_pictures(const char *output) {
    return output &&
           (!strchr(path_name(output), '.') || path_is_folder(output) || names_one_file(output));
}

static const char *path_for(Arena *arena, const Predictions *source, int64_t row,
                            const char *output) {
    if (names_one_file(output)) return output;
    const Photo *photo = source->photos.count ? &source->photos.items[row] : NULL;
    char *stem = str_copy(arena, !photo        ? path_name(source->path)
                                 : photo->tree ? photo->name
                                               : path_name(photo->name));
    if (!photo || image_has_extension(stem)) *strrchr(stem, '.') = '\0';
    return path_join(arena, output,
                     photo ? str_format(arena, "%s.png", stem)
                           : str_format(arena, "%s-%05lld.png", stem, (long long)row));
}

static bool check_path(const Invocation *call, const StringList *inputs, const char *path,
                       json_t *taken, Error *error) {
    if (json_object_get(taken, path)) {
        fail(error, ERROR_CONFIG, "two predictions would be written to %s", path);
        return error_hint(
            error, "give -o a folder, and inputs whose names differ before their extensions");
    }
    json_object_set_new_nocheck(taken, path, json_true());
    return output_check(call, inputs, path, error);
}

// A photo's mask has the photo's size, so that one lies on the other.
static bool write_mask(Arena *arena, Writer *writer, Array labels, int64_t row, Error *error) {
    const SampleField *input = &writer->task->inputs.fields[0];
    Image mask = {(int)labels.shape.dims[1], (int)labels.shape.dims[2], sizeof(int32_t),
                  labels.data};
    Frame frame = frame_place(&(Framing){0}, mask.height, mask.width, 0);
    if (writer->source->photos.count) {
        Bytes bytes;
        ImageInfo info;
        if (!photo_bytes(arena, writer->source->photos.items[row], &bytes, error) ||
            !image_probe(bytes, &info, error))
            return false;
        frame = frame_place(input_framing(arena, input), info.height, info.width, 0);
        frame = frame_invert(&frame);
    }
    int64_t count = (int64_t)frame.axes[0].size * frame.axes[1].size;
    int32_t *placed = NEW_ARRAY(arena, int32_t, count), colors[VOID_INDEX + 1];
    frame_render_labels(arena, &frame, mask, VOID_INDEX, placed);
    writer->cropped += placed[0] == VOID_INDEX || placed[count - 1] == VOID_INDEX;
    mask = (Image){frame.axes[0].size, frame.axes[1].size, 1, arena_alloc(arena, (size_t)count)};
    dtype_convert(mask.pixels, DTYPE_U8, placed, DTYPE_I32, count);
    for (int i = 0; i <= VOID_INDEX; i++)
        colors[i] = mask_color(task_shown_field(writer->task)->class_colors, i);
    return image_write_indexed_png(writer->paths[row], mask, colors, COUNT_OF(colors), error);
}

static bool write_batch(void *context, ArrayList results, int64_t first, Error *error) {
    Writer *writer = context;
    Array batch = results.items[0].array;
    for (int64_t i = 0; i < batch.shape.dims[0] && !failed(error); i++) {
        Arena *arena = arena_new();
        const char *path = writer->paths[first + i];
        signals_hold();
        if (folder_make(path_parent(arena, path), error) && batch.dtype == DTYPE_I32)
            write_mask(arena, writer, array_rows(batch, i, 1), first + i, error);
        else if (!failed(error))
            image_write_png(path, image_grid(arena, array_rows(batch, i, 1), 1), error);
        signals_release();
        arena_free(arena);
    }
    return !failed(error);
}

static bool check_pictorial(const Task *task, const char *output, Error *error) {
    const SampleField *shown = task_shown_field(task);
    if (field_is_pictorial(shown) &&
        (shown->is_image ? shown->shape.dims[0] == 1 || shown->shape.dims[0] == 3
                         : shown->num_classes <= VOID_INDEX))
        return true;
    fail(error, ERROR_CONFIG,
         "%s is for pictures or masks, and this model's predictions fit no PNG file", output);
    return error_hint(error,
                      "give -o a name that ends in .csv, .tsv, .xlsx, .json, .jsonl, .npy, .npz or "
                      ".safetensors, or - for the standard output");
}

bool predict_pictures(const Invocation *call, const Trained *trained, PredictionsList sources,
                      const Split *const *splits, const char *output, Error *error) {
    static const char *wanted[] = {"pred"};
    Arena *arena = call->arena;
    if (!check_pictorial(trained->task, output, error)) return false;
    json_t *taken = json_own(arena, json_object());
    const StringList *inputs = run_inputs(trained);
    StringList paths = {0};
    for (int i = 0; i < sources.count; i++) {
        for (int64_t row = 0; row < splits[i]->count; row++) {
            PUSH(arena, &paths, path_for(arena, &sources.items[i], row, output));
            if (!check_path(call, inputs, paths.items[paths.count - 1], taken, error)) return false;
        }
    }
    Writer writer = {trained->task, .paths = paths.items};
    for (int i = 0; i < sources.count; writer.paths += splits[i++]->count) {
        writer.source = &sources.items[i];
        if (!trained_predict_each(trained, splits[i], (StringList){wanted, 1}, write_batch, &writer,
                                  error))
            return false;
    }
    log_info("wrote %d picture%s to %s", paths.count, paths.count == 1 ? "" : "s", output);
    if (writer.cropped)
        log_warning(
            "the model sees a central crop, so the edges of %lld mask%s hold %d, for no class",
            (long long)writer.cropped, writer.cropped == 1 ? "" : "s", VOID_INDEX);
    return true;
}
