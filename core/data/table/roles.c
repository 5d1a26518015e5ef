// Decides which of a table's columns are targets and features, and of what type.
#include "core/base/log.h"
#include "core/data/table/opening.h"

static const char *const type_fields[] = {
    [COLUMN_NUMBER] = "numeric", [COLUMN_DATE] = "dates", [COLUMN_TEXT] = "categorical"};

int roles_find(const Opening *opening, const char *field, const char *name) {
    const DataTable *table = opening->source.table;
    int index = table_index(table, name);
    if (index >= 0) return index;
    instance_fail(opening->dataset->instance, field, opening->error, "%s has no column \"%s\"",
                  table->name, name);
    hint_nearest(opening->error, name, table->names);
    return -1;
}

// For each column, whether the field lists it; NULL if it names one that is not there.
static bool *listed_in(const Opening *opening, const char *field, StringList names) {
    bool *listed = NEW_ARRAY(opening->scratch, bool, opening->source.table->names.count);
    for (int i = 0; i < names.count; i++) {
        int index = roles_find(opening, field, names.items[i]);
        if (index < 0) return NULL;
        if (listed[index]) {
            instance_fail(opening->dataset->instance, field, opening->error, "names \"%s\" twice",
                          names.items[i]);
            return NULL;
        }
        listed[index] = true;
    }
    return listed;
}

static bool fail_both(const Opening *opening, const char *field, int column, const char *other) {
    return instance_fail(opening->dataset->instance, field, opening->error,
                         "names \"%s\", and so does `%s`",
                         opening->source.table->names.items[column], other);
}

// COLUMN_AUTO where the config does not say.
static ColumnType *stated_types(const Opening *opening) {
    const TableFields *fields = opening->fields;
    const StringList lists[] = {[COLUMN_NUMBER] = fields->numeric,
                                [COLUMN_DATE] = fields->dates,
                                [COLUMN_TEXT] = fields->categorical};
    int count = opening->source.table->names.count;
    ColumnType *types = NEW_ARRAY(opening->scratch, ColumnType, count);
    for (ColumnType type = COLUMN_NUMBER; type <= COLUMN_TEXT; type++) {
        const bool *listed = listed_in(opening, type_fields[type], lists[type]);
        for (int i = 0; listed && i < count; i++) {
            if (listed[i] && types[i])
                fail_both(opening, type_fields[type], i, type_fields[types[i]]);
            if (listed[i]) types[i] = type;
        }
    }
    return failed(opening->error) ? NULL : types;
}

// Classification is the default task, so a user who means a regression can easily be here.
static bool check_classes(const Opening *opening, TakenColumn target) {
    enum { SURELY_CLASSES = 20, MOST_NUMBERED = 1000 };
    const DataTable *table = opening->source.table;
    const Instance *instance = opening->dataset->instance;
    int count = target.cells.texts.count;
    TableColumn numbers;
    if (count <= SURELY_CLASSES ||
        !table_try(opening->scratch, table, target.index, COLUMN_NUMBER, &numbers))
        return true;
    bool are_measures = count > MOST_NUMBERED || 2LL * count > table->row_count;
    for (int64_t row = 0; row < table->row_count; row++)
        are_measures |= numbers.numbers[row] > floor(numbers.numbers[row]);
    if (!are_measures) return true;
    instance_fail(instance, "target", opening->error,
                  "\"%s\" holds %d different numbers, which are hardly classes",
                  table->names.items[target.index], count);
    return error_hint(opening->error, "set task=regression, or list it in %s.categorical",
                      instance->path);
}

static bool check_yes_or_no(const Opening *opening, TakenColumn target) {
    for (int64_t row = 0; row < opening->source.table->row_count; row++)
        if (fabs(target.cells.numbers[row] - 0.5) != 0.5 && !isnan(target.cells.numbers[row]))
            return table_fail_cell(opening->source.table, row, target.index,
                                   "but each of several labels must be 0 or 1, or true or false",
                                   opening->error);
    return true;
}

// "12 kg" is a number with a unit, and no class.
static bool holds_no_number(const Opening *opening, int index) {
    TableColumn column;
    if (!table_take(opening->scratch, opening->source.table, index, COLUMN_TEXT, &column,
                    NEW(opening->scratch, Error)))
        return false;
    for (int i = 0; i < column.texts.count; i++)
        if (strspn(column.texts.items[i], "0123456789+-.,")) return false;
    return true;
}

static bool take_target(Opening *opening, int index, ColumnType stated) {
    const Instance *instance = opening->dataset->instance;
    TakenColumns *targets = &opening->source.targets;
    bool is_lone = opening->fields->target.count == 1;
    bool wants_classes = opening->dataset->options.needs.targets == TARGETS_CLASSES;
    bool wants_numbers = opening->dataset->options.needs.targets == TARGETS_NUMBERS || !is_lone;
    ColumnType type = wants_numbers ? COLUMN_NUMBER : wants_classes ? COLUMN_TEXT : stated;
    if (stated == COLUMN_DATE || (stated && stated != type))
        return instance_fail(instance, "target", opening->error,
                             "the task cannot take \"%s\" as a %s",
                             opening->source.table->names.items[index], encoding_type_name(stated));
    TakenColumn target = {index};
    if (!table_take(opening->scratch, opening->source.table, index, type, &target.cells,
                    opening->error))
        return is_lone && holds_no_number(opening, index) &&
               error_rehint(opening->error, "if the column holds classes, set task=classification");
    PUSH(opening->scratch, targets, target);
    if (target.cells.type == COLUMN_DATE)
        return instance_fail(instance, "target", opening->error, "must hold numbers or classes");
    if (!wants_classes || stated) return true;
    return (is_lone ? check_classes : check_yes_or_no)(opening, target);
}

bool roles_take_targets(Opening *opening) {
    StringList names = opening->fields->target;
    if (!names.count && opening->dataset->options.needs.targets) {
        instance_fail(opening->dataset->instance, "target", opening->error,
                      "must name the column to predict");
        return hint_nearest(opening->error, "", opening->source.table->names);
    }
    const ColumnType *stated = stated_types(opening);
    if (!stated || !listed_in(opening, "target", names)) return false;
    for (int i = 0; i < names.count; i++) {
        int index = table_index(opening->source.table, names.items[i]);
        if (!take_target(opening, index, stated[index])) return false;
    }
    return true;
}

// Why a column that the config does not mention is no feature; NULL if it is one.
static const char *usual_reason(const Opening *opening, int index) {
    const DataTable *table = opening->source.table;
    SplitRule rule = opening->rule;
    if (table_is_row_index(table, index)) return "has no name";
    if ((rule.method == BY_GROUP || rule.method == BY_COLUMN) &&
        table_index(table, rule.column) == index)
        return "decides the split";
    return NULL;
}

bool roles_take_features(Opening *opening) {
    const TableFields *fields = opening->fields;
    const DataTable *table = opening->source.table;
    const ColumnType *stated = stated_types(opening);
    const bool *is_target = listed_in(opening, "target", fields->target);
    const bool *is_feature = listed_in(opening, "features", fields->features);
    const bool *is_excluded = listed_in(opening, "exclude", fields->exclude);
    if (!stated || !is_target || !is_feature || !is_excluded) return false;
    const char **left_out = opening->left_out =
        NEW_ARRAY(opening->scratch, const char *, table->names.count);
    for (int i = 0; i < table->names.count; i++) {
        if (is_target[i] && (is_feature[i] || is_excluded[i]))
            return fail_both(opening, is_feature[i] ? "features" : "exclude", i, "target");
        if (is_excluded[i])
            left_out[i] = "excluded";
        else if (!is_target[i] && !is_feature[i])
            left_out[i] = fields->features.count ? "not in `features`" : usual_reason(opening, i);
        // No error, since a sweep over `exclude` leaves the types as they are.
        if (left_out[i] && stated[i])
            log_warning("%s.%s does nothing for \"%s\", which is left out",
                        opening->dataset->instance->path, type_fields[stated[i]],
                        table->names.items[i]);
    }
    for (int i = 0; i < (fields->features.count ? fields->features : table->names).count; i++) {
        int index = fields->features.count ? table_index(table, fields->features.items[i]) : i;
        if (!is_target[index] && !left_out[index])
            PUSH(opening->scratch, &opening->source.features,
                 (TakenColumn){index, {stated[index]}});
    }
    return table_take_all(opening->scratch, table, opening->source.features, opening->error);
}

bool roles_names_column(const DataTable *table, StringList names, int index) {
    for (int i = 0; i < names.count; i++)
        if (table_index(table, names.items[i]) == index) return true;
    return false;
}

bool roles_check_known(const Opening *opening, const TableSource *source) {
    const TableFields *fields = opening->fields;
    const struct {
        const char *field;
        StringList names;
        TakenColumns columns;
        bool lists_them;
    } roles[] = {{"target", fields->target, source->targets, true},
                 {"features", fields->features, source->features, true},
                 {"exclude", fields->exclude, source->features, false}};
    for (int r = 0; r < COUNT_OF(roles); r++) {
        for (int i = 0; roles[r].names.count && i < roles[r].columns.count; i++) {
            int index = roles[r].columns.items[i].index;
            if (roles_names_column(source->table, roles[r].names, index) == roles[r].lists_them)
                continue;
            instance_fail(opening->dataset->instance, roles[r].field, opening->error,
                          "leaves out \"%s\", which the model was trained with",
                          source->table->names.items[index]);
            return error_hint(opening->error, "a model finds its own columns by their names");
        }
    }
    return true;
}
