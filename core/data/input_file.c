// Fits a user's array to a trained model's input.
#include "core/data/input_file.h"

#include "core/data/array_split.h"
#include "core/formats/array_file.h"

// One grey image, [H, W], lacks two axes; [N, H, W] lacks only the channels.
static bool lacks_batch_axis(Shape shape, const SampleField *field) {
    if (!field->is_image || field->shape.dims[0] != 1) return shape.rank == field->shape.rank;
    return shape.rank == 2 || (shape.rank == 3 && shape.dims[2] == 1 && field->shape.dims[2] != 1);
}

Split *input_file_open(Arena *arena, const char *path, const Signature *trained, bool any_size,
                       Error *error) {
    Signature *signature = NEW(arena, Signature);
    *signature = (Signature){1, {*signature_find(trained, "input")}};
    SampleField *field = &signature->fields[0];
    ArrayList arrays;
    Column column;
    if (!array_file_read_some(arena, path, (StringList){&field->name, 1}, &arrays, error) ||
        !column_find(arena, path, arrays, field->name, &column, error))
        return NULL;
    if (lacks_batch_axis(column.array.shape, field))
        column.array.shape = shape_prepend(1, column.array.shape);
    if (!column_check(&column, error) ||
        !column_fit(&column, field, any_size, "the model takes", error))
        return NULL;
    return array_split_new(arena, signature, &column, error);
}
