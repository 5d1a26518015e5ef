// Writes small, seeded, learnable data sets for the command-line tests.
#include "core/base/random.h"
#include "core/formats/array_file.h"
#include "core/formats/image/image.h"
#include "core/formats/pieces.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "usage: make_data KIND OUTPUT [OPTION=NUMBER...]\n"
    "\n"
    "KIND        input                          target\n"
    "images      uint8 [channels, size, size]   int64 class: a noisy pattern for each\n"
    "masks       uint8 [channels, size, size]   int64 [size, size]: classes by brightness, or 255\n"
    "vectors     float32 [features]             int64 class: a noisy point for each\n"
    "regression  float32 [features]             float32 [outputs]: linear, with a little noise\n"
    "tags        float32 [features]             float32 [outputs]: 1 where that is positive, or 0\n"
    "autoencode  float32 [features] of rank 2   none\n"
    "tokens      int64 [length]                 int64 [length]: the next token, by a fixed rule\n"
    "idx         like images, as MNIST's four files in the folder OUTPUT\n"
    "photos      PNG files of size to 3 * size pixels a side, as OUTPUT/classC/I.png\n"
    "pairs       such files with a box on each, as OUTPUT/images/I.png and OUTPUT/masks/I.png\n"
    "\n"
    "OUTPUT ends in .npz or .safetensors; or in .npy, for the input alone.\n"
    "\n"
    "count=256 classes=4 channels=1 size=8 features=8 outputs=1 length=16\n"
    "seed=0        draws other samples of the same problem, as for a validation file\n"
    "float=1       images are float32 from 0 to 1\n"
    "bad_label=I   sample I's first label is bad_value=1000\n"
    "nan=I         the inputs of nan_count=1 samples from I on start with NaN\n";

typedef struct {
    int64_t count, classes, channels, size, features, outputs, length, seed;
    int64_t as_float, bad_label, bad_value, nan, nan_count;
} Options;

typedef struct {
    Array input, target;
} Samples;

// What is to be learned depends on this key alone, and the samples on the seed.
static const uint64_t problem = 1;

static uint64_t sample_key(Options options) {
    return random_derive(2, (uint64_t)options.seed);
}

// Each class is a point, and its samples lie around it.
static Samples make_clusters(Arena *arena, Options options, Shape shape, DType dtype, double centre,
                             double spread) {
    Samples samples = {array_new(arena, dtype, shape_prepend(options.count, shape)),
                       array_new(arena, DTYPE_I64, SHAPE(options.count))};
    int64_t length = shape_count(shape);
    for (int64_t n = 0; n < options.count; n++) {
        int64_t label = random_permute(sample_key(options), n, options.count) % options.classes;
        array_set(samples.target, n, (double)label);
        for (int64_t i = 0; i < length; i++) {
            double point = random_normal(problem, (uint64_t)(label * length + i));
            double noise = random_normal(sample_key(options), (uint64_t)(n * length + i));
            array_set(samples.input, n * length + i, centre + spread * (point + 0.5 * noise));
        }
    }
    return samples;
}

static Samples make_images(Arena *arena, Options options) {
    Shape shape = SHAPE(options.channels, options.size, options.size);
    return options.as_float ? make_clusters(arena, options, shape, DTYPE_F32, 0.5, 0.15)
                            : make_clusters(arena, options, shape, DTYPE_U8, 128, 40);
}

// A pixel is as bright as its class is high. Every seventh has the label that is to be ignored.
static Samples make_masks(Arena *arena, Options options) {
    int64_t pixels = options.size * options.size;
    Samples samples = {
        array_new(arena, options.as_float ? DTYPE_F32 : DTYPE_U8,
                  SHAPE(options.count, options.channels, options.size, options.size)),
        array_new(arena, DTYPE_I64, SHAPE(options.count, options.size, options.size))};
    for (int64_t at = 0; at < shape_count(samples.input.shape); at++) {
        int64_t pixel = at / (options.channels * pixels) * pixels + at % pixels;
        int64_t label =
            random_permute(sample_key(options), pixel, options.count * pixels) % options.classes;
        double brightness = ((double)label + 0.5) / (double)options.classes;
        array_set(samples.input, at, options.as_float ? brightness : 255 * brightness);
        array_set(samples.target, pixel, pixel % 7 == 6 ? 255 : (double)label);
    }
    return samples;
}

static Samples make_vectors(Arena *arena, Options options) {
    return make_clusters(arena, options, SHAPE(options.features), DTYPE_F32, 0, 1);
}

// Normal inputs, and a fixed linear map of them that has about unit variance.
static Samples make_linear(Arena *arena, Options options, int64_t inputs, int64_t outputs) {
    Samples samples = {array_new(arena, DTYPE_F32, SHAPE(options.count, inputs)),
                       array_new(arena, DTYPE_F32, SHAPE(options.count, outputs))};
    uint64_t key = sample_key(options);
    for (int64_t i = 0; i < options.count * inputs; i++)
        array_set(samples.input, i, random_normal(key, (uint64_t)i));
    for (int64_t at = 0; at < options.count * outputs; at++) {
        double sum = 0;
        for (int64_t i = 0; i < inputs; i++)
            sum += array_get(samples.input, at / outputs * inputs + i) *
                   random_normal(problem, (uint64_t)(at % outputs * inputs + i));
        double noise = 0.01 * random_normal(~key, (uint64_t)at);
        array_set(samples.target, at, sum / sqrt((double)inputs) + noise);
    }
    return samples;
}

static Samples make_regression(Arena *arena, Options options) {
    return make_linear(arena, options, options.features, options.outputs);
}

static Samples make_tags(Arena *arena, Options options) {
    Samples samples = make_regression(arena, options);
    for (int64_t i = 0; i < shape_count(samples.target.shape); i++)
        array_set(samples.target, i, array_get(samples.target, i) > 0);
    return samples;
}

static Samples make_autoencode(Arena *arena, Options options) {
    return (Samples){make_linear(arena, options, 2, options.features).target};
}

static Samples make_tokens(Arena *arena, Options options) {
    Shape shape = SHAPE(options.count, options.length);
    Samples samples = {array_new(arena, DTYPE_I64, shape), array_new(arena, DTYPE_I64, shape)};
    for (int64_t n = 0; n < options.count; n++) {
        int64_t token = random_permute(sample_key(options), n, options.count) % options.classes;
        for (int64_t at = n * options.length; at < (n + 1) * options.length; at++) {
            array_set(samples.input, at, (double)token);
            token = random_permute(problem, token, options.classes);
            array_set(samples.target, at, (double)token);
        }
    }
    return samples;
}

// Sets the first element of a sample.
static bool spoil(Array array, int64_t sample, double value, Error *error) {
    if (!array.data || sample >= array.shape.dims[0] ||
        (isnan(value) && !dtype_is_float(array.dtype)))
        return fail(error, ERROR_CONFIG, "sample %lld cannot be set to %g in this kind of data",
                    (long long)sample, value);
    array_set(array, sample * shape_count(shape_tail(array.shape)), value);
    return true;
}

static bool add_faults(Samples samples, Options options, Error *error) {
    for (int64_t i = 0; options.nan >= 0 && i < options.nan_count; i++)
        if (!spoil(samples.input, options.nan + i, NAN, error)) return false;
    return options.bad_label < 0 ||
           spoil(samples.target, options.bad_label, (double)options.bad_value, error);
}

static bool write_idx(Arena *arena, const char *path, Array array, Error *error) {
    uint32_t header[1 + MAX_RANK] = {__builtin_bswap32(0x0800 | (uint32_t)array.shape.rank)};
    for (int axis = 0; axis < array.shape.rank; axis++)
        header[1 + axis] = __builtin_bswap32((uint32_t)array.shape.dims[axis]);
    Array bytes = array_new(arena, DTYPE_U8, array.shape);
    dtype_convert(bytes.data, DTYPE_U8, array.data, array.dtype, shape_count(array.shape));
    Pieces pieces = pieces_of(arena, header, (size_t)(1 + array.shape.rank) * sizeof *header);
    PUSH(arena, &pieces, (Bytes){bytes.data, (size_t)array_bytes(bytes)});
    return pieces_write(path, pieces, error);
}

static bool write_idx_pair(Arena *arena, const char *prefix, Options options, Error *error) {
    Samples samples =
        make_clusters(arena, options, SHAPE(options.size, options.size), DTYPE_U8, 128, 40);
    return add_faults(samples, options, error) &&
           write_idx(arena, str_format(arena, "%s-images-idx3-ubyte", prefix), samples.input,
                     error) &&
           write_idx(arena, str_format(arena, "%s-labels-idx1-ubyte", prefix), samples.target,
                     error);
}

static bool write_idx_folder(Arena *arena, const char *folder, Options options, Error *error) {
    Options test = options;
    test.seed = ~options.seed;
    test.count = ceil_div(options.count, 4);
    test.bad_label = -1;
    return folder_make(folder, error) &&
           write_idx_pair(arena, path_join(arena, folder, "train"), options, error) &&
           write_idx_pair(arena, path_join(arena, folder, "t10k"), test, error);
}

// Each class has a colour. Its box is the whole of a photo, or the top left of one with a mask.
static bool write_photo(Arena *arena, const char *folder, Options options, int index, bool has_mask,
                        Error *error) {
    uint64_t key = random_derive(sample_key(options), (uint64_t)index);
    int label = index % (int)options.classes, size[2];
    for (uint64_t a = 0; a < 2; a++)
        size[a] = (int)((1 + 2 * random_uniform(~key, a)) * (double)options.size);
    size_t count = (size_t)size[0] * (size_t)size[1];
    Image photo = {size[0], size[1], 3, arena_alloc(arena, 3 * count)};
    Image mask = {size[0], size[1], 1, arena_alloc(arena, count)};
    for (int i = 0; i < 3 * (int)count; i++) {
        bool inside = !has_mask || (i / 3 / size[1] < size[0] / 2 && i / 3 % size[1] < size[1] / 2);
        int own = mask.pixels[i / 3] = (uint8_t)(inside ? label : 0);
        photo.pixels[i] =
            (uint8_t)(200 * random_uniform(problem, 3 * (uint64_t)own + (uint64_t)i % 3) +
                      55 * random_uniform(key, (uint64_t)i));
    }
    const char *names[] = {has_mask ? "images" : str_format(arena, "class%d", label), "masks"};
    for (int i = 0; i <= has_mask; i++)
        if (folder_make(path_join(arena, folder, names[i]), error))
            image_write_png(str_format(arena, "%s/%s/%d.png", folder, names[i], index),
                            i ? mask : photo, error);
    return !failed(error);
}

static bool write_data(Arena *arena, const char *kind, const char *path, Options options,
                       Error *error) {
    static const struct {
        const char *name;
        Samples (*make)(Arena *, Options);
    } kinds[] = {
        {"images", make_images}, {"vectors", make_vectors},       {"regression", make_regression},
        {"tags", make_tags},     {"autoencode", make_autoencode}, {"tokens", make_tokens},
        {"masks", make_masks},
    };
    if (str_equal(kind, "idx")) return write_idx_folder(arena, path, options, error);
    if (str_equal(kind, "photos") || str_equal(kind, "pairs")) {
        for (int i = 0; i < options.count && !failed(error); i++)
            write_photo(arena, path, options, i, str_equal(kind, "pairs"), error);
        return !failed(error);
    }
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        if (!str_equal(kind, kinds[i].name)) continue;
        Samples samples = kinds[i].make(arena, options);
        NamedArray arrays[] = {{"input", samples.input}, {"target", samples.target}};
        int count = samples.target.data && !str_ends_with(path, ".npy") ? 2 : 1;
        return add_faults(samples, options, error) &&
               array_file_write(path, (ArrayList){arrays, count}, error);
    }
    return fail(error, ERROR_CONFIG, "unknown kind %s", kind);
}

static bool parse_option(const char *argument, Options *options, Error *error) {
    const struct {
        const char *prefix;
        int64_t *value, least;
    } known[] = {
        {"count=", &options->count, 1},
        {"classes=", &options->classes, 1},
        {"channels=", &options->channels, 1},
        {"size=", &options->size, 1},
        {"features=", &options->features, 1},
        {"outputs=", &options->outputs, 1},
        {"length=", &options->length, 1},
        {"seed=", &options->seed, 0},
        {"float=", &options->as_float, 0},
        {"nan=", &options->nan, 0},
        {"nan_count=", &options->nan_count, 1},
        {"bad_label=", &options->bad_label, 0},
        {"bad_value=", &options->bad_value, INT64_MIN},
    };
    for (int i = 0; i < COUNT_OF(known); i++) {
        if (!str_starts_with(argument, known[i].prefix)) continue;
        char *end;
        *known[i].value = strtoll(argument + strlen(known[i].prefix), &end, 10);
        if (!*end && end[-1] != '=' && *known[i].value >= known[i].least) return true;
    }
    return fail(error, ERROR_CONFIG, "bad option %s", argument);
}

int main(int argc, char **argv) {
    Options options = {.count = 256,
                       .classes = 4,
                       .channels = 1,
                       .size = 8,
                       .features = 8,
                       .outputs = 1,
                       .length = 16,
                       .bad_label = -1,
                       .bad_value = 1000,
                       .nan = -1,
                       .nan_count = 1};
    Error error = {0};
    if (argc < 3) fail(&error, ERROR_CONFIG, "too few arguments");
    for (int i = 3; i < argc; i++)
        parse_option(argv[i], &options, &error);
    Arena *arena = arena_new();
    if (!failed(&error)) write_data(arena, argv[1], argv[2], options, &error);
    arena_free(arena);
    if (failed(&error))
        fprintf(stderr, "error: %s\n%s", error.message, error.kind == ERROR_CONFIG ? usage : "");
    return (int)error.kind;
}
