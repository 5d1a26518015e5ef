// Counts the labels of masks, and refuses those that would train on nonsense.
#include "core/data/mask_tally.h"

#include <pthread.h>

enum { LABELS = 1 << 16 };

struct MaskTally {
    Arena *arena;
    bool wants_all;
    _Atomic bool is_content;
    _Atomic int64_t pixels[LABELS], void_pixels;

    pthread_mutex_t lock; // of what follows
    int64_t masks;
    // These leave out 1-bit files, whose white is class 1 whatever 255 means.
    int64_t foreground;      // the pixels of all classes but 0
    int64_t with_foreground; // masks that have any
    int64_t with_both;       // those among them that have void too
    int largest;             // label
    const char *example;     // the first mask, by name, that holds it
};

MaskTally *mask_tally_new(Arena *arena, bool wants_all) {
    MaskTally *tally = NEW(arena, MaskTally);
    tally->arena = arena;
    tally->wants_all = wants_all;
    tally->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return tally;
}

bool mask_tally_is_content(const MaskTally *tally) {
    return tally->is_content;
}

void mask_tally_add(MaskTally *tally, const char *path, ImageInfo info, Image mask) {
    const int32_t *labels = (const int32_t *)mask.pixels;
    int64_t count = (int64_t)mask.height * mask.width, foreground = 0;
    int largest = 0;
    bool has_void = false;
    for (int64_t start = 0, end = 0; start < count; start = end) {
        int label = labels[start];
        while (end < count && labels[end] == label)
            end++;
        *(label < 0 ? &tally->void_pixels : &tally->pixels[label]) += end - start;
        has_void |= label < 0;
        if (label <= 0 || info.is_bilevel) continue;
        foreground += end - start;
        if (label > largest) largest = label;
    }
    if (largest > 1 && !tally->wants_all) tally->is_content = true;
    pthread_mutex_lock(&tally->lock);
    tally->masks++;
    tally->foreground += foreground;
    tally->with_foreground += foreground > 0;
    tally->with_both += foreground && has_void;
    if (!tally->example || largest > tally->largest ||
        (largest == tally->largest && strcmp(path, tally->example) < 0)) {
        tally->largest = largest;
        tally->example = str_copy(tally->arena, path);
    }
    pthread_mutex_unlock(&tally->lock);
}

typedef struct {
    int occurring, largest;
} Census;

static Census census_of(const MaskTally *tally) {
    Census census = {0};
    for (int label = 0; label < LABELS; label++)
        if (tally->pixels[label]) census = (Census){census.occurring + 1, label};
    return census;
}

// There are no masks if all of them are bad, which has been said already.
static bool has_verdict(const MaskTally *tally) {
    return tally->masks && !tally->is_content;
}

bool mask_is_black_and_white(const MaskTally *tally) {
    return tally->void_pixels && !tally->foreground;
}

bool mask_check_variety(const MaskTally *tally, bool void_is_class, Error *error) {
    Census census = census_of(tally);
    if (!has_verdict(tally) || (void_is_class ? tally->pixels[0] > 0 : census.occurring > 1))
        return true;
    if (void_is_class)
        fail(error, ERROR_DATA, "the masks are white all over, as %s is", tally->example);
    else if (!census.occurring)
        fail(error, ERROR_DATA, "the masks hold only ignored pixels, as %s does", tally->example);
    else
        fail(error, ERROR_DATA, "the masks hold no class but %d, as %s does", census.largest,
             tally->example);
    if (tally->void_pixels && !void_is_class)
        return error_hint(error, "their other pixels are ignored; if those are a second class, "
                                 "give two class_names and no ignore_labels");
    return error_hint(error, "save each class as a grey level or a palette index of its own");
}

bool mask_count_classes(const MaskTally *tally, int64_t *count, Error *error) {
    Census census = census_of(tally);
    *count = census.largest + 1;
    if (!has_verdict(tally) || 2 * census.occurring >= *count) return true;
    fail(error, ERROR_DATA, "the masks hold values up to %d, in %s, but only %d different ones",
         census.largest, tally->example, census.occurring);
    return error_hint(error,
                      "if those are shades, list them in the dataset's colors, as '#808080'; "
                      "if they are the classes' numbers, give its class_names");
}

bool mask_check_void(const MaskTally *tally, Error *error) {
    if (!has_verdict(tally) || !tally->void_pixels) return true;
    // Some masks would have their object as 1, and the others as 255. A few pixels make no object.
    bool is_mixed = tally->largest == 1 && !tally->with_both &&
                    4 * tally->void_pixels * tally->with_foreground > tally->foreground;
    if (!is_mixed && tally->void_pixels <= tally->foreground) return true;
    if (!tally->foreground) {
        fail(error, ERROR_DATA, "the masks hold 0 and 255 alone, but more classes are named");
        return error_hint(error, "give two class_names");
    }
    fail(error, ERROR_DATA,
         "%s holds the value %d, so 255 would be ignored in all masks; but 255 looks like an "
         "object, with %.3g%% of the pixels above 0",
         tally->example, tally->largest,
         100 * (double)tally->void_pixels / (double)(tally->void_pixels + tally->foreground));
    return error_hint(error,
                      "save those with 0 and 255 alone, thresholding any soft edges; only if "
                      "255 marks unlabelled pixels, set the dataset's ignore_labels=[255]");
}
