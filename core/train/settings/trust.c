// Keeps an empty file for each value that is trusted, named by its hash.
#include "core/train/settings/trust.h"

#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/config/yaml.h"
#include "core/formats/sha256.h"
#include "core/registry/table.h"

#include <stdlib.h>

static const char *record_of(Arena *arena, int64_t start_time, Leaf leaf) {
    const char *state = getenv("XDG_STATE_HOME");
    const char *fact = str_format(arena, "%lld\n%s\n%s", (long long)start_time, leaf.path,
                                  json_format_inline(arena, leaf.value));
    return str_format(arena, "%s/kiln/trusted/%s",
                      state && *state == '/' ? state : path_expand(arena, "~/.local/state"),
                      sha256_of(bytes_of_text(fact)).text);
}

static LeafList values_of(Arena *arena, const Config *config) {
    LeafList leaves = {0};
    instance_outside_values(arena, config->settings, &leaves);
    return leaves;
}

// A plugin is its code, wherever that lies.
static Leaf plugin_leaf(Arena *arena, const char *digest) {
    return (Leaf){PLUGINS_KEY, value_string(arena, digest, (Origin){0})};
}

bool trust_knows(int64_t start_time, Leaf leaf) {
    Arena *arena = arena_new();
    bool knows = path_is_file(record_of(arena, start_time, leaf));
    arena_free(arena);
    return knows;
}

bool trust_knows_plugin(int64_t start_time, const char *digest) {
    Arena *arena = arena_new();
    bool knows = trust_knows(start_time, plugin_leaf(arena, digest));
    arena_free(arena);
    return knows;
}

// A component is named by a group's option of its name, and by an override of any of its fields.
static bool names_component(Arena *arena, const TypedOverride *typed, Leaf target) {
    if (!str_ends_with(target.path, "." TARGET_KEY)) return false;
    const char *path = str_copy_n(arena, target.path, strlen(target.path) - strlen("." TARGET_KEY));
    return typed->is_group
               ? str_ends_with(typed->text, str_format(arena, "=%s", target.value->text))
               : key_is_within(typed->path, path);
}

// An override of a mapping merges into what was saved, so it stands only for what it spells out.
static bool gives(const TypedOverride *typed, Leaf leaf) {
    return str_equal(typed->path, leaf.path) ||
           (key_is_within(leaf.path, typed->path) && !leaf.value->children.count &&
            typed->origin.source && leaf.value->origin.source == typed->origin.source);
}

LeafList trust_typed(Arena *arena, const Config *config) {
    LeafList all = values_of(arena, config), typed = {0};
    for (int i = 0; i < all.count; i++)
        for (int j = 0; j < config->composition.typed.count; j++)
            if (gives(&config->composition.typed.items[j], all.items[i]) ||
                names_component(arena, &config->composition.typed.items[j], all.items[i]))
                PUSH(arena, &typed, all.items[i]);
    return typed;
}

static bool is_among(Leaf leaf, LeafList leaves) {
    for (int i = 0; i < leaves.count; i++)
        if (str_equal(leaves.items[i].path, leaf.path) &&
            value_equal(leaves.items[i].value, leaf.value))
            return true;
    return false;
}

bool trust_refuse(LeafList values, Error *error) {
    Arena *arena = arena_new();
    StringList texts = {0};
    for (int i = 0; i < values.count; i++)
        PUSH(arena, &texts,
             str_format(arena, "%s=%s", values.items[i].path,
                        json_format_inline(arena, values.items[i].value)));
    fail(error, ERROR_CONFIG,
         "this run was not started by you on this machine, and its config would run or contact: %s",
         str_join(arena, texts, ", "));
    arena_free(arena);
    return error_hint(error,
                      "read its config.yaml, and add --trust if you would run that as a script");
}

bool trust_check(const Config *config, const Recipe *recipe, LeafList vouched, Error *error) {
    Arena *arena = arena_new();
    LeafList all = values_of(arena, config), unknown = {0};
    for (int i = 0; i < all.count; i++)
        if (!is_among(all.items[i], vouched) && !trust_knows(recipe->occasion.now, all.items[i]))
            PUSH(arena, &unknown, all.items[i]);
    if (unknown.count) trust_refuse(unknown, error);
    arena_free(arena);
    return !unknown.count;
}

void trust_record(const Config *config, const Recipe *recipe) {
    Arena *arena = arena_new();
    LeafList all = values_of(arena, config);
    const Value *plugins = value_get(config->tree, PLUGINS_KEY);
    for (int i = 0; plugins && i < plugins->children.count; i++)
        PUSH(arena, &all,
             plugin_leaf(arena, value_get(plugins->children.items[i], PLUGIN_DIGEST_KEY)->text));
    Error *error = NEW(arena, Error);
    for (int i = 0; i < all.count && !failed(error); i++) {
        const char *path = record_of(arena, recipe->occasion.now, all.items[i]);
        if (!path_is_file(path) && folder_make(path_parent(arena, path), error))
            file_write(path, "", 0, error);
    }
    if (failed(error)) log_warning("opening this run again will need --trust: %s", error->message);
    arena_free(arena);
}
