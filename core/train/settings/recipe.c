// Records and replays the experiment and overrides of a run.
#include "core/train/settings/recipe.h"

#include "core/base/log.h"
#include "core/base/secrets.h"
#include "core/base/system.h"
#include "core/base/url.h"
#include "core/config/override.h"
#include "core/config/yaml.h"
#include "core/data/dataset.h"
#include "core/losses/loss.h"
#include "core/train/settings/whereabouts.h"

#include <glob.h>
#include <unistd.h>

Recipe recipe_new(Arena *arena, const ConfigRequest *request, const char *file) {
    Recipe recipe = {request->experiment, request->config_name, .occasion = request->occasion};
    for (int i = 0; i < request->overrides.count; i++) // a sweep's may come from a file
        PUSH(arena, &recipe.overrides, secrets_withdraw(arena, request->overrides.items[i]));
    if (!recipe.occasion.now) recipe.occasion.now = system_start_time();
    recipe.started_in = path_real(arena, ".");
    if (request->experiment && file) recipe.experiment = path_absolute(arena, file);
    for (int i = 0; i < request->config_dirs.count; i++)
        PUSH(arena, &recipe.config_dirs,
             path_absolute(arena, path_expand(arena, request->config_dirs.items[i])));
    return recipe;
}

ConfigRequest recipe_request(const Recipe *recipe, const BuiltinFile *builtins) {
    return (ConfigRequest){.experiment = recipe->experiment,
                           .config_name = recipe->experiment ? NULL : recipe->config_name,
                           .overrides = recipe->overrides,
                           .config_dirs = recipe->config_dirs,
                           .builtins = builtins,
                           .occasion = recipe->occasion,
                           .is_replayed = true};
}

json_t *recipe_to_json(const Recipe *recipe) {
    Occasion occasion = recipe->occasion;
    return json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:I, s:o, s:o}", "experiment",
        json_from_text(recipe->experiment), "config_name", json_from_text(recipe->config_name),
        "config_dirs", json_from_strings(recipe->config_dirs), "overrides",
        json_from_strings(recipe->overrides), "later_overrides",
        json_from_strings(recipe->later_overrides), "start_time_us", (json_int_t)occasion.now,
        "job", occasion.in_sweep ? json_integer(occasion.job) : json_null(), "started_in",
        json_from_text(recipe->started_in));
}

static const char *text_at(Arena *arena, const json_t *json, const char *key) {
    const char *text = json_string_value(json_object_get(json, key));
    return text ? str_copy(arena, text) : NULL;
}

static StringList strings_at(Arena *arena, const json_t *json, const char *key) {
    StringList strings;
    return json_to_strings(arena, json_object_get(json, key), &strings) ? strings : (StringList){0};
}

Recipe recipe_from_json(Arena *arena, const json_t *json) {
    const json_t *job = json_object_get(json, "job");
    Occasion occasion = {max_i64(json_integer_value(json_object_get(json, "start_time_us")), 0),
                         json_is_integer(job), (int)json_integer_value(job)};
    return (Recipe){
        text_at(arena, json, "experiment"),         text_at(arena, json, "config_name"),
        strings_at(arena, json, "config_dirs"),     strings_at(arena, json, "overrides"),
        strings_at(arena, json, "later_overrides"), occasion,
        text_at(arena, json, "started_in")};
}

StringList recipe_overrides(Arena *arena, const Recipe *recipe) {
    StringList all = {0};
    for (int i = 0; i < recipe->overrides.count; i++)
        PUSH(arena, &all, recipe->overrides.items[i]);
    for (int i = 0; i < recipe->later_overrides.count; i++)
        PUSH(arena, &all, recipe->later_overrides.items[i]);
    return all;
}

static bool includes(StringList list, StringList part) {
    for (int i = 0; i < part.count; i++)
        if (!strings_contain(list, part.items[i])) return false;
    return true;
}

bool recipe_started_with(const Recipe *recipe, StringList overrides) {
    return includes(recipe->overrides, overrides) && includes(overrides, recipe->overrides);
}

// The jobs of a sweep share their time.
bool recipe_is_of_same_run(const Recipe *first, const Recipe *second) {
    return first->occasion.now && first->occasion.now == second->occasion.now &&
           recipe_started_with(first, second->overrides);
}

// Whether the last of `typed` with that key still stands. One that came with a resume may have
// replaced a whole component, and the fields with it.
static bool still_stands(Arena *arena, const Recipe *recipe, StringList typed, const char *key) {
    int last = typed.count - 1;
    while (!str_equal(override_key(arena, typed.items[last]), key))
        last--;
    StringList all = recipe_overrides(arena, recipe);
    for (int i = all.count - 1; i >= 0; i--) {
        const char *other = override_key(arena, all.items[i]);
        if (str_equal(other, key)) return str_equal(all.items[i], typed.items[last]);
        if (i >= recipe->overrides.count && key_is_within(key, other)) return false;
    }
    return false;
}

bool recipe_has_applied(Arena *arena, const Recipe *recipe, StringList typed, const char *key) {
    for (int i = 0; i < typed.count; i++) {
        const char *outer = override_key(arena, typed.items[i]);
        if (key_is_within(key, outer) && !still_stands(arena, recipe, typed, outer)) return false;
    }
    return true;
}

const char *change_text(Arena *arena, Change change) {
    return str_format(arena, "%s: %s -> %s", change.path,
                      change.before ? yaml_format_inline(arena, change.before) : "unset",
                      change.after ? yaml_format_inline(arena, change.after) : "unset");
}

// A group's choice that came with a resume was merged over all that the run had. A replay puts it
// beneath the typed values and drops earlier choices, so what it covers cannot be compared.
static bool was_chosen_later(const Recipe *recipe, const Config *replayed, const char *path) {
    const Composition *composition = &replayed->composition;
    for (int i = recipe->overrides.count; i < composition->typed.count; i++) {
        const TypedOverride *typed = &composition->typed.items[i];
        if (typed->is_group && key_is_within(path, typed->path)) return true;
    }
    return false;
}

// A data server has given the run's config a value where the files have none.
static bool was_settled(Arena *arena, const Config *now, Change edit) {
    const char *dot = strrchr(edit.path, '.');
    const Value *owner =
        dot ? value_find(now->tree, str_copy_n(arena, edit.path, (size_t)(dot - edit.path))) : NULL;
    return value_is_null(edit.after) && value_is_text(value_get(owner, "_target_"), "remote");
}

void recipe_report_edits(const Recipe *recipe, const BuiltinFile *builtins,
                         const Config *in_effect) {
    if (!recipe->experiment && !recipe->config_name) return;
    Arena *arena = arena_new();
    ConfigRequest request = recipe_request(recipe, builtins);
    request.overrides = recipe_overrides(arena, recipe);
    Error *error = NEW(arena, Error);
    const Config *now = settings_load(arena, in_effect->registry, &request, error);
    if (!now)
        log_info("the run's config files cannot be compared with its config: %s", error->message);
    ChangeList edits = now ? value_diff(arena, in_effect->tree, now->tree) : (ChangeList){0};
    for (int i = 0; i < edits.count; i++) {
        Change edit = edits.items[i];
        bool supplied = settings_of(now)->load_checkpoint_path && value_is_null(edit.after) &&
                        (str_equal(edit.path, "model") || str_starts_with(edit.path, "dataset."));
        if (!is_whereabouts_key(edit.path) && !supplied && !key_is_within(edit.path, PLUGINS_KEY) &&
            !was_chosen_later(recipe, now, edit.path) && !was_settled(arena, now, edit))
            log_warning("the config files have been edited since (%s), but the run keeps its own "
                        "value; type an override to change it",
                        change_text(arena, edit));
    }
    arena_free(arena);
}

static bool names_something(const char *path) {
    glob_t found;
    bool matches = glob(path, GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return matches || access(path, F_OK) == 0;
}

static bool is_read(PathField field, bool starts) {
    if (field.only_starts) return starts;
    return field.leaf.kind == &dataset_kind || field.leaf.kind == &loss_kind;
}

void recipe_find_files(Arena *arena, const Recipe *recipe, const Config *config, bool starts) {
    PathFields fields = instance_path_fields(arena, config->settings);
    for (int i = 0; recipe->started_in && i < fields.count; i++) {
        PathField field = fields.items[i];
        const char *path = *field.text;
        if (!is_read(field, starts) || !*path || *path == '/' || is_url(path) ||
            names_something(path) || composition_typed(&config->composition, field.leaf.path))
            continue;
        const char *there = path_join(arena, recipe->started_in, path);
        if (!names_something(there)) continue;
        log_info("%s is not here, so it is taken from %s, where the run was started", path,
                 recipe->started_in);
        *field.text = there;
    }
}
