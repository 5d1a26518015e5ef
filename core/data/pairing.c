// Matches files by their names.
#include "core/data/pairing.h"

#include "core/base/log.h"

typedef struct {
    bool found; // the file is in the folder
    SplitId split;
    const char *rest;
} Match;

static Match match_at(const char *name, const char *folder) {
    const char *star = strchr(folder, '*');
    size_t before = strcspn(folder, "*");
    if (strncmp(name, folder, before) != 0) return (Match){0};
    const char *word = name + before;
    if (!star) return (Match){true, .rest = word};
    for (size_t length = strcspn(word, "/"); length; length--) {
        SplitId id = split_named(word, length);
        if (id != SPLIT_COUNT && str_starts_with(word + length, star + 1))
            return (Match){true, id, word + length + strlen(star + 1)};
    }
    return (Match){0};
}

// What the two files of a pair have in common, after the digit of their split; NULL if the file
// is not of that side.
static char *key_of(Arena *arena, const char *name, const char *folder, const char *suffix) {
    Match match = match_at(name, folder);
    for (const char *at = name; !match.found && *at; at++)
        if (*at == '/') match = match_at(at + 1, folder);
    if (!match.found) return NULL;
    char *key = str_format(arena, "%d%s", match.split, match.rest);
    if (image_has_extension(key)) *strrchr(key, '.') = '\0';
    if (suffix && !str_ends_with(key, suffix)) return NULL;
    if (suffix) key[max_i64(1, (int64_t)(strlen(key) - strlen(suffix)))] = '\0';
    return key;
}

static char *partner_key(Arena *arena, Photo file, PairLayout layout) {
    return key_of(arena, file.name, layout.partners, layout.partner_suffix);
}

// Where both lie in one folder, a partner would pass for a photo too.
static char *image_key(Arena *arena, Photo file, PairLayout layout) {
    if (partner_key(arena, file, layout)) return NULL;
    return key_of(arena, file.name, layout.images, layout.image_suffix);
}

bool pairing_fits(PhotoList files, PairLayout layout) {
    Arena *arena = arena_new();
    bool has_image = false, has_partner = false;
    for (int i = 0; i < files.count && !(has_image && has_partner); i++) {
        has_image = has_image || image_key(arena, files.items[i], layout);
        has_partner = has_partner || partner_key(arena, files.items[i], layout);
    }
    arena_free(arena);
    return has_image && has_partner;
}

typedef struct {
    const Dataset *dataset;
    Arena *scratch;
    PhotoList files;
    json_t *indices[2];             // of the photos and of the partners, by their keys
    int64_t counts[2][SPLIT_COUNT]; // likewise
    Error *error;
} Pairing;

static Photo file_at(const Pairing *pairing, const json_t *index) {
    return pairing->files.items[json_integer_value(index)];
}

static void note(Pairing *pairing, int side, const char *key, int index) {
    if (!key) return;
    const json_t *other = json_object_get(pairing->indices[side], key);
    if (other)
        fail(pairing->error, ERROR_DATA, "%s and %s have one name, so neither can be paired",
             photo_locate(pairing->scratch, file_at(pairing, other)),
             photo_locate(pairing->scratch, pairing->files.items[index]));
    json_object_set_new_nocheck(pairing->indices[side], key, json_integer(index));
    pairing->counts[side][*key - '0']++;
}

// Photos to be labelled for a competition come without partners.
static bool is_unlabelled(const Pairing *pairing, SplitId id) {
    return id == SPLIT_TEST && !pairing->counts[1][id];
}

static void check_lone_files(const Pairing *pairing, PairLayout layout) {
    const ImagePairs *self = pairing->dataset->instance->self;
    const char *key, *path = pairing->dataset->instance->path;
    json_t *index;
    int64_t lone = 0;
    for (int side = 0; side < 2; side++) {
        json_object_foreach(pairing->indices[side], key, index) {
            if (json_object_get(pairing->indices[!side], key) ||
                is_unlabelled(pairing, (SplitId)(*key - '0')))
                continue;
            lone++;
            char *fault = str_format(pairing->scratch, "%s has no partner in %s",
                                     photo_locate(pairing->scratch, file_at(pairing, index)),
                                     side ? layout.images : layout.partners);
            json_t *report = pairing->dataset->options.report;
            if (report)
                json_array_append_new(json_object_get(report, "bad_files"), json_from_text(fault));
            if (report || self->photos.skip_bad) continue;
            fail(pairing->error, ERROR_DATA, "%s", fault);
            error_hint(pairing->error,
                       "a pair has one name, apart from the extension and %s.mask_suffix; "
                       "%s.skip_bad=true leaves out what has none",
                       path, path);
            return;
        }
    }
    if (lone && !pairing->dataset->options.report)
        log_warning("skipped %lld file%s without a partner", (long long)lone, lone == 1 ? "" : "s");
}

bool pairing_make(const Dataset *dataset, PhotoList files, PairLayout layout, PhotoSet *set,
                  Error *error) {
    Arena *scratch = arena_new();
    Pairing pairing = {dataset, scratch, files, .error = error};
    for (int side = 0; side < 2; side++) {
        pairing.indices[side] = json_own(scratch, json_object());
        for (int i = 0; i < files.count; i++)
            note(&pairing, side, (side ? partner_key : image_key)(scratch, files.items[i], layout),
                 i);
    }
    if (!failed(error)) check_lone_files(&pairing, layout);
    const char *key;
    json_t *index;
    json_object_foreach(pairing.indices[0], key, index) {
        const json_t *partner = json_object_get(pairing.indices[1], key);
        Photo photo = file_at(&pairing, index);
        photo.partner = partner ? file_at(&pairing, partner).name : NULL;
        if (partner) PUSH(dataset->arena, &set->splits[*key - '0'], photo);
    }
    size_t others = (size_t)files.count - json_object_size(pairing.indices[0]) -
                    json_object_size(pairing.indices[1]);
    if (others && !failed(error))
        log_info("ignoring %zu picture%s outside %s and %s", others, others == 1 ? "" : "s",
                 layout.images, layout.partners);
    if (!failed(error) && is_unlabelled(&pairing, SPLIT_TEST) && pairing.counts[0][SPLIT_TEST])
        log_warning("the %lld photos of the test split have no partners, and are left out; "
                    "`kiln predict` takes them",
                    (long long)pairing.counts[0][SPLIT_TEST]);
    arena_free(scratch);
    return !failed(error);
}
