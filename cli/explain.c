// Explains a key, the defaults tree, and the difference between two configs.
#include "cli/explain.h"

#include "cli/table.h"
#include "core/base/log.h"
#include "core/config/yaml.h"
#include "core/registry/help.h"

#include <stdio.h>

enum { MOST_EXPLAINED = 20 };

typedef struct {
    const Invocation *call;
    ConfigRequest request;
    StringList keys; // the one that was asked for, and those that it has turned out to read
    json_t *explanations;
} Explainer;

static json_t *describe_step(Assignment step) {
    const Source *source = step.origin.line ? step.origin.source : NULL;
    return json_pack("{s:o, s:o, s:o, s:o, s:b, s:o}", "file",
                     json_from_text(source ? source->name : NULL), "line",
                     source ? json_integer(step.origin.line) : json_null(), "override",
                     json_from_text(step.cause), "key", json_from_text(step.path), "removed",
                     !step.value, "value", json_from_value(step.value));
}

static void print_step(Arena *arena, Assignment step, const char *key, json_t *lines) {
    const char *place =
        !step.origin.line
            ? str_format(arena, "command line: %s", step.cause ? step.cause : "")
            : str_format(arena, step.cause ? "%s:%d, chosen by %s" : "%s:%d%.0s",
                         step.origin.source->name, step.origin.line, step.cause ? step.cause : "");
    const char *what = step.value ? yaml_format_inline(arena, step.value) : "(removed)";
    if (!str_equal(step.path, key)) what = str_format(arena, "%s: %s", step.path, what);
    json_array_append_new(lines, json_pack("{s:o, s:o}", "set by", json_from_text(place), "to",
                                           json_from_text(what)));
}

static bool fail_unknown(Arena *arena, const Composition *composition, const char *key,
                         Error *error) {
    const Schema *schema = composition->schema;
    if (schema && !schema->know(schema, composition->tree, key, (Origin){0}, error))
        return error_context(error, "--explain");
    const char *dot = strrchr(key, '.');
    const Value *parent =
        value_find(composition->tree, str_copy_n(arena, key, dot ? (size_t)(dot - key) : 0));
    fail(error, ERROR_CONFIG, "--explain: the config has no key %s", key);
    return hint_nearest(error, dot ? dot + 1 : key, value_keys(arena, parent));
}

// A reference to a.b reads a on its way, which is of no interest.
static void note_targets(Explainer *explainer, StringList targets) {
    for (int i = 0; i < targets.count && explainer->keys.count < MOST_EXPLAINED; i++) {
        const char *key = targets.items[i];
        bool is_on_the_way = i + 1 < targets.count && key_is_within(targets.items[i + 1], key);
        if (!is_on_the_way && !key_is_within(key, "hydra") &&
            !key_is_within(key, explainer->keys.items[0]) && !strings_contain(explainer->keys, key))
            PUSH(explainer->call->arena, &explainer->keys, key);
    }
}

static bool explain_key(Explainer *explainer, const char *key, bool as_json, Error *error) {
    Arena *arena = explainer->call->arena;
    Composition composition;
    explainer->request.watched = key;
    if (!compose_for_view(arena, explainer->call, &explainer->request, &composition, error))
        return false;
    StringList targets = {0};
    Error problem = {0};
    const Value *value = resolve_at(arena, composition.context, key, &targets, &problem);
    const Value *usual = value || failed(&problem) ? NULL : help_default(arena, &composition, key);
    if (!value && !usual && !failed(&problem) && !composition.history.count)
        return fail_unknown(arena, &composition, key, error);
    if (failed(&problem)) log_warning("%s", problem.message);
    note_targets(explainer, targets);

    json_t *steps = json_own(arena, json_array());
    for (int i = 0; i < composition.history.count; i++) {
        if (as_json)
            json_array_append_new(steps, describe_step(composition.history.items[i]));
        else
            print_step(arena, composition.history.items[i], key, steps);
    }
    if (as_json)
        return !json_array_append_new(explainer->explanations,
                                      json_pack("{s:o, s:o, s:b, s:O}", "key", json_from_text(key),
                                                "value", json_from_value(value ? value : usual),
                                                "is_default", usual != NULL, "history", steps));
    printf("%s%s %s%s%s\n", key == explainer->keys.items[0] ? "" : "\n", key,
           value || usual ? "= " : "has no value",
           value || usual ? yaml_format_inline(arena, value ? value : usual) : "",
           usual ? " (its default)" : "");
    print_table(arena, steps);
    return true;
}

bool print_explanation(const Invocation *call, ConfigRequest request, const char *key, bool as_json,
                       Error *error) {
    Explainer explainer = {call, request, .explanations = json_own(call->arena, json_array())};
    PUSH(call->arena, &explainer.keys, key);
    for (int i = 0; i < explainer.keys.count; i++)
        if (!explain_key(&explainer, explainer.keys.items[i], as_json, error)) return false;
    if (as_json) print_json(call->arena, explainer.explanations);
    return true;
}

typedef struct {
    Arena *arena;
    bool as_json;
    json_t *rows;
    LIST(const Inclusion *) shown;
} TreePrinter;

static int depth_of(const Inclusion *inclusion) {
    return inclusion ? 1 + depth_of(inclusion->parent) : 0;
}

// `package` is NULL for a config whose own keys come in a later row.
static void add_node(TreePrinter *printer, int depth, const char *name, const char *package,
                     const char *file) {
    if (package && !*package) package = "_global_";
    json_t *row =
        printer->as_json
            ? json_pack("{s:i, s:o}", "depth", depth, "config", json_from_text(name))
            : json_pack("{s:o}", "config",
                        json_from_text(str_format(printer->arena, "%*s%s", 2 * depth, "", name)));
    json_object_set_new(row, "package", json_from_text(package));
    json_object_set_new(row, "file", json_from_text(file));
    json_array_append_new(printer->rows, row);
}

static void open_config(TreePrinter *printer, const Inclusion *inclusion) {
    for (int i = 0; i < printer->shown.count; i++)
        if (printer->shown.items[i] == inclusion) return;
    if (inclusion->parent) open_config(printer, inclusion->parent);
    PUSH(printer->arena, &printer->shown, inclusion);
    add_node(printer, depth_of(inclusion->parent), inclusion->name, NULL, inclusion->file);
}

static bool includes_others(LayerList layers, const Inclusion *inclusion) {
    for (int i = 0; i < layers.count; i++)
        if (layers.items[i].source && layers.items[i].source->parent == inclusion) return true;
    return false;
}

void print_defaults_tree(Arena *arena, const Composition *composition, bool as_json) {
    TreePrinter printer = {arena, as_json, json_own(arena, json_array())};
    for (int i = 0; i < composition->layers.count; i++) {
        Layer layer = composition->layers.items[i];
        if (!layer.source) continue;
        bool has_list = includes_others(composition->layers, layer.source);
        const Inclusion *above = has_list ? layer.source : layer.source->parent;
        if (above) open_config(&printer, above);
        add_node(&printer, depth_of(above), has_list ? "_self_" : layer.source->name, layer.package,
                 layer.source->file);
    }
    (as_json ? print_json : print_table)(arena, printer.rows);
}

void print_differences(Arena *arena, const char *const names[2], const Value *const trees[2],
                       bool as_json) {
    ChangeList changes = value_diff(arena, trees[0], trees[1]);
    json_t *rows = json_own(arena, json_array());
    const char *columns[] = {as_json ? "first" : names[0], as_json ? "second" : names[1]};
    if (str_equal(columns[0], columns[1]) || str_equal(columns[0], "key"))
        columns[0] = str_format(arena, "%s with the overrides", columns[0]);
    for (int i = 0; i < changes.count; i++) {
        const Value *sides[] = {changes.items[i].before, changes.items[i].after};
        json_t *row = json_pack("{s:o}", "key", json_from_text(changes.items[i].path));
        for (int side = 0; side < 2; side++) {
            if (!as_json)
                json_object_set_new_nocheck(
                    row, columns[side],
                    json_from_text(sides[side] ? yaml_format_inline(arena, sides[side])
                                               : "(unset)"));
            else if (sides[side])
                json_object_set_new(row, columns[side], json_from_value(sides[side]));
        }
        json_array_append_new(rows, row);
    }
    if (!changes.count && !as_json) log_info("the two configs are the same");
    (as_json ? print_json : print_table)(arena, rows);
}
