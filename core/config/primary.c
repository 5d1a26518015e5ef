// Looks for the primary config on the search path.
#include "core/config/primary.h"

#include "core/base/file.h"
#include "core/config/override.h"

#define BASE_CONFIG "default"

typedef struct {
    Arena *arena;
    const ConfigRequest *request;
    DefaultsPlan *plan;
    Composition *result;
    Error *error;
} Finder;

static const char *without_prefix(const char *text, const char *prefix) {
    return str_starts_with(text, prefix) ? text + strlen(prefix) : text;
}

static bool is_experiment_argument(const char *argument) {
    return str_starts_with(without_prefix(argument, "+"), "experiment=");
}

bool argument_is_override(const char *argument) {
    if (is_experiment_argument(argument) || path_is_file(argument)) return false;
    if (*argument == '~') return argument[1] != '/';
    return *argument == '+' || strchr(argument, '=');
}

bool argument_sweeps_experiments(const char *argument) {
    if (!argument || !is_experiment_argument(argument)) return false;
    Arena *arena = arena_new();
    Override override;
    bool sweeps = override_parse(arena, argument, &override, NEW(arena, Error)) &&
                  override.sweep.type != DOMAIN_ONE;
    arena_free(arena);
    return sweeps;
}

// `own` is the experiment's folder, or NULL.
static void set_roots(Finder *finder, const SearchRoot *own) {
    SearchPath *search = finder->plan->search;
    StringList folders = finder->request->config_dirs;
    search->roots.count = 0;
    for (int i = 0; i < folders.count; i++)
        PUSH(finder->arena, &search->roots,
             (SearchRoot){path_expand(finder->arena, folders.items[i])});
    if (own && !own->built_in) PUSH(finder->arena, &search->roots, *own);
    search_add_usual_roots(search);
    if (own && own->built_in) PUSH(finder->arena, &search->roots, *own);
}

static bool set_primary(Finder *finder, SearchRoot root, const char *path, const Entry *entry) {
    const ConfigFile *file = search_read(finder->plan->search, root, path, finder->error);
    if (!file) return false;
    if (file->body->type != VALUE_MAP)
        return fail_at(finder->error, file->body->origin,
                       "a config is a mapping of keys to values, but this is %s",
                       value_describe(file->body).text);
    ListOwner top = {"", ""};
    finder->plan->primary = file;
    finder->plan->primary_place =
        (ListOwner){entry_group(finder->arena, entry, top),
                    entry_package(finder->arena, entry, top, file->package)};
    finder->result->file = root.built_in ? NULL : path;
    return true;
}

static bool open_named_config(Finder *finder) {
    const char *name = finder->request->config_name, *path;
    const SearchRoot *root = search_locate(finder->plan->search, name, &path);
    if (!root) {
        fail(finder->error, ERROR_CONFIG, "there is no config named %s", name);
        hint_nearest(finder->error, name, search_options(finder->plan->search, ""));
        return error_hint(finder->error, "give its folder with --config-dir");
    }
    finder->result->name = config_stem(finder->arena, name);
    Entry entry = {.option = value_string(finder->arena, name, (Origin){0})};
    return set_primary(finder, *root, path, &entry);
}

static bool fail_no_experiment(Finder *finder, const char *name) {
    const char *stem = config_stem(finder->arena, name);
    if (stem == name) {
        fail(finder->error, ERROR_CONFIG, "there is no experiment named %s", name);
        if (path_is_file(str_format(finder->arena, "%s.yaml", name)))
            return error_hint(finder->error, "did you mean the file %s.yaml?", name);
        return hint_nearest(finder->error, name, search_experiments(finder->plan->search));
    }
    fail(finder->error, ERROR_CONFIG, "there is no file %s", name);
    StringList entries = folder_list(finder->arena, path_parent(finder->arena, name));
    StringList nearby = {0};
    for (int i = 0; i < entries.count; i++)
        if (config_stem(finder->arena, entries.items[i]) != entries.items[i])
            PUSH(finder->arena, &nearby, entries.items[i]);
    return hint_nearest(finder->error, path_name(name), nearby);
}

// The built-in base config, and over it the user's own if the search path has one.
static bool open_base(Finder *finder) {
    SearchPath built_in = {.arena = finder->arena, .builtins = finder->plan->search->builtins};
    if (built_in.builtins) PUSH(finder->arena, &built_in.roots, (SearchRoot){"configs", true});
    const SearchPath *paths[] = {&built_in, finder->plan->search};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        const char *path;
        const SearchRoot *root = search_locate(paths[i], BASE_CONFIG, &path);
        if (!root || (i > 0 && root->built_in)) continue;
        const ConfigFile *file = search_read(finder->plan->search, *root, path, finder->error);
        if (!file) return false;
        PUSH(finder->arena, &finder->plan->beneath, file);
    }
    return true;
}

// Finds its root and its path, and the name that it goes by.
static bool locate_experiment(const Finder *finder, SearchRoot *root, const char **path,
                              const char **name) {
    Arena *arena = finder->arena;
    const char *word = finder->request->experiment;
    if (is_experiment_argument(word)) word = strchr(word, '=') + 1;
    *path = without_prefix(path_expand(arena, word), "./");
    if (path_is_file(*path)) {
        *root = (SearchRoot){.holds_experiments = str_starts_with(*path, "experiments/")};
        *name = root->holds_experiments ? without_prefix(*path, "experiments/") : path_name(*path);
        return true;
    }
    *name = without_prefix(without_prefix(word, "experiment/"), "experiments/");
    const SearchRoot *found = search_locate(finder->plan->search, *name, path);
    if (!found)
        found = search_locate(finder->plan->search, path_join(arena, "experiment", *name), path);
    if (found) *root = *found;
    return found;
}

bool experiment_exists(Arena *arena, const ConfigRequest *request) {
    DefaultsPlan plan = {.search = &(SearchPath){arena, request->builtins}};
    Finder finder = {arena, request, &plan};
    set_roots(&finder, NULL);
    const char *path, *name;
    return locate_experiment(&finder, &(SearchRoot){0}, &path, &name);
}

static bool open_experiment(Finder *finder) {
    Arena *arena = finder->arena;
    SearchRoot root;
    const char *path, *name;
    if (!locate_experiment(finder, &root, &path, &name))
        return fail_no_experiment(finder, finder->request->experiment);
    finder->result->name = config_stem(arena, name);
    // Only experiments/ itself makes its subfolders global, so this root does not claim to.
    set_roots(finder,
              &(SearchRoot){strchr(path, '/') ? path_parent(arena, path) : "", root.built_in});
    Entry entry = {.option = value_string(arena, path_name(path), (Origin){0})};
    return set_primary(finder, root, path, &entry) && open_base(finder);
}

static bool set_body(Finder *finder, const char *path, const Value *body) {
    ConfigFile *file = NEW(finder->arena, ConfigFile);
    *file = (ConfigFile){.path = path, .body = body};
    finder->plan->primary = file;
    finder->plan->primary_place = (ListOwner){"", ""};
    return true;
}

// A sweep over experiments has, as a whole, none of their settings.
static bool open_several(Finder *finder) {
    if (!finder->request->outline) {
        fail(finder->error, ERROR_CONFIG, "%s is a sweep over several experiments",
             finder->request->experiment);
        return error_hint(finder->error, "add -m to run a job for each");
    }
    finder->result->name = "sweep";
    return set_body(finder, "the sweep", value_new(finder->arena, VALUE_MAP, (Origin){0})) &&
           open_base(finder);
}

bool primary_open(Arena *arena, const ConfigRequest *request, DefaultsPlan *plan,
                  Composition *composition, Error *error) {
    Finder *finder = &(Finder){arena, request, plan, composition, error};
    for (int i = 0; i < request->config_dirs.count; i++)
        if (!path_is_folder(path_expand(arena, request->config_dirs.items[i])))
            return fail(error, ERROR_CONFIG, "--config-dir: there is no folder %s",
                        request->config_dirs.items[i]);
    set_roots(finder, NULL);
    if (request->config_name) return open_named_config(finder);
    if (argument_sweeps_experiments(request->experiment)) return open_several(finder);
    if (request->experiment) return open_experiment(finder);
    if (!value_is(request->saved, VALUE_MAP))
        return fail(error, ERROR_CONFIG, "the saved config is not a mapping");
    return set_body(finder, "the saved config", request->saved);
}
