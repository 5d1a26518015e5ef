// The `camvid` and `cityscapes` datasets. A folder that holds other photos is read as
// `image_pairs` reads it, so that an experiment on these runs on anyone's own.
#include "core/base/log.h"
#include "core/data/pairing.h"

#define LIST_OF(array) \
    { array, COUNT_OF(array) }

static bool open_other(Dataset *dataset, PhotoList files, Error *error) {
    const ImagePairs *self = dataset->instance->self;
    log_info("%s is not %s, so it is read as image_pairs", self->path,
             dataset->instance->component->name);
    return image_pairs_open(dataset, files, NULL, (PhotoSet){0}, error);
}

static bool is_camvid(PhotoList files) {
    static const char *const sequences[] = {"0001TP_", "0006R0_", "0016E5_", "Seq05VD_"};
    for (int i = 0; i < files.count; i++)
        for (int j = 0; j < COUNT_OF(sequences); j++)
            if (str_starts_with(path_name(files.items[i].name), sequences[j])) return true;
    return false;
}

// With the eleven classes and the splits that SegNet's authors published.
static bool open_camvid(Dataset *dataset, Error *error) {
    static const char *names[] = {"sky",  "building", "pole", "road",       "pavement", "tree",
                                  "sign", "fence",    "car",  "pedestrian", "bicyclist"};
    static int64_t colors[] = {0x808080, 0x800000, 0xc0c080, 0x804080, 0x3c28de, 0x808000,
                               0xc08080, 0x404080, 0x400080, 0x404000, 0x0080c0};
    static int64_t unlabelled[] = {11};
    static const PairLayout layout = {"*/", "*annot/"};
    const ImagePairs *self = dataset->instance->self;
    FileTree *tree = photo_dataset_tree(dataset, self->path, error);
    PhotoList files = {0};
    if (!tree || !photo_dataset_list(dataset, tree, "", &files, error)) return false;
    if (!is_camvid(files)) return open_other(dataset, files, error);
    PhotoSet set = {.class_names = LIST_OF(names),
                    .class_colors = LIST_OF(colors),
                    .coding.ignored = LIST_OF(unlabelled)};
    return image_pairs_open(dataset, files, pairing_fits(files, layout) ? &layout : NULL, set,
                            error);
}

// The nineteen classes that the benchmark scores. Its test masks hold no classes.
static bool open_cityscapes(Dataset *dataset, Error *error) {
    static const char *names[] = {"road", "sidewalk",      "building",     "wall",       "fence",
                                  "pole", "traffic light", "traffic sign", "vegetation", "terrain",
                                  "sky",  "person",        "rider",        "car",        "truck",
                                  "bus",  "train",         "motorcycle",   "bicycle"};
    static int64_t colors[] = {0x804080, 0xf423e8, 0x464646, 0x66669c, 0xbe9999, 0x999999, 0xfaaa1e,
                               0xdcdc00, 0x6b8e23, 0x98fb98, 0x4682b4, 0xdc143c, 0xff0000, 0x00008e,
                               0x000046, 0x003c64, 0x005064, 0x0000e6, 0x770b20};
    static int64_t classes[] = {-1, -1, -1, -1, -1, -1, -1, 0,  1,  -1, -1, 2,  3,  4,  -1, -1, -1,
                                5,  -1, 6,  7,  8,  9,  10, 11, 12, 13, 14, 15, -1, -1, 16, 17, 18};
    static const PairLayout layout = {"leftImg8bit/*/", "gtFine/*/", "_leftImg8bit",
                                      "_gtFine_labelIds"};
    const ImagePairs *self = dataset->instance->self;
    FileTree *tree = photo_dataset_tree(dataset, self->path, error);
    PhotoList files = {0}, scored = {0};
    if (!tree || !file_tree_mount(tree, "leftImg8bit_trainvaltest.zip", error) ||
        !file_tree_mount(tree, "gtFine_trainvaltest.zip", error) ||
        !photo_dataset_list(dataset, tree, "", &files, error))
        return false;
    if (!pairing_fits(files, layout)) return open_other(dataset, files, error);
    for (int i = 0; i < files.count; i++) {
        const char *name = files.items[i].name;
        if (!strstr(name, "gtFine/test/") && !strstr(name, "leftImg8bit/test/") &&
            !strstr(name, "_gtFine_color") && !strstr(name, "_gtFine_instanceIds"))
            PUSH(dataset->arena, &scored, files.items[i]);
    }
    PhotoSet set = {.class_names = LIST_OF(names),
                    .class_colors = LIST_OF(colors),
                    .coding.classes = LIST_OF(classes)};
    return image_pairs_open(dataset, scored, &layout, set, error);
}

const DatasetType camvid_dataset = {
    COMPONENT("camvid", ImagePairs, image_pairs_fields,
              "street scenes with masks of 11 classes, in train/ and trainannot/ and so on"),
    .val_fraction = 0.1,
    .open = open_camvid,
};

const DatasetType cityscapes_dataset = {
    COMPONENT("cityscapes", ImagePairs, image_pairs_fields,
              "street scenes with masks of 19 classes, in leftImg8bit/ and gtFine/ or their zips"),
    .val_fraction = 0.1,
    .open = open_cityscapes,
};
