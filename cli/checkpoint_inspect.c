// The statistics of a file's tensors, and the difference between two files.
#include "cli/checkpoint_inspect.h"

#include "cli/display/table.h"
#include "core/base/log.h"
#include "core/models/wrappers.h"
#include "core/net/remote.h"
#include "core/train/surgery/patterns.h"
#include "core/train/surgery/revision.h"

#include <math.h>
#include <stdio.h>

enum { CHUNK = 1024, MOST_NAMED = 5 };

typedef struct {
    int64_t finite, zeros, nan, infinite;
    double min, max, mean, spread; // of the finite values; the sum of their squared deviations
} Statistics;

static void release(Array array) {
    file_release((Bytes){array.data, (size_t)array_bytes(array)});
}

// Chan's merging of each chunk's moments, which stays exact when the mean dwarfs the spread.
static void add_chunk(Statistics *all, double *values, int count) {
    int finite = 0;
    double sum = 0, spread = 0;
    for (int i = 0; i < count; i++) {
        double value = values[i];
        if (!isfinite(value)) {
            *(isnan(value) ? &all->nan : &all->infinite) += 1;
            continue;
        }
        sum += values[finite++] = value;
        all->zeros += value == 0;
        if (value < all->min) all->min = value;
        if (value > all->max) all->max = value;
    }
    if (!finite) return;
    double mean = sum / finite, shift = mean - all->mean;
    for (int i = 0; i < finite; i++)
        spread += (values[i] - mean) * (values[i] - mean);
    double share = (double)finite / (double)(all->finite + finite);
    all->spread += spread + shift * shift * (double)all->finite * share;
    all->mean += shift * share;
    all->finite += finite;
}

static Statistics measure(Array array) {
    Statistics all = {.min = INFINITY, .max = -INFINITY};
    double values[CHUNK];
    for (int64_t done = 0, count; (count = array_widen(values, array, done, CHUNK)); done += count)
        add_chunk(&all, values, (int)count);
    release(array);
    if (!all.finite) all.mean = NAN;
    return all;
}

static json_t *describe_tensor(NamedArray tensor, Statistics all) {
    double count = (double)all.finite;
    return json_pack("{s:o, s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:I, s:I, s:I}", "name",
                     json_from_text(tensor.name), "dtype", dtype_name(tensor.array.dtype), "shape",
                     json_from_shape(tensor.array.shape), "min", json_from_number(all.min), "max",
                     json_from_number(all.max), "mean", json_from_number(all.mean), "std",
                     json_from_number(sqrt(all.spread / count)), "norm",
                     json_from_number(sqrt(all.spread + count * all.mean * all.mean)), "zeros",
                     (json_int_t)all.zeros, "nan", (json_int_t)all.nan, "inf",
                     (json_int_t)all.infinite);
}

// Fails if a glob of --only picks none of the names.
static bool check_only(const Invocation *call, StringList names, const char *owner, Error *error) {
    StringList texts = option_values(call, "only");
    for (int i = 0; i < texts.count; i++)
        if (!pattern_check(pattern_parse(call->arena, "only", texts.items[i]), names, owner, error))
            return false;
    return true;
}

static bool is_listed(const Invocation *call, const char *name) {
    StringList texts = option_values(call, "only");
    for (int i = 0; i < texts.count; i++)
        if (pattern_picks(pattern_parse(call->arena, "only", texts.items[i]), name)) return true;
    return !texts.count;
}

// Adds its tensors to `rows`, unless that is NULL, and warns of those that are not finite.
static json_t *describe_entry(const Invocation *call, const WeightFile *file,
                              const ArrayGroup *entry, json_t *rows) {
    json_int_t elements = 0, bytes = 0, nan = 0, infinite = 0;
    StringList bad = {0};
    for (int i = 0; i < entry->arrays.count; i++) {
        NamedArray tensor = entry->arrays.items[i];
        Statistics all = measure(tensor.array);
        elements += shape_count(tensor.array.shape);
        bytes += array_bytes(tensor.array);
        nan += all.nan;
        infinite += all.infinite;
        if (all.nan || all.infinite) PUSH(call->arena, &bad, tensor.name);
        if (rows && is_listed(call, tensor.name))
            json_array_append_new(rows, describe_tensor(tensor, all));
    }
    // A rollout's state has NaN for what is not known yet.
    if (bad.count && weight_file_role(file, entry->name).kind != ENTRY_TRAINING)
        log_warning("%s has values that are not finite, in %s%s", entry->name,
                    str_join(call->arena,
                             (StringList){bad.items, (int)min_i64(bad.count, MOST_NAMED)}, ", "),
                    bad.count > MOST_NAMED
                        ? str_format(call->arena, " and %d more", bad.count - MOST_NAMED)
                        : "");
    return json_pack("{s:o, s:i, s:I, s:I, s:I, s:I}", "entry", json_from_text(entry->name),
                     "tensors", entry->arrays.count, "elements", elements, "bytes", bytes, "nan",
                     nan, "inf", infinite);
}

static json_t *describe_file(Arena *arena, const WeightFile *file) {
    json_t *about =
        json_own(arena, json_pack("{s:o, s:s}", "file",
                                  json_from_text(remote_restore_urls(arena, file->path)), "format",
                                  file->format));
    if (!file->checkpoint) return about;
    const json_t *manifest = file->checkpoint->manifest;
    json_object_set_new(about, "step", json_integer(file->checkpoint->milestone.step));
    json_object_set(about, "total_steps", json_object_get(manifest, "total_steps"));
    json_object_set(about, "kiln_version", json_object_get(manifest, "kiln_version"));
    json_object_set_new(about, "resumable", json_boolean(!checkpoint_obstacle(file->checkpoint)));
    return about;
}

bool inspect_file(const Invocation *call, const WeightFile *file, Error *error) {
    Arena *arena = call->arena;
    const ArrayGroup *shown = weight_file_entry(file, option_value(call, "entry"), error);
    if (!shown || !check_only(call, arrays_names(arena, shown->arrays), file->path, error))
        return false;
    json_t *about = describe_file(arena, file);
    json_t *entries = json_own(arena, json_array()), *rows = json_own(arena, json_array());
    for (int i = 0; i < file->entries.count; i++) {
        const ArrayGroup *entry = &file->entries.items[i];
        json_array_append_new(entries,
                              describe_entry(call, file, entry, entry == shown ? rows : NULL));
    }
    json_object_set_new(about, "entry", json_from_text(shown->name));
    StringList history = weight_file_history(arena, file);
    if (option_given(call, "json")) {
        json_object_set_new(about, "edits", json_from_strings(history));
        json_object_set_new(about, "metadata",
                            file->metadata ? json_deep_copy(file->metadata) : json_object());
        json_object_set(about, "entries", entries);
        json_object_set(about, "tensors", rows);
        print_json(arena, about);
        return true;
    }
    if (history.count)
        json_object_set_new(about, "edits", json_from_text(str_join(arena, history, "; ")));
    print_pairs(arena, about);
    puts("");
    print_figures(arena, rows, 3, 5);
    puts("");
    print_table(arena, entries);
    return true;
}

typedef struct {
    int64_t changed;
    double largest, distance, norm; // the last two are squared
} Gap;

// NaN equals NaN here.
static Gap measure_gap(Array first, Array second) {
    Gap gap = {0};
    double a[CHUNK], b[CHUNK];
    for (int64_t done = 0, count; (count = array_widen(a, first, done, CHUNK)); done += count) {
        array_widen(b, second, done, CHUNK);
        for (int64_t i = 0; i < count; i++) {
            if (isfinite(a[i])) gap.norm += a[i] * a[i];
            if (a[i] == b[i] || (isnan(a[i]) && isnan(b[i]))) continue;
            double step = isnan(a[i] - b[i]) ? INFINITY : fabs(a[i] - b[i]);
            gap.changed++;
            gap.distance += step * step;
            if (step > gap.largest) gap.largest = step;
        }
    }
    release(first);
    release(second);
    return gap;
}

typedef enum { SAME, CHANGED, RESHAPED, ONLY_FIRST, ONLY_SECOND, STATUS_COUNT } Status;

static const char *const status_names[STATUS_COUNT] = {"same", "changed", "other_shape",
                                                       "only_first", "only_second"};

typedef struct {
    const Invocation *call;
    json_t *rows;
    json_int_t counts[STATUS_COUNT];
    Gap total;
} Comparison;

static json_t *describe_type(Arena *arena, const Array *array) {
    return array ? json_string(str_format(arena, "%s %s", dtype_name(array->dtype),
                                          shape_text(array->shape).text))
                 : json_null();
}

static double relative(Gap gap) {
    return gap.changed ? sqrt(gap.distance / gap.norm) : 0;
}

static void compare(Comparison *all, const char *name, const Array *first, const Array *second) {
    Arena *arena = all->call->arena;
    if (!is_listed(all->call, name)) return;
    bool fits = first && second && shape_equal(first->shape, second->shape);
    Gap gap = fits ? measure_gap(*first, *second) : (Gap){0};
    Status status = !first        ? ONLY_SECOND
                    : !second     ? ONLY_FIRST
                    : !fits       ? RESHAPED
                    : gap.changed ? CHANGED
                                  : SAME;
    all->counts[status]++;
    if (fits && !is_count(name, first->dtype))
        all->total = (Gap){all->total.changed + gap.changed, fmax(all->total.largest, gap.largest),
                           all->total.distance + gap.distance, all->total.norm + gap.norm};
    if (status == SAME && !option_given(all->call, "json")) return;
    json_array_append_new(
        all->rows, json_pack("{s:o, s:s, s:o, s:o, s:o, s:o, s:o}", "name", json_from_text(name),
                             "status", status_names[status], "first", describe_type(arena, first),
                             "second", describe_type(arena, second), "changed",
                             fits ? json_integer(gap.changed) : json_null(), "max_abs",
                             json_from_number(fits ? gap.largest : NAN), "relative",
                             json_from_number(fits ? relative(gap) : NAN)));
}

static ArrayList unwrap(Arena *arena, const WeightFile *file, ArrayList arrays, ArrayList others) {
    Unwrapped unwrapped = wrappers_remove(arena, arrays, arrays_names(arena, others));
    if (unwrapped.fits && unwrapped.note) log_info("%s: %s", file->path, unwrapped.note);
    return unwrapped.fits ? unwrapped.arrays : arrays;
}

static void print_comparison(const Comparison *all, const WeightFile *first,
                             const WeightFile *second) {
    Arena *arena = all->call->arena;
    json_t *summary = json_own(arena, json_pack("{s:o, s:o}", "first", json_from_text(first->path),
                                                "second", json_from_text(second->path)));
    for (int i = 0; i < STATUS_COUNT; i++)
        json_object_set_new(summary, status_names[i], json_integer(all->counts[i]));
    json_object_set_new(summary, "max_abs", json_from_number(all->total.largest));
    json_object_set_new(summary, "relative", json_from_number(relative(all->total)));
    if (option_given(all->call, "json")) {
        json_object_set(summary, "tensors", all->rows);
        print_json(arena, summary);
        return;
    }
    print_figures(arena, all->rows, 4, 3);
    if (json_array_size(all->rows)) puts("");
    print_pairs(arena, summary);
}

bool inspect_difference(const Invocation *call, const WeightFile *first, const WeightFile *second,
                        Error *error) {
    Arena *arena = call->arena;
    StringList chosen = option_values(call, "entry");
    const ArrayGroup *left = weight_file_entry(first, chosen.count ? chosen.items[0] : NULL, error);
    const ArrayGroup *right = weight_file_entry(second, option_value(call, "entry"), error);
    if (!left || !right) return false;
    ArrayList a = unwrap(arena, first, left->arrays, right->arrays);
    ArrayList b = unwrap(arena, second, right->arrays, a);
    StringList names = arrays_names(arena, a);
    ByteMap in_a = names_index(arena, names), in_b = names_index(arena, arrays_names(arena, b));
    for (int i = 0; i < b.count; i++)
        if (names_find(&in_a, b.items[i].name) < 0) PUSH(arena, &names, b.items[i].name);
    if (!check_only(call, names, "either file", error)) return false;
    Comparison all = {call, json_own(arena, json_array())};
    for (int i = 0; i < names.count; i++) {
        int at = names_find(&in_b, names.items[i]);
        compare(&all, names.items[i], i < a.count ? &a.items[i].array : NULL,
                at < 0 ? NULL : &b.items[at].array);
    }
    print_comparison(&all, first, second);
    return true;
}
