// Starts and writes revisions.
#include "core/train/surgery/revision.h"

#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/formats/safetensors.h"
#include "core/train/run/run_folder.h"

#include <math.h>

#define HISTORY_KEY "kiln_edits" // in a safetensors file's metadata, as a JSON list

enum { CHUNK = 1024 };

bool is_count(const char *name, DType dtype) {
    return !dtype_is_float(dtype) || str_ends_with(name, "num_batches_tracked");
}

StringList weight_file_history(Arena *arena, const WeightFile *file) {
    const char *text = json_string_value(json_object_get(file->metadata, HISTORY_KEY));
    const json_t *list =
        text ? json_parse(arena, bytes_of_text(text), "", NEW(arena, Error)) : NULL;
    if (file->checkpoint) list = json_object_get(file->checkpoint->manifest, EDITS_KEY);
    StringList history;
    return json_to_strings(arena, list, &history) ? history : (StringList){0};
}

static void add_entry(Revision *revision, const ArrayGroup *group) {
    RevisedEntry entry = {group->name, weight_file_role(revision->base, group->name)};
    for (int i = 0; i < group->arrays.count; i++) {
        NamedArray tensor = group->arrays.items[i];
        PUSH(revision->arena, &entry.tensors,
             (Revised){tensor.name, tensor.array, tensor.array.dtype});
    }
    PUSH(revision->arena, &revision->entries, entry);
}

static bool check_checkpoint_output(const WeightFile *base, const char *entry, Error *error) {
    if (!base->checkpoint) {
        fail(error, ERROR_CONFIG, "%s has no kiln config, which a .ckpt file needs", base->path);
        return error_hint(error, "write a .safetensors file; load_checkpoint_path takes that too");
    }
    if (weight_file_role(base, entry).kind == ENTRY_MODEL) return true;
    fail(error, ERROR_CONFIG, "%s is no model, and cannot change by itself in a checkpoint", entry);
    return error_hint(error, "leave out --entry, or write a .safetensors file");
}

Revision *revision_new(Arena *arena, const WeightFile *base, const char *entry, const char *output,
                       Error *error) {
    Revision *revision = NEW(arena, Revision);
    *revision = (Revision){arena, base, output, str_ends_with(output, ".ckpt"),
                           .history = weight_file_history(arena, base)};
    const ArrayGroup *first = weight_file_entry(base, entry, error);
    if (!first || (revision->is_checkpoint && !check_checkpoint_output(base, first->name, error)))
        return NULL;
    add_entry(revision, first);
    StringList others = {0};
    for (const ArrayGroup *next = base->entries.items;
         next < base->entries.items + base->entries.count; next++) {
        if (next == first) continue;
        if (revision->is_checkpoint) add_entry(revision, next);
        PUSH(arena, &others, next->name);
    }
    if (others.count && !entry && !revision->is_checkpoint)
        log_info("taking the entry %s of %s; --entry takes another: %s", first->name, base->path,
                 str_join(arena, others, ", "));
    return revision;
}

StringList revision_strip(Revision *revision) {
    StringList stripped = {0};
    int kept = 1;
    for (int i = 1; i < revision->entries.count; i++) {
        RevisedEntry entry = revision->entries.items[i];
        if (role_is_weights(entry.role))
            revision->entries.items[kept++] = entry;
        else
            PUSH(revision->arena, &stripped, entry.name);
    }
    revision->entries.count = kept;
    return stripped;
}

// An infinity that all the terms share is a mask's, and stays.
static bool is_mask(const Revision *revision, const Revised *tensor, int64_t index) {
    for (int term = 1; term < revision->shares.count; term++)
        if (array_get(tensor->terms[term], index) != array_get(tensor->terms[0], index))
            return false;
    return true;
}

static bool mix(const Revision *revision, const Revised *tensor, int64_t first, int64_t count,
                double *mean, Error *error) {
    double values[CHUNK];
    memset(mean, 0, (size_t)count * sizeof *mean);
    for (int term = 0; term < revision->shares.count; term++) {
        array_widen(values, tensor->terms[term], first, count);
        for (int64_t i = 0; i < count; i++) {
            if (!isfinite(values[i]) && !is_mask(revision, tensor, first + i))
                return fail(error, ERROR_DATA, "%s: %s is not finite",
                            revision->shares.items[term].path, tensor->name);
            mean[i] += revision->shares.items[term].weight * values[i];
        }
    }
    return true;
}

static bool narrow(const Revised *tensor, const double *values, int64_t count, void *to,
                   Error *error) {
    Array written = {tensor->dtype, SHAPE(count), to};
    dtype_convert(to, tensor->dtype, values, DTYPE_F64, count);
    const double largest_half = 65504; // every other type reaches further
    for (int64_t i = 0; i < count; i++) {
        if (fabs(values[i]) <= largest_half || !isfinite(values[i]) ||
            isfinite(array_get(written, i)))
            continue;
        fail(error, ERROR_CONFIG, "%s holds %g, which is too large for %s", tensor->name, values[i],
             dtype_name(tensor->dtype));
        return error_hint(error, "keep it in a wider type, as with --cast %s=%s", tensor->name,
                          tensor->dtype == DTYPE_F32 ? "float64" : "float32");
    }
    return true;
}

typedef struct {
    const Revision *revision;
    RevisedList tensors;
} Fetcher;

static bool fetch(const void *context, int index, void *to, Error *error) {
    const Fetcher *fetcher = context;
    const Revised *tensor = &fetcher->tensors.items[index];
    int64_t count = shape_count(tensor->array.shape);
    bool is_copy = !tensor->terms && tensor->dtype == tensor->array.dtype;
    if (is_copy) dtype_convert(to, tensor->dtype, tensor->array.data, tensor->dtype, count);
    for (int64_t done = 0; done < count && !is_copy; done += CHUNK) {
        double values[CHUNK];
        int64_t length = min_i64(CHUNK, count - done);
        if (!tensor->terms)
            array_widen(values, tensor->array, done, length);
        else if (!mix(fetcher->revision, tensor, done, length, values, error))
            return false;
        if (!narrow(tensor, values, length, (char *)to + done * dtype_size(tensor->dtype), error))
            return false;
    }
    for (int i = 0; i < (tensor->terms ? fetcher->revision->shares.count : 1); i++) {
        Array read = tensor->terms ? tensor->terms[i] : tensor->array;
        file_release((Bytes){read.data, (size_t)array_bytes(read)});
    }
    return true;
}

static Pieces encode(const Revision *revision, RevisedList tensors, const json_t *metadata) {
    Arena *arena = revision->arena;
    ArrayList arrays = {0};
    for (const Revised *next = tensors.items; arrays.count < tensors.count; next++)
        PUSH(arena, &arrays, (NamedArray){next->name, {next->dtype, next->array.shape}});
    const Fetcher *fetcher = arena_copy(arena, &(Fetcher){revision, tensors}, sizeof *fetcher);
    return safetensors_stream(arena, arrays, metadata, (PieceSource){fetch, fetcher});
}

static bool write_checkpoint(const Revision *revision, Error *error) {
    CheckpointDraft *draft = checkpoint_redraft(revision->arena, revision->base->checkpoint,
                                                revision->history, revision->obstacle, error);
    if (!draft) return false;
    for (int i = 0; i < revision->entries.count; i++)
        checkpoint_add_tensors(draft, revision->entries.items[i].name,
                               encode(revision, revision->entries.items[i].tensors, NULL));
    return checkpoint_write(draft, revision->output, error);
}

static bool write_safetensors(const Revision *revision, Error *error) {
    Arena *arena = revision->arena;
    json_t *metadata =
        weight_file_metadata(arena, revision->base, revision->entries.items[0].name, error);
    if (!metadata) return false;
    // transformers refuses a file that does not say this.
    if (!json_object_get(metadata, "format"))
        json_object_set_new(metadata, "format", json_string("pt"));
    const json_t *history = json_own(arena, json_from_strings(revision->history));
    json_object_set_new(metadata, HISTORY_KEY, json_string(json_line(arena, history)));
    return pieces_write(revision->output,
                        encode(revision, revision->entries.items[0].tensors, metadata), error);
}

bool revision_write(const Revision *revision, Error *error) {
    RevisedList tensors = revision->entries.items[0].tensors;
    for (int i = 0; i < tensors.count; i++) {
        const char *name = tensors.items[i].name;
        if (!*name || str_equal(name, "__metadata__") ||
            utf8_valid_length(bytes_of_text(name)) != strlen(name))
            return fail(error, ERROR_CONFIG, "a tensor cannot be named '%s'", name);
    }
    return revision->is_checkpoint ? write_checkpoint(revision, error)
                                   : write_safetensors(revision, error);
}
