// OmegaConf's merge and update, and Hydra's rules for `+`, `++` and `~`.
#include "core/config/merge.h"

#include "core/config/resolve.h"
#include "core/config/yaml.h"

static void note_addition(Merger *merger, const char *path, Origin origin) {
    PUSH(merger->arena, &merger->additions, (Addition){path, origin});
}

// Replaces a reference to a container by a copy of it, so that it can be changed.
static void copy_referenced(Merger *merger, Value *node, const char *path) {
    if (!value_is_interpolated(node)) return;
    const Value *target = resolve_reference(merger->arena, merger->root, path);
    if (value_is_container(target)) value_assign(node, value_copy(merger->arena, target));
}

// With `closed`, new keys are noted as additions.
static bool merge(Merger *merger, Value *node, const Value *incoming, const char *path,
                  bool closed) {
    Arena *arena = merger->arena;
    if (value_is_missing(incoming)) return true;
    if (value_is_container(incoming)) copy_referenced(merger, node, path);
    if (value_is_container(node) && value_is_container(incoming) && node->type != incoming->type) {
        fail_at(merger->error, incoming->origin, "%s: cannot merge %s into %s",
                *path ? path : "the top level", value_describe(incoming).text,
                value_describe(node).text);
        return *path && error_hint(merger->error, "set %s to null first, to replace it", path);
    }
    if (node->type != VALUE_MAP || incoming->type != VALUE_MAP) {
        value_assign(node, value_copy(arena, incoming));
        return true;
    }
    // Errors about a mapping as a whole point to the last file that said what it is.
    if (!node->children.count || value_get(incoming, "_target_")) node->origin = incoming->origin;
    node->aliased |= incoming->aliased;
    for (int i = 0; i < incoming->children.count; i++) {
        const Value *entry = incoming->children.items[i];
        const char *child_path = key_join(arena, path, entry->key);
        Value *child = value_get(node, entry->key);
        if (child) {
            if (!merge(merger, child, entry, child_path, closed)) return false;
            if (!value_is_missing(entry)) child->key_origin = entry->key_origin;
        } else if (node->children.count >= VALUE_MAX_KEYS) {
            return fail_at(merger->error, entry->key_origin,
                           "a mapping has more than the limit of %d keys", VALUE_MAX_KEYS);
        } else {
            value_append(arena, node, value_copy(arena, entry));
            if (closed) note_addition(merger, child_path, entry->key_origin);
        }
    }
    return true;
}

bool merge_config(Merger *merger, const char *package, const Value *body) {
    Value *wrapped = value_new(merger->arena, VALUE_MAP, body->origin);
    value_set_path(merger->arena, wrapped, package, value_copy(merger->arena, body));
    return merge(merger, merger->root, wrapped, "", false);
}

static KeyKnowledge know(const Merger *merger, const char *path) {
    Error ignored = {0};
    const Schema *schema = merger->schema;
    return schema ? schema->know(schema, merger->root, path, (Origin){0}, &ignored) : KEY_UNKNOWN;
}

// The value that an override names, made a null if it is new.
static Value *reach(Merger *merger, const Override *override) {
    Arena *arena = merger->arena;
    StringList keys = key_split(arena, override->key);
    Value *node = merger->root;
    const char *path = "";
    bool added = false;
    for (int i = 0; i < keys.count; i++) {
        // Hydra would refuse this override, so there is no result of its to keep to.
        if (merger->schema && override->action == OVERRIDE_SET) copy_referenced(merger, node, path);
        if (!value_is_container(node))
            value_assign(node, value_new(arena, VALUE_MAP, override->origin));
        Value *child = value_get(node, keys.items[i]);
        if (!child && node->type == VALUE_LIST) {
            fail_at(merger->error, override->origin, "%s: %s has no item %s", override->key, path,
                    keys.items[i]);
            error_hint(merger->error, "it is a list of %d, numbered from 0", node->children.count);
            return NULL;
        }
        if (!child) {
            child = value_new(arena, VALUE_NULL, override->origin);
            value_set(arena, node, keys.items[i], child);
            added = true;
        }
        node = child;
        path = key_join(arena, path, keys.items[i]);
    }
    if (added && override->action == OVERRIDE_SET) note_addition(merger, path, override->origin);
    return node;
}

// The keys beside the last key of `path`, other than that one.
static StringList siblings(Merger *merger, const char *path, const char **last) {
    const char *dot = strrchr(path, '.');
    *last = dot ? dot + 1 : path;
    const char *parent = str_copy_n(merger->arena, path, dot ? (size_t)(dot - path) : 0);
    StringList keys = value_keys(merger->arena, value_find(merger->root, parent)), others = {0};
    for (int i = 0; i < keys.count; i++)
        if (!str_equal(keys.items[i], *last)) PUSH(merger->arena, &others, keys.items[i]);
    return others;
}

static bool delete_key(Merger *merger, const Override *override) {
    Arena *arena = merger->arena;
    const char *key = override->key, *last;
    StringList others = siblings(merger, key, &last);
    const Value *node = value_find(merger->root, key);
    if (!node || (!merger->schema && (value_is_null(node) || value_is_missing(node)))) {
        fail_at(merger->error, override->origin, "%s: cannot delete it, as it is not set", key);
        return !node && hint_nearest(merger->error, last, others);
    }
    const Value *meaning = resolve_reference(arena, merger->root, key);
    if (!value_is_null(override->value) && !value_equal(meaning, override->value))
        return fail_at(merger->error, override->origin,
                       "%s: cannot delete it, as it is %s and not %s", key,
                       yaml_format_inline(arena, node), yaml_format_inline(arena, override->value));
    value_remove(value_find(merger->root, str_copy_n(arena, key, (size_t)(last - key))), last);
    return true;
}

// A known key may have its value from the built-in defaults, which Hydra would not have had.
static bool check_addable(Merger *merger, const Override *override) {
    if (override->action != OVERRIDE_ADD || value_is_container(override->value)) return true;
    const Value *node = resolve_reference(merger->arena, merger->root, override->key);
    if (value_is_null(node) || value_is_missing(node) || know(merger, override->key)) return true;
    fail_at(merger->error, override->origin, "%s: cannot add it, as it is set already",
            override->key);
    return error_hint(merger->error, "leave out the +, or write +%s", override->text);
}

static bool check_grammar(Merger *merger, const Override *override) {
    if (!override->rejection) return true;
    KeyKnowledge knowledge = know(merger, override->key);
    bool opens_tree = strchr("[{", *override->value->text);
    if (knowledge == KEY_TEXT || (knowledge == KEY_TEXT_OR_TREE && !opens_tree)) return true;
    // A misspelled key is the likelier fault.
    if (merger->schema && !knowledge && override->action == OVERRIDE_SET &&
        !value_find(merger->root, override->key))
        merger->schema->know(merger->schema, merger->root, override->key, override->origin,
                             merger->error);
    if (!failed(merger->error)) *merger->error = *override->rejection;
    return false;
}

bool merge_override(Merger *merger, const Override *override) {
    const Schema *schema = merger->schema;
    if (override->package ||
        (strchr(override->key, '/') && !value_find(merger->root, override->key)))
        return fail_at(merger->error, override->origin, "there is no config group %s",
                       override->key);
    if (!check_grammar(merger, override)) return false;
    if (override->action == OVERRIDE_DELETE) return delete_key(merger, override);
    if (!check_addable(merger, override)) return false;

    Value *incoming = value_copy(merger->arena, override->value);
    Value *node = reach(merger, override);
    if (!node) return false;
    if (schema &&
        !schema->prepare(schema, merger->root, override->key, incoming, false, merger->error))
        return false;
    if (value_is_container(node) && value_is_container(incoming))
        return merge(merger, node, incoming, override->key, override->action == OVERRIDE_SET);
    value_assign(node, incoming);
    node->key_origin = override->origin;
    return true;
}

bool merge_check_additions(Merger *merger) {
    const Schema *schema = merger->schema;
    for (int i = 0; i < merger->additions.count; i++) {
        Addition addition = merger->additions.items[i];
        if (schema && schema->know(schema, merger->root, addition.path, addition.origin,
                                   merger->error) != KEY_UNKNOWN)
            continue;
        if (schema) return false;
        const char *last;
        StringList others = siblings(merger, addition.path, &last);
        fail_at(merger->error, addition.origin,
                "%s: the config has no such key, and a new one needs a + in front", addition.path);
        return hint_nearest(merger->error, last, others);
    }
    return true;
}
