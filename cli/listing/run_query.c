// Filters and sorts runs by their facts, settings and results.
#include "cli/listing/run_query.h"

#include "cli/display/table.h"
#include "core/metrics/metric.h"

#include <fnmatch.h>
#include <stdlib.h>

enum { BELOW = 1, EQUAL = 2, ABOVE = 4, RUNS_IN_A_HINT = 20 };

struct Condition {
    const char *key, *text;
    double number; // NaN if the text is none
    unsigned accepted;
};

// Of all the times that an option is given.
static StringList split_at_commas(const Invocation *call, const char *option) {
    StringList values = option_values(call, option), parts = {0};
    for (int i = 0; i < values.count; i++)
        for (char *rest = str_copy(call->arena, values.items[i]), *part;
             (part = strsep(&rest, ","));)
            if (*part) PUSH(call->arena, &parts, part);
    return parts;
}

static const char *trimmed(Arena *arena, const char *text, size_t length) {
    while (length && text[length - 1] == ' ')
        length--;
    const char *copy = str_copy_n(arena, text, length);
    return copy + strspn(copy, " ");
}

static double number_in(const char *text, bool is_time) {
    static const char units[] = "smhd";
    static const double seconds[] = {1, 60, 3600, 86400};
    char *end;
    double number = strtod(text, &end);
    const char *unit = is_time && *end && !end[1] ? strchr(units, *end) : NULL;
    return end == text ? NAN : unit ? number * seconds[unit - units] : *end ? NAN : number;
}

static const Condition *parse_condition(Arena *arena, const char *typed, Error *error) {
    static const struct {
        const char *sign;
        unsigned accepted;
    } signs[] = {{"<=", BELOW | EQUAL}, {">=", ABOVE | EQUAL}, {"!=", BELOW | ABOVE}, {"==", EQUAL},
                 {"=", EQUAL},          {"<", BELOW},          {">", ABOVE}};
    const char *rest = typed + strcspn(typed, "<>=!");
    Condition own = {trimmed(arena, typed, (size_t)(rest - typed))};
    for (int i = 0; i < COUNT_OF(signs) && !own.accepted; i++) {
        if (!str_starts_with(rest, signs[i].sign)) continue;
        own.accepted = signs[i].accepted;
        rest += strlen(signs[i].sign);
    }
    own.text = trimmed(arena, rest, strlen(rest));
    own.number = number_in(own.text, str_equal(own.key, "age") || str_equal(own.key, "duration"));
    bool orders = !(own.accepted & BELOW) != !(own.accepted & ABOVE);
    if (!*own.key || !own.accepted || !*own.text || strchr("<>=", *own.text))
        fail(error, ERROR_CONFIG,
             "--where %s: a condition is a key, one of < <= > >= = !=, and a value", typed);
    else if (orders && isnan(own.number))
        fail(error, ERROR_CONFIG, "--where %s: %s is no number", typed, own.text);
    else
        return arena_copy(arena, &own, sizeof own);
    error_hint(error,
               "write it in quotes, and one to a --where: --where 'lr<0.01' --where 'age<2h'");
    return NULL;
}

bool run_query_parse(const Invocation *call, RunQuery *query, Error *error) {
    Arena *arena = call->arena;
    *query = (RunQuery){split_at_commas(call, "status"), .sort_key = option_value(call, "sort"),
                        .is_reversed = option_given(call, "reverse"),
                        .columns = split_at_commas(call, "columns")};
    StringList known = {0}, conditions = option_values(call, "where");
    for (char *rest = str_copy(arena, RUN_STATES); rest;)
        PUSH(arena, &known, strsep(&rest, "|"));
    for (int i = 0; i < query->statuses.count; i++) {
        if (strings_contain(known, query->statuses.items[i])) continue;
        fail(error, ERROR_CONFIG, "there is no status %s", query->statuses.items[i]);
        return hint_nearest(error, query->statuses.items[i], known);
    }
    for (int i = 0; i < conditions.count; i++)
        PUSH(arena, &query->conditions, parse_condition(arena, conditions.items[i], error));
    return !failed(error) &&
           option_count(call, "count", INT32_MAX, INT32_MAX, &query->limit, error);
}

static bool require_key(RunList *list, const char *key, Error *error) {
    StringList known = {0};
    for (int i = 0; i < list->runs.count; i++)
        if (listed_run_value(list->arena, list->runs.items[i], key)) return true;
    for (int i = 0; i < list->runs.count && i < RUNS_IN_A_HINT; i++)
        listed_run_add_keys(list->arena, list->runs.items[i], &known);
    fail(error, ERROR_CONFIG, "none of these runs has a setting or a result named %s", key);
    return hint_nearest(error, key, known);
}

// A list equals what any of its items does, and a value that is missing equals null.
static bool equals(Arena *arena, const json_t *value, const Condition *condition) {
    if (json_is_number(value)) return json_number_value(value) == condition->number;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (equals(arena, json_array_get(value, i), condition)) return true;
    const char *text = value_text(arena, value);
    return str_equal(condition->text, text) || !fnmatch(condition->text, text, 0);
}

static bool holds(Arena *arena, ListedRun *run, const Condition *condition) {
    const json_t *value = listed_run_value(arena, run, condition->key);
    if (equals(arena, value, condition)) return condition->accepted & EQUAL;
    if (condition->accepted == (BELOW | ABOVE)) return true;
    return json_is_number(value) &&
           condition->accepted & (json_number_value(value) < condition->number ? BELOW : ABOVE);
}

// A sweep has no settings or results of its own, so its jobs stand for it where those count.
static bool is_wanted(Arena *arena, const RunQuery *query, ListedRun *run) {
    if (run->is_sweep && (query->conditions.count || query->sort_key)) return false;
    for (int i = 0; i < query->conditions.count; i++)
        if (!holds(arena, run, query->conditions.items[i])) return false;
    return !query->statuses.count ||
           strings_contain(query->statuses,
                           value_text(arena, json_object_get(run->facts, "status")));
}

// As a run's checkpoints rank it, or else the metric of that name.
static bool is_maximised(const Registry *registry, const RunList *list, const char *key) {
    for (int i = 0; i < list->runs.count; i++) {
        const json_t *facts = list->runs.items[i]->facts;
        if (str_equal(value_text(list->arena, json_object_get(facts, "monitor")), key))
            return str_equal(value_text(list->arena, json_object_get(facts, "mode")), "max");
    }
    if (!strchr(key, '/')) return str_ends_with(key, "_per_sec");
    const char *name = path_name(key);
    const MetricType *metric = (const MetricType *)registry_find(registry, &metric_kind, name);
    return metric ? metric->higher_is_better
                  : strstr(name, "return") || strstr(name, "reward") || strstr(name, "success");
}

// Runs go by these fields in turn.
typedef struct {
    bool is_missing;
    const char *text;
    double number;
    int direction; // of those two
    ListedRun *run;
} SortKey;

static int compare_keys(const void *first, const void *second) {
    const SortKey *a = first, *b = second;
    if (a->is_missing != b->is_missing) return a->is_missing - b->is_missing;
    int order = strcmp(a->text, b->text);
    if (!order) order = (a->number > b->number) - (a->number < b->number);
    if (order) return order > 0 ? a->direction : -a->direction;
    if (a->run->started != b->run->started) return a->run->started < b->run->started ? 1 : -1;
    return a->run->place - b->run->place;
}

// Bests of different metrics cannot be compared, so they are sorted apart.
static SortKey sort_key_of(Arena *arena, ListedRun *run, const char *key, bool maximises) {
    if (!key) return (SortKey){false, "", -run->started};
    const json_t *value = listed_run_value(arena, run, key);
    const char *text = json_is_number(value) ? "" : value_text(arena, value);
    if (str_equal(key, "best")) {
        text = value_text(arena, json_object_get(run->facts, "monitor"));
        maximises = str_equal(value_text(arena, json_object_get(run->facts, "mode")), "max");
    }
    return (SortKey){!value || json_is_null(value), text,
                     maximises ? -json_number_value(value) : json_number_value(value)};
}

bool run_query_apply(const RunQuery *query, const Registry *registry, RunList *list, Error *error) {
    Arena *arena = list->arena;
    if (!list->runs.count) return true;
    for (int i = 0; i < query->conditions.count; i++)
        if (!require_key(list, query->conditions.items[i]->key, error)) return false;
    for (int i = 0; i < query->columns.count; i++)
        if (!require_key(list, query->columns.items[i], error)) return false;
    if (query->sort_key && !require_key(list, query->sort_key, error)) return false;

    bool maximises = query->sort_key && is_maximised(registry, list, query->sort_key);
    SortKey *keys = NEW_ARRAY(arena, SortKey, list->runs.count);
    int count = 0;
    for (int i = 0; i < list->runs.count; i++) {
        ListedRun *run = list->runs.items[i];
        if (!is_wanted(arena, query, run)) continue;
        keys[count] = sort_key_of(arena, run, query->sort_key, maximises);
        keys[count].direction = query->is_reversed ? -1 : 1;
        keys[count++].run = run;
    }
    qsort(keys, (size_t)count, sizeof *keys, compare_keys);
    list->runs.count = (int)min_i64(count, query->limit);
    for (int i = 0; i < list->runs.count; i++)
        list->runs.items[i] = keys[i].run;
    return true;
}
