// Parses a formula by recursive descent, with Python's precedence.
#include "core/config/formula.h"

#include "core/config/python.h"

#include <ctype.h>
#include <math.h>

typedef struct {
    Arena *arena;
    const char *text, *at;
    NameExtension *extend;
    int depth;
    Error *error; // once it is set, the text is at its end
} Parser;

typedef Formula *Rule(Parser *parser);

static Rule parse_conditional, parse_signed;

static Formula *node(Parser *parser, FormulaType type, const Value *value) {
    return arena_copy(parser->arena, &(Formula){type, value}, sizeof(Formula));
}

static Formula *with(Parser *parser, Formula *whole, const char *symbol, Formula *part) {
    part->symbol = symbol;
    PUSH(parser->arena, &whole->parts, part);
    return whole;
}

static Formula *none(Parser *parser) {
    return node(parser, FORMULA_VALUE, value_new(parser->arena, VALUE_NULL, (Origin){0}));
}

static Formula *give_up(Parser *parser) {
    parser->at += strlen(parser->at);
    return none(parser);
}

static Formula *expected(Parser *parser, const char *what) {
    fail(parser->error, ERROR_CONFIG, "expected %s at %s%.40s%s in `%.200s`", what,
         *parser->at ? "`" : "the end", parser->at, *parser->at ? "`" : "", parser->text);
    if (*parser->at == '^') error_hint(parser->error, "a power is written **");
    if (*parser->at && strchr("&|~!", *parser->at))
        error_hint(parser->error, "conditions are joined by the words and, or and not");
    if (*parser->at == '.' && isalpha((unsigned char)parser->at[1]))
        error_hint(parser->error, "values have no methods: write calls as in mean(abs(x))");
    return give_up(parser);
}

static bool is_word_character(char c) {
    return isalnum((unsigned char)c) || c == '_' || c == '.';
}

// The next character that is no blank.
static char peek(Parser *parser) {
    parser->at += strspn(parser->at, " \t\n");
    return *parser->at;
}

static bool accept(Parser *parser, const char *token) {
    size_t length = strlen(token);
    if (!peek(parser) || !str_starts_with(parser->at, token) ||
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

static Formula *closed(Parser *parser, Formula *inside, const char *closer) {
    return accept(parser, closer) ? inside : expected(parser, closer);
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

static Formula *parse_items(Parser *parser, FormulaType type, Rule *item, const char *closer) {
    Formula *whole = node(parser, type, NULL);
    do {
        if (accept(parser, closer)) return whole;
        with(parser, whole, NULL, item(parser));
    } while (accept(parser, ","));
    return closed(parser, whole, closer);
}

static Formula *parse_argument(Parser *parser) {
    const char *start = parser->at, *keyword = take_word(parser, false);
    if (!isalpha((unsigned char)*keyword) || !accept(parser, "=") || *parser->at == '=') {
        parser->at = start;
        keyword = NULL;
    }
    Formula *argument = parse_conditional(parser);
    argument->keyword = keyword;
    return argument;
}

static Formula *parse_index(Parser *parser) {
    Formula *start = peek(parser) == ':' ? none(parser) : parse_conditional(parser);
    if (!accept(parser, ":")) return start;
    Formula *end = strchr(",]", peek(parser)) ? none(parser) : parse_conditional(parser);
    return with(parser, with(parser, node(parser, FORMULA_SLICE, NULL), NULL, start), NULL, end);
}

static Formula *parse_text(Parser *parser) {
    char quote = *parser->at++;
    size_t length = strcspn(parser->at, (char[]){quote, '\\', '\0'});
    const char *text = str_copy_n(parser->arena, parser->at, length);
    parser->at += length;
    if (*parser->at != quote) return expected(parser, "the closing quote");
    parser->at++;
    return node(parser, FORMULA_VALUE, value_string(parser->arena, text, (Origin){0}));
}

static Formula *parse_number(Parser *parser) {
    const char *word = take_word(parser, true);
    const Value *number = python_cast(parser->arena, strpbrk(word, ".eE") ? VALUE_FLOAT : VALUE_INT,
                                      value_string(parser->arena, word, (Origin){0}));
    if (number) return node(parser, FORMULA_VALUE, number);
    parser->at -= strlen(word);
    return expected(parser, "a decimal number of at most 64 bits");
}

static const Value *constant_named(Arena *arena, const char *name) {
    static const struct {
        const char *name;
        double number;
    } numbers[] = {{"pi", M_PI}, {"e", M_E}, {"inf", INFINITY}, {"nan", NAN}};
    if (str_starts_with(name, "math.")) name += strlen("math.");
    for (int i = 0; i < COUNT_OF(numbers); i++)
        if (str_equal(name, numbers[i].name))
            return value_float(arena, numbers[i].number, (Origin){0});
    if (str_equal(name, "None")) return value_new(arena, VALUE_NULL, (Origin){0});
    bool is_true = str_equal(name, "True");
    return is_true || str_equal(name, "False") ? value_bool(arena, is_true, (Origin){0}) : NULL;
}

static Formula *parse_name(Parser *parser) {
    const char *start = parser->at, *name = take_word(parser, false);
    if (parser->extend) parser->at += parser->extend(name, parser->at);
    name = str_copy_n(parser->arena, start, (size_t)(parser->at - start));
    Formula *named = accept(parser, "(")
                         ? parse_items(parser, FORMULA_CALL, parse_argument, ")")
                         : node(parser, FORMULA_NAME, constant_named(parser->arena, name));
    named->name = name;
    return named;
}

static Formula *parse_atom(Parser *parser) {
    if (accept(parser, "(")) return closed(parser, parse_conditional(parser), ")");
    if (accept(parser, "[")) return parse_items(parser, FORMULA_LIST, parse_conditional, "]");
    char first = peek(parser);
    if (first == '\'' || first == '"') return parse_text(parser);
    if (isdigit((unsigned char)first) || (first == '.' && parser->at[1] != '.'))
        return parse_number(parser);
    return is_word_character(first) ? parse_name(parser) : expected(parser, "a value");
}

static Formula *unwrap(Formula *series) {
    return series->parts.count == 1 ? series->parts.items[0] : series;
}

static Formula *parse_power(Parser *parser) {
    Formula *series = with(parser, node(parser, FORMULA_SERIES, NULL), NULL, parse_atom(parser));
    while (accept(parser, "["))
        with(parser, series, "[", parse_items(parser, FORMULA_LIST, parse_index, "]"));
    if (accept(parser, "**")) with(parser, series, "**", parse_signed(parser));
    return unwrap(series);
}

static Formula *nested(Parser *parser, Rule *parse) {
    if (parser->depth == VALUE_MAX_DEPTH) {
        fail(parser->error, ERROR_CONFIG, "nested deeper than the limit of %d levels",
             VALUE_MAX_DEPTH);
        return give_up(parser);
    }
    parser->depth++;
    Formula *result = parse(parser);
    parser->depth--;
    return result;
}

static Formula *parse_signed(Parser *parser) {
    int sign = 0;
    for (const char *symbol; (symbol = accept_any(parser, (const char *[]){"-", "+", NULL}));)
        sign = (sign < 0) == (*symbol == '-') ? 1 : -1;
    Formula *x = nested(parser, parse_power);
    if (!sign) return x;
    return with(parser, node(parser, FORMULA_SIGN, value_int(parser->arena, sign, (Origin){0})),
                NULL, x);
}

static Formula *parse_series(Parser *parser, FormulaType type, Rule *parse,
                             const char *const *symbols) {
    Formula *series = with(parser, node(parser, type, NULL), NULL, parse(parser));
    for (const char *symbol; (symbol = accept_any(parser, symbols));)
        with(parser, series, symbol, parse(parser));
    return unwrap(series);
}

static Formula *parse_product(Parser *parser) {
    return parse_series(parser, FORMULA_SERIES, parse_signed,
                        (const char *[]){"*", "//", "/", "%", "@", NULL});
}

static Formula *parse_sum(Parser *parser) {
    return parse_series(parser, FORMULA_SERIES, parse_product, (const char *[]){"+", "-", NULL});
}

static Formula *parse_negation(Parser *parser) {
    int negations = 0;
    while (accept(parser, "not"))
        negations++;
    Formula *x = parse_series(parser, FORMULA_COMPARISON, parse_sum,
                              (const char *[]){"<=", ">=", "==", "!=", "<", ">", NULL});
    if (!negations) return x;
    const Value *truth = value_bool(parser->arena, negations % 2 == 0, (Origin){0});
    return with(parser, node(parser, FORMULA_TRUTH, truth), NULL, x);
}

static Formula *parse_and(Parser *parser) {
    return parse_series(parser, FORMULA_SERIES, parse_negation, (const char *[]){"and", NULL});
}

static Formula *parse_or(Parser *parser) {
    return parse_series(parser, FORMULA_SERIES, parse_and, (const char *[]){"or", NULL});
}

static Formula *parse_conditional(Parser *parser) {
    Formula *yes = parse_or(parser);
    if (!accept(parser, "if")) return yes;
    Formula *whole = with(parser, node(parser, FORMULA_CONDITIONAL, NULL), NULL, yes);
    with(parser, whole, NULL, closed(parser, parse_or(parser), "else"));
    return with(parser, whole, NULL, nested(parser, parse_conditional));
}

const Formula *formula_parse(Arena *arena, const char *text, NameExtension *extend, Error *error) {
    if (strlen(text) > FORMULA_MAX_LENGTH) {
        fail(error, ERROR_CONFIG, "the expression is longer than the limit of %d characters",
             FORMULA_MAX_LENGTH);
        return NULL;
    }
    Parser parser = {arena, text, text, extend, .error = error};
    const Formula *formula = parse_conditional(&parser);
    if (peek(&parser)) expected(&parser, "an operator");
    return failed(error) ? NULL : formula;
}
