// Keeps an empty file for each value that is trusted, named by its hash.
#include "core/train/trust.h"

#include "core/base/log.h"
#include "core/base/utf8.h"
#include "core/config/yaml.h"
#include "core/formats/sha256.h"

#include <stdlib.h>

static const char *record_of(Arena *arena, const Recipe *recipe, Leaf leaf) {
    const char *state = getenv("XDG_STATE_HOME");
    const char *fact = str_format(arena, "%lld\n%s\n%s", (long long)recipe->occasion.now, leaf.path,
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

// An override of a mapping above a value would only merge into what was saved.
LeafList trust_typed(Arena *arena, const Config *config) {
    LeafList all = values_of(arena, config), typed = {0};
    for (int i = 0; i < all.count; i++)
        for (int j = 0; j < config->composition.typed.count; j++)
            if (str_equal(config->composition.typed.items[j].path, all.items[i].path))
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

bool trust_check(const Config *config, const Recipe *recipe, LeafList vouched, Error *error) {
    Arena *arena = arena_new();
    LeafList all = values_of(arena, config);
    StringList unknown = {0};
    for (const Leaf *leaf = all.items; all.count && leaf < all.items + all.count; leaf++)
        if (!is_among(*leaf, vouched) && !path_is_file(record_of(arena, recipe, *leaf)))
            PUSH(arena, &unknown,
                 str_format(arena, "%s=%s", leaf->path, json_format_inline(arena, leaf->value)));
    if (unknown.count) {
        fail(error, ERROR_CONFIG,
             "this run was not started by you on this machine, and its config would run or "
             "contact: %s",
             str_join(arena, unknown, ", "));
        error_hint(error,
                   "read its config.yaml, and add --trust if you would run that as a script");
    }
    arena_free(arena);
    return !unknown.count;
}

void trust_record(const Config *config, const Recipe *recipe) {
    Arena *arena = arena_new();
    LeafList all = values_of(arena, config);
    Error *error = NEW(arena, Error);
    for (int i = 0; i < all.count && !failed(error); i++) {
        const char *path = record_of(arena, recipe, all.items[i]);
        if (!path_is_file(path) && folder_make(path_parent(arena, path), error))
            file_write(path, "", 0, error);
    }
    if (failed(error)) log_warning("opening this run again will need --trust: %s", error->message);
    arena_free(arena);
}
