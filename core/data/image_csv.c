// The `image_csv` dataset: a table whose rows name photos and give their classes or numbers.
#include "core/base/log.h"
#include "core/data/class_names.h"
#include "core/data/photo_dataset.h"
#include "core/formats/table/table.h"

#include <strings.h>

typedef struct {
    const char *path, *root, *image, *split;
    StringList target;
    bool classes;
    TableOptions reading;
    PhotoFields photos;
} ImageCsv;

static const Field fields[] = {
    FIELD_PATH(ImageCsv, path, REQUIRED, "a CSV file or other table, with a row for each photo"),
    FIELD_PATH(ImageCsv, root, auto,
               "the folder or archive that the photos' names start from; auto is the file's own"),
    FIELD_STRING(ImageCsv, image, auto, "the column of the names; auto is the first"),
    FIELD_STRINGS(ImageCsv, target, auto,
                  "the column of the classes, or those of the numbers; auto is the only other one"),
    FIELD_BOOL(ImageCsv, classes, true, "whether the target is a class; false takes numbers"),
    FIELD_STRING(ImageCsv, split, auto,
                 "the column that says train, val or test; auto is `split`, if there is one"),
    FIELD_INCLUDE(ImageCsv, reading, table_option_fields),
    FIELD_INCLUDE(ImageCsv, photos, photo_fields),
    {0},
};

typedef struct {
    Dataset *dataset;
    const ImageCsv *self;
    const DataTable *table;
    int image, split; // columns; the second may be -1
    IntList targets;
    TableColumn *values;   // of each target
    const int32_t *labels; // of each text of a class
    const char *root;
    FileTree *archive; // NULL if the root is a folder
    Error *error;
} Listing;

static int find_column(const Listing *listing, const char *field, const char *name) {
    int column = table_index(listing->table, name);
    if (column >= 0) return column;
    instance_fail(listing->dataset->instance, field, listing->error, "%s has no column \"%s\"",
                  listing->table->name, name);
    hint_nearest(listing->error, name, listing->table->names);
    return -1;
}

static bool choose_columns(Listing *listing) {
    const ImageCsv *self = listing->self;
    const Instance *instance = listing->dataset->instance;
    Arena *arena = listing->dataset->arena;
    StringList header = listing->table->names;
    listing->image = self->image ? find_column(listing, "image", self->image) : 0;
    listing->split = self->split ? find_column(listing, "split", self->split) : -1;
    for (int i = 0; !self->split && i < header.count; i++)
        if (strcasecmp(header.items[i], "split") == 0) listing->split = i;
    for (int i = 0; i < self->target.count; i++)
        PUSH(arena, &listing->targets, find_column(listing, "target", self->target.items[i]));
    for (int i = 0; !self->target.count && i < header.count; i++)
        if (i != listing->image && i != listing->split) PUSH(arena, &listing->targets, i);
    if (image_has_extension(header.items[0])) {
        fail(listing->error, ERROR_DATA, "%s:1: names a photo, where a header is due", self->path);
        return error_hint(listing->error, "add a first line such as image,label");
    }
    if (listing->targets.count < 2 || (self->target.count && !self->classes))
        return !failed(listing->error);
    instance_fail(instance, "target", listing->error, "must name one of the columns %s",
                  str_join(arena, header, ", "));
    return error_hint(listing->error, "with %s.classes=false it can name several, of numbers",
                      instance->path);
}

static const char *text_at(const Listing *listing, int64_t row, int column) {
    return cell_text(listing->dataset->arena, table_cell(listing->table, row, column));
}

static char *place_of(const Listing *listing, int64_t row, int64_t column) {
    return str_format(listing->dataset->arena, "%s: the column \"%s\"",
                      table_place(listing->dataset->arena, listing->table, row),
                      listing->table->names.items[column]);
}

// Tables often leave a name's extension out.
static bool find_file(const Listing *listing, int64_t row, Photo *photo) {
    static const char *const endings[] = {"", ".jpg", ".png", ".jpeg", ".JPG", ".JPEG", ".webp"};
    Arena *arena = listing->dataset->arena;
    char *cell = str_copy(arena, text_at(listing, row, listing->image));
    for (char *at = cell; (at = strchr(at, '\\'));)
        *at = '/';
    const char *name = listing->archive ? cell : path_join(arena, listing->root, cell);
    for (int i = 0; *cell && i < COUNT_OF(endings); i++) {
        *photo = (Photo){listing->archive, i ? str_format(arena, "%s%s", name, endings[i]) : name};
        if (listing->archive ? file_tree_has(listing->archive, photo->name)
                             : path_is_file(photo->name))
            return true;
    }
    *photo = (Photo){listing->archive, name};
    if (*cell && (listing->self->photos.skip_bad || listing->dataset->options.report)) return true;
    fail(listing->error, ERROR_DATA, "%s names \"%s\", which is not in %s",
         place_of(listing, row, listing->image), cell, listing->root);
    return error_hint(listing->error,
                      "set %s.root to the photos' folder, or %s.image to their column",
                      listing->dataset->instance->path, listing->dataset->instance->path);
}

static bool take_targets(Listing *listing, PhotoSet *set) {
    Arena *arena = listing->dataset->arena;
    bool has_classes = set->target == TARGET_CLASS;
    listing->values = NEW_ARRAY(arena, TableColumn, listing->targets.count);
    for (int i = 0; i < listing->targets.count; i++)
        if (!table_take(arena, listing->table, (int)listing->targets.items[i],
                        has_classes ? COLUMN_TEXT : COLUMN_NUMBER, &listing->values[i],
                        listing->error))
            return false;
    if (!has_classes) return true;
    set->class_names = photo_dataset_classes(
        listing->dataset, class_names_of(arena, listing->values->texts, "classes"));
    listing->labels = class_names_match(arena, listing->values->texts, set->class_names);
    return true;
}

static bool read_target(const Listing *listing, const PhotoSet *set, int64_t row, Photo *photo) {
    float *numbers = NEW_ARRAY(listing->dataset->arena, float, set->numbers);
    for (int i = 0; i < listing->targets.count; i++) {
        int column = (int)listing->targets.items[i];
        const TableColumn *values = &listing->values[i];
        if (table_is_missing(values, row))
            return table_fail_cell(listing->table, row, column, "but a photo needs its target",
                                   listing->error);
        if (set->target == TARGET_CLASS)
            return (photo->label = listing->labels[values->codes[row]]) >= 0 ||
                   photo_dataset_refuse_class(listing->dataset, place_of(listing, row, column),
                                              values->texts.items[values->codes[row]],
                                              set->class_names, listing->error);
        numbers[i] = (float)values->numbers[row];
        photo->numbers = numbers;
    }
    return true;
}

static bool add_row(const Listing *listing, PhotoSet *set, int64_t row) {
    const char *word = listing->split < 0 ? "train" : text_at(listing, row, listing->split);
    SplitId id = split_named(word, strlen(word));
    if (id == SPLIT_COUNT)
        return fail(listing->error, ERROR_DATA, "%s holds \"%s\", not train, val or test",
                    place_of(listing, row, listing->split), word);
    Photo photo;
    if (!find_file(listing, row, &photo) || !read_target(listing, set, row, &photo)) return false;
    PUSH(listing->dataset->arena, &set->splits[id], photo);
    return true;
}

static bool open_listing(Dataset *dataset, Error *error) {
    const ImageCsv *self = dataset->instance->self;
    Arena *arena = dataset->arena;
    Listing listing = {dataset, self, .error = error,
                       .root = self->root ? self->root : path_parent(arena, self->path)};
    if (!(listing.table = table_read(arena, self->path, self->reading, error)) ||
        !choose_columns(&listing) ||
        (!path_is_folder(listing.root) &&
         !(listing.archive = file_tree_open(arena, listing.root, error))))
        return false;
    if (!listing.table->row_count) return fail(error, ERROR_DATA, "%s has no rows", self->path);
    PhotoSet set = {.numbers = listing.targets.count};
    if (set.numbers) set.target = self->classes ? TARGET_CLASS : TARGET_NUMBERS;
    if (!take_targets(&listing, &set)) return false;
    if (set.class_names.count > 20 && 2 * set.class_names.count > listing.table->row_count)
        log_warning("%s has %d classes in %lld rows; if they are numbers, set %s.classes=false",
                    self->path, set.class_names.count, (long long)listing.table->row_count,
                    dataset->instance->path);
    for (int64_t row = 0; row < listing.table->row_count; row++)
        if (!add_row(&listing, &set, row)) return false;
    return photo_dataset_open(dataset, &self->photos, &set, error);
}

const DatasetType image_csv_dataset = {
    COMPONENT("image_csv", ImageCsv, fields,
              "photos that a CSV file lists, with a class or numbers for each"),
    .val_fraction = 0.1,
    .open = open_listing,
};
