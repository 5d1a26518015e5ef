// The `imagenet` and `div2k` datasets. A folder that holds other photos is read as `image_folder`
// reads it, so that an experiment on these runs on anyone's own.
#include "core/data/photo_dataset.h"
#include "core/formats/table/table.h"

typedef struct {
    const char *path;
    PhotoFields photos;
} PublishedPhotos;

static const Field fields[] = {
    FIELD_PATH(PublishedPhotos, path, REQUIRED, "the folder or archive that holds it"),
    FIELD_INCLUDE(PublishedPhotos, photos, photo_fields),
    {0},
};

#define KAGGLE_PHOTOS "ILSVRC/Data/CLS-LOC/"
#define KAGGLE_LABELS "LOC_val_solution.csv"

// The training photos lie in a folder for each class.
static void label_training(const Dataset *dataset, PhotoList photos, PhotoSet *set) {
    for (int i = 0; i < photos.count; i++) {
        const char *name = photos.items[i].name + strlen(KAGGLE_PHOTOS "train/");
        size_t length = strcspn(name, "/");
        if (!i || strncmp(photos.items[i].name, photos.items[i - 1].name,
                          (size_t)(name - photos.items[i].name) + length + 1) != 0)
            PUSH(dataset->arena, &set->class_names, str_copy_n(dataset->arena, name, length));
        photos.items[i].label = set->class_names.count - 1;
    }
    set->splits[SPLIT_TRAIN] = photos;
}

// A row has a photo's name, and then its class and its boxes in one cell.
static bool label_validation(const Dataset *dataset, FileTree *tree, PhotoSet *set, Error *error) {
    Arena *arena = dataset->arena;
    const char *path = file_tree_locate(tree, arena, KAGGLE_LABELS);
    Bytes bytes;
    if (!file_tree_read(tree, arena, KAGGLE_LABELS, &bytes, error)) return false;
    const DataTable *table = table_parse(arena, bytes, path, (TableOptions){0}, error);
    if (!table) return false;
    for (int64_t row = 0; row < table->row_count; row++) {
        const char *name = cell_text(arena, table_cell(table, row, 0));
        const char *boxes = cell_text(arena, table_cell(table, row, table->names.count - 1));
        const char *class = str_copy_n(arena, boxes, strcspn(boxes, " "));
        Photo photo = {tree, str_format(arena, KAGGLE_PHOTOS "val/%s.JPEG", name),
                       .label = strings_index(set->class_names, class)};
        if (photo.label < 0)
            return photo_dataset_refuse_class(dataset, table_place(arena, table, row), class,
                                              set->class_names, error);
        PUSH(arena, &set->splits[SPLIT_VAL], photo);
    }
    return true;
}

static bool open_imagenet(Dataset *dataset, Error *error) {
    const PublishedPhotos *self = dataset->instance->self;
    FileTree *tree = photo_dataset_tree(dataset, self->path, error);
    if (!tree) return false;
    if (file_tree_has(tree, "ILSVRC2012_img_train.tar") && !file_tree_has(tree, KAGGLE_LABELS) &&
        !path_is_folder(path_join(dataset->arena, self->path, "train"))) {
        fail(error, ERROR_DATA, "%s holds ImageNet's tar files, still packed", self->path);
        return error_hint(error, "unpack them into train/CLASS/ and val/CLASS/, as torchvision "
                                 "does; or use Kaggle's edition, which is read as it comes");
    }
    bool is_kaggles = file_tree_has(tree, KAGGLE_LABELS);
    PhotoList photos = {0};
    if (!photo_dataset_list(dataset, tree, is_kaggles ? KAGGLE_PHOTOS "train/" : "", &photos,
                            error))
        return false;
    if (!is_kaggles) return image_folder_open(dataset, &self->photos, photos, true, error);
    PhotoSet set = {.target = TARGET_CLASS};
    label_training(dataset, photos, &set);
    return label_validation(dataset, tree, &set, error) &&
           photo_dataset_open(dataset, &self->photos, &set, error);
}

static bool open_div2k(Dataset *dataset, Error *error) {
    const PublishedPhotos *self = dataset->instance->self;
    FileTree *tree = photo_dataset_tree(dataset, self->path, error);
    PhotoList photos = {0};
    if (!tree || !file_tree_mount(tree, "DIV2K_train_HR.zip", error) ||
        !file_tree_mount(tree, "DIV2K_valid_HR.zip", error) ||
        !photo_dataset_list(dataset, tree, "", &photos, error))
        return false;
    PhotoSet set = {0};
    for (int i = 0; i < photos.count; i++) {
        if (strstr(photos.items[i].name, "DIV2K_train_HR/"))
            PUSH(dataset->arena, &set.splits[SPLIT_TRAIN], photos.items[i]);
        if (strstr(photos.items[i].name, "DIV2K_valid_HR/"))
            PUSH(dataset->arena, &set.splits[SPLIT_VAL], photos.items[i]);
    }
    if (set.splits[SPLIT_TRAIN].count || set.splits[SPLIT_VAL].count)
        return photo_dataset_open(dataset, &self->photos, &set, error);
    return image_folder_open(dataset, &self->photos, photos, false, error);
}

const DatasetType imagenet_dataset = {
    COMPONENT("imagenet", PublishedPhotos, fields,
              "ILSVRC 2012, as Kaggle publishes it or in train/CLASS/ and val/CLASS/"),
    .val_fraction = 0.1,
    .open = open_imagenet,
};

const DatasetType div2k_dataset = {
    COMPONENT(
        "div2k", PublishedPhotos, fields,
        "900 large photos without labels, in DIV2K_train_HR and DIV2K_valid_HR or their zips"),
    .val_fraction = 0.1,
    .open = open_div2k,
};
