// Parses an expression by recursive descent, with Python's precedence, and computes as it goes.
#include "core/config/arithmetic.h"

#include "core/config/operators.h"
#include "core/config/python.h"

#include <ctype.h>
#include <math.h>

typedef struct {
    Arena *arena;
    const char *text, *at;
    int depth, *work;
    Error *error; // of the syntax; once it is set, the text is at its end
} Parser;

static Operand parse_conditional(Parser *parser);
static Operand parse_signed(Parser *parser);

static Operand give_up(Parser *parser) {
    parser->at += strlen(parser->at);
    return (Operand){.fault = "it cannot be read"};
}

static Operand expected(Parser *parser, const char *what) {
    fail(parser->error, ERROR_CONFIG, "expected %s at %s%.40s%s in `%.200s`", what,
         *parser->at ? "`" : "the end", parser->at, *parser->at ? "`" : "", parser->text);
    return give_up(parser);
}

static Operand counted(Parser *parser, Operand x) {
    if (x.fault || (*parser->work += (int)value_count(x.value)) <= VALUE_MAX_COUNT) return x;
    fail(parser->error, ERROR_CONFIG,
         "the config's expressions go through more than the limit of %d values", VALUE_MAX_COUNT);
    return give_up(parser);
}

static Operand apply(Parser *parser, const char *symbol, Operand a, Operand b) {
    return counted(parser,
                   operator_apply(parser->arena, symbol, counted(parser, a), counted(parser, b)));
}

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '.';
}

static void skip_blanks(Parser *parser) {
    parser->at += strspn(parser->at, " \t\n");
}

static bool accept(Parser *parser, const char *token) {
    skip_blanks(parser);
    size_t length = strlen(token);
    if (!str_starts_with(parser->at, token) ||
        (is_word_character(*token) && is_word_character(parser->at[length])))
        return false;
    parser->at += length;
    return true;
}

// The first of the symbols, up to a NULL, that comes next; else NULL.
static const char *accept_any(Parser *parser, const char *const *symbols) {
    while (*symbols && !accept(parser, *symbols))
        symbols++;
    return *symbols;
}

static Operand closed(Parser *parser, Operand inside, const char *closer) {
    return accept(parser, closer) ? inside : expected(parser, closer);
}

static Operand parse_items(Parser *parser, const char *closer) {
    Value *list = value_new(parser->arena, VALUE_LIST, (Origin){0});
    Operand result = {list};
    do {
        if (accept(parser, closer)) return result;
        Operand item = parse_conditional(parser);
        if (!item.fault) value_append(parser->arena, list, (Value *)item.value);
        if (item.fault && !result.fault) result = item;
    } while (accept(parser, ","));
    return closed(parser, result, closer);
}

static Operand parse_text(Parser *parser) {
    char quote = *parser->at++;
    size_t length = strcspn(parser->at, (char[]){quote, '\\', '\0'});
    const char *text = str_copy_n(parser->arena, parser->at, length);
    parser->at += length;
    if (*parser->at != quote) return expected(parser, "the closing quote");
    parser->at++;
    return (Operand){value_string(parser->arena, text, (Origin){0})};
}

// A number's exponent may have a sign.
static const char *take_word(Parser *parser, bool is_number) {
    const char *start = parser->at, *end = start;
    while (is_word_character(*end) ||
           (is_number && (*end == '+' || *end == '-') && tolower(end[-1]) == 'e'))
        end++;
    parser->at = end;
    return str_copy_n(parser->arena, start, (size_t)(end - start));
}

static Operand parse_number(Parser *parser) {
    const char *word = take_word(parser, true);
    const Value *number = python_cast(parser->arena, strpbrk(word, ".eE") ? VALUE_FLOAT : VALUE_INT,
                                      value_string(parser->arena, word, (Origin){0}));
    if (number) return (Operand){number};
    parser->at -= strlen(word);
    return expected(parser, "a decimal number of at most 64 bits");
}

static const Value *constant_named(Arena *arena, const char *name) {
    static const struct {
        const char *name;
        double number;
    } numbers[] = {{"pi", M_PI}, {"e", M_E}, {"inf", INFINITY}, {"nan", NAN}};
    for (int i = 0; i < COUNT_OF(numbers); i++)
        if (str_equal(name, numbers[i].name))
            return value_float(arena, numbers[i].number, (Origin){0});
    if (str_equal(name, "None")) return value_new(arena, VALUE_NULL, (Origin){0});
    bool is_true = str_equal(name, "True");
    return is_true || str_equal(name, "False") ? value_bool(arena, is_true, (Origin){0}) : NULL;
}

static Operand parse_name(Parser *parser) {
    const char *written = take_word(parser, false);
    const char *name = written + (str_starts_with(written, "math.") ? strlen("math.") : 0);
    if (!accept(parser, "(")) {
        const Value *constant = constant_named(parser->arena, name);
        if (constant) return (Operand){constant};
        fail(parser->error, ERROR_CONFIG, "%.60s has no meaning in `%.200s`", written,
             parser->text);
        error_hint(parser->error, "a key is written ${%.60s}, and text needs quotes", written);
        return give_up(parser);
    }
    StringList functions = operator_functions(parser->arena);
    if (str_equal(written, "math.pow")) name = written;
    if (strings_contain(functions, name))
        return operator_call(parser->arena, name, counted(parser, parse_items(parser, ")")));
    fail(parser->error, ERROR_CONFIG, "there is no function named %.60s", written);
    hint_nearest(parser->error, name, functions);
    return give_up(parser);
}

static Operand parse_atom(Parser *parser) {
    if (accept(parser, "(")) return closed(parser, parse_conditional(parser), ")");
    if (accept(parser, "[")) return parse_items(parser, "]");
    char first = *parser->at;
    if (first == '\'' || first == '"') return parse_text(parser);
    if (isdigit((unsigned char)first) || first == '.') return parse_number(parser);
    return is_word_character(first) ? parse_name(parser) : expected(parser, "a value");
}

static Operand parse_power(Parser *parser) {
    Operand base = parse_atom(parser);
    while (accept(parser, "["))
        base = apply(parser, "[", base, closed(parser, parse_conditional(parser), "]"));
    return accept(parser, "**") ? apply(parser, "**", base, parse_signed(parser)) : base;
}

static Operand nested(Parser *parser, Operand (*parse)(Parser *parser)) {
    if (parser->depth == VALUE_MAX_DEPTH) {
        fail(parser->error, ERROR_CONFIG, "nested deeper than the limit of %d levels",
             VALUE_MAX_DEPTH);
        return give_up(parser);
    }
    parser->depth++;
    Operand result = parse(parser);
    parser->depth--;
    return result;
}

static Operand parse_signed(Parser *parser) {
    int sign = 0;
    for (const char *symbol; (symbol = accept_any(parser, (const char *[]){"-", "+", NULL}));)
        sign = (sign < 0) == (*symbol == '-') ? 1 : -1;
    Operand x = nested(parser, parse_power);
    if (!sign || x.fault) return x;
    if (x.value->type == VALUE_LIST) return (Operand){.fault = "a list has no sign"};
    return apply(parser, "*", (Operand){value_int(parser->arena, sign, (Origin){0})}, x);
}

static Operand parse_series(Parser *parser, Operand (*parse)(Parser *parser),
                            const char *const *symbols) {
    Operand result = parse(parser);
    for (const char *symbol; (symbol = accept_any(parser, symbols));)
        result = apply(parser, symbol, result, parse(parser));
    return result;
}

static Operand parse_product(Parser *parser) {
    return parse_series(parser, parse_signed, (const char *[]){"*", "//", "/", "%", NULL});
}

static Operand parse_sum(Parser *parser) {
    return parse_series(parser, parse_product, (const char *[]){"+", "-", NULL});
}

static bool has_truth(Operand x, bool truth) {
    return !x.fault && python_truth(x.value) == truth;
}

// `a < b < c` is `a < b and b < c`.
static Operand parse_comparison(Parser *parser) {
    static const char *const symbols[] = {"<=", ">=", "==", "!=", "<", ">", NULL};
    Operand left = parse_sum(parser), result = left;
    bool is_first = true;
    for (const char *symbol; (symbol = accept_any(parser, symbols)); is_first = false) {
        Operand right = parse_sum(parser);
        if (is_first || has_truth(result, true)) result = apply(parser, symbol, left, right);
        left = right;
    }
    return result;
}

static Operand parse_negation(Parser *parser) {
    int negations = 0;
    while (accept(parser, "not"))
        negations++;
    Operand x = parse_comparison(parser);
    if (!negations || x.fault) return x;
    return (Operand){value_bool(parser->arena, has_truth(x, negations % 2 == 0), (Origin){0})};
}

// The first operand whose truth decides, or else the last.
static Operand parse_logic(Parser *parser, Operand (*parse)(Parser *parser), const char *word) {
    Operand result = parse(parser);
    while (accept(parser, word)) {
        Operand next = parse(parser);
        if (has_truth(result, str_equal(word, "and"))) result = next;
    }
    return result;
}

static Operand parse_and(Parser *parser) {
    return parse_logic(parser, parse_negation, "and");
}

static Operand parse_conditional(Parser *parser) {
    Operand yes = parse_logic(parser, parse_and, "or");
    if (!accept(parser, "if")) return yes;
    Operand condition = closed(parser, parse_logic(parser, parse_and, "or"), "else");
    Operand no = nested(parser, parse_conditional);
    return condition.fault ? condition : python_truth(condition.value) ? yes : no;
}

// What is computed on the way may be far larger than the result, and is not kept.
static Value *kept(Arena *arena, const Value *value) {
    Value *copy = arena_copy(arena, value, sizeof *value);
    copy->text = value->text ? str_copy(arena, value->text) : NULL;
    copy->children = (ValueList){0};
    for (int i = 0; i < value->children.count; i++)
        value_append(arena, copy, kept(arena, value->children.items[i]));
    return copy;
}

Value *arithmetic_evaluate(Arena *arena, const char *text, int *work, Error *error) {
    if (strlen(text) > ARITHMETIC_MAX_LENGTH) {
        fail(error, ERROR_CONFIG, "the expression is longer than the limit of %d characters",
             ARITHMETIC_MAX_LENGTH);
        return NULL;
    }
    Parser parser = {arena_new(), text, text, .work = work, .error = error};
    Operand result = parse_conditional(&parser);
    skip_blanks(&parser);
    if (*parser.at) result = expected(&parser, "an operator");
    Value *value = NULL;
    if (!result.value || failed(error))
        fail(error, ERROR_CONFIG, "%s in `%.200s`", result.fault ? result.fault : "", text);
    else if (value_count(result.value) > VALUE_MAX_KEYS + 1)
        fail(error, ERROR_CONFIG, "a list grows past the limit of %d values", VALUE_MAX_KEYS);
    else
        value = kept(arena, result.value);
    arena_free(parser.arena);
    return value;
}
