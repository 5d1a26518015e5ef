// Sorts the overrides into group choices and values, and merges them with the defaults lists.
#include "core/config/compose.h"

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/system.h"
#include "core/config/hydra_block.h"
#include "core/config/merge.h"
#include "core/config/primary.h"

typedef struct {
    Arena *arena;
    const ConfigRequest *request;
    Composition *result;
    Error *error;
    DefaultsPlan plan;
    LIST(Override) overrides; // as the request has them
    LIST(Override) values;    // those that are not about groups
} Composer;

// With a schema, a key may be both a group and a setting, and what cannot be a choice is a value.
static bool is_about_group(Composer *composer, const Override *override) {
    const Schema *schema = composer->plan.schema;
    const Value *value = override->value;
    if (value_is(value, VALUE_MAP)) return false;
    if (str_starts_with(override->key, "hydra/")) return true;
    bool has_folder = search_has_group(composer->plan.search, override->key);
    Error ignored = {0};
    KeyKnowledge knowledge =
        schema ? schema->know(schema, NULL, override->key, (Origin){0}, &ignored) : KEY_UNKNOWN;
    if (!knowledge || override->package)
        return has_folder || (schema && schema->group_options(schema, override->key).count);
    if (override->action == OVERRIDE_DELETE || override->action == OVERRIDE_FORCE) return false;
    if (value_is(value, VALUE_LIST)) value = value_get(value, "0");
    if (!value_is(value, VALUE_STRING) || value_is_missing(value)) return false;
    const char *path, *name = path_join(composer->arena, override->key, value->text);
    if (has_folder && search_locate(composer->plan.search, name, &path)) return true;
    // Dotted PyTorch names and interpolations are not options.
    return knowledge == KEY_KNOWN && !strpbrk(value->text, ".$") &&
           defaults_options(composer->arena, &composer->plan, override->key).count;
}

static bool add_group_override(Composer *composer, const Override *override, int typed) {
    Arena *arena = composer->arena;
    const Value *option = override->value;
    bool deletes = override->action == OVERRIDE_DELETE;
    if (override->action == OVERRIDE_FORCE)
        return fail_at(composer->error, override->origin,
                       "%s is a config group, which takes one + or none", override->key);
    // Hydra has `~group` alone for this.
    bool empties = composer->plan.schema && value_is(option, VALUE_NULL);
    if (deletes && value_is(option, VALUE_NULL)) option = NULL;
    if (option && option->type != VALUE_STRING && option->type != VALUE_LIST && !empties)
        return fail_at(composer->error, option->origin,
                       "%s is a config group, and takes a name or a list of names, but got %s",
                       override->key, value_describe(option).text);
    if (deletes && value_is(option, VALUE_LIST) && !composer->plan.schema)
        return fail_at(composer->error, option->origin,
                       "~%s takes the name of one option, or none, but got a list", override->key);
    if (override->action == OVERRIDE_ADD) {
        PUSH(arena, &composer->plan.appended,
             (Entry){override->key, option, override->package, .origin = override->origin,
                     .appended = true, .typed = typed});
        return true;
    }
    const char *key = override->package
                          ? str_format(arena, "%s@%s", override->key, override->package)
                          : override->key;
    PUSH(arena, &composer->plan.choices,
         (Choice){key, option, deletes, .typed = typed, .origin = override->origin});
    return true;
}

// An outline goes on past an override that fails, so that gets an error of its own.
static Error *error_for_override(const Composer *composer) {
    return composer->request->outline ? NEW(composer->arena, Error) : composer->error;
}

static bool parse_overrides(Composer *composer) {
    StringList texts = composer->request->overrides;
    for (int i = 0; i < texts.count; i++) {
        Override override;
        Error *error = error_for_override(composer);
        Origin origin = composer->request->origins ? composer->request->origins[i] : (Origin){0};
        if (override_parse_at(composer->arena, texts.items[i], origin, &override, error) &&
            (composer->plan.schema || override_check_plain(&override, error)) &&
            override_check_single(&override, error))
            PUSH(composer->arena, &composer->overrides, override);
    }
    return !failed(composer->error);
}

// Only the primary config and the command line can extend the search path.
static bool extend_search(Composer *composer) {
    const Value *primary = composer->plan.primary->body;
    const Value *paths = value_find(primary, "hydra.searchpath");
    // Hydra heeds only the first override of it, and none with a `+`.
    for (int i = composer->overrides.count - 1; i >= 0; i--) {
        const Override *override = &composer->overrides.items[i];
        if (!str_equal(override->key, "hydra.searchpath")) continue;
        if (composer->plan.schema || override->action == OVERRIDE_SET)
            paths = override->value;
        else
            log_warning("as in Hydra, %s has no effect: write hydra.searchpath=[...]",
                        override->text);
    }
    return hydra_block_search(composer->plan.search, primary, paths, composer->error);
}

static bool sort_overrides(Composer *composer) {
    Arena *arena = composer->arena;
    for (int i = 0; i < composer->overrides.count; i++) {
        Override override = composer->overrides.items[i];
        bool is_group = is_about_group(composer, &override);
        PUSH(arena, &composer->result->typed,
             (TypedOverride){override.text, override.key, is_group, override.origin});
        if (is_group && !add_group_override(composer, &override, i + 1)) return false;
        bool may_force = override.action == OVERRIDE_SET ||
                         (override.action == OVERRIDE_ADD && composer->plan.schema);
        if (key_is_for_hydra(override.key) && may_force) override.action = OVERRIDE_FORCE;
        if (!is_group) PUSH(arena, &composer->values, override);
    }
    return true;
}

static bool has_watched(const Composer *composer) {
    const char *key = composer->request->watched;
    return key && value_find(composer->result->tree, key);
}

// Adds to the history what a value that went to `step.path` did to the watched key. `had` is
// whether the key was there before.
static void watch(Composer *composer, Assignment step, bool had) {
    const char *key = composer->request->watched;
    if (!key) return;
    if (*step.path && key_is_within(step.path, key)) {
        PUSH(composer->arena, &composer->result->history, step);
        return;
    }
    if (*step.path && !key_is_within(key, step.path)) return;
    StringList rest = key_split(composer->arena, key + strlen(step.path) + (*step.path != '\0'));
    for (int i = 0; step.value && i < rest.count; i++)
        if ((step.value = value_get(step.value, rest.items[i])) && step.origin.line)
            step.origin = step.value->key_origin.line ? step.value->key_origin : step.value->origin;
    step.path = key;
    if (step.value || (had && !has_watched(composer)))
        PUSH(composer->arena, &composer->result->history, step);
}

// The value that took the place of all that `chosen` said, or of its `_target_`; else NULL.
static const Value *find_undoing(const Value *chosen, const Value *final) {
    if (!chosen || !final || value_is_missing(chosen) || value_equal(chosen, final)) return NULL;
    if (chosen->type != VALUE_MAP || final->type != VALUE_MAP) return final;
    const Value *target = value_get(chosen, "_target_"), *undoing = NULL;
    if (target) return find_undoing(target, value_get(final, "_target_"));
    for (int i = 0; i < chosen->children.count; i++) {
        const Value *entry = chosen->children.items[i];
        if (!(undoing = find_undoing(entry, value_get(final, entry->key)))) break;
    }
    return undoing;
}

static bool merge_layers(Composer *composer, Merger *merger, LayerList layers) {
    const Schema *schema = merger->schema;
    for (int i = 0; i < layers.count; i++) {
        Layer *layer = &layers.items[i];
        Value *body = value_copy(composer->arena, layer->body);
        bool had = has_watched(composer);
        if (schema && !schema->prepare(schema, merger->root, layer->package, body, layer->replaces,
                                       composer->error))
            return false;
        if (!value_is_container(body) && !*layer->package)
            return fail_at(composer->error, body->origin,
                           "a config is a mapping of keys to values, but this is %s",
                           value_describe(body).text);
        if (!merge_config(merger, layer->package, body)) return false;
        if (!schema && value_is(value_get(merger->root, "hydra"), VALUE_NULL))
            return fail_at(composer->error, value_get(merger->root, "hydra")->origin,
                           "hydra: Hydra takes no empty block; remove it");
        layer->body = body;
        const char *cause = layer->typed ? composer->overrides.items[layer->typed - 1].text : NULL;
        watch(composer, (Assignment){layer->package, body, body->origin, cause}, had);
    }
    for (int i = 0; i < layers.count; i++) {
        Layer layer = layers.items[i];
        if (!layer.typed) continue;
        TypedOverride *typed = &composer->result->typed.items[layer.typed - 1];
        typed->path = layer.package;
        typed->undone_by = value_copy(
            composer->arena, find_undoing(layer.body, value_find(merger->root, layer.package)));
    }
    return true;
}

static bool merge_values(Composer *composer, Merger *merger) {
    for (int i = 0; i < composer->values.count && !failed(composer->error); i++) {
        const Override *override = &composer->values.items[i];
        bool had = has_watched(composer), deletes = override->action == OVERRIDE_DELETE;
        merger->error = error_for_override(composer);
        merge_override(merger, override);
        watch(composer,
              (Assignment){override->key, deletes ? NULL : override->value, override->origin,
                           override->text},
              had);
    }
    return !failed(composer->error) &&
           (composer->request->outline || merge_check_additions(merger));
}

bool compose(Arena *arena, const ConfigRequest *request, const Schema *schema,
             Composition *composition, Error *error) {
    SearchPath *search = NEW(arena, SearchPath);
    *search =
        (SearchPath){arena, request->config_name ? NULL : request->builtins, .plain = !schema};
    Value *tree = value_new(arena, VALUE_MAP, (Origin){0});
    Occasion occasion = request->occasion;
    *composition = (Composition){
        .tree = tree,
        .context = {tree, .now = occasion.now ? occasion.now : system_start_time(),
                    .plain = !schema},
        .in_sweep = occasion.in_sweep,
        .search = search,
        .schema = schema,
        .request = *request,
    };
    Composer composer = {arena, request, composition, error,
                         .plan = {search, schema, .is_outline = request->outline}};
    Expansion expansion;
    Merger merger = {arena, schema, tree, .error = error};
    if (!primary_open(arena, request, &composer.plan, composition, error) ||
        !parse_overrides(&composer) || !extend_search(&composer) || !sort_overrides(&composer) ||
        !defaults_expand(arena, composer.plan, &expansion, error) ||
        !merge_layers(&composer, &merger, expansion.layers))
        return false;
    composition->layers = expansion.layers;
    tree->origin = composer.plan.primary->body->origin;
    return merge_values(&composer, &merger) &&
           hydra_block_take(arena, request, expansion.choices, composition, error);
}

StringList composition_options(Arena *arena, const Composition *composition, const char *group) {
    return defaults_options(arena, &(DefaultsPlan){composition->search, composition->schema},
                            group);
}

const TypedOverride *composition_typed(const Composition *composition, const char *path) {
    for (int i = composition->typed.count - 1; i >= 0; i--) {
        const TypedOverride *typed = &composition->typed.items[i];
        if (*typed->text != '~' && str_equal(typed->path, path)) return typed;
    }
    return NULL;
}

bool composition_check_choices(const Composition *composition, Error *error) {
    for (int i = 0; i < composition->typed.count; i++) {
        const TypedOverride *typed = &composition->typed.items[i];
        if (!typed->undone_by) continue;
        fail_at(error, typed->undone_by->origin,
                "%s would have no effect: this line is merged after it, and undoes it",
                typed->text);
        return error_hint(error, "remove the line, or put _self_ first in the defaults list");
    }
    return true;
}
