// Plans the mean of several files' tensors.
#include "core/base/log.h"
#include "core/train/run/provenance.h"
#include "core/train/surgery/surgery.h"

static bool refuse(const Revision *revision, const WeightFile *file, const char *difference,
                   Error *error) {
    fail(error, ERROR_CONFIG, "%s and %s are not of one model: %s", file->path,
         revision->base->path, difference);
    return error_hint(error, "`kiln checkpoint inspect` of the two lists all that differs");
}

// Counts are not averaged: they stay those of the last file.
static bool add_terms(Revision *revision, RevisedList tensors, Array *terms, const WeightFile *file,
                      ArrayList arrays, Error *error) {
    Arena *arena = revision->arena;
    ByteMap index = names_index(arena, arrays_names(arena, arrays));
    bool *used = NEW_ARRAY(arena, bool, arrays.count);
    for (int i = 0; i < tensors.count; i++) {
        const Revised *tensor = &tensors.items[i];
        int at = names_find(&index, tensor->name);
        if (at < 0)
            return refuse(revision, file, str_format(arena, "the first lacks %s", tensor->name),
                          error);
        Array array = terms[(size_t)i * revision->shares.count] = arrays.items[at].array;
        used[at] = true;
        if (!shape_equal(array.shape, tensor->array.shape))
            return refuse(revision, file,
                          str_format(arena, "%s is %s and %s", tensor->name,
                                     shape_text(array.shape).text,
                                     shape_text(tensor->array.shape).text),
                          error);
    }
    for (int i = 0; i < arrays.count; i++)
        if (!used[i])
            return refuse(revision, file,
                          str_format(arena, "the second lacks %s", arrays.items[i].name), error);
    return true;
}

// `name` is that of the entry in each file; NULL for its model.
static bool average_entry(Revision *revision, RevisedList tensors, const WeightFile *const *files,
                          const char *name, Error *error) {
    int count = revision->shares.count;
    Array *terms = NEW_ARRAY(revision->arena, Array, (size_t)tensors.count * count);
    for (int f = 0; f < count; f++) {
        const ArrayGroup *entry = weight_file_entry(files[f], name, error);
        if (!entry || !add_terms(revision, tensors, terms + f, files[f], entry->arrays, error))
            return false;
    }
    for (int i = 0; i < tensors.count; i++)
        if (!is_count(tensors.items[i].name, tensors.items[i].dtype))
            tensors.items[i].terms = terms + (size_t)i * count;
    return true;
}

static const WeightFile *first_without(const WeightFile *const *files, int count,
                                       const char *entry) {
    for (int i = 0; i < count; i++)
        if (!files[i]->checkpoint || !weight_file_find(files[i], entry)) return files[i];
    return NULL;
}

static void warn_left_out(const char *entry, const WeightFile *lacking) {
    log_warning("the entry %s is left out, since %s has none", entry, lacking->path);
}

// The revision started from the last file, so it knows nothing of the entries that this lacks.
static void warn_of_further_entries(const Revision *revision, const WeightFile *const *files) {
    StringList named = {0};
    for (int f = 0; revision->is_checkpoint && f < revision->shares.count; f++)
        for (int i = 1; files[f]->checkpoint && i < files[f]->entries.count; i++) {
            const char *name = files[f]->entries.items[i].name;
            if (!role_is_weights(weight_file_role(files[f], name)) ||
                weight_file_find(revision->base, name) || strings_contain(named, name))
                continue;
            PUSH(revision->arena, &named, name);
            warn_left_out(name, revision->base);
        }
}

// As far as both record it.
static bool have_same_data(Arena *arena, const WeightFile *a, const WeightFile *b) {
    static const char *const keys[] = {SIGNATURE_KEY, "tokenizer"};
    const json_t *of_a = weight_file_metadata(arena, a, a->entries.items->name, NEW(arena, Error)),
                 *of_b = weight_file_metadata(arena, b, b->entries.items->name, NEW(arena, Error));
    for (int i = 0; i < COUNT_OF(keys); i++) {
        const json_t *first = json_object_get(of_a, keys[i]),
                     *second = json_object_get(of_b, keys[i]);
        if (first && second && !json_equal(first, second)) return false;
    }
    return true;
}

static void describe(Revision *revision, const WeightFile *const *files) {
    Arena *arena = revision->arena;
    StringList parts = {0};
    for (int i = 0; i < revision->shares.count; i++) {
        PUSH(arena, &parts,
             str_format(arena, "%.4g of %s", revision->shares.items[i].weight, files[i]->path));
        if (!have_same_data(arena, files[i], revision->base))
            log_warning("%s has other classes, tokens or normalisation than %s", files[i]->path,
                        revision->base->path);
    }
    const char *line = str_format(arena, "average %s", str_join(arena, parts, ", "));
    log_info("%s", line);
    revision->history = (StringList){0};
    PUSH(arena, &revision->history, line);
    revision->obstacle = "it is an average, which has no optimizer's state";
}

bool surgery_average(Revision *revision, const WeightFile *const *files, const double *weights,
                     int count, const char *entry, Error *error) {
    double total = 0;
    for (int i = 0; i < count; i++)
        total += weights[i];
    for (int i = 0; i < count; i++)
        PUSH(revision->arena, &revision->shares, (Portion){files[i]->path, weights[i] / total});
    revision_strip(revision);
    if (!average_entry(revision, revision->entries.items[0].tensors, files, entry, error))
        return false;
    int kept = 1;
    for (int i = 1; i < revision->entries.count; i++) {
        RevisedEntry other = revision->entries.items[i];
        const WeightFile *lacking = first_without(files, count, other.name);
        if (lacking)
            warn_left_out(other.name, lacking);
        else if (average_entry(revision, other.tensors, files, other.name, error))
            revision->entries.items[kept++] = other;
    }
    revision->entries.count = kept;
    if (failed(error)) return false;
    warn_of_further_entries(revision, files);
    describe(revision, files);
    return true;
}
