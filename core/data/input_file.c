// Fits a user's arrays or photos to a trained model's input.
#include "core/data/input_file.h"

#include "core/base/log.h"
#include "core/data/array_split.h"
#include "core/formats/archive.h"
#include "core/formats/array_file.h"

// One grey image, [H, W], lacks two axes; [N, H, W] lacks only the channels.
static bool lacks_batch_axis(Shape shape, const SampleField *field) {
    if (!field->is_image || field->shape.dims[0] != 1) return shape.rank == field->shape.rank;
    return shape.rank == 2 || (shape.rank == 3 && shape.dims[2] == 1 && field->shape.dims[2] != 1);
}

static Signature *input_alone(Arena *arena, const Signature *trained) {
    return arena_copy(arena, &(Signature){1, {*signature_find(trained, "input")}},
                      sizeof(Signature));
}

static const Pipeline *pipeline_for(Arena *arena, const SampleField *input) {
    Pipeline *pipeline = NEW(arena, Pipeline);
    int height = pipeline->size[0] = (int)input->shape.dims[1],
        width = pipeline->size[1] = (int)input->shape.dims[2];
    pipeline->evaluation =
        input->framing
            ? *input->framing
            : (Framing){2, {{FRAME_COVER, {height, width}}, {FRAME_CENTER_CROP, {height, width}}}};
    return pipeline;
}

Split *input_file_open(Arena *arena, const char *path, const Signature *trained, bool any_size,
                       Error *error) {
    Signature *signature = input_alone(arena, trained);
    SampleField *field = &signature->fields[0];
    ArrayList arrays;
    Column column;
    if (!array_file_read_some(arena, path, (StringList){&field->name, 1}, &arrays, error) ||
        !column_find(arena, path, arrays, field->name, &column, error))
        return NULL;
    if (lacks_batch_axis(column.array.shape, field))
        column.array.shape = shape_prepend(1, column.array.shape);
    if (!column_check(&column, error) ||
        !column_fit(&column, field, any_size || field->framing, "the model takes", error))
        return NULL;
    Split *stored = array_split_new(arena, signature, &column, error);
    if (!stored || !field->framing) return stored;
    const Signature *framed = input_alone(arena, trained);
    if (field->shape.dims[0] == framed->fields[0].shape.dims[0])
        return pipeline_frame_split(arena, pipeline_for(arena, framed->fields), stored, framed);
    fail(error, ERROR_DATA, "%s: each picture is %s, but the model takes %lld channels",
         column.place, shape_text(field->shape).text, (long long)framed->fields[0].shape.dims[0]);
    return NULL;
}

bool input_photos_find(Arena *arena, const char *path, PhotoList *photos, Error *error) {
    if (!path_is_folder(path) && !archive_has_extension(path)) {
        if (!array_file_has_extension(path) && photo_is_picture((Photo){NULL, path}))
            PUSH(arena, photos, (Photo){NULL, path});
        return true;
    }
    FileTree *tree = file_tree_open(arena, path, error);
    return tree && photos_in(arena, tree, "", photos, NULL, error);
}

Split *input_photos_open(Arena *arena, PhotoList photos, const Signature *trained, Error *error) {
    const Signature *signature = input_alone(arena, trained);
    const SampleField *input = &signature->fields[0];
    if (!input->is_image || (input->shape.dims[0] != 1 && input->shape.dims[0] != 3)) {
        fail(error, ERROR_DATA, "%s is a picture, but the model takes %s",
             photo_locate(arena, photos.items[0]), sample_field_text(input).text);
        return NULL;
    }
    if (!input->framing)
        log_info("pictures are resized and cropped to the %lld x %lld pixels that the model was "
                 "trained on",
                 (long long)input->shape.dims[2], (long long)input->shape.dims[1]);
    return photo_split_new(arena, signature, photos, (PhotoReading){pipeline_for(arena, input)});
}
