// Reads an override's key, and evaluates its value.
#include "core/config/override.h"

#include "core/config/python.h"
#include "core/config/scalar.h"

#include <ctype.h>
#include <pthread.h>
#include <regex.h>

// A call of one of Hydra's functions is never meant as text, even if it fails. Commas alone prove
// nothing: `Photos (2024), v2` parses as a sweep.
static bool calls_function(const Expression *expression) {
    if (expression->type == EXPRESSION_CALL && expression->name &&
        domain_has_function(expression->name->scalar->text))
        return true;
    for (int i = 0; i < expression->parts.count; i++)
        if (calls_function(expression->parts.items[i])) return true;
    return false;
}

static bool read_value(Arena *arena, const char *text, Override *override, Error *error) {
    Error problem = {0};
    Origin origin = override->origin;
    if (!origin.line) origin.column = (int)(text - override->text) + 1;
    const Expression *expression = parse_override_value(arena, text, origin, &problem);
    Domain domain;
    if (expression && domain_evaluate(arena, expression, origin, &domain, &problem)) {
        if (domain.type == DOMAIN_ONE)
            override->value = domain.value;
        else
            override->sweep = domain;
        return true;
    }
    error_context(&problem, "%s", override->key);
    if (str_starts_with(text, "${"))
        error_hint(&problem, "a nested interpolation needs quotes, as in '%s=\"${eval:${a} * 2}\"'",
                   override->key);
    if (*text == '[' || *text == '{')
        error_hint(&problem,
                   "quote text that has punctuation or other letters, item by item: \"%s=%s\"",
                   override->key, *text == '[' ? "['ONE','TWO']" : "{KEY:'TEXT'}");
    error_hint(&problem, "quote text that has punctuation or other letters: \"%s='TEXT'\"",
               override->key);
    if ((expression && calls_function(expression)) || *text == '\'' || *text == '"') {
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
    return override_parse_at(arena, text, (Origin){0}, override, error);
}

bool override_parse_at(Arena *arena, const char *text, Origin origin, Override *override,
                       Error *error) {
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
        .origin = origin.source ? origin : (Origin){source, .column = (int)prefix + 1},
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

#define NAME "[A-Za-z_][-A-Za-z0-9_]*"
#define KEY "[A-Za-z_$][-A-Za-z0-9_$]*"
#define STEP "(" KEY "|0|[1-9](_?[0-9])*)"
#define PATH KEY "|" STEP "(\\." STEP ")+"

static regex_t plain_pattern;
static pthread_once_t plain_once = PTHREAD_ONCE_INIT;

static void compile_plain_pattern(void) {
    regcomp(&plain_pattern, "^(~|\\+|\\+\\+)?(" PATH "|" NAME "(/" NAME ")+)(@(" PATH ")?)?(=|$)",
            REG_EXTENDED | REG_NOSUB);
}

// Only a word may have blanks after it.
static bool has_stray_blanks(const char *text) {
    const char *end = text + strlen(text);
    while (end - text > 1 && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    if (!*end || !strchr("'\")]}", end[-1])) return false;
    if (end[-1] == '\'' || end[-1] == '"') return true;
    // What ends an interpolation, or is escaped, is part of a word.
    for (const char *c = text; c < end - 1; c++) {
        if (*c == '\\' && strchr(ESCAPABLE, c[1]) && ++c == end - 1) return false;
        if (str_starts_with(c, "${") && strchr(c, '}') == end - 1) return false;
    }
    return true;
}

bool override_check_plain(const Override *override, Error *error) {
    pthread_once(&plain_once, compile_plain_pattern);
    if (regexec(&plain_pattern, override->text, 0, NULL, 0) != 0) {
        fail_at(error, override->origin, "%s: Hydra's grammar has no such key", override->text);
        return error_hint(error, "join names and indexes with dots, or a group's names with /");
    }
    if (override->rejection || !has_stray_blanks(override->text)) return true;
    fail_at(error, override->origin, "%s: the value has blanks after its end", override->key);
    return error_hint(error, "remove them");
}

bool override_check_single(const Override *override, Error *error) {
    if (override->sweep.type == DOMAIN_ONE) return true;
    fail_at(error, override->origin, "%s: this is a sweep over several values", override->key);
    return error_hint(error, "add -m to run a job for each; write [a,b] for a list, or \"'a,b'\" "
                             "for text");
}

static void write_quoted(Text *out, const char *text, char quote) {
    text_append_n(out, &quote, 1);
    while (*text) {
        size_t slashes = strspn(text, "\\");
        if (text[slashes] == quote || !text[slashes]) text_append_n(out, text, slashes);
        text_append_n(out, text, slashes);
        text += slashes;
        if (*text) text_printf(out, *text == quote ? "\\%c" : "%c", *text);
        text += *text != '\0';
    }
    text_append_n(out, &quote, 1);
}

static void write_text(Text *out, const char *text, char quote) {
    bool needs_quotes = !*text;
    for (const char *c = text; *c; c++)
        needs_quotes |= !isalnum((unsigned char)*c) && !strchr(WORD_PUNCTUATION ESCAPABLE, *c);
    if (needs_quotes && !quote) quote = '\'';
    if (quote) write_quoted(out, text, quote);
    for (const char *c = text; *c && !quote; c++)
        text_printf(out, strchr(ESCAPABLE, *c) ? "\\%c" : "%c", *c);
}

static void write_value(Text *out, const Value *value) {
    if (value->type == VALUE_STRING) {
        write_text(out, value->text, value->quote);
    } else if (value->type == VALUE_NULL) {
        text_append(out, "null");
    } else if (!value_is_container(value)) {
        python_write(out, value);
    } else {
        bool map = value->type == VALUE_MAP;
        text_append(out, map ? "{" : "[");
        for (int i = 0; i < value->children.count; i++) {
            const Value *child = value->children.items[i];
            if (i) text_append(out, ",");
            if (map) write_value(out, scalar_of_key(out->arena, child));
            if (map) text_append(out, ":");
            write_value(out, child);
        }
        text_append(out, map ? "}" : "]");
    }
}

const char *override_format(Arena *arena, const Value *value) {
    Text out = {.arena = arena};
    if (value->quote || !value_is_text(value, "")) write_value(&out, value);
    return text_string(&out);
}

const char *override_key(Arena *arena, const char *override) {
    override += strspn(override, "+~");
    return str_copy_n(arena, override, strcspn(override, "="));
}

bool key_is_for_hydra(const char *key) {
    return str_starts_with(key, "hydra.") || str_starts_with(key, "hydra/");
}
