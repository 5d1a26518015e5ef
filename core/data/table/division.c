// Divides a table's rows among the splits: by chance, strata, groups, time, or a column's words.
#include "core/base/random.h"
#include "core/data/class_names.h"
#include "core/data/holdout.h"
#include "core/data/table/opening.h"

#include <stdlib.h>

static const char *words[] = {"random", "stratified", "group", "time", "column"};

// What the rule knows of each row.
typedef struct {
    Opening *opening;
    int64_t *rows, count; // that are still for training
    const int32_t *codes; // its stratum or group; NULL for chance and time
    int64_t code_count;
    const double *times;
} Division;

bool split_rule_read(const Instance *instance, SplitRule *rule, Error *error) {
    const Value *split = ((const TableFields *)instance->self)->split;
    StringList known = {words, COUNT_OF(words)};
    *rule = (SplitRule){BY_AUTO};
    if (value_is_null(split) || value_is_text(split, "auto")) return true;
    const Value *entry =
        value_is(split, VALUE_MAP) && split->children.count == 1 ? split->children.items[0] : NULL;
    const char *word = entry ? entry->key : value_is(split, VALUE_STRING) ? split->text : "";
    rule->method = BY_CHANCE + strings_index(known, word);
    if (entry && value_is(entry, VALUE_STRING)) rule->column = entry->text;
    if (!entry && *word && rule->method == BY_AUTO) *rule = (SplitRule){BY_COLUMN, word};
    if (rule->column ? rule->method >= BY_STRATA
                     : !entry && (rule->method == BY_CHANCE || rule->method == BY_STRATA))
        return true;
    if (value_is(split, VALUE_MAP) && split->children.count > 1) {
        const char *first = split->children.items[0]->key;
        instance_fail(instance, "split", error, "has both %s and %s", first,
                      split->children.items[1]->key);
        return error_hint(error,
                          "an override adds to a mapping, so also remove one: '~%s.split.%s'",
                          instance->path, first);
    }
    return instance_fail(instance, "split", error,
                         "must be random, stratified, or one of {stratified: COLUMN}, {group: "
                         "COLUMN}, {time: COLUMN} and {column: COLUMN}");
}

static SplitId part_named(const char *word) {
    return split_named(word, strlen(word));
}

void split_rule_settle(Opening *opening) {
    const DataTable *table = opening->source.table;
    int index = opening->rule.method == BY_AUTO ? table_index(table, "split") : -1;
    if (index < 0) return;
    TableCell first = table_cell(table, 0, index);
    if (first.kind == CELL_TEXT && part_named(first.value.text) != SPLIT_COUNT)
        opening->rule = (SplitRule){BY_COLUMN, table->names.items[index]};
}

static bool take_rule_column(const Opening *opening, ColumnType type, TakenColumn *column) {
    const TableSource *source = &opening->source;
    column->index = roles_find(opening, "split", opening->rule.column);
    if (column->index < 0 || !table_take(opening->scratch, source->table, column->index, type,
                                         &column->cells, opening->error))
        return false;
    for (int64_t row = 0; opening->rule.method != BY_STRATA && row < source->table->row_count;
         row++)
        if (source->parts[row] != SPLIT_COUNT && table_is_missing(&column->cells, row))
            return table_fail_cell(source->table, row, column->index, "but the split goes by it",
                                   opening->error);
    return true;
}

static bool follow_column(const Opening *opening, bool *has_part) {
    const TableSource *source = &opening->source;
    TakenColumn column;
    if (!take_rule_column(opening, COLUMN_TEXT, &column)) return false;
    for (int64_t row = 0; row < source->table->row_count; row++) {
        if (source->parts[row] == SPLIT_COUNT) continue;
        SplitId id = part_named(column.cells.texts.items[column.cells.codes[row]]);
        if (id == SPLIT_COUNT)
            return table_fail_cell(source->table, row, column.index, "not train, val or test",
                                   opening->error);
        if (id != SPLIT_TRAIN && opening->fields->paths[id] && !opening->dataset->options.trained)
            return table_fail_cell(source->table, row, column.index,
                                   "but the config names a file for that split", opening->error);
        has_part[source->parts[row] = (uint8_t)id] = true;
    }
    return has_part[SPLIT_TRAIN] || opening->dataset->options.trained ||
           fail(opening->error, ERROR_DATA, "%s has no row for training", source->table->name);
}

// Those of the training rows, without NaN.
static double *sorted_values(const Division *division, const double *values, int64_t *count) {
    double *sorted = NEW_ARRAY(division->opening->scratch, double, division->count);
    *count = 0;
    for (int64_t i = 0; i < division->count; i++)
        if (!isnan(values[division->rows[i]])) sorted[(*count)++] = values[division->rows[i]];
    doubles_sort(sorted, *count);
    return sorted;
}

// Texts count in sorted order, and numbers by their deciles. Missing cells are the code 0.
static void find_codes(Division *division, const TableColumn *cells) {
    enum { DECILES = 10 };
    Arena *arena = division->opening->scratch;
    int32_t *codes = NEW_ARRAY(arena, int32_t, division->opening->source.table->row_count);
    bool is_text = cells->type == COLUMN_TEXT;
    int64_t present = 0;
    const double *sorted = is_text ? NULL : sorted_values(division, cells->numbers, &present);
    const int32_t *ranks =
        class_names_match(arena, cells->texts, class_names_sorted(arena, cells->texts));
    for (const int64_t *row = division->rows; row < division->rows + division->count; row++) {
        if (is_text && cells->codes[*row] >= 0) codes[*row] = 1 + ranks[cells->codes[*row]];
        for (int i = 0; present && i < DECILES; i++)
            codes[*row] += cells->numbers[*row] >= sorted[i * present / DECILES];
    }
    division->codes = codes;
    division->code_count = 1 + (is_text ? cells->texts.count : DECILES);
}

static bool learn_rule(Division *division) {
    const Opening *opening = division->opening;
    const Instance *instance = opening->dataset->instance;
    SplitRule rule = opening->rule;
    TakenColumns targets = opening->source.targets;
    TakenColumn column = targets.count ? targets.items[0] : (TakenColumn){0};
    if (rule.method == BY_STRATA && !rule.column && !targets.count)
        return instance_fail(instance, "split", opening->error, "needs a target to stratify by");
    if (rule.column && rule.method != BY_COLUMN &&
        !take_rule_column(opening, rule.method == BY_GROUP ? COLUMN_TEXT : COLUMN_AUTO, &column))
        return false;
    bool is_text = column.cells.type == COLUMN_TEXT;
    if (rule.method == BY_TIME) {
        if (is_text && !take_rule_column(opening, COLUMN_DATE, &column)) return false;
        division->times = column.cells.numbers;
    } else if (rule.method == BY_STRATA || rule.method == BY_GROUP ||
               (is_text && rule.method != BY_CHANCE)) {
        find_codes(division, &column.cells);
    }
    return true;
}

// The training rows by their codes, for the codes that occur.
static ClassGroups group_rows(const Division *division) {
    Arena *arena = division->opening->scratch;
    int64_t *next = NEW_ARRAY(arena, int64_t, division->code_count), start = 0;
    ClassGroups groups = {0, NEW_ARRAY(arena, int64_t, division->code_count + 1),
                          NEW_ARRAY(arena, int64_t, division->count)};
    for (int64_t i = 0; i < division->count; i++)
        next[division->codes[division->rows[i]]]++;
    for (int64_t code = 0; code < division->code_count; code++) {
        int64_t size = next[code];
        next[code] = start;
        if (size) groups.starts[++groups.count] = start += size;
    }
    for (int64_t i = 0; i < division->count; i++)
        groups.members[next[division->codes[division->rows[i]]]++] = i;
    return groups;
}

// Takes the groups in a random order, each if it brings the total nearer to `count`; else the
// smallest.
static void choose_groups(ClassGroups groups, int64_t count, uint64_t key, bool *held) {
    int64_t taken = 0, smallest = 0, total = groups.starts[groups.count];
    for (int64_t i = 0; i <= groups.count; i++) {
        bool is_last_resort = i == groups.count;
        int64_t group = is_last_resort ? smallest : random_permute(key, i, groups.count);
        int64_t size = groups.starts[group + 1] - groups.starts[group];
        if (!i || size < groups.starts[smallest + 1] - groups.starts[smallest]) smallest = group;
        if (taken + size == total || (is_last_resort ? taken : 2 * taken + size > 2 * count))
            continue;
        for (int64_t j = groups.starts[group]; j < groups.starts[group + 1]; j++)
            held[groups.members[j]] = true;
        taken += size;
    }
}

// Rows of one moment stay together.
static void choose_latest(const Division *division, int64_t count, bool *held) {
    int64_t present;
    const double *sorted = sorted_values(division, division->times, &present);
    double cut = sorted[present - count];
    for (int64_t i = 0; i < division->count; i++) {
        double time = division->times[division->rows[i]];
        held[i] = time >= cut && time > sorted[0];
    }
}

static bool hold_out(Division *division, SplitId id, double fraction, int64_t total) {
    Opening *opening = division->opening;
    int64_t count = holdout_count(fraction, total), kept = 0;
    uint64_t key = random_derive(dataset_split_seed(opening->dataset), str_hash(split_names[id]));
    bool *held = NEW_ARRAY(opening->scratch, bool, division->count);
    const char *field = id == SPLIT_VAL ? "val_fraction" : "test_fraction";
    if (count >= division->count)
        return instance_fail(opening->dataset->instance, field, opening->error,
                             "holding out %g of %lld rows leaves none to train on", fraction,
                             (long long)total);
    ClassGroups groups = division->codes ? group_rows(division) : (ClassGroups){0};
    if (division->times)
        choose_latest(division, count, held);
    else if (division->codes && opening->rule.method == BY_GROUP)
        choose_groups(groups, count, key, held);
    else
        holdout_choose(opening->scratch, groups, division->count, count, key, held);
    for (int64_t i = 0; i < division->count; i++) {
        if (held[i]) opening->source.parts[division->rows[i]] = (uint8_t)id;
        division->rows[kept] = division->rows[i];
        kept += !held[i];
    }
    if (kept == division->count)
        return instance_fail(opening->dataset->instance, "split", opening->error,
                             "\"%s\" has too few different values to leave any for %s",
                             opening->rule.column, split_names[id]);
    division->count = kept;
    return true;
}

// Where the files or a column give all the splits that there are.
static bool check_undivided(const Opening *opening) {
    const Dataset *dataset = opening->dataset;
    if (opening->rule.method == BY_AUTO || opening->rule.method == BY_COLUMN ||
        dataset->options.trained)
        return dataset_refuse_split_seed(dataset, "no rows are held out at random", opening->error);
    return instance_fail(dataset->instance, "split", opening->error,
                         "would do nothing, since no rows are held out");
}

bool split_rows(Opening *opening) {
    const Instance *instance = opening->dataset->instance;
    const TableFields *fields = opening->fields;
    const TableSource *source = &opening->source;
    bool has_part[SPLIT_COUNT] = {0}, is_trained = opening->dataset->options.trained;
    double fraction;
    if (opening->rule.method == BY_COLUMN && !follow_column(opening, has_part)) return false;
    has_part[SPLIT_VAL] |= fields->paths[SPLIT_VAL] != NULL;
    if (is_trained && opening->rule.method == BY_COLUMN && !has_part[SPLIT_TRAIN]) return true;
    if (!dataset_val_fraction(opening->dataset, has_part[SPLIT_VAL], &fraction, opening->error))
        return false;
    if (isnan(fraction)) fraction = ((const DatasetType *)instance->type)->val_fraction;
    if ((has_part[SPLIT_TEST] || (fields->paths[SPLIT_TEST] && !is_trained)) &&
        fields->test_fraction > 0)
        return instance_fail(instance, "test_fraction", opening->error,
                             "the data has a test split already");
    if (fraction == 0 && fields->test_fraction == 0) return check_undivided(opening);
    if (opening->rule.method == BY_TIME &&
        !dataset_refuse_split_seed(opening->dataset, "the latest rows are held out",
                                   opening->error))
        return false;
    Division division = {opening, NEW_ARRAY(opening->scratch, int64_t, source->table->row_count)};
    for (int64_t row = 0; row < source->table->row_count; row++)
        if (source->parts[row] == SPLIT_TRAIN) division.rows[division.count++] = row;
    int64_t total = division.count;
    return learn_rule(&division) &&
           (fields->test_fraction == 0 ||
            hold_out(&division, SPLIT_TEST, fields->test_fraction, total)) &&
           (fraction == 0 || hold_out(&division, SPLIT_VAL, fraction, total));
}
