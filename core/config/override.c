// Reads an override's key, and evaluates its value.
#include "core/config/override.h"

#include "core/config/expression.h"
#include "core/config/scalar.h"

#include <ctype.h>

static const char *const sweeps[] = {"choice", "range", "interval", "glob", "tag", NULL};
static const char *const other_functions[] = {"int",  "float",   "str", "bool",
                                              "sort", "shuffle", NULL};

static bool is_among(const char *name, const char *const *names) {
    while (*names && !str_equal(name, *names))
        names++;
    return *names;
}

// `unsupported` is set for what Hydra's grammar accepts, and so is never taken as text.
static Value *evaluate(Arena *arena, const Expression *expression, Origin origin, bool *unsupported,
                       Error *error) {
    if (expression->type == EXPRESSION_SCALAR) return expression->scalar;
    if (expression->type == EXPRESSION_CALL) {
        const char *name = expression->name->scalar->text;
        *unsupported = is_among(name, sweeps) || is_among(name, other_functions);
        if (is_among(name, sweeps)) {
            fail_at(error, origin, "this is a sweep over several values, which is not supported");
            error_hint(error, "write [a,b] for a list, or \"'a,b'\" for text");
        } else {
            fail_at(error, origin, "the function %s is not supported", name);
        }
        return NULL;
    }
    Value *container =
        value_new(arena, expression->type == EXPRESSION_MAP ? VALUE_MAP : VALUE_LIST, origin);
    for (int i = 0; i < expression->parts.count; i++) {
        Value *child = evaluate(arena, expression->parts.items[i], origin, unsupported, error);
        if (!child) return NULL;
        expression_place(arena, container, expression->parts.items[i], child);
    }
    return container;
}

static bool read_value(Arena *arena, const char *text, Override *override, Error *error) {
    Error problem = {0};
    Origin origin = override->origin;
    origin.column = (int)(text - override->text) + 1;
    bool unsupported = false;
    const Expression *expression = parse_override_value(arena, text, origin, &problem);
    if (expression) override->value = evaluate(arena, expression, origin, &unsupported, &problem);
    if (override->value) return true;

    error_context(&problem, "%s", override->key);
    error_hint(&problem, "quote text that has punctuation or other letters: \"%s='TEXT'\"",
               override->key);
    if (unsupported || *text == '\'' || *text == '"') {
        if (!failed(error)) *error = problem;
        return false;
    }
    override->value = value_string(arena, text, origin);
    override->rejection = arena_copy(arena, &problem, sizeof problem);
    return true;
}

static size_t prefix_length(const char *text) {
    return str_starts_with(text, "++") ? 2 : *text == '+' || *text == '~';
}

static bool is_key_character(char c) {
    return isalnum((unsigned char)c) || (c & 0x80) || (c && strchr("_-$./@", c));
}

// Of the prefix, key and package.
static size_t key_length(const char *text) {
    size_t length = prefix_length(text);
    while (is_key_character(text[length]))
        length++;
    return length;
}

static bool check_key(Arena *arena, const Override *override, Error *error) {
    const char *key = override->key;
    if (!*key || strchr("-./", *key) || str_ends_with(key, ".") || strstr(key, "..")) {
        fail_at(error, override->origin, "%s is not an override", override->text);
        return error_hint(error, "write KEY=VALUE, with dots between nested keys and no dashes "
                                 "in front");
    }
    if (key_split(arena, key).count > VALUE_MAX_DEPTH)
        return fail_at(error, override->origin, "nested deeper than the limit of %d levels",
                       VALUE_MAX_DEPTH);
    return true;
}

bool override_parse(Arena *arena, const char *text, Override *override, Error *error) {
    Source *source = NEW(arena, Source);
    text = str_copy(arena, text);
    *source = (Source){"command line", text};
    size_t prefix = prefix_length(text), end = key_length(text);
    char *key = str_copy_n(arena, text + prefix, end - prefix), *at = strchr(key, '@');
    if (at) *at = '\0';
    *override = (Override){
        .text = text,
        .action = *text == '~'  ? OVERRIDE_DELETE
                  : prefix == 2 ? OVERRIDE_FORCE
                  : prefix == 1 ? OVERRIDE_ADD
                                : OVERRIDE_SET,
        .key = key,
        .package = at ? at + 1 : NULL,
        .origin = {source, .column = (int)prefix + 1},
    };
    if (!text_is_utf8(text))
        return fail(error, ERROR_CONFIG, "the override of %s is not valid UTF-8", key);
    if (!check_key(arena, override, error)) return false;
    if (text[end] == '=') return read_value(arena, text + end + 1, override, error);
    if (!text[end] && override->action == OVERRIDE_DELETE) return true;
    fail_at(error, override->origin, "%s is not an override: expected '=' after %s", text, key);
    if (text[end] == '[') return error_hint(error, "an index is written with a dot: %s.0", key);
    return error_hint(error, "write %s=VALUE, with no spaces around the =", key);
}
