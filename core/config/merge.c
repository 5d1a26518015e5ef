// OmegaConf's merge and update, and Hydra's rules for `+`, `++` and `~`.
#include "core/config/merge.h"

#include "core/config/python.h"
#include "core/config/resolve.h"
#include "core/config/yaml.h"

static void note_addition(Merger *merger, const char *path, Origin origin) {
    PUSH(merger->arena, &merger->additions, (Addition){path, origin});
}

// To Hydra, the key 1 is not the "1" of an override.
static bool is_text_keyed(const Value *entry) {
    return entry->key_type == VALUE_STRING;
}

static int height(const Value *value) {
    int64_t most = 0;
    for (int i = 0; i < value->children.count; i++)
        most = max_i64(most, 1 + height(value->children.items[i]));
    return (int)most;
}

// Replaces a reference to a container by a copy of it, so that it can be changed. Each copy may
// double the tree, so they count against its limit.
static bool copy_referenced(Merger *merger, Value *node) {
    if (!value_is_interpolated(node)) return true;
    const Value *target =
        resolve_container(merger->arena, merger->root, merger->keys, &merger->copied);
    if (target) merger->copied += value_count(target);
    if (merger->copied > VALUE_MAX_COUNT)
        return fail_at(merger->error, node->origin,
                       "the config expands past the limit of %d values", VALUE_MAX_COUNT);
    if (!target) return true;
    if (merger->keys.count + height(target) > VALUE_MAX_DEPTH)
        return fail_at(merger->error, node->origin, "nested deeper than the limit of %d levels",
                       VALUE_MAX_DEPTH);
    value_assign(node, value_copy(merger->arena, target));
    return true;
}

// With `closed`, new keys are noted as additions.
static bool merge(Merger *merger, Value *node, const Value *incoming, const char *path,
                  bool closed) {
    Arena *arena = merger->arena;
    bool keeps = value_is_missing(incoming);
    if ((keeps || value_is_container(incoming)) && !copy_referenced(merger, node)) return false;
    if (keeps) return true;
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
        Value *child = value_counterpart(node, entry);
        if (child) {
            if (closed && !merger->schema && is_text_keyed(child) != is_text_keyed(entry))
                note_addition(merger, child_path, entry->key_origin);
            PUSH(arena, &merger->keys, child->key);
            if (!merge(merger, child, entry, child_path, closed)) return false;
            merger->keys.count--;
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
    Value *wrapped = value_copy(merger->arena, body);
    StringList keys = key_split(merger->arena, package);
    if (str_ends_with(package, ".")) PUSH(merger->arena, &keys, "");
    for (int i = keys.count - 1; i >= 0; i--) {
        Value *outer = value_new(merger->arena, VALUE_MAP, body->origin);
        value_set(merger->arena, outer, keys.items[i], wrapped);
        wrapped = outer;
    }
    merger->keys.count = 0;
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
    merger->keys.count = 0;
    for (int i = 0; i < keys.count; i++) {
        // Hydra would refuse this override, so there is no result of its to keep to.
        if (merger->schema && override->action == OVERRIDE_SET && !copy_referenced(merger, node))
            return NULL;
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
        added |= !merger->schema && node->type == VALUE_MAP && !is_text_keyed(child);
        node = child;
        PUSH(arena, &merger->keys, keys.items[i]);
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

// Hydra resolves the key of a `+` or `~` in the config so far, and stops if it cannot.
static const Value *meaning_of(const Merger *merger, const char *key, Origin origin) {
    Error problem = {0};
    ResolveContext context = {merger->root, .plain = !merger->schema};
    const Value *meaning = resolve_reference(merger->arena, context, key, &problem);
    if (failed(&problem) && !merger->schema)
        fail_at(merger->error, origin, "%s: cannot tell whether it is set: %s", key,
                problem.message);
    return meaning;
}

static Value *bools_to_numbers(Arena *arena, Value *value) {
    for (int i = 0; i < value->children.count; i++)
        bools_to_numbers(arena, value->children.items[i]);
    value_assign(value, python_number(arena, value));
    return value;
}

// Whether the key equals the override's value, once it is resolved or, for a list or mapping, as it
// is written. As in Python, true equals 1.
static bool has_value(const Merger *merger, const Override *override) {
    Arena *arena = merger->arena;
    if (value_is_container(override->value) &&
        value_equal(value_find(merger->root, override->key), override->value))
        return true;
    Value *value =
        resolve_at(arena, (ResolveContext){merger->root}, override->key, NULL, &(Error){0});
    return value && value_equal(bools_to_numbers(arena, value),
                                bools_to_numbers(arena, value_copy(arena, override->value)));
}

static bool delete_key(Merger *merger, const Override *override) {
    Arena *arena = merger->arena;
    const char *key = override->key, *last;
    StringList others = siblings(merger, key, &last);
    const Value *meaning = meaning_of(merger, key, override->origin);
    // Through a reference, the key goes from the mapping that is referred to.
    const char *outer = str_copy_n(arena, key, (size_t)(last - key) - (last != key));
    const Value *parent = value_find(merger->root, outer);
    if (!value_is_container(parent)) parent = meaning_of(merger, outer, override->origin);
    const Value *node = value_get(parent, last);
    if (!node || (!merger->schema && (value_is_null(meaning) || value_is_missing(meaning)))) {
        fail_at(merger->error, override->origin, "%s: cannot delete it, as it is not set", key);
        return !node && hint_nearest(merger->error, last, others);
    }
    if (!value_is_null(override->value) && !has_value(merger, override))
        return fail_at(merger->error, override->origin,
                       "%s: cannot delete it, as it is %s and not %s", key,
                       yaml_format_inline(arena, node), yaml_format_inline(arena, override->value));
    value_remove((Value *)parent, last);
    return true;
}

// A known key may have its value from the built-in defaults, which Hydra would not have had.
static bool check_addable(Merger *merger, const Override *override) {
    if (override->action != OVERRIDE_ADD) return true;
    const Value *node = meaning_of(merger, override->key, override->origin);
    if (failed(merger->error)) return false;
    if (value_is_container(override->value) || value_is_null(node) || value_is_missing(node) ||
        know(merger, override->key))
        return true;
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
    if (failed(merger->error)) return false;
    *merger->error = *override->rejection;
    const Schema *schema = merger->schema;
    const char *hint =
        schema ? schema->misnomer_hint(schema, merger->root, override->key, override->value->text)
               : NULL;
    return hint && error_rehint(merger->error, "%s", hint);
}

bool merge_override(Merger *merger, const Override *override) {
    const Schema *schema = merger->schema;
    bool may_be_new = !schema && override->action != OVERRIDE_SET;
    if (override->package ||
        (strchr(override->key, '/') && !may_be_new && !value_find(merger->root, override->key)))
        return fail_at(merger->error, override->origin, "there is no config group %s",
                       override->key);
    if (!check_grammar(merger, override)) return false;
    if (override->action == OVERRIDE_DELETE) return delete_key(merger, override);
    if (!check_addable(merger, override) ||
        (!schema &&
         !expression_check_tree(merger->arena, override->value, override->key, merger->error)))
        return false;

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
