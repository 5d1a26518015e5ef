// Fits the encodings of a table's columns to its training rows.
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/data/class_names.h"
#include "core/data/table/opening.h"

#include <float.h>
#include <stdlib.h>

// Of one column's training rows.
typedef struct {
    const TableSource *source;
    const TableColumn *cells;
    int64_t present, missing;
    double mean, std;
    int64_t *counts; // of each text
} Tally;

// Sums the distances from the first value, which keeps the variance from cancelling. Numbers count
// as the float32 that the model gets, so the digits that formats keep beyond that change nothing.
static void tally_numbers(Tally *tally) {
    const uint8_t *parts = tally->source->parts;
    const double *numbers = tally->cells->numbers;
    bool is_date = tally->cells->type == COLUMN_DATE;
    int64_t row = 0, count = tally->source->table->row_count, present = 0, missing = 0;
    for (; row < count && (parts[row] != SPLIT_TRAIN || isnan(numbers[row])); row++)
        missing += parts[row] == SPLIT_TRAIN;
    double origin = row == count ? 0 : is_date ? numbers[row] : (float)numbers[row];
    double sum = 0, squares = 0;
    for (; row < count; row++) {
        static const double weights[SPLIT_COUNT + 1] = {[SPLIT_TRAIN] = 1}; // in place of a branch
        if (isnan(numbers[row])) {
            missing += parts[row] == SPLIT_TRAIN;
            continue;
        }
        double distance =
            ((is_date ? numbers[row] : (float)numbers[row]) - origin) * weights[parts[row]];
        present += parts[row] == SPLIT_TRAIN;
        sum += distance;
        squares += distance * distance;
    }
    double shift = sum / (double)max_i64(present, 1);
    tally->present = present;
    tally->missing = missing;
    tally->mean = origin + shift;
    tally->std = sqrt(fmax(0, squares / (double)max_i64(present, 1) - shift * shift));
}

static void tally_column(void *tallies, int64_t index) {
    Tally *tally = (Tally *)tallies + index;
    if (tally->cells->type != COLUMN_TEXT) {
        tally_numbers(tally);
        return;
    }
    const int32_t *codes = tally->cells->codes;
    int64_t *counts = tally->counts;
    for (int64_t row = 0, count = tally->source->table->row_count; row < count; row++)
        counts[codes[row]] += tally->source->parts[row] == SPLIT_TRAIN;
    tally->missing = counts[-1];
    for (int i = 0; i < tally->cells->texts.count; i++)
        tally->present += counts[i];
}

static Tally *tally_all(const Opening *opening, TakenColumns columns) {
    Tally *tallies = NEW_ARRAY(opening->scratch, Tally, columns.count);
    for (int i = 0; i < columns.count; i++) {
        const TableColumn *cells = &columns.items[i].cells;
        tallies[i] =
            (Tally){&opening->source, cells,
                    .counts = NEW_ARRAY(opening->scratch, int64_t, cells->texts.count + 1) + 1};
    }
    threads_for_each(columns.count, tally_column, tallies);
    return tallies;
}

// Those of the day, the week and the year that the training rows go through, and vary within.
static FloatList find_periods(Arena *arena, const Tally *tally) {
    static const double periods[] = {DAY_SECONDS, 7 * DAY_SECONDS, 365.2425 * DAY_SECONDS};
    double first = INFINITY, last = -INFINITY, seen = NAN;
    bool varies[COUNT_OF(periods)] = {0};
    for (int64_t row = 0; row < tally->source->table->row_count; row++) {
        double time = tally->cells->numbers[row];
        if (tally->source->parts[row] != SPLIT_TRAIN || isnan(time)) continue;
        if (isnan(seen)) seen = time;
        first = time < first ? time : first;
        last = time > last ? time : last;
        for (int i = 0; i < COUNT_OF(periods); i++)
            varies[i] = varies[i] || fabs(remainder(time - seen, periods[i])) > periods[i] / 100;
    }
    FloatList found = {0};
    for (int i = 0; i < COUNT_OF(periods); i++)
        if (varies[i] && last - first >= 0.75 * periods[i]) PUSH(arena, &found, periods[i]);
    return found;
}

static int compare_counts(const void *left, const void *right, void *counts) {
    int a = *(const int *)left, b = *(const int *)right;
    int64_t more = ((const int64_t *)counts)[b] - ((const int64_t *)counts)[a];
    return more ? (more > 0) - (more < 0) : a - b;
}

static int count_seen(const Tally *tally) {
    int seen = 0;
    for (int i = 0; i < tally->cells->texts.count; i++)
        seen += tally->counts[i] > 0;
    return seen;
}

static StringList commonest(const Opening *opening, const Tally *tally) {
    StringList texts = tally->cells->texts, kept = {0};
    int *order = NEW_ARRAY(opening->scratch, int, texts.count);
    for (int i = 0; i < texts.count; i++)
        order[i] = i;
    qsort_r(order, (size_t)texts.count, sizeof *order, compare_counts, tally->counts);
    for (int i = 0; i < texts.count && i < opening->fields->max_categories; i++)
        if (tally->counts[order[i]]) PUSH(opening->scratch, &kept, texts.items[order[i]]);
    return kept;
}

// NULL if a model can learn from it.
static const char *why_useless(const Opening *opening, int index, const Tally *tally) {
    enum { SURELY_CATEGORIES = 20 };
    int seen = count_seen(tally);
    bool is_text = tally->cells->type == COLUMN_TEXT;
    if (!tally->present) return "empty in the training rows";
    if (!tally->missing && (is_text ? seen == 1 : tally->std < FLT_MIN))
        return "the same in all training rows";
    if (seen > SURELY_CATEGORIES && 2LL * seen > tally->present &&
        !roles_names_column(opening->source.table, opening->fields->categorical, index))
        return "names or free text; `categorical` would keep it";
    return NULL;
}

// Whole numbers that rise by one from row to row.
static bool counts_rows(const Opening *opening, const TableColumn *cells) {
    enum { FEWEST_ROWS = 20 };
    int64_t count = opening->source.table->row_count;
    if (cells->type != COLUMN_NUMBER || count < FEWEST_ROWS) return false;
    for (int64_t row = 1; row < count; row++)
        if (cells->numbers[row] != cells->numbers[row - 1] + 1) return false;
    return true;
}

static ColumnEncoding fit_column(const Opening *opening, int index, const Tally *tally) {
    Arena *arena = opening->dataset->arena;
    ColumnEncoding encoding = {
        str_copy(arena, opening->source.table->names.items[index]), tally->cells->type, tally->mean,
        tally->std < FLT_MIN ? 1 : tally->std, .marks_missing = tally->missing};
    if (encoding.type == COLUMN_DATE) encoding.periods = find_periods(arena, tally);
    return encoding;
}

static ColumnEncodings *fit_features(Opening *opening) {
    Arena *arena = opening->dataset->arena;
    TakenColumns all = opening->source.features, kept = {0};
    const Tally *tallies = tally_all(opening, all);
    ColumnEncodings *encodings = NEW(arena, ColumnEncodings);
    for (int i = 0; i < all.count; i++) {
        int index = all.items[i].index;
        if ((opening->left_out[index] = why_useless(opening, index, &tallies[i]))) continue;
        ColumnEncoding encoding = fit_column(opening, index, &tallies[i]);
        if (!opening->fields->features.count && all.count > 1 &&
            counts_rows(opening, &all.items[i].cells))
            log_warning("\"%s\" counts the rows, and is taken as a feature; if it is an id, list "
                        "it in %s.exclude",
                        encoding.name, opening->dataset->instance->path);
        encoding.categories = class_names_of(arena, commonest(opening, &tallies[i]), "categories");
        PUSH(arena, encodings, encoding);
        PUSH(opening->scratch, &kept, all.items[i]);
    }
    opening->source.features = kept;
    return encodings;
}

// The classes are those of all the file's rows, since each needs an output.
static ColumnEncodings *fit_targets(const Opening *opening) {
    Arena *arena = opening->dataset->arena;
    TakenColumns targets = opening->source.targets;
    const Tally *tallies = tally_all(opening, targets);
    ColumnEncodings *encodings = NEW(arena, ColumnEncodings);
    for (int i = 0; i < targets.count; i++) {
        ColumnEncoding encoding = fit_column(opening, targets.items[i].index, &tallies[i]);
        StringList texts = targets.items[i].cells.texts;
        encoding.categories = class_names_of(arena, texts, "classes");
        for (int c = 0; c < texts.count && count_seen(&tallies[i]) < texts.count; c++) {
            if (tallies[i].counts[c]) continue;
            log_warning("%d of the classes, such as \"%s\", have no training row",
                        texts.count - count_seen(&tallies[i]), texts.items[c]);
            break;
        }
        if (opening->dataset->options.needs.targets == TARGETS_CLASSES) {
            encoding.mean = 0;
            encoding.std = 1;
        }
        PUSH(arena, encodings, encoding);
    }
    return encodings;
}

// Weights that a run starts from mean something only with the encodings that they were trained on.
// Those apply if their columns are among the `offered` ones, and have all that the new ones use.
static const ColumnEncodings *inherit(const Opening *opening, const char *field,
                                      const ColumnEncodings *fitted, TakenColumns offered,
                                      TakenColumns *taken) {
    const Signature *earlier = opening->dataset->options.inherited;
    const SampleField *own = earlier ? signature_find(earlier, field) : NULL;
    if (!own || !own->columns) return fitted;
    const ColumnEncodings *old = own->columns;
    TakenColumns matched = {0};
    int covered = 0;
    for (const ColumnEncoding *column = old->items; column < old->items + old->count; column++) {
        int index = table_index(opening->source.table, column->name);
        for (int i = 0; i < taken->count; i++)
            covered += taken->items[i].index == index;
        for (const TakenColumn *new = offered.items; new < offered.items + offered.count; new ++) {
            if (new->index != index || new->cells.type != column->type) continue;
            const int32_t *labels =
                class_names_match(opening->scratch, new->cells.texts, column->categories);
            bool has_all = true;
            for (int c = 0; own->dtype == DTYPE_I32 && c < new->cells.texts.count; c++)
                has_all &= labels[c] >= 0;
            if (has_all) PUSH(opening->scratch, &matched, *new);
        }
    }
    if (matched.count != old->count || covered != taken->count) {
        log_warning("the %s has other columns or classes than that of load_checkpoint_path, so it "
                    "is encoded afresh",
                    field);
        return fitted;
    }
    log_info("the %s is encoded as it was for load_checkpoint_path", field);
    *taken = matched;
    for (int i = 0; i < matched.count; i++)
        opening->left_out[matched.items[i].index] = NULL;
    return old;
}

static SampleField target_field(Arena *arena, const ColumnEncodings *targets) {
    StringList classes = targets->items[0].categories;
    if (classes.count)
        return (SampleField){"target", DTYPE_I32, .class_names = classes, .columns = targets};
    double *mean = NEW_ARRAY(arena, double, targets->count);
    double *std = NEW_ARRAY(arena, double, targets->count);
    bool is_scaled = false;
    for (int i = 0; i < targets->count; i++) {
        mean[i] = targets->items[i].mean;
        std[i] = targets->items[i].std;
        is_scaled |= mean[i] != 0 || std[i] != 1;
    }
    return (SampleField){"target", DTYPE_F32, SHAPE(targets->count), .columns = targets,
                         .normalization = {is_scaled ? targets->count : 0, 1, mean, std}};
}

bool fit_signature(Opening *opening) {
    TableSource *source = &opening->source;
    Signature *signature = &opening->dataset->signature;
    TakenColumns offered = source->features;
    const ColumnEncodings *features = fit_features(opening);
    features = inherit(opening, "input", features, offered, &source->features);
    *signature = (Signature){
        1, {{"input", DTYPE_F32, SHAPE(encodings_width(features)), .columns = features}}};
    if (source->targets.count)
        signature->fields[signature->count++] =
            target_field(opening->dataset->arena, inherit(opening, "target", fit_targets(opening),
                                                          source->targets, &source->targets));
    if (features->count) return true;
    describe_columns(opening);
    return fail(opening->error, ERROR_DATA, "%s has no column to learn from", source->table->name);
}
