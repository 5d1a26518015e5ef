// Completes the keys and values of overrides, for the config that the command line composes to.
#include "cli/completion.h"

#include "core/base/file.h"
#include "core/config/yaml.h"
#include "core/registry/load.h"
#include "core/train/run/lookup.h"
#include "core/train/sweep/sweep_folder.h"

static const Value *saved_config(const Invocation *call, const char *run) {
    Arena *arena = call->arena;
    Error ignored = {0};
    StringList folders = {0};
    // A checkpoint's run lies two levels above it.
    if (str_ends_with(run, ".ckpt")) run = path_parent(arena, path_parent(arena, run));
    if (!lookup_named_runs(arena, call->registry, run, call_request(call), &folders, &ignored))
        return NULL;
    const char *folder = folders.items[0];
    const SweepFolder *sweep =
        sweep_folder_exists(folder) ? sweep_folder_read(arena, folder, &ignored) : NULL;
    if (sweep && sweep->jobs.count) folder = sweep_job_path(arena, sweep, 0);
    const char *path = path_join(arena, folder, RUN_CONFIG);
    return path_is_file(path) ? yaml_read(arena, path, &ignored) : NULL;
}

// As much as composes: of a config that is broken or not yet named, the settings alone.
static Composition compose_outline(const Invocation *call, const char *run) {
    Arena *arena = call->arena;
    ConfigRequest request = call_request(call);
    request.outline = true;
    if (run) request.saved = saved_config(call, run);
    if (!run) request.config_name = option_value(call, "config-name");
    if (!run && !request.config_name && call->words.count)
        request.experiment = call->words.items[0];
    Composition outline;
    if ((request.saved || request.config_name || request.experiment) &&
        config_compose(arena, call->registry, &settings_record, &request, &outline, &(Error){0})) {
        if (!outline.schema) outline.schema = schema_new(arena, call->registry, &settings_record);
        return outline;
    }
    request.config_name = request.experiment = NULL;
    request.saved = value_new(arena, VALUE_MAP, (Origin){0});
    config_compose(arena, call->registry, &settings_record, &request, &outline, &(Error){0});
    return outline;
}

// How keys are wanted.
typedef struct {
    const char *ending;   // "=", or nothing
    bool present, absent; // those that the config has, and those that it could have
} KeyForm;

static void add_key(Completer *completer, const Composition *outline, const char *path,
                    const char *help, KeyForm form) {
    Arena *arena = completer->call->arena;
    const Value *value = value_find(outline->tree, path);
    if (value ? form.present : form.absent)
        complete_with(completer, str_format(arena, "%s%s", path, form.ending), help);
    if ((value && value->children.count) ||
        (form.absent && schema_keys(outline->schema, outline->tree, path).count))
        complete_with(completer, str_format(arena, "%s.", path), help);
}

static void add_keys(Completer *completer, const Composition *outline, KeyForm form) {
    Arena *arena = completer->call->arena;
    const char *dot = strrchr(completer->rest, '.');
    const char *parent =
        str_copy_n(arena, completer->rest, dot ? (size_t)(dot - completer->rest) : 0);
    SuggestionList known = schema_keys(outline->schema, outline->tree, parent);
    for (int i = 0; i < known.count; i++)
        add_key(completer, outline, key_join(arena, parent, known.items[i].word),
                known.items[i].help, form);
    const Value *node = value_find(outline->tree, parent);
    for (int i = 0; node && i < node->children.count; i++) {
        const char *path = key_join(arena, parent, value_child_name(arena, node, i));
        const Value *target = value_get(node->children.items[i], "_target_");
        if (str_starts_with(path, completer->rest))
            add_key(completer, outline, path, target && target->text ? target->text : "", form);
    }
}

static void add_groups(Completer *completer, const Composition *outline, KeyForm form) {
    Arena *arena = completer->call->arena;
    // Those in a defaults list may be nested, or have a package.
    const Value *chosen = value_find(outline->context.hydra, "runtime.choices");
    StringList groups = chosen ? value_keys(arena, chosen) : (StringList){0};
    const char *rest = completer->rest, *slash = strrchr(rest, '/');
    const char *parent = str_copy_n(arena, rest, slash ? (size_t)(slash - rest) : 0);
    StringList others = form.absent ? search_groups(outline->search, parent) : (StringList){0};
    for (int i = 0; i < others.count; i++)
        // An experiment's own folder is on the search path, and may hold these two.
        if (!str_equal(others.items[i], "configs") && !str_equal(others.items[i], "experiments"))
            PUSH(arena, &groups, others.items[i]);
    for (int i = 0; i < groups.count; i++)
        if (!str_starts_with(groups.items[i], "hydra/"))
            complete_with(completer, str_format(arena, "%s%s", groups.items[i], form.ending),
                          "a config group");
}

// `listed` holds the values before the last comma, which a sweep need not repeat.
static void add_value(Completer *completer, const char *listed, const char *word,
                      const char *help) {
    if (!strstr(listed, str_format(completer->call->arena, ",%s,", word)))
        complete_with(completer, word, help);
}

static void add_values(Completer *completer, const Composition *outline, const char *key) {
    Arena *arena = completer->call->arena;
    char *listed = str_format(arena, ",%s", completer->rest);
    for (const char *c = completer->rest, *start = c; *c; c++) {
        if (!strchr(",[(", *c)) continue;
        listed[c - start + 1] = ',';
        completer->rest = c + 1;
    }
    if (str_equal(key, "experiment") && !completer->call->words.count)
        complete_experiment(completer);
    SuggestionList words = schema_values(outline->schema, outline->tree, key);
    for (int i = 0; i < words.count; i++)
        add_value(completer, listed, words.items[i].word, words.items[i].help);
    ExperimentList described = options_list(arena, builtin_configs, key);
    for (int i = 0; i < described.count; i++)
        add_value(completer, listed, described.items[i].name, described.items[i].summary);
    StringList options = composition_options(arena, outline, key);
    for (int i = 0; i < options.count; i++)
        add_value(completer, listed, options.items[i], "");
    const Field *field = schema_field(outline->schema, outline->tree, key);
    if (field && (field->type == FIELD_TYPE_PATH || field->type == FIELD_TYPE_VALUE))
        complete_path(completer, NULL);
}

void complete_override(Completer *completer, const char *run) {
    const char *word = completer->word, *key = word + strspn(word, "+~");
    if (str_starts_with(word, "~/") || *key == '=' || *key == '@') return;
    Composition outline = compose_outline(completer->call, run);
    const char *equals = strchr(key, '=');
    completer->rest = equals ? equals + 1 : key;
    if (equals) {
        add_values(completer, &outline,
                   str_copy_n(completer->call->arena, key, strcspn(key, "@=")));
        return;
    }
    bool deletes = *word == '~', only_adds = *word == '+' && word[1] != '+';
    KeyForm form = {deletes ? "" : "=", .present = !only_adds, .absent = !deletes};
    add_keys(completer, &outline, form);
    if (!str_starts_with(word, "++")) add_groups(completer, &outline, form);
}

void complete_key(Completer *completer, const char *run) {
    Composition outline = compose_outline(completer->call, run);
    add_keys(completer, &outline, (KeyForm){"", .present = true, .absent = true});
}
