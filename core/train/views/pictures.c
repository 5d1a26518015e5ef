// Colours masks, and puts pictures side by side.
#include "core/train/views/pictures.h"

#include "core/data/masks.h"

enum { MOST_COLORS = 4096, WIDEST_SHEET = 1900, MOST_COLUMNS = 12 };

bool field_is_pictorial(const SampleField *field) {
    return field && (field->is_image || (field->dtype == DTYPE_I32 && field->shape.rank == 2));
}

Tensor picture_of(const SampleField *field, Tensor raw) {
    if (raw->shape.rank == 4)
        return k_dim(raw, 1) == 3 ? k_float(raw) : k_slice(k_float(raw), 1, 0, 1);
    int64_t count = field->num_classes ? min_i64(field->num_classes, MOST_COLORS) : 256;
    return mask_picture(field->class_colors, count, raw);
}

Tensor pictures_interleave(Tensor *pictures, int count) {
    Shape shape = pictures[0]->shape;
    for (int i = 0; i < count; i++)
        shape.dims[1] = max_i64(shape.dims[1], k_dim(pictures[i], 1));
    Resizing resizing = {{(int)shape.dims[2], (int)shape.dims[3]}};
    for (int i = 0; i < count; i++)
        pictures[i] = k_unsqueeze(k_broadcast(k_resize(pictures[i], resizing), shape), 1);
    return k_flatten(k_concat(pictures, count, 1), 0, 1);
}

Image pictures_sheet(Arena *arena, Array pictures, int group) {
    int64_t groups = pictures.shape.dims[0] / group;
    int64_t fitting = min_i64(MOST_COLUMNS, WIDEST_SHEET / pictures.shape.dims[3]) / group;
    int64_t square = (int64_t)ceil(sqrt((double)groups / group));
    int64_t most = max_i64(1, min_i64(fitting, square)), even = most;
    while (groups % even)
        even--;
    return image_grid(arena, pictures, group * (int)(2 * even > most ? even : most));
}
