// Adapts published weights to a model: its names, its classes and the size of its images.
#include "core/models/decoder.h"
#include "core/models/pretrained.h"
#include "core/models/renaming.h"
#include "core/models/wrappers.h"

#define POSITIONS "encoder.pos_embedding"

static const struct {
    const char *model, *head;
} heads[] = {{"resnet", "fc"}, {"vgg", "classifier.6"}, {"vit", "heads.head"}};

// Only its number of outputs may differ: any other misfit means that this is the wrong file.
static void renew_head(Arena *arena, Fitted *fitted, const char *head) {
    const char *name = key_join(arena, head, "weight");
    const Variable *weight = store_find(&fitted->store, name);
    const Array *saved = array_find(fitted->arrays, name);
    if (!weight || (saved && (shape_equal(saved->shape, weight->shape) || saved->shape.rank != 2 ||
                              saved->shape.dims[1] != weight->shape.dims[1])))
        return;
    PUSH(arena, &fitted->notes,
         str_format(arena, "the head `%s` starts fresh: it has %lld outputs, and the source has %s",
                    head, (long long)weight->shape.dims[0],
                    saved ? str_format(arena, "%lld", (long long)saved->shape.dims[0]) : "none"));
    ArrayList arrays = {0};
    VariableList variables = {0};
    for (int i = 0; i < fitted->arrays.count; i++)
        if (!key_is_within(fitted->arrays.items[i].name, head))
            PUSH(arena, &arrays, fitted->arrays.items[i]);
    for (int i = 0; i < fitted->store.variables.count; i++)
        if (!key_is_within(fitted->store.variables.items[i]->name, head))
            PUSH(arena, &variables, fitted->store.variables.items[i]);
    fitted->arrays = arrays;
    fitted->store.variables = variables;
}

typedef struct {
    int64_t index[4];
    double weight[4];
} Taps;

// Keys' cubic with a = -0.75, as in PyTorch's bicubic mode without align_corners.
static Taps cubic_taps(int64_t position, int64_t from, int64_t to) {
    const double a = -0.75, centre = ((double)position + 0.5) * (double)from / (double)to - 0.5;
    Taps taps;
    for (int i = 0; i < 4; i++) {
        double source = floor(centre) - 1 + i, d = fabs(source - centre);
        taps.index[i] = min_i64(max_i64((int64_t)source, 0), from - 1);
        taps.weight[i] =
            d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
    }
    return taps;
}

// [1, 1 + side * side, width] -> [1, 1 + rows * columns, width]; the class token's comes first.
static Array resize_grid(Arena *arena, Array saved, int64_t side, int64_t rows, int64_t columns) {
    int64_t width = saved.shape.dims[2];
    Array resized = array_new(arena, DTYPE_F32, SHAPE(1, 1 + rows * columns, width));
    dtype_convert(resized.data, DTYPE_F32, saved.data, saved.dtype, width);
    for (int64_t patch = 0; patch < rows * columns; patch++) {
        Taps y = cubic_taps(patch / columns, side, rows);
        Taps x = cubic_taps(patch % columns, side, columns);
        for (int64_t channel = 0; channel < width; channel++) {
            double sum = 0;
            for (int tap = 0; tap < 16; tap++) {
                int64_t source = 1 + y.index[tap / 4] * side + x.index[tap % 4];
                sum += y.weight[tap / 4] * x.weight[tap % 4] *
                       array_get(saved, source * width + channel);
            }
            array_set(resized, (1 + patch) * width + channel, sum);
        }
    }
    return resized;
}

// A file does not say how its patches were laid out. Published ones had square images.
static void resize_positions(Arena *arena, Fitted *fitted, Shape input) {
    const Variable *filter = store_find(&fitted->store, "conv_proj.weight");
    const Array *saved = array_find(fitted->arrays, POSITIONS);
    if (!filter || !saved || input.rank != 3 || saved->shape.rank != 3 ||
        saved->shape.dims[0] != 1 || saved->shape.dims[1] < 2 ||
        saved->shape.dims[2] != filter->shape.dims[0])
        return;
    int64_t rows = input.dims[1] / filter->shape.dims[2];
    int64_t columns = input.dims[2] / filter->shape.dims[3];
    int64_t patches = saved->shape.dims[1] - 1, side = llround(sqrt((double)patches));
    if (side * side != patches || (side == rows && side == columns)) return;
    Array resized = resize_grid(arena, *saved, side, rows, columns);
    ArrayList arrays = {0};
    for (const NamedArray *next = fitted->arrays.items; arrays.count < fitted->arrays.count; next++)
        PUSH(arena, &arrays,
             (NamedArray){next->name, &next->array == saved ? resized : next->array});
    fitted->arrays = arrays;
    PUSH(arena, &fitted->notes,
         str_format(arena,
                    "the position embeddings are interpolated from %lldx%lld patches to %lldx%lld",
                    (long long)side, (long long)side, (long long)rows, (long long)columns));
}

// Files hold masks and tables that a model computes, and may repeat a tied weight as the head's. A
// model that was saved without its head has no prefix.
static ArrayList fit_decoder(Arena *arena, ArrayList arrays, const DecoderType *type,
                             const Store *store) {
    ArrayList fitted = {0};
    for (int i = 0; i < arrays.count; i++) {
        NamedArray entry = arrays.items[i];
        const char *prefixed = str_format(arena, "%s%s", type->prefix, entry.name);
        if (store_find(store, prefixed)) entry.name = prefixed;
        bool is_derived =
            str_ends_with(entry.name, ".attn.bias") || str_ends_with(entry.name, ".masked_bias") ||
            str_ends_with(entry.name, ".inv_freq") || str_equal(entry.name, "lm_head.weight");
        if (!is_derived || store_find(store, entry.name)) PUSH(arena, &fitted, entry);
    }
    return fitted;
}

static const char *describe_loaded(Arena *arena, const Fitted *fitted, const Store *store,
                                   const char *library) {
    int loaded = 0;
    for (int i = 0; i < fitted->store.variables.count; i++) {
        const Variable *variable = fitted->store.variables.items[i];
        const Array *array = array_find(fitted->arrays, variable->name);
        loaded += array && shape_equal(array->shape, variable->shape);
    }
    return str_format(arena, "loaded %d of the model's %d tensors%s%s", loaded,
                      store->variables.count, library ? ", from the names of " : "",
                      library ? library : "");
}

Fitted pretrained_fit(Arena *arena, const Pretrained *source, const Instance *model,
                      const Store *store, Shape input) {
    const char *type = model->component->name;
    StringList names = {0};
    for (int i = 0; i < store->variables.count; i++)
        PUSH(arena, &names, store->variables.items[i]->name);
    Unwrapped unwrapped = wrappers_remove(arena, source->arrays, names);
    Renamed renamed = rename_arrays(arena, unwrapped.arrays, type);
    Fitted fitted = {renamed.arrays, *store};
    if (decoder_type(model))
        fitted.arrays = fit_decoder(arena, fitted.arrays, decoder_type(model), store);
    PUSH(arena, &fitted.notes, "");
    for (int i = 0; i < source->notes.count; i++)
        PUSH(arena, &fitted.notes, source->notes.items[i]);
    if (unwrapped.note) PUSH(arena, &fitted.notes, unwrapped.note);
    for (int i = 0; i < COUNT_OF(heads); i++)
        if (str_equal(heads[i].model, type)) renew_head(arena, &fitted, heads[i].head);
    if (str_equal(type, "vit")) resize_positions(arena, &fitted, input);
    if (renamed.unused.count)
        PUSH(arena, &fitted.notes,
             str_format(arena, "the model has no use for %s",
                        str_join(arena, renamed.unused, ", ")));
    fitted.notes.items[0] = describe_loaded(arena, &fitted, store, renamed.library);
    return fitted;
}
