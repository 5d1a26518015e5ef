// The `mnist` and `fashion_mnist` datasets: grey images and their labels, in four IDX files.
#include "core/data/array_split.h"
#include "core/data/dataset.h"
#include "core/data/named_data.h"
#include "core/data/normalization.h"
#include "core/formats/idx.h"

enum { FILE_COUNT = 4, CLASS_COUNT = 10 };

typedef struct {
    const char *path;
    bool download;
    NormalizationConfig normalization;
} Mnist;

static const Field fields[] = {
    FIELD_PATH(Mnist, path, null, "a folder that holds the four IDX files, gzipped or not"),
    FIELD_BOOL(Mnist, download, true, "whether to fetch files that are not on this machine"),
    FIELD_INCLUDE(Mnist, normalization, normalization_fields),
    {0},
};

static const char *const file_names[FILE_COUNT] = {
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
};

typedef struct {
    NamedData data;
    const char *sha256[FILE_COUNT]; // of the files as they are published
    const char *torchvision_folder;
    const char *class_names[CLASS_COUNT];
    double mean, std; // of the training pixels, on a scale of 0 to 1
} Edition;

static const char *find_file(const Dataset *dataset, const Edition *edition, int file,
                             Error *error) {
    const Mnist *mnist = dataset->instance->self;
    Arena *arena = dataset->arena;
    const char *name = file_names[file];
    if (!mnist->path)
        return named_data_find(arena, &edition->data, name, edition->sha256[file], mnist->download,
                               error);
    const char *path = named_data_in_folder(arena, mnist->path, name);
    const char *nested = path_join(arena, mnist->path, edition->torchvision_folder);
    if (!path) path = named_data_in_folder(arena, nested, name);
    if (path) return path;
    if (path_is_folder(mnist->path))
        fail(error, ERROR_DATA, "%s holds no %s", mnist->path, name);
    else
        fail(error, ERROR_DATA, "%s is not a folder", mnist->path);
    error_hint(error, "set %s.path to the folder with the four IDX files, or to null",
               dataset->instance->path);
    return NULL;
}

static bool read_column(const Dataset *dataset, const Edition *edition, int file, Column *column,
                        Error *error) {
    Bytes bytes;
    const char *path = column->place = find_file(dataset, edition, file, error);
    if (!path || !file_map(dataset->arena, path, &bytes, error)) return false;
    if (!idx_parse(dataset->arena, bytes, path, &column->array, error))
        return error_hint(error, "replace the file with a whole copy");
    bool are_labels = file % 2;
    if (column->array.dtype != DTYPE_U8 || column->array.shape.rank != (are_labels ? 1 : 3))
        return fail(error, ERROR_DATA, "%s holds %s %s, not %s", path,
                    dtype_name(column->array.dtype), shape_text(column->array.shape).text,
                    are_labels ? "uint8 labels" : "uint8 images");
    return column_check(column, error);
}

static bool open_edition(Dataset *dataset, const Edition *edition, Error *error) {
    const Mnist *mnist = dataset->instance->self;
    Arena *arena = dataset->arena;
    Column columns[FILE_COUNT] = {0}, *train = columns, *test = columns + 2;
    for (int file = 0; file < FILE_COUNT; file++)
        if (!read_column(dataset, edition, file, &columns[file], error)) return false;

    StringList names = {arena_copy(arena, edition->class_names, sizeof edition->class_names),
                        CLASS_COUNT, CLASS_COUNT};
    Signature *signature = &dataset->signature;
    *signature = (Signature){2,
                             {{"input", DTYPE_U8, column_image_shape(train), .is_image = true},
                              {"target", DTYPE_I32, .class_names = names}}};
    SampleField *input = &signature->fields[0];
    if (!column_fit(test, input, false, "the train split has", error) ||
        !normalization_apply(arena, dataset->instance, &mnist->normalization, edition->mean,
                             edition->std, input, error))
        return false;
    dataset->splits[SPLIT_TRAIN] = array_split_new(arena, signature, train, error);
    dataset->splits[SPLIT_TEST] = array_split_new(arena, signature, test, error);
    return !failed(error);
}

static bool open_mnist(Dataset *dataset, Error *error) {
    static const Edition edition = {
        .data = {"mnist", .mirrors = {"https://ossci-datasets.s3.amazonaws.com/mnist/",
                                      "https://storage.googleapis.com/cvdf-datasets/mnist/"}},
        .sha256 = {"440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
                   "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
                   "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
                   "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"},
        .torchvision_folder = "MNIST/raw",
        .class_names = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"},
        .mean = 0.1307,
        .std = 0.3081,
    };
    return open_edition(dataset, &edition, error);
}

static bool open_fashion_mnist(Dataset *dataset, Error *error) {
    static const Edition edition = {
        .data = {"fashion_mnist",
                 "/usr/share/datasets/fashion-mnist",
                 "dataset-fashion-mnist",
                 {"https://github.com/zalandoresearch/fashion-mnist/raw/master/data/fashion/",
                  "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"}},
        .sha256 = {"3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
                   "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
                   "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
                   "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"},
        .torchvision_folder = "FashionMNIST/raw",
        .class_names = {"T-shirt/top", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt",
                        "Sneaker", "Bag", "Ankle boot"},
        .mean = 0.2860,
        .std = 0.3530,
    };
    return open_edition(dataset, &edition, error);
}

const DatasetType mnist_dataset = {
    COMPONENT("mnist", Mnist, fields, "70,000 handwritten digits of 28 x 28 grey pixels"),
    .val_fraction = 0.1,
    .open = open_mnist,
};

const DatasetType fashion_mnist_dataset = {
    COMPONENT("fashion_mnist", Mnist, fields, "70,000 pictures of clothes, 28 x 28 and grey"),
    .val_fraction = 0.1,
    .open = open_fashion_mnist,
};
