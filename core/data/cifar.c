// The `cifar10` and `cifar100` datasets, in their binary editions: files of records, each of its
// labels and then three planes of 32 x 32 pixels. A folder that holds photos in their place is read
// as `image_folder` reads it, so that an experiment on these runs on anyone's own.
#include "core/base/encoding.h"
#include "core/data/named_data.h"
#include "core/data/photo_dataset.h"

enum { SIDE = 32, PIXEL_BYTES = 3 * SIDE * SIDE };

typedef struct {
    const char *path;
    bool download;
    NormalizationConfig normalization;
} Cifar;

static const Field fields[] = {
    FIELD_PATH(Cifar, path, null, "the binary edition's archive, or a folder with it or its files"),
    FIELD_BOOL(Cifar, download, true, "whether to fetch it if it is not on this machine"),
    FIELD_INCLUDE(Cifar, normalization, normalization_fields),
    {0},
};

typedef struct {
    NamedData data;
    const char *archive, *sha256;
    const char *train, *test, *names; // how its files' names begin
    int label_bytes;                  // the class is the last of them
    double mean[3], std[3];           // of the training pixels, on a scale of 0 to 1
} Edition;

typedef struct {
    const char *path;
    const uint8_t *records;
    int64_t count;
} RecordFile;

typedef struct {
    Split split;
    int label_bytes;
    LIST(RecordFile) files;
} RecordSplit;

// Makes `index` one within the file.
static const RecordFile *file_with(const Split *split, int64_t *index) {
    const RecordFile *file = ((const RecordSplit *)split)->files.items;
    for (; *index >= file->count; file++)
        *index -= file->count;
    return file;
}

static bool read_record(const Split *split, int64_t index, uint64_t key, void *const *to,
                        Error *error) {
    int label_bytes = ((const RecordSplit *)split)->label_bytes;
    const RecordFile *file = file_with(split, &index);
    const uint8_t *pixels = file->records + index * (label_bytes + PIXEL_BYTES) + label_bytes;
    if (to[0]) memcpy(to[0], pixels, PIXEL_BYTES);
    if (to[1]) *(int32_t *)to[1] = pixels[-1];
    return true;
}

static char *locate(const Split *split, Arena *arena, int64_t index, int field) {
    const RecordFile *file = file_with(split, &index);
    return str_format(arena, "%s: record %lld", file->path, (long long)index);
}

static StringList files_named(Arena *arena, const FileTree *tree, const char *start,
                              const char *end) {
    StringList all = file_tree_names(tree), found = {0};
    for (int i = 0; i < all.count; i++)
        if (str_starts_with(path_name(all.items[i]), start) && str_ends_with(all.items[i], end))
            PUSH(arena, &found, all.items[i]);
    return found;
}

// NULL, without an error, if there are no such files.
static const Split *open_records(Dataset *dataset, FileTree *tree, const char *start,
                                 int label_bytes, Error *error) {
    Arena *arena = dataset->arena;
    RecordSplit *split = NEW(arena, RecordSplit);
    *split = (RecordSplit){{0, &dataset->signature, true, read_record, locate}, label_bytes};
    StringList names = files_named(arena, tree, start, ".bin");
    for (int i = 0; i < names.count; i++) {
        const char *path = file_tree_locate(tree, arena, names.items[i]);
        size_t record = (size_t)label_bytes + PIXEL_BYTES;
        Bytes bytes;
        if (!file_tree_read(tree, arena, names.items[i], &bytes, error)) return NULL;
        if (!bytes.size || bytes.size % record) {
            fail(error, ERROR_DATA, "%s does not hold whole records of %zu bytes", path, record);
            error_hint(error, "replace the file with a whole copy");
            return NULL;
        }
        PUSH(arena, &split->files, (RecordFile){path, bytes.data, (int64_t)(bytes.size / record)});
        split->split.count += (int64_t)(bytes.size / record);
        Footprint *footprint = &split->split.footprint;
        file_watch(bytes.data);
        *(file_is_mapped(bytes.data) ? &footprint->mapped : &footprint->resident) +=
            (int64_t)bytes.size;
    }
    return names.count ? &split->split : NULL;
}

// One on each line. Without the file, the classes are numbered.
static StringList read_names(Arena *arena, FileTree *tree, const Edition *edition, Error *error) {
    StringList files = files_named(arena, tree, edition->names, ".txt"), names = {0};
    Bytes bytes = {0};
    if (files.count) file_tree_read(tree, arena, files.items[0], &bytes, error);
    for (const char *at = encoding_to_utf8(arena, bytes); at && *(at += strspn(at, "\r\n"));) {
        PUSH(arena, &names, str_copy_n(arena, at, strcspn(at, "\r\n")));
        at += strcspn(at, "\r\n");
    }
    return names;
}

static bool open_photos(Dataset *dataset, FileTree *tree, const Edition *edition,
                        NormalizationConfig normalization, Error *error) {
    if (files_named(dataset->arena, tree, "", "meta").count ||
        files_named(dataset->arena, tree, "cifar-", "python.tar.gz").count) {
        fail(error, ERROR_DATA, "%s holds the Python edition, whose files are pickles",
             file_tree_locate(tree, dataset->arena, ""));
        return error_hint(error, "use %s%s, or set %s.path=null to have it fetched",
                          edition->data.mirrors[0], edition->archive, dataset->instance->path);
    }
    PhotoList photos = {0};
    PhotoFields photo = {3, .cache = true, .normalization = normalization, .usual_size = SIDE};
    return photo_dataset_list(dataset, tree, "", &photos, error) &&
           image_folder_open(dataset, &photo, photos, true, error);
}

static bool open_edition(Dataset *dataset, Edition *edition, Error *error) {
    const Cifar *self = dataset->instance->self;
    Arena *arena = dataset->arena;
    const char *path = self->path ? self->path
                                  : named_data_find(arena, &edition->data, edition->archive,
                                                    edition->sha256, self->download, error);
    FileTree *tree = path ? file_tree_open(arena, path, error) : NULL;
    if (!tree || (!files_named(arena, tree, edition->train, ".bin").count &&
                  !file_tree_mount(tree, edition->archive, error)))
        return false;
    NormalizationConfig normalization = self->normalization;
    if (!normalization.mean.count) normalization.mean = (FloatList){edition->mean, 3};
    if (!normalization.std.count) normalization.std = (FloatList){edition->std, 3};
    const Split **splits = dataset->splits;
    splits[SPLIT_TRAIN] = open_records(dataset, tree, edition->train, edition->label_bytes, error);
    splits[SPLIT_TEST] = open_records(dataset, tree, edition->test, edition->label_bytes, error);
    if (failed(error)) return false;
    if (!splits[SPLIT_TRAIN] && !splits[SPLIT_TEST])
        return open_photos(dataset, tree, edition, normalization, error);
    dataset->signature = (Signature){
        2,
        {{"input", DTYPE_U8, SHAPE(3, SIDE, SIDE), .is_image = true},
         {"target", DTYPE_I32, .class_names = read_names(arena, tree, edition, error)}}};
    return !failed(error) && normalization_apply(arena, dataset->instance, &normalization, 0, 1,
                                                 dataset->signature.fields, error);
}

static bool open_cifar10(Dataset *dataset, Error *error) {
    static Edition edition = {
        {"cifar10", .mirrors = {"https://www.cs.toronto.edu/~kriz/"}},
        "cifar-10-binary.tar.gz",
        "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
        .train = "data_batch_",
        .test = "test_batch",
        .names = "batches.meta",
        .label_bytes = 1,
        .mean = {0.4914, 0.4822, 0.4465},
        .std = {0.2470, 0.2435, 0.2616},
    };
    return open_edition(dataset, &edition, error);
}

static bool open_cifar100(Dataset *dataset, Error *error) {
    static Edition edition = {
        {"cifar100", .mirrors = {"https://www.cs.toronto.edu/~kriz/"}},
        "cifar-100-binary.tar.gz",
        "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec",
        .train = "train.",
        .test = "test.",
        .names = "fine_label_names",
        .label_bytes = 2,
        .mean = {0.5071, 0.4865, 0.4409},
        .std = {0.2673, 0.2564, 0.2762},
    };
    return open_edition(dataset, &edition, error);
}

const DatasetType cifar10_dataset = {
    COMPONENT("cifar10", Cifar, fields, "60,000 colour pictures of 32 x 32 pixels, in 10 classes"),
    .val_fraction = 0.1,
    .open = open_cifar10,
};

const DatasetType cifar100_dataset = {
    COMPONENT("cifar100", Cifar, fields,
              "60,000 colour pictures of 32 x 32 pixels, in 100 classes"),
    .val_fraction = 0.1,
    .open = open_cifar100,
};
