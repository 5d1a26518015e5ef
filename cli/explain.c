// Says where the value of a key came from.
#include "cli/config_views.h"

#include "cli/display/table.h"
#include "core/base/log.h"
#include "core/config/yaml.h"
#include "core/registry/help.h"

#include <stdio.h>

enum { MOST_EXPLAINED = 20 };

typedef struct {
    const Invocation *call;
    ConfigRequest request;
    StringList keys; // those that were asked for, and those that they have turned out to read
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

static const char *place_of(Arena *arena, Assignment step) {
    if (!step.origin.line)
        return str_format(arena, "command line: %s", step.cause ? step.cause : "");
    const char *line = str_format(arena, "%s:%d", step.origin.source->name, step.origin.line);
    return step.cause ? str_format(arena, "%s, chosen by %s", line, step.cause) : line;
}

static void print_step(Arena *arena, Assignment step, const char *key, json_t *lines) {
    const char *what = step.value ? yaml_format_inline(arena, step.value) : "(removed)";
    if (!str_equal(step.path, key)) what = str_format(arena, "%s: %s", step.path, what);
    json_array_append_new(lines,
                          json_pack("{s:o, s:o}", "set by", json_from_text(place_of(arena, step)),
                                    "to", json_from_text(what)));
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

static void note_key(Explainer *explainer, const char *key) {
    if (!strings_contain(explainer->keys, key)) PUSH(explainer->call->arena, &explainer->keys, key);
}

// The default of a field. One of a component that was removed has none, and that removal is shown.
static const Value *default_of(Explainer *explainer, const Composition *composition,
                               const char *key) {
    Arena *arena = explainer->call->arena;
    const Value *usual = help_default(arena, composition, key);
    const char *dot = strrchr(key, '.'),
               *parent = str_copy_n(arena, key, dot ? (size_t)(dot - key) : 0);
    if (usual && value_is_null(value_find(composition->tree, parent)) &&
        !help_default(arena, composition, parent)) {
        note_key(explainer, parent);
        return NULL;
    }
    if (usual && str_equal(key, "optimizer.lr")) note_key(explainer, "lr");
    return usual;
}

// A reference to a.b reads a on its way, which is of no interest.
static void note_targets(Explainer *explainer, const char *reader, StringList targets) {
    for (int i = 0; i < targets.count && explainer->keys.count < MOST_EXPLAINED; i++) {
        const char *key = targets.items[i];
        bool is_on_the_way = i + 1 < targets.count && key_is_within(targets.items[i + 1], key);
        if (!is_on_the_way && !key_is_within(key, "hydra") && !key_is_within(key, reader))
            note_key(explainer, key);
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
    const Value *usual =
        value || failed(&problem) ? NULL : default_of(explainer, &composition, key);
    if (!value && !failed(&problem) && !composition.history.count &&
        !help_default(arena, &composition, key))
        return fail_unknown(arena, &composition, key, error);
    if (failed(&problem)) log_warning("%s", problem.message);
    note_targets(explainer, key, targets);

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

// "a[0].b" is "a.0.b".
static const char *dotted(Arena *arena, const char *key) {
    Text text = {.arena = arena};
    for (const char *c = key; *c; c++)
        if (*c != ']') text_append_n(&text, *c == '[' ? "." : c, 1);
    return text_string(&text);
}

bool print_explanation(const Invocation *call, ConfigRequest request, StringList keys, bool as_json,
                       Error *error) {
    Explainer explainer = {call, request, .explanations = json_own(call->arena, json_array())};
    for (int i = 0; i < keys.count; i++)
        note_key(&explainer, dotted(call->arena, keys.items[i]));
    for (int i = 0; i < explainer.keys.count; i++)
        if (!explain_key(&explainer, explainer.keys.items[i], as_json, error)) return false;
    if (as_json) print_json(call->arena, explainer.explanations);
    return true;
}
