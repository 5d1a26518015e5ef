// Draws numbers, pixels and ids within their ranges.
#include "core/train/export/example.h"

#include "core/base/random.h"

// Whole numbers from `a` up to, but without, `b`.
static void fill_whole(const Init *init, uint64_t key, Array array) {
    for (int64_t i = 0, count = shape_count(array.shape); i < count; i++)
        array_set(array, i,
                  floor(init->a + (init->b - init->a) * random_uniform(key, (uint64_t)i)));
}

// Numbers that the normalisation makes standard normal.
static void fill_raw(const Init *init, uint64_t key, Array array) {
    const Normalization *steps = init->data;
    int64_t run = steps->along_last ? 1 : shape_count(shape_tail(array.shape)) / steps->channels;
    for (int64_t i = 0, count = shape_count(array.shape); i < count; i++) {
        int64_t c = i / run % steps->channels;
        array_set(array, i,
                  (steps->mean[c] + steps->std[c] * random_normal(key, (uint64_t)i)) /
                      steps->scale);
    }
}

// kiln resamples once where a file does for each step, and only an even picture is the same then.
static bool resizes_twice(const Framing *framing) {
    int resizes = 0;
    for (int i = 0; framing && i < framing->count; i++)
        resizes += framing->steps[i].type != FRAME_CENTER_CROP;
    return resizes > 1 || (resizes && framing->steps[0].type == FRAME_CENTER_CROP);
}

Init example_of(const SampleField *field, const Task *task, bool raw) {
    enum { BYTES = 256, ASCII = 128, GREY = 100 };
    if (field->dtype == DTYPE_U8)
        return raw && resizes_twice(field->framing) ? init_constant(GREY)
                                                    : (Init){fill_whole, .b = BYTES};
    if (field->dtype == DTYPE_F32)
        return raw && field->normalization.channels
                   ? (Init){fill_raw, .data = &field->normalization}
                   : init_normal(0, 1);
    if (field->is_text) return (Init){fill_whole, .b = ASCII};
    if (field->low) return (Init){fill_whole, field->low[0], field->high[0] + 1};
    int64_t tokens = task->models.items[0]->token_count;
    return (Init){
        fill_whole,
        .b = (double)(tokens && str_equal(field->name, "input") ? tokens : field->num_classes)};
}
