// Fits a user's arrays, tables or photos to a trained model's input.
#include "core/data/input_file.h"

#include "core/base/log.h"
#include "core/data/array_split.h"
#include "core/data/table/rows.h"
#include "core/formats/archive.h"
#include "core/formats/array_file.h"

// One grey image, [H, W], lacks two axes; [N, H, W] lacks only the channels.
static bool lacks_batch_axis(Shape shape, const SampleField *field) {
    if (!field->is_image || field->shape.dims[0] != 1) return shape.rank == field->shape.rank;
    return shape.rank == 2 || (shape.rank == 3 && shape.dims[2] == 1 && field->shape.dims[2] != 1);
}

const Framing *input_framing(Arena *arena, const SampleField *input) {
    int height = (int)input->shape.dims[1], width = (int)input->shape.dims[2];
    Framing usual = {2, {{FRAME_COVER, {height, width}}, {FRAME_CENTER_CROP, {height, width}}}};
    return input->framing ? input->framing : arena_copy(arena, &usual, sizeof usual);
}

static const Pipeline *pipeline_for(Arena *arena, const SampleField *input) {
    Pipeline pipeline = {{(int)input->shape.dims[1], (int)input->shape.dims[2]},
                         .evaluation = *input_framing(arena, input)};
    return arena_copy(arena, &pipeline, sizeof pipeline);
}

static bool read_columns(Arena *arena, const char *path, Signature *signature, bool any_size,
                         Column *columns, Error *error) {
    StringList names = {0};
    for (int i = 0; i < signature->count; i++)
        PUSH(arena, &names, signature->fields[i].name);
    ArrayList arrays;
    if (!array_file_read_some(arena, path, names, &arrays, error)) return false;
    if (arrays.count < names.count && names.count > 1) {
        fail(error, ERROR_DATA, "%s lacks some of the arrays that the model takes: %s", path,
             str_join(arena, names, ", "));
        return error_hint(error,
                          "store them in a .npz or .safetensors file; `kiln generate` needs none");
    }
    for (int i = 0; i < signature->count; i++) {
        SampleField *field = &signature->fields[i];
        if (!column_find(arena, path, arrays, field->name, &columns[i], error)) return false;
        Shape *shape = &columns[i].array.shape;
        if (lacks_batch_axis(*shape, field)) *shape = shape_prepend(1, *shape);
        if (!column_check(&columns[i], error) ||
            !column_fit(&columns[i], field, any_size || field->framing, "the model takes", error))
            return false;
    }
    return true;
}

Split *input_file_open(Arena *arena, const char *path, const Signature *trained, bool any_size,
                       Error *error) {
    Signature *signature = arena_copy(arena, trained, sizeof *trained);
    const SampleField *field = &signature->fields[0];
    Column *columns = NEW_ARRAY(arena, Column, signature->count);
    if (!read_columns(arena, path, signature, any_size, columns, error)) return NULL;
    Split *stored = array_split_new(arena, signature, columns, error);
    if (!stored || !field->framing) return stored;
    if (field->shape.dims[0] == trained->fields[0].shape.dims[0])
        return pipeline_frame_split(arena, pipeline_for(arena, trained->fields), stored, trained);
    fail(error, ERROR_DATA, "%s: each picture is %s, but the model takes %lld channels",
         columns->place, shape_text(field->shape).text,
         (long long)trained->fields[0].shape.dims[0]);
    return NULL;
}

Split *input_table_open(Arena *arena, const char *path, const Signature *trained,
                        TableOptions options, const DataTable **table, Error *error) {
    const ColumnEncodings *columns = trained->fields[0].columns;
    options.known_column = columns->items[0].name;
    TableSource source = { *table = table_read(arena, path, options, error)};
    if (!source.table || !rows_take(arena, source.table, columns, &source.features, error))
        return NULL;
    if (source.table->row_count)
        return rows_encode(arena, arena_copy(arena, trained, sizeof *trained), &source, error);
    fail(error, ERROR_DATA, "%s has no rows", source.table->name);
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
    const SampleField *input = &trained->fields[0];
    if (!input->is_image || (input->shape.dims[0] != 1 && input->shape.dims[0] != 3)) {
        fail(error, ERROR_DATA, "%s is a picture, but the model takes %s",
             photo_locate(arena, photos.items[0]), sample_field_text(input).text);
        return NULL;
    }
    if (!input->framing)
        log_info("pictures are resized and cropped to the %lld x %lld pixels that the model was "
                 "trained on",
                 (long long)input->shape.dims[2], (long long)input->shape.dims[1]);
    return photo_split_new(arena, trained, photos, (PhotoReading){pipeline_for(arena, input)});
}
