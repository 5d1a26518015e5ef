// Finds and checks picture files.
#include "core/data/photos.h"

#include "core/base/log.h"
#include "core/base/system.h"

#include <fnmatch.h>
#include <stdlib.h>

char *photo_locate(Arena *arena, Photo photo) {
    return photo.tree ? file_tree_locate(photo.tree, arena, photo.name)
                      : str_copy(arena, photo.name);
}

bool photo_bytes(Arena *arena, Photo photo, Bytes *bytes, Error *error) {
    return photo.tree ? file_tree_read(photo.tree, arena, photo.name, bytes, error)
                      : file_map(arena, photo.name, bytes, error);
}

bool photo_is_picture(Photo file) {
    if (image_has_extension(file.name)) return true;
    Arena *arena = arena_new();
    Bytes bytes;
    bool is_picture = photo_bytes(arena, file, &bytes, &(Error){0}) && image_format_of(bytes);
    arena_free(arena);
    return is_picture;
}

// The sheets that kiln itself writes, which may land among the photos.
static bool is_sheet(const char *name) {
    return str_equal(path_name(name), CONTACT_SHEET) ||
           fnmatch("*/samples/step-*ed.png", name, 0) == 0;
}

bool photos_in(Arena *arena, FileTree *tree, const char *prefix, PhotoList *photos,
               int64_t *ignored, Error *error) {
    StringList names = file_tree_names(tree);
    const char *path = file_tree_locate(tree, arena, prefix);
    long long hidden = file_tree_ignored(tree), others = 0, before = photos->count;
    for (int i = 0; i < names.count; i++) {
        Photo file = {tree, names.items[i]};
        if (!str_starts_with(file.name, prefix)) continue;
        if (is_sheet(file.name))
            hidden++;
        else if (photo_is_picture(file))
            PUSH(arena, photos, file);
        else
            others++;
    }
    if (hidden)
        log_info("%s: ignoring %lld hidden or system file%s", path, hidden, hidden == 1 ? "" : "s");
    if (others)
        log_info("%s: ignoring %lld %s", path, others,
                 others == 1 ? "file that is no picture" : "files that are no pictures");
    if (ignored) *ignored += hidden + others;
    return photos->count > before ||
           fail(error, ERROR_DATA, "%s holds no JPEG, PNG or WebP pictures", path);
}

typedef struct {
    Arena *arena;
    pthread_mutex_t lock; // of that
    PhotoList photos;
    PhotoChecking checking;
    PhotoCheck *checks;
} Checker;

// The smallest scale still reads every byte.
static bool check_picture(Arena *scratch, Bytes bytes, bool whole, ImageInfo *info, Error *error) {
    return image_probe(bytes, info, error) &&
           (!whole || image_decode(scratch, bytes, (ImageRequest){3, 0.125}, &(Image){0}, error));
}

static bool check_partner(Arena *scratch, Photo *pair, Bytes bytes, PhotoChecking checking,
                          PhotoCheck *check, Error *error) {
    ImageInfo own, photo = check->info;
    if (!check_picture(scratch, bytes, checking.whole && !checking.masks, &own, error))
        return false;
    // A smaller copy may be a pixel off.
    if (llabs((long long)own.width * photo.height - (long long)own.height * photo.width) >=
        max_i64(max_i64(own.width, own.height), max_i64(photo.width, photo.height)))
        return fail(error, ERROR_DATA, "it has %d x %d pixels, and its photo %d x %d%s", own.width,
                    own.height, photo.width, photo.height,
                    photo.orientation > 4 ? " once EXIF has turned it" : "");
    pair->partner_palette = own.palette_hash;
    Image mask;
    bool is_counted = checking.tally && !mask_tally_is_content(checking.tally);
    if (!checking.masks || !(checking.whole || is_counted)) return true;
    if (!mask_decode(scratch, bytes, checking.masks, &mask, error)) return false;
    if (is_counted)
        mask_tally_add(checking.tally, photo_locate(scratch, photo_partner(*pair)), own, mask);
    return true;
}

static void check_one(void *context, int64_t index) {
    Checker *checker = context;
    Photo photo = checker->photos.items[index], partner = photo_partner(photo);
    PhotoCheck *check = &checker->checks[index];
    Arena *scratch = arena_new();
    Error error = {0};
    Bytes bytes;
    if (photo_bytes(scratch, photo, &bytes, &error) &&
        !check_picture(scratch, bytes, checker->checking.whole, &check->info, &error))
        error_context(&error, "%s", photo_locate(scratch, photo));
    if (!failed(&error) && partner.name && photo_bytes(scratch, partner, &bytes, &error) &&
        !check_partner(scratch, &checker->photos.items[index], bytes, checker->checking, check,
                       &error))
        error_context(&error, "%s", photo_locate(scratch, partner));
    arena_free(scratch);
    checker->photos.items[index].height = check->info.height;
    checker->photos.items[index].width = check->info.width;
    if (!failed(&error)) return;
    pthread_mutex_lock(&checker->lock);
    check->fault = str_copy(checker->arena, error.message);
    check->hint = str_copy(checker->arena, error.hint);
    pthread_mutex_unlock(&checker->lock);
}

PhotoCheck *photos_check(Arena *arena, PhotoList photos, PhotoChecking checking) {
    Checker checker = {arena, PTHREAD_MUTEX_INITIALIZER, photos, checking,
                       NEW_ARRAY(arena, PhotoCheck, photos.count)};
    threads_for_each(photos.count, check_one, &checker);
    return checker.checks;
}

void photos_drop_bad(PhotoList *photos, const PhotoCheck *checks, bool tells) {
    enum { MOST_NAMED = 10 };
    int kept = 0, all = photos->count;
    for (int i = 0; i < all; i++) {
        if (!checks[i].fault)
            photos->items[kept++] = photos->items[i];
        else if (tells && i - kept < MOST_NAMED)
            log_warning("skipping %s", checks[i].fault);
    }
    photos->count = kept;
    if (tells && kept < all)
        log_warning("skipped %d bad file%s of %d", all - kept, all - kept == 1 ? "" : "s", all);
}
