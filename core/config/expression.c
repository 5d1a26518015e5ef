// A recursive-descent parser for interpolations and override values.
#include "core/config/expression.h"

#include "core/config/scalar.h"

#include <ctype.h>

#define BLANKS " \t"

typedef struct {
    Arena *arena;
    const char *at;
    bool in_override;
    bool keeps_blanks; // at the ends of the text
    int depth;
    Origin origin;
    Error *error;
} Parser;

static Expression *parse_element(Parser *parser);
static Expression *parse_interpolation(Parser *parser);

static Expression *expected(Parser *parser, const char *what) {
    int length = 1;
    while (*parser->at && (parser->at[length] & 0xc0) == 0x80)
        length++;
    if (*parser->at) {
        fail_at(parser->error, parser->origin, "expected %s, but found '%.*s'", what, length,
                parser->at);
    } else {
        fail_at(parser->error, parser->origin, "expected %s, but the text ends", what);
    }
    return NULL;
}

static bool accept(Parser *parser, char symbol) {
    if (*parser->at != symbol) return false;
    parser->at++;
    return true;
}

static void skip_blanks(Parser *parser) {
    parser->at += strspn(parser->at, BLANKS);
}

// Punctuation takes the blanks before it.
static bool accept_spaced(Parser *parser, char symbol) {
    if (parser->at[strspn(parser->at, BLANKS)] != symbol) return false;
    skip_blanks(parser);
    return accept(parser, symbol);
}

static bool descend(Parser *parser) {
    return ++parser->depth <= VALUE_MAX_DEPTH ||
           fail_at(parser->error, parser->origin, "nested deeper than the limit of %d levels",
                   VALUE_MAX_DEPTH);
}

static Expression *new_expression(Parser *parser, ExpressionType type) {
    Expression *expression = NEW(parser->arena, Expression);
    expression->type = type;
    return expression;
}

static Expression *new_scalar(Parser *parser, ValueType type, const char *text) {
    Expression *expression = new_expression(parser, EXPRESSION_SCALAR);
    expression->scalar = scalar_read(parser->arena, type, text, parser->origin, parser->error);
    return expression->scalar ? expression : NULL;
}

static bool add_part(Parser *parser, Expression *whole, Expression *part) {
    if (!part) return false;
    if (whole->parts.count == VALUE_MAX_KEYS)
        return fail_at(parser->error, parser->origin, "more than the limit of %d parts",
                       VALUE_MAX_KEYS);
    PUSH(parser->arena, &whole->parts, part);
    return true;
}

// Moves the pending characters, if there are any, into the parts of `whole`.
static bool flush(Parser *parser, Expression *whole, Text *pending) {
    if (!pending->length) return true;
    Expression *part = new_scalar(parser, VALUE_STRING, pending->data);
    pending->length = 0;
    return add_part(parser, whole, part);
}

// Text up to the closing quote, or to the end if `quote` is 0. Backslashes escape only where they
// stand before that quote or an interpolation.
static Expression *parse_text(Parser *parser, char quote) {
    Expression *whole = new_expression(parser, EXPRESSION_TEXT);
    Text pending = {.arena = parser->arena};
    while (*parser->at != quote) {
        if (!*parser->at) return expected(parser, "the closing quote");
        size_t slashes = strspn(parser->at, "\\");
        const char *next = parser->at + slashes;
        bool opens = !parser->in_override && str_starts_with(next, "${");
        bool special = opens || (quote && *next == quote);
        text_append_n(&pending, parser->at, special ? slashes / 2 : slashes);
        parser->at = next;
        if (special ? slashes % 2 == 1 : *next != '\0') {
            text_append_n(&pending, parser->at++, 1);
        } else if (opens && (!flush(parser, whole, &pending) ||
                             !add_part(parser, whole, parse_interpolation(parser)))) {
            return NULL;
        }
    }
    if (quote) parser->at++;
    if (!whole->parts.count)
        return new_scalar(parser, VALUE_STRING, pending.length ? pending.data : "");
    return flush(parser, whole, &pending) ? whole : NULL;
}

static Expression *unwrap(Expression *text) {
    return text && text->parts.count == 1 ? text->parts.items[0] : text;
}

static bool is_word_character(char c, bool in_key) {
    return isalnum((unsigned char)c) || (c && strchr(WORD_PUNCTUATION, c)) || (c == ':' && !in_key);
}

// An unquoted value or key. Of the blanks at its end, it keeps only those after a colon.
static Expression *parse_word(Parser *parser, bool is_key) {
    Expression *whole = new_expression(parser, EXPRESSION_TEXT);
    Text pending = {.arena = parser->arena};
    for (bool after_colon = false;;) {
        size_t blanks = strspn(parser->at, BLANKS);
        const char *next = parser->at + blanks, *close;
        bool goes_on = is_word_character(*next, is_key);
        if (goes_on || after_colon || (!*next && parser->keeps_blanks)) {
            text_append_n(&pending, parser->at, blanks);
            parser->at = next;
        }
        if (!goes_on) break;
        after_colon = *next == ':';
        bool opens = !is_key && str_starts_with(next, "${");
        if (opens && !parser->in_override) {
            if (!flush(parser, whole, &pending) ||
                !add_part(parser, whole, parse_interpolation(parser)))
                return NULL;
        } else if (opens && (close = strchr(next, '}'))) {
            text_append_n(&pending, next, (size_t)(close + 1 - next));
            parser->at = close + 1;
        } else {
            if (*next == '\\' && next[1] && strchr(ESCAPABLE, next[1])) parser->at++;
            text_append_n(&pending, parser->at++, 1);
        }
    }
    if (whole->parts.count) return flush(parser, whole, &pending) ? unwrap(whole) : NULL;
    if (!pending.length) return expected(parser, is_key ? "a key" : "a value");
    return new_scalar(parser, scalar_word_type(pending.data), pending.data);
}

static size_t identifier_length(const char *text) {
    size_t length = 0;
    if (!isalpha((unsigned char)*text) && *text != '_') return 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '-')
        length++;
    return length;
}

// Reads `NAME` and then `symbol`, or nothing.
static Expression *accept_name(Parser *parser, char symbol) {
    const char *start = parser->at;
    size_t length = identifier_length(start);
    parser->at += length;
    if (length && parser->in_override && accept_spaced(parser, symbol))
        return new_scalar(parser, VALUE_STRING, str_copy_n(parser->arena, start, length));
    parser->at = start;
    return NULL;
}

static Expression *parse_part(Parser *parser, ExpressionType within) {
    Expression *key = NULL;
    skip_blanks(parser);
    // A resolver's argument, or an item in it, may be left empty: ${oc.env:NAME,}
    if (within != EXPRESSION_MAP && !parser->in_override && *parser->at &&
        strchr(",]}", *parser->at))
        return new_scalar(parser, VALUE_STRING, "");
    if (within == EXPRESSION_CALL) key = accept_name(parser, '=');
    if (within == EXPRESSION_MAP) {
        if (!(key = parse_word(parser, true))) return NULL;
        if (!accept_spaced(parser, ':')) return expected(parser, "':'");
    }
    Expression *part = parse_element(parser);
    if (part && key) part->key = key->scalar;
    return part;
}

// Parts between commas, up to and including `closer`.
static Expression *parse_parts(Parser *parser, ExpressionType type, char closer) {
    Expression *whole = new_expression(parser, type);
    if (accept_spaced(parser, closer)) return whole;
    do {
        if (!add_part(parser, whole, parse_part(parser, type))) return NULL;
    } while (accept_spaced(parser, ','));
    if (accept_spaced(parser, closer)) return whole;
    skip_blanks(parser);
    return expected(parser, str_format(parser->arena, "',' or '%c'", closer));
}

static Expression *parse_call(Parser *parser, const Expression *name, char closer) {
    Expression *call = parse_parts(parser, EXPRESSION_CALL, closer);
    if (call) call->name = name;
    return call;
}

static Expression *parse_element(Parser *parser) {
    if (!descend(parser)) return NULL;
    if (!parser->keeps_blanks || parser->depth > 1) skip_blanks(parser);
    Expression *element, *function = accept_name(parser, '(');
    if (function) {
        element = parse_call(parser, function, ')');
    } else if (accept(parser, '[')) {
        element = parse_parts(parser, EXPRESSION_LIST, ']');
    } else if (accept(parser, '{')) {
        element = parse_parts(parser, EXPRESSION_MAP, '}');
    } else if (accept(parser, '\'') || accept(parser, '"')) {
        char quote = parser->at[-1];
        element = parse_text(parser, quote);
        if (element && element->scalar) element->scalar->quote = quote;
    } else {
        element = parse_word(parser, false);
    }
    parser->depth--;
    return element;
}

static Expression *parse_key(Parser *parser) {
    if (str_starts_with(parser->at, "${")) return parse_interpolation(parser);
    size_t length = strcspn(parser->at, "\\{}()[]:.'\"" BLANKS);
    if (!length) return expected(parser, "a key");
    parser->at += length;
    return new_scalar(parser, VALUE_STRING, str_copy_n(parser->arena, parser->at - length, length));
}

// The keys of a reference, read as a resolver's dotted name.
static Expression *join_with_dots(Parser *parser, const Expression *reference) {
    Expression *name = new_expression(parser, EXPRESSION_TEXT);
    for (int i = 0; i < reference->parts.count; i++) {
        if (i) PUSH(parser->arena, &name->parts, new_scalar(parser, VALUE_STRING, "."));
        PUSH(parser->arena, &name->parts, reference->parts.items[i]);
    }
    return name;
}

static Expression *parse_interpolation(Parser *parser) {
    if (!descend(parser)) return NULL;
    Expression *result = new_expression(parser, EXPRESSION_REFERENCE);
    parser->at += strlen("${");
    skip_blanks(parser);
    while (accept(parser, '.'))
        result->dots++;
    bool may_be_call = !result->dots, bracket = accept(parser, '[');
    do {
        const char *start = parser->at;
        if (!add_part(parser, result, parse_key(parser))) return NULL;
        may_be_call &=
            str_starts_with(start, "${") || start + identifier_length(start) == parser->at;
        if (bracket && !accept(parser, ']')) return expected(parser, "']'");
        result->parts.items[result->parts.count - 1]->bracketed = bracket;
        may_be_call &= !bracket;
        bracket = accept(parser, '[');
    } while (bracket || accept(parser, '.'));
    if (may_be_call && accept_spaced(parser, ':')) {
        result = parse_call(parser, join_with_dots(parser, result), '}');
    } else if (!accept_spaced(parser, '}')) {
        return expected(parser, "'}'");
    }
    parser->depth--;
    return result;
}

Expression *parse_interpolated(Arena *arena, const Value *text, const char *path, Error *error) {
    Parser parser = {.arena = arena, .at = text->text, .origin = text->origin, .error = error};
    Expression *expression = unwrap(parse_text(&parser, '\0'));
    if (expression) return expression;
    error_context(error, "%s: invalid interpolation", path);
    error_hint(error, "write ${key}, or \\${ for the characters themselves");
    return NULL;
}

Expression *parse_override_value(Arena *arena, const char *text, Origin origin, Error *error) {
    Parser parser = {arena, text, .in_override = true, .origin = origin, .error = error};
    skip_blanks(&parser);
    if (!*parser.at) return new_scalar(&parser, VALUE_STRING, "");
    Expression *sweep = new_expression(&parser, EXPRESSION_CALL);
    do {
        if (!add_part(&parser, sweep, parse_element(&parser))) return NULL;
    } while (accept_spaced(&parser, ','));
    skip_blanks(&parser);
    return *parser.at ? expected(&parser, "the end of the value") : unwrap(sweep);
}

Expression *parse_argument(Arena *arena, const char *text, Origin origin, Error *error) {
    Parser parser = {arena, text, .keeps_blanks = true, .origin = origin, .error = error};
    Expression *element = parse_element(&parser);
    return element && *parser.at ? expected(&parser, "the end of the value") : element;
}

bool expression_check_tree(Arena *arena, const Value *tree, const char *path, Error *error) {
    if (value_is_interpolated(tree)) return parse_interpolated(arena, tree, path, error);
    for (int i = 0; i < tree->children.count; i++) {
        const Value *child = tree->children.items[i];
        if (tree->type == VALUE_MAP && child->key_type == VALUE_NULL)
            return fail_at(error, child->origin, "%s: a key cannot be null", path);
        const char *child_path = key_join(arena, path, value_child_name(arena, tree, i));
        if (!expression_check_tree(arena, child, child_path, error)) return false;
    }
    return true;
}

void expression_place(Arena *arena, Value *container, const Expression *part, Value *child) {
    if (container->type == VALUE_LIST) {
        value_append(arena, container, child);
        return;
    }
    value_name(arena, child, part->key);
    value_put(arena, container, child);
}
