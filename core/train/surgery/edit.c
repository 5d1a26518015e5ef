// Extracts, drops, renames, grafts and casts tensors.
#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/train/surgery/patterns.h"
#include "core/train/surgery/surgery.h"

static RevisedEntry *subject(const Revision *revision) {
    return revision->entries.items;
}

static StringList names_of(Arena *arena, RevisedList tensors) {
    StringList names = {0};
    for (int i = 0; i < tensors.count; i++)
        PUSH(arena, &names, tensors.items[i].name);
    return names;
}

// Whether it is the subject, or has the subject's names.
static bool follows(const Revision *revision, const RevisedEntry *entry) {
    return entry == subject(revision) ||
           (entry->role.model && str_equal(entry->role.model, subject(revision)->name));
}

#define FOR_FOLLOWER(entry, revision)                                    \
    for (RevisedEntry *entry = subject(revision);                        \
         entry < subject(revision) + (revision)->entries.count; entry++) \
        if (follows(revision, entry))

static void record(Revision *revision, const char *action, const char *text, int count) {
    const char *line = str_format(revision->arena, "%s %s: %d tensor%s", action, text, count,
                                  count == 1 ? "" : "s");
    log_info("%s", line);
    PUSH(revision->arena, &revision->history, line);
}

// Gives each of the subject's `names` in the entry the one at its index in `renamed`; NULL drops
// it. An optimizer's PARAMETER.SLOT goes with its parameter.
static void move_entry(Revision *revision, RevisedEntry *entry, const ByteMap *names,
                       const char *const *renamed) {
    Arena *arena = revision->arena;
    bool has_slots = entry != subject(revision) && entry->role.kind == ENTRY_OPTIMIZER;
    RevisedList kept = {0};
    for (int i = 0; i < entry->tensors.count; i++) {
        Revised tensor = entry->tensors.items[i];
        const char *slot = has_slots ? strrchr(tensor.name, '.') : strchr(tensor.name, '\0');
        int index =
            slot ? names_find(names, str_copy_n(arena, tensor.name, (size_t)(slot - tensor.name)))
                 : -1;
        if (index >= 0 && !renamed[index]) continue;
        if (index >= 0) tensor.name = str_format(arena, "%s%s", renamed[index], slot);
        PUSH(arena, &kept, tensor);
    }
    entry->tensors = kept;
}

static void move_all(Revision *revision, StringList names, const char *const *renamed) {
    ByteMap index = names_index(revision->arena, names);
    FOR_FOLLOWER(entry, revision) move_entry(revision, entry, &index, renamed);
}

static bool select_tensors(Revision *revision, const char *option, StringList texts, bool keeps,
                           Error *error) {
    Arena *arena = revision->arena;
    if (!texts.count) return true;
    StringList names = names_of(arena, subject(revision)->tensors);
    bool *picked = NEW_ARRAY(arena, bool, names.count);
    for (int t = 0; t < texts.count; t++) {
        Pattern pattern = pattern_parse(arena, option, texts.items[t]);
        if (pattern.replacement)
            return fail(error, ERROR_CONFIG, "--%s takes a glob alone; --rename gives new names",
                        option);
        if (!pattern_check(pattern, names, revision->base->path, error)) return false;
        int count = 0;
        for (int i = 0; i < names.count; i++) {
            count += pattern_picks(pattern, names.items[i]);
            picked[i] |= pattern_picks(pattern, names.items[i]);
        }
        record(revision, option, pattern.text, count);
    }
    const char **kept = NEW_ARRAY(arena, const char *, names.count);
    for (int i = 0; i < names.count; i++)
        kept[i] = picked[i] == keeps ? names.items[i] : NULL;
    move_all(revision, names, kept);
    return true;
}

// The new name of each one that the pattern picks, and NULL or the old one for the others.
static const char **rewrite(Revision *revision, Pattern pattern, StringList names,
                            const char *owner, bool keeps_others, Error *error) {
    Arena *arena = revision->arena;
    if (!pattern_check_stars(pattern, error) || !pattern_check(pattern, names, owner, error))
        return NULL;
    const char **renamed = NEW_ARRAY(arena, const char *, names.count);
    ByteMap taken = {arena};
    int count = 0;
    for (int i = 0; i < names.count; i++) {
        bool is_picked = pattern_picks(pattern, names.items[i]);
        count += is_picked;
        if (!is_picked && !keeps_others) continue;
        renamed[i] = pattern_rename(arena, pattern, names.items[i]);
        int64_t first = byte_map_add(&taken, bytes_of_text(renamed[i]), i)->value;
        if (first == i) continue;
        fail(error, ERROR_CONFIG, "--%s %s would name both %s and %s %s", pattern.option,
             pattern.text, names.items[first], names.items[i], renamed[i]);
        return NULL;
    }
    record(revision, pattern.option,
           keeps_others ? pattern.text : str_format(arena, "%s from %s", pattern.text, owner),
           count);
    return renamed;
}

static bool rename_tensors(Revision *revision, const char *text, Error *error) {
    Pattern pattern = pattern_parse(revision->arena, "rename", text);
    if (!pattern.replacement)
        return fail(error, ERROR_CONFIG, "--rename takes OLD=NEW, but got %s", text);
    StringList names = names_of(revision->arena, subject(revision)->tensors);
    const char **renamed = rewrite(revision, pattern, names, revision->base->path, true, error);
    if (renamed) move_all(revision, names, renamed);
    return renamed != NULL;
}

// A tensor that is replaced keeps its place and its type.
static bool implant(Arena *arena, RevisedList *tensors, ArrayList given, Error *error) {
    ByteMap index = names_index(arena, names_of(arena, *tensors));
    for (const NamedArray *next = given.items; next < given.items + given.count; next++) {
        int at = names_find(&index, next->name);
        if (at < 0) {
            PUSH(arena, tensors, (Revised){next->name, next->array, next->array.dtype});
            continue;
        }
        Array *own = &tensors->items[at].array;
        if (!shape_equal(own->shape, next->array.shape)) {
            fail(error, ERROR_CONFIG, "%s is %s, but its graft is %s", next->name,
                 shape_text(own->shape).text, shape_text(next->array.shape).text);
            return error_hint(error, "to change its shape, --drop it as well");
        }
        *own = next->array;
    }
    return true;
}

// The arrays of `from` under their new names, with those of `preferred` where it has them.
static ArrayList grafts(Arena *arena, ArrayList from, const char *const *renamed,
                        const ArrayGroup *preferred) {
    ArrayList given = {0}, better = preferred ? preferred->arrays : from;
    ByteMap index = names_index(arena, arrays_names(arena, better));
    for (int i = 0; i < from.count; i++) {
        int at = names_find(&index, from.items[i].name);
        if (renamed[i])
            PUSH(arena, &given,
                 (NamedArray){renamed[i], (at < 0 ? from.items[i] : better.items[at]).array});
    }
    return given;
}

static bool graft_tensors(Revision *revision, const WeightFile *donor, const char *text,
                          Error *error) {
    Arena *arena = revision->arena;
    const ArrayGroup *from = weight_file_find(donor, subject(revision)->name);
    if (!from || !donor->checkpoint) from = donor->entries.items;
    const char **renamed = rewrite(revision, pattern_parse(arena, "graft", text),
                                   arrays_names(arena, from->arrays), donor->path, false, error);
    if (!renamed) return false;
    ArrayList given = grafts(arena, from->arrays, renamed, NULL);
    ByteMap index = names_index(arena, arrays_names(arena, given));
    FOR_FOLLOWER(entry, revision) {
        if (entry == subject(revision)) {
            implant(arena, &entry->tensors, given, error);
        } else if (entry->role.kind == ENTRY_AVERAGE) {
            const ArrayGroup *average =
                donor->checkpoint ? weight_file_find(donor, entry->name) : NULL;
            implant(arena, &entry->tensors, grafts(arena, from->arrays, renamed, average), error);
        } else if (entry->role.kind == ENTRY_OPTIMIZER) {
            // Its moments are those of the weights that are gone.
            move_entry(revision, entry, &index, NEW_ARRAY(arena, const char *, given.count));
        }
    }
    return !failed(error);
}

static bool parse_float_type(const char *name, DType *dtype, Error *error) {
    const char *known[DTYPE_COUNT];
    int count = 0;
    for (*dtype = 0; *dtype < DTYPE_COUNT; (*dtype)++) {
        if (!dtype_is_float(*dtype)) continue;
        if (str_equal(name, dtype_name(*dtype))) return true;
        known[count++] = dtype_name(*dtype);
    }
    fail(error, ERROR_CONFIG, "--cast has no type %s", name);
    return hint_nearest(error, name, (StringList){known, count});
}

// An optimizer's second moments would vanish in float16, so its state stays as it is.
static bool cast_tensors(Revision *revision, const char *text, Error *error) {
    Arena *arena = revision->arena;
    Pattern pattern = pattern_parse(arena, "cast", text);
    if (!pattern.replacement) pattern = (Pattern){pattern.option, text, "", text};
    DType dtype;
    if (!parse_float_type(pattern.replacement, &dtype, error) ||
        !pattern_check(pattern, names_of(arena, subject(revision)->tensors), revision->base->path,
                       error))
        return false;
    int count = 0;
    FOR_FOLLOWER(entry, revision) {
        if (entry != subject(revision) && entry->role.kind != ENTRY_AVERAGE) continue;
        for (int i = 0; i < entry->tensors.count; i++) {
            Revised *tensor = &entry->tensors.items[i];
            if (is_count(tensor->name, tensor->dtype) || !pattern_picks(pattern, tensor->name))
                continue;
            tensor->dtype = dtype;
            count += entry == subject(revision);
        }
    }
    record(revision, "cast", text, count);
    return count || fail(error, ERROR_CONFIG, "--cast %s matches only counters and integers", text);
}

static bool has_same_layout(Arena *arena, RevisedList tensors, ArrayList before) {
    ByteMap index = names_index(arena, arrays_names(arena, before));
    for (int i = 0; i < tensors.count; i++) {
        int at = names_find(&index, tensors.items[i].name);
        if (at < 0 || !shape_equal(before.items[at].array.shape, tensors.items[i].array.shape))
            return false;
    }
    return tensors.count == before.count;
}

static void strip_optimizer(Revision *revision) {
    StringList stripped = revision_strip(revision);
    if (!stripped.count) return;
    const char *line =
        str_format(revision->arena, "strip %s", str_join(revision->arena, stripped, ", "));
    log_info("%s", line);
    PUSH(revision->arena, &revision->history, line);
    revision->obstacle = "its optimizer's state was stripped";
}

bool surgery_edit(Revision *revision, const Edits *edits, Error *error) {
    if (!select_tensors(revision, "extract", edits->extract, true, error) ||
        !select_tensors(revision, "drop", edits->drop, false, error))
        return false;
    for (int i = 0; i < edits->rename.count; i++)
        if (!rename_tensors(revision, edits->rename.items[i], error)) return false;
    for (int i = 0; i < edits->graft.count; i++)
        if (!graft_tensors(revision, edits->donor, edits->graft.items[i], error)) return false;
    if (!subject(revision)->tensors.count)
        return fail(error, ERROR_CONFIG, "no tensor would be left");
    for (int i = 0; i < edits->cast.count; i++)
        if (!cast_tensors(revision, edits->cast.items[i], error)) return false;
    if (edits->strips_optimizer) strip_optimizer(revision);
    if (!has_same_layout(revision->arena, subject(revision)->tensors,
                         weight_file_find(revision->base, subject(revision)->name)->arrays))
        revision->obstacle = "its tensors are no longer those of the model in its config";
    return true;
}
