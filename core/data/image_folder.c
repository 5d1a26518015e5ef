// The `image_folder` dataset: photos in a folder or an archive, whose subfolders name their splits
// and classes.
#include "core/base/log.h"
#include "core/data/photo_dataset.h"

typedef struct {
    const char *path, *val, *test;
    bool classes;
    PhotoFields photos;
} ImageFolder;

static const Field fields[] = {
    FIELD_PATH(ImageFolder, path, REQUIRED,
               "a folder or archive of CLASS/*, or of train/, val/ and test/ that hold those"),
    FIELD_PATH(ImageFolder, val, null, "a folder or archive of CLASS/*, in place of that val/"),
    FIELD_PATH(ImageFolder, test, null, "likewise for test/"),
    FIELD_BOOL(ImageFolder, classes, true,
               "whether subfolders are classes; false takes all photos, without labels"),
    FIELD_INCLUDE(ImageFolder, photos, photo_fields),
    {0},
};

// The photos of one split. Its folder is the first `prefix` bytes of their names.
typedef struct {
    PhotoList photos;
    size_t prefix;
    const char *path; // if a field names it for this split alone
} Branch;

// The length of the folder after the prefix; 0 for a file that lies directly there.
static size_t folder_length(Photo photo, size_t prefix) {
    const char *slash = strchr(photo.name + prefix, '/');
    return slash ? (size_t)(slash - photo.name) - prefix : 0;
}

static SplitId split_of(Photo photo, size_t prefix) {
    return split_named(photo.name + prefix, folder_length(photo, prefix));
}

// An archive often wraps everything in one folder, and a split's folder may do so again. One that
// holds photos itself is a class.
static size_t unwrap(PhotoList photos, size_t prefix, bool stops_at_splits) {
    for (;;) {
        Photo first = photos.items[0];
        size_t inner = prefix + folder_length(first, prefix) + 1;
        if (inner == prefix + 1 || (split_of(first, prefix) != SPLIT_COUNT) == stops_at_splits)
            return prefix;
        for (int i = 0; i < photos.count; i++)
            if (strncmp(photos.items[i].name, first.name, inner) != 0 ||
                !folder_length(photos.items[i], inner))
                return prefix;
        prefix = inner;
    }
}

// A class may be named `train` or `test`, so beside other folders, only both together are splits.
static bool sort_into_splits(Arena *arena, PhotoList all, Branch *branches, Error *error) {
    size_t prefix = unwrap(all, 0, true);
    const Photo *stray = NULL;
    for (int i = 0; i < all.count; i++) {
        SplitId id = split_of(all.items[i], prefix);
        size_t own = prefix + folder_length(all.items[i], prefix) + 1;
        if (id == SPLIT_COUNT ||
            (branches[id].prefix &&
             strncmp(all.items[i].name, branches[id].photos.items[0].name, own) != 0)) {
            stray = &all.items[i];
            continue;
        }
        PUSH(arena, &branches[id].photos, all.items[i]);
        branches[id].prefix = own;
    }
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        if (branches[id].prefix)
            branches[id].prefix = unwrap(branches[id].photos, branches[id].prefix, false);
    if (!stray) return true;
    if (branches[SPLIT_VAL].prefix + branches[SPLIT_TEST].prefix && branches[SPLIT_TRAIN].prefix) {
        fail(error, ERROR_DATA, "%s lies beside the splits' folders, and belongs to none",
             photo_locate(arena, *stray));
        return error_hint(error, "move it into one of them, or out of the dataset");
    }
    memset(branches, 0, SPLIT_COUNT * sizeof *branches);
    branches[SPLIT_TRAIN] = (Branch){all, prefix};
    return true;
}

// The names are sorted, so a class's photos are together. Fails if only some are in folders.
static bool find_classes(Arena *arena, Branch branch, StringList *names, Error *error) {
    const Photo *loose = NULL;
    for (const Photo *photo = branch.photos.items;
         photo < branch.photos.items + branch.photos.count; photo++) {
        size_t length = folder_length(*photo, branch.prefix);
        if (!length)
            loose = photo;
        else if (photo == branch.photos.items ||
                 strncmp(photo->name, photo[-1].name, branch.prefix + length + 1) != 0)
            PUSH(arena, names, str_copy_n(arena, photo->name + branch.prefix, length));
    }
    strings_sort(*names);
    if (!loose || !names->count) return true;
    fail(error, ERROR_DATA, "%s lies beside the classes' folders, and has no class",
         photo_locate(arena, *loose));
    return error_hint(
        error, "move it into one; or set dataset.classes=false to take all photos without labels");
}

// Splits under names that kiln does not know look like this.
static void warn_if_nested(const Dataset *dataset, Branch branch, StringList classes) {
    for (int i = 0; i < branch.photos.count; i++) {
        Photo photo = branch.photos.items[i];
        if (!folder_length(photo, branch.prefix + folder_length(photo, branch.prefix) + 1)) return;
    }
    if (classes.count <= SPLIT_COUNT)
        log_warning("the folders %s are taken as classes, though they hold only folders; if they "
                    "are splits, name them train, val and test",
                    str_join(dataset->arena, classes, ", "));
}

static bool label(const Dataset *dataset, Branch branch, StringList classes, Error *error) {
    const char *previous = "/";
    for (int i = 0, index = 0; i < branch.photos.count; i++) {
        Photo *photo = &branch.photos.items[i];
        const char *name = photo->name + branch.prefix;
        size_t length = folder_length(*photo, branch.prefix);
        if (strncmp(name, previous, length + 1) != 0) {
            const char *own = str_copy_n(dataset->arena, name, length);
            index = strings_index(classes, own);
            if (index < 0)
                return photo_dataset_refuse_class(dataset, photo_locate(dataset->arena, *photo),
                                                  own, classes, error);
        }
        photo->label = index;
        previous = name;
    }
    return true;
}

// The classes are those of a trained model, or else of the first split.
static bool label_splits(const Dataset *dataset, Branch *branches, StringList *classes,
                         Error *error) {
    bool is_first = true;
    for (SplitId id = 0; id < SPLIT_COUNT; id++) {
        StringList own = {0};
        if (!branches[id].photos.count) continue;
        if (!find_classes(dataset->arena, branches[id], &own, error)) return false;
        if (is_first) *classes = photo_dataset_classes(dataset, own);
        if (is_first && own.count) warn_if_nested(dataset, branches[id], own);
        is_first = false;
        if (own.count && classes->count && !label(dataset, branches[id], *classes, error))
            return false;
        if (own.count || !classes->count) continue;
        if (branches[id].path) {
            fail(error, ERROR_DATA, "%s has no folder for each class, so its photos have no labels",
                 branches[id].path);
            return error_hint(error, "name the folder that holds those; `kiln predict` takes "
                                     "photos without labels");
        }
        log_warning("the %d photos of the %s split are in no class's folder, and are left out; "
                    "`kiln predict` takes them",
                    branches[id].photos.count, split_names[id]);
        branches[id].photos.count = 0;
    }
    return true;
}

static bool open_branches(Dataset *dataset, const PhotoFields *options, Branch *branches,
                          bool has_classes, Error *error) {
    PhotoSet set = {0};
    if (has_classes && !label_splits(dataset, branches, &set.class_names, error)) return false;
    for (SplitId id = 0; id < SPLIT_COUNT; id++)
        set.splits[id] = branches[id].photos;
    set.target = set.class_names.count ? TARGET_CLASS : TARGET_NONE;
    return photo_dataset_open(dataset, options, &set, error);
}

bool image_folder_open(Dataset *dataset, const PhotoFields *options, PhotoList photos,
                       bool has_classes, Error *error) {
    Branch branches[SPLIT_COUNT] = {0};
    return sort_into_splits(dataset->arena, photos, branches, error) &&
           open_branches(dataset, options, branches, has_classes, error);
}

static bool list_photos(const Dataset *dataset, const char *path, PhotoList *photos, Error *error) {
    FileTree *tree = photo_dataset_tree(dataset, path, error);
    *photos = (PhotoList){0};
    return tree && photo_dataset_list(dataset, tree, "", photos, error);
}

// A trained model can be measured on `val` or `test` after its own photos are gone.
static bool open_folder(Dataset *dataset, Error *error) {
    const ImageFolder *self = dataset->instance->self;
    const char *paths[] = {[SPLIT_VAL] = self->val, [SPLIT_TEST] = self->test};
    Branch branches[SPLIT_COUNT] = {0};
    PhotoList photos;
    bool can_lack_path = dataset->options.trained && (self->val || self->test);
    if ((!can_lack_path || path_is_folder(self->path) || path_is_file(self->path)) &&
        (!list_photos(dataset, self->path, &photos, error) ||
         !sort_into_splits(dataset->arena, photos, branches, error)))
        return false;
    for (SplitId id = SPLIT_VAL; id < SPLIT_COUNT; id++) {
        if (!paths[id]) continue;
        if (!list_photos(dataset, paths[id], &photos, error))
            return error_rehint(error, "set %s.%s to a folder, zip or tar of photos",
                                dataset->instance->path, split_names[id]);
        branches[id] = (Branch){photos, unwrap(photos, unwrap(photos, 0, true), false), paths[id]};
    }
    return open_branches(dataset, &self->photos, branches, self->classes, error);
}

const DatasetType image_folder_dataset = {
    COMPONENT("image_folder", ImageFolder, fields,
              "photos in a folder, zip or tar, with a subfolder for each class",
              .torch_name = "torchvision.datasets.ImageFolder"),
    .val_fraction = 0.1,
    .open = open_folder,
};
