// The `table` dataset: rows of a CSV, xlsx, JSON Lines or Parquet file.
#include "core/base/log.h"
#include "core/data/remote/reading.h"
#include "core/data/table/opening.h"

static const Field fields[] = {
    FIELD_PATH(TableFields, paths[SPLIT_TRAIN], REQUIRED,
               "a CSV, TSV, xlsx, JSON Lines or Parquet file", .name = "path"),
    FIELD_STRINGS(TableFields, target, null, "the column to predict, or several of numbers"),
    FIELD_STRINGS(TableFields, features, auto, "the columns to predict from; auto is all others"),
    FIELD_STRINGS(TableFields, exclude, null, "columns that are no features"),
    FIELD_STRINGS(TableFields, categorical, null,
                  "columns of categories, though they hold numbers"),
    FIELD_STRINGS(TableFields, numeric, null, "columns of numbers, though they look like text"),
    FIELD_STRINGS(TableFields, dates, null, "columns of dates, though they look like text"),
    FIELD_VALUE(TableFields, split, null,
                "random, stratified, {stratified: COLUMN}, {group: COLUMN}, {time: COLUMN}, or "
                "{column: COLUMN} for one that says train, val or test; null stratifies classes"),
    FIELD_FLOAT(TableFields, test_fraction, 0, "share of the rows held out for testing", .min = 0,
                .below = 1),
    FIELD_PATH(TableFields, paths[SPLIT_VAL], null, "a file of validation rows", .name = "val"),
    FIELD_PATH(TableFields, paths[SPLIT_TEST], null, "a file of test rows", .name = "test"),
    FIELD_INT(TableFields, max_categories, 256, "a column keeps so many of its commonest", .min = 1,
              .max = 1000000),
    FIELD_BOOL(TableFields, skip_bad, false, "leave out and count rows that lack their target"),
    FIELD_INCLUDE(TableFields, reading, table_option_fields),
    {0},
};

extern const DatasetType table_dataset;

TableOptions table_dataset_options(const Instance *dataset) {
    bool is_table = dataset && dataset->type == &table_dataset;
    return is_table ? ((const TableFields *)dataset->self)->reading
                    : reading_of_remote(dataset).table;
}

static bool check(const Instance *instance, Error *error) {
    return split_rule_read(instance, &(SplitRule){0}, error);
}

static bool read_file(const Opening *opening, SplitId id, TableSource *source) {
    const TableFields *self = opening->fields;
    TableOptions options = self->reading;
    options.known_column = self->target.count ? self->target.items[0] : NULL;
    const DataTable *table = table_read(opening->scratch, self->paths[id], options, opening->error);
    if (!table) return false;
    *source =
        (TableSource){table, .parts = arena_alloc(opening->scratch, (size_t)table->row_count)};
    memset(source->parts, id, (size_t)table->row_count);
    return table->row_count || fail(opening->error, ERROR_DATA, "%s has no rows", table->name);
}

static bool skip_rows_without_target(const Opening *opening, const TableSource *source) {
    const DataTable *table = source->table;
    int64_t skipped = 0, first = table->row_count;
    for (int i = 0; i < source->targets.count; i++) {
        const TakenColumn *target = &source->targets.items[i];
        for (int64_t row = 0; target->cells.missing && row < table->row_count; row++) {
            if (!table_is_missing(&target->cells, row) || source->parts[row] == SPLIT_COUNT)
                continue;
            if (!opening->fields->skip_bad) {
                table_fail_cell(table, row, target->index, "but a row needs its target",
                                opening->error);
                return error_hint(opening->error,
                                  "mend it, or set %s.skip_bad=true to leave out such rows "
                                  "(%lld in all)",
                                  opening->dataset->instance->path,
                                  (long long)target->cells.missing);
            }
            source->parts[row] = SPLIT_COUNT;
            first = min_i64(first, row);
            skipped++;
        }
    }
    if (skipped)
        log_warning("skipped %lld row%s without a target, the first at %s", (long long)skipped,
                    skipped == 1 ? "" : "s", table_place(opening->scratch, table, first));
    return skipped < table->row_count ||
           fail(opening->error, ERROR_DATA, "%s has no row with a target", table->name);
}

// Of the rows whose part lies from `least` to `most`; NULL if there are none.
static const Split *subset_of(Arena *arena, const Split *whole, const uint8_t *parts, SplitId least,
                              SplitId most) {
    int64_t count = 0;
    for (int64_t row = 0; row < whole->count; row++)
        count += parts[row] >= least && parts[row] <= most;
    if (!count || count == whole->count) return count ? whole : NULL;
    int64_t *indices = NEW_ARRAY(arena, int64_t, count + 1), *next = indices;
    for (int64_t row = 0; row < whole->count; row++) {
        *next = row;
        next += parts[row] >= least && parts[row] <= most;
    }
    return split_subset(arena, whole, indices, count);
}

static const Split *add_splits(const Opening *opening, const TableSource *source) {
    Dataset *dataset = opening->dataset;
    const Split *whole = rows_encode(dataset->arena, &dataset->signature, source, opening->error);
    for (SplitId id = 0; whole && id < SPLIT_COUNT; id++) {
        const Split *part = subset_of(dataset->arena, whole, source->parts, id, id);
        if (part) dataset->splits[id] = part;
    }
    return whole;
}

static bool take_known_targets(const Opening *opening, const ColumnEncodings *targets,
                               TableSource *source) {
    for (int i = 0; i < targets->count; i++)
        if (table_require(source->table, targets->items[i].name, opening->error) < 0)
            return error_rehint(opening->error, "the model is measured against it; `kiln predict` "
                                                "takes rows without it");
    return rows_take(opening->scratch, source->table, targets, &source->targets, opening->error);
}

// A file whose columns the signature gives.
static bool take_known(const Opening *opening, SplitId id, TableSource *source) {
    const Signature *signature = &opening->dataset->signature;
    return read_file(opening, id, source) &&
           rows_take(opening->scratch, source->table, signature->fields[0].columns,
                     &source->features, opening->error) &&
           (signature->count == 1 ||
            take_known_targets(opening, signature->fields[1].columns, source)) &&
           roles_check_known(opening, source) && skip_rows_without_target(opening, source);
}

static bool open_to_train(Opening *opening) {
    if (!read_file(opening, SPLIT_TRAIN, &opening->source)) return false;
    split_rule_settle(opening);
    if (!roles_take_targets(opening) || !skip_rows_without_target(opening, &opening->source) ||
        !roles_take_features(opening) || !split_rows(opening) || !fit_signature(opening))
        return false;
    describe_columns(opening);
    return add_splits(opening, &opening->source);
}

// The model's own encodings apply. New rows may lack what the split of the training rows went by,
// and where they are given as `val` or `test`, the training file may be gone.
static bool open_to_evaluate(Opening *opening) {
    Dataset *dataset = opening->dataset;
    const char *const *paths = opening->fields->paths;
    TableSource *source = &opening->source;
    dataset->signature = *dataset->options.trained;
    if ((paths[SPLIT_VAL] || paths[SPLIT_TEST]) && !path_is_file(paths[SPLIT_TRAIN])) return true;
    if (!take_known(opening, SPLIT_TRAIN, source)) return false;
    Opening trial = *opening;
    trial.error = NEW(opening->scratch, Error);
    split_rule_settle(&trial);
    if (!split_rows(&trial)) {
        // A division that has just been typed is meant for this file.
        if (trial.error->file[0] && !trial.error->line) {
            *opening->error = *trial.error;
            return false;
        }
        log_info("all of %s is the test split, since it cannot be divided: %s", source->table->name,
                 trial.error->message);
        for (int64_t row = 0; row < source->table->row_count; row++)
            if (source->parts[row] != SPLIT_COUNT) source->parts[row] = SPLIT_TEST;
    }
    const Split *whole = add_splits(opening, source);
    if (whole && trial.rule.method != BY_COLUMN && !paths[SPLIT_TEST])
        dataset->undivided =
            subset_of(dataset->arena, whole, source->parts, SPLIT_TRAIN, SPLIT_TEST);
    return whole;
}

static bool open_table(Dataset *dataset, Error *error) {
    const Signature *trained = dataset->options.trained;
    if (trained && !trained->fields[0].columns)
        return instance_fail(dataset->instance, NULL, error,
                             "the model was not trained on a table");
    Opening opening = {dataset, dataset->instance->self, arena_new(), error};
    bool opened = split_rule_read(dataset->instance, &opening.rule, error) &&
                  (trained ? open_to_evaluate : open_to_train)(&opening);
    for (SplitId id = SPLIT_VAL; opened && id < SPLIT_COUNT; id++) {
        TableSource source;
        if (opening.fields->paths[id])
            opened = take_known(&opening, id, &source) && add_splits(&opening, &source);
    }
    arena_free(opening.scratch);
    return opened;
}

const DatasetType table_dataset = {
    COMPONENT("table", TableFields, fields, "rows of a CSV, xlsx, JSON Lines or Parquet file",
              .check = check),
    .val_fraction = 0.1,
    .open = open_table,
    .is_table = true,
};
