// The `image_csv` dataset: a table whose rows name photos and give their classes or numbers.
#include "core/base/log.h"
#include "core/data/photo_dataset.h"
#include "core/formats/csv_reader.h"

#include <stdlib.h>
#include <strings.h>

typedef struct {
    const char *path, *root, *image, *split;
    StringList target;
    bool classes;
    PhotoFields photos;
} ImageCsv;

static const Field fields[] = {
    FIELD_PATH(ImageCsv, path, REQUIRED, "a CSV file with a header, and a row for each photo"),
    FIELD_PATH(ImageCsv, root, auto,
               "the folder or archive that the photos' names start from; auto is the file's own"),
    FIELD_STRING(ImageCsv, image, auto, "the column of the names; auto is the first"),
    FIELD_STRINGS(ImageCsv, target, auto,
                  "the column of the classes, or those of the numbers; auto is the only other one"),
    FIELD_BOOL(ImageCsv, classes, true, "whether the target is a class; false takes numbers"),
    FIELD_STRING(ImageCsv, split, auto,
                 "the column that says train, val or test; auto is `split`, if there is one"),
    FIELD_INCLUDE(ImageCsv, photos, photo_fields),
    {0},
};

typedef struct {
    Dataset *dataset;
    const ImageCsv *self;
    CsvTable table;
    int image, split; // columns; the second may be -1
    IntList targets;
    const char *root;
    FileTree *archive; // NULL if the root is a folder
    Error *error;
} Listing;

static int find_column(const Listing *listing, const char *field, const char *name) {
    int column = csv_column(&listing->table, name);
    if (column >= 0) return column;
    instance_fail(listing->dataset->instance, field, listing->error, "%s has no column \"%s\"",
                  listing->table.name, name);
    hint_nearest(listing->error, name, listing->table.header);
    return -1;
}

static bool choose_columns(Listing *listing) {
    const ImageCsv *self = listing->self;
    const Instance *instance = listing->dataset->instance;
    Arena *arena = listing->dataset->arena;
    StringList header = listing->table.header;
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

static char *place_of(const Listing *listing, CsvRow row, int64_t column) {
    return str_format(listing->dataset->arena, "%s:%d: the column \"%s\"", listing->table.name,
                      row.line, listing->table.header.items[column]);
}

// Tables often leave a name's extension out.
static bool find_file(const Listing *listing, CsvRow row, Photo *photo) {
    static const char *const endings[] = {"", ".jpg", ".png", ".jpeg", ".JPG", ".JPEG", ".webp"};
    Arena *arena = listing->dataset->arena;
    char *cell = str_copy(arena, row.cells.items[listing->image]);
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
    if (*cell && (listing->self->photos.skip_bad_files || listing->dataset->options.report))
        return true;
    fail(listing->error, ERROR_DATA, "%s names \"%s\", which is not in %s",
         place_of(listing, row, listing->image), cell, listing->root);
    return error_hint(listing->error,
                      "set %s.root to the photos' folder, or %s.image to their column",
                      listing->dataset->instance->path, listing->dataset->instance->path);
}

// As numbers where both are, so that the classes 0 to 10 keep their own.
static int compare_classes(const void *left, const void *right) {
    const char *a = *(const char *const *)left, *b = *(const char *const *)right;
    bool is_number[] = {!a[strspn(a, "0123456789")], !b[strspn(b, "0123456789")]};
    if (is_number[0] != is_number[1]) return is_number[1] - is_number[0];
    if (is_number[0] && strlen(a) != strlen(b)) return strlen(a) < strlen(b) ? -1 : 1;
    return strcmp(a, b);
}

static void warn_of_twins(StringList classes) {
    enum { MOST_COMPARED = 5000 };
    for (int i = 0; i < classes.count && classes.count < MOST_COMPARED; i++)
        for (int j = 0; j < i; j++)
            if (strcasecmp(classes.items[i], classes.items[j]) == 0)
                log_warning("\"%s\" and \"%s\" are taken as two classes", classes.items[j],
                            classes.items[i]);
}

static StringList find_classes(const Listing *listing) {
    Arena *arena = listing->dataset->arena;
    StringList classes = {0};
    json_t *seen = json_own(arena, json_object());
    for (int i = 0; i < listing->table.rows.count; i++) {
        const char *name = listing->table.rows.items[i].cells.items[listing->targets.items[0]];
        if (*name && !json_object_get(seen, name)) PUSH(arena, &classes, name);
        json_object_set_new_nocheck(seen, name, json_true());
    }
    if (classes.count)
        qsort(classes.items, (size_t)classes.count, sizeof *classes.items, compare_classes);
    warn_of_twins(classes);
    return photo_dataset_classes(listing->dataset, classes);
}

static bool read_target(const Listing *listing, const PhotoSet *set, CsvRow row, Photo *photo) {
    float *numbers = NEW_ARRAY(listing->dataset->arena, float, set->numbers);
    for (int i = 0; i < listing->targets.count; i++) {
        int64_t column = listing->targets.items[i];
        const char *cell = row.cells.items[column];
        double number = 0;
        if (!*cell)
            return fail(listing->error, ERROR_DATA, "%s is empty", place_of(listing, row, column));
        if (set->target == TARGET_CLASS)
            return (photo->label = strings_index(set->class_names, cell)) >= 0 ||
                   photo_dataset_refuse_class(listing->dataset, place_of(listing, row, column),
                                              cell, set->class_names, listing->error);
        if (!csv_number(&listing->table, cell, &number))
            return fail(listing->error, ERROR_DATA, "%s holds \"%s\", which is no number%s",
                        place_of(listing, row, column), cell,
                        listing->table.has_decimal_commas ? " in a table with decimal commas" : "");
        numbers[i] = (float)number;
        photo->numbers = numbers;
    }
    return true;
}

static bool add_row(const Listing *listing, PhotoSet *set, CsvRow row) {
    const char *word = listing->split < 0 ? "train" : row.cells.items[listing->split];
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
    Bytes bytes;
    if (!file_read(arena, self->path, &bytes, error) ||
        !csv_parse(arena, bytes, self->path, &listing.table, error) || !choose_columns(&listing) ||
        (!path_is_folder(listing.root) &&
         !(listing.archive = file_tree_open(arena, listing.root, error))))
        return false;
    if (!listing.table.rows.count) return fail(error, ERROR_DATA, "%s has no rows", self->path);
    PhotoSet set = {.numbers = listing.targets.count};
    if (set.numbers) set.target = self->classes ? TARGET_CLASS : TARGET_NUMBERS;
    if (set.target == TARGET_CLASS) set.class_names = find_classes(&listing);
    if (set.class_names.count > 20 && 2 * set.class_names.count > listing.table.rows.count)
        log_warning("%s has %d classes in %d rows; if they are numbers, set %s.classes=false",
                    self->path, set.class_names.count, listing.table.rows.count,
                    dataset->instance->path);
    for (int i = 0; i < listing.table.rows.count; i++)
        if (!add_row(&listing, &set, listing.table.rows.items[i])) return false;
    return photo_dataset_open(dataset, &self->photos, &set, error);
}

const DatasetType image_csv_dataset = {
    COMPONENT("image_csv", ImageCsv, fields,
              "photos that a CSV file lists, with a class or numbers for each"),
    .val_fraction = 0.1,
    .open = open_listing,
};
