// A recursive-descent parser, from the loosest operators to the tightest.
#include "core/text/jinja_expression.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum { MOST_DEPTH = 64 };

bool jinja_spend(Jinja *jinja, size_t work) {
    jinja->work_left -= (int64_t)work;
    if (jinja->work_left < 0 || jinja->depth > MOST_DEPTH)
        fail(jinja->error, ERROR_DATA, "it nests too deeply, or does too much");
    return !failed(jinja->error);
}

json_t *jinja_refuse(Jinja *jinja) {
    fail(jinja->error, ERROR_DATA, "kiln's Jinja stops at `%.*s`",
         (int)min_i64(24, (int64_t)strcspn(jinja->at, "\n")), jinja->at);
    return NULL;
}

static size_t name_length(Jinja *jinja) {
    while (isspace((unsigned char)*jinja->at))
        jinja->at++;
    size_t length = 0;
    while (isalnum((unsigned char)jinja->at[length]) || jinja->at[length] == '_')
        length++;
    return length;
}

// A sign that begins the end of a tag is no operator.
bool jinja_accept(Jinja *jinja, const char *word) {
    size_t name = name_length(jinja), length = strlen(word);
    const char *rest = jinja->at + (*jinja->at == '-' || *jinja->at == '+');
    if (failed(jinja->error) || !str_starts_with(jinja->at, word) || name > length ||
        str_starts_with(rest, "%}") || str_starts_with(rest, "}}"))
        return false;
    jinja->at += length;
    return true;
}

const char *jinja_name(Jinja *jinja) {
    size_t length = name_length(jinja);
    jinja->at += length;
    return length ? str_copy_n(jinja->arena, jinja->at - length, length) : NULL;
}

static void expect(Jinja *jinja, const char *word) {
    if (!jinja_accept(jinja, word)) jinja_refuse(jinja);
}

static json_t *parse_string(Jinja *jinja) {
    static const char escapes[] = "n\nt\tr\r\\\\''\"\"";
    Text text = {.arena = jinja->arena};
    for (char quote = *jinja->at++; *jinja->at != quote; jinja->at++) {
        const char *meant = jinja->at;
        for (const char *escape = escapes; *jinja->at == '\\' && *escape; escape += 2)
            if (jinja->at[1] == escape[0]) meant = escape + 1;
        if (!*meant || (*meant == '\\' && meant == jinja->at)) return jinja_refuse(jinja);
        jinja->at += meant != jinja->at;
        text_append_n(&text, meant, 1);
    }
    jinja->at++;
    return jinja_string(jinja, text_string(&text));
}

// Up to `closer`, with the keys that jinja_call takes.
static json_t *parse_items(Jinja *jinja, const char *closer) {
    json_t *items = json_own(jinja->arena, json_object());
    for (int i = 0; !failed(jinja->error) && !jinja_accept(jinja, closer); i++) {
        const char *start = jinja->at, *key = jinja_name(jinja);
        if (!key || jinja_accept(jinja, "==") || !jinja_accept(jinja, "=")) {
            jinja->at = start;
            key = str_format(jinja->arena, "%d", i);
        }
        json_object_set_new(items, key, json_deep_copy(jinja_expression(jinja)));
        if (jinja_accept(jinja, ",")) continue;
        expect(jinja, closer);
        break;
    }
    jinja_spend(jinja, json_dumpb(items, NULL, 0, 0));
    return items;
}

static json_t *parse_atom(Jinja *jinja) {
    if (jinja_accept(jinja, "(")) {
        json_t *value = jinja_expression(jinja);
        expect(jinja, ")");
        return value;
    }
    if (jinja_accept(jinja, "[")) {
        json_t *list = json_own(jinja->arena, json_array()), *items = parse_items(jinja, "]");
        for (void *at = json_object_iter(items); at; at = json_object_iter_next(items, at))
            json_array_append(list, json_object_iter_value(at));
        return list;
    }
    if (*jinja->at == '\'' || *jinja->at == '"') return parse_string(jinja);
    if (isdigit((unsigned char)jinja->at[*jinja->at == '-']))
        return json_own(jinja->arena, json_integer(strtoll(jinja->at, (char **)&jinja->at, 10)));
    const char *name = jinja_name(jinja);
    if (!name) return jinja_refuse(jinja);
    if (jinja_accept(jinja, "(")) return jinja_call(jinja, name, NULL, parse_items(jinja, ")"));
    return strcasecmp(name, "true") == 0    ? json_true()
           : strcasecmp(name, "false") == 0 ? json_false()
           : strcasecmp(name, "none") == 0  ? json_null()
                                            : json_object_get(jinja->variables, name);
}

static int64_t index_in(const json_t *list, const json_t *index, int64_t usual) {
    int64_t at = index ? json_integer_value(index) : usual;
    return at < 0 ? at + (int64_t)json_array_size(list) : at;
}

static json_t *parse_subscript(Jinja *jinja, json_t *value) {
    bool is_slice = jinja_accept(jinja, ":");
    const json_t *index = is_slice ? NULL : jinja_expression(jinja), *end = NULL;
    if (!is_slice && !jinja_accept(jinja, ":")) {
        expect(jinja, "]");
        if (json_is_string(value) && json_is_integer(index) && !jinja->idle)
            return jinja_refuse(jinja);
        return json_is_string(index) ? json_object_get(value, json_string_value(index))
                                     : json_array_get(value, (size_t)index_in(value, index, 0));
    }
    if (!jinja_accept(jinja, "]")) {
        end = jinja_expression(jinja);
        expect(jinja, "]");
    }
    if (!json_is_array(value) && !jinja->idle) return jinja_refuse(jinja);
    json_t *part = json_own(jinja->arena, json_array());
    int64_t last = min_i64(index_in(value, end, INT32_MAX), (int64_t)json_array_size(value));
    for (int64_t i = max_i64(index_in(value, index, 0), 0); i < last; i++)
        json_array_append(part, json_array_get(value, (size_t)i));
    return part;
}

// What follows `.`, `|` or `is`.
static json_t *parse_named(Jinja *jinja, char sign, json_t *value) {
    bool negated = sign == 'i' && jinja_accept(jinja, "not");
    const char *name = jinja_name(jinja);
    if (!name) return jinja_refuse(jinja);
    if (sign == 'i') return json_boolean(json_is_true(jinja_test(jinja, name, value)) != negated);
    json_t *arguments = jinja_accept(jinja, "(") ? parse_items(jinja, ")") : NULL;
    return arguments || sign == '|' ? jinja_call(jinja, name, value, arguments)
                                    : json_object_get(value, name);
}

// Each result is held on to, since a later `set` may replace what it is a part of.
static json_t *parse_postfix(Jinja *jinja) {
    json_t *value = parse_atom(jinja);
    while (json_own(jinja->arena, json_incref(value)), jinja_spend(jinja, 16)) {
        if (jinja_accept(jinja, "["))
            value = parse_subscript(jinja, value);
        else if (jinja_accept(jinja, ".") || jinja_accept(jinja, "|"))
            value = parse_named(jinja, jinja->at[-1], value);
        else if (jinja_accept(jinja, "is"))
            value = parse_named(jinja, 'i', value);
        else
            break;
    }
    return value;
}

static json_t *parse_binary(Jinja *jinja, int level) {
    static const char *const levels[][9] = {
        {"==", "!=", "<=", ">=", "<", ">", "in", "not in"}, {"+", "-"}, {"~"}, {"%"}};
    if (level == COUNT_OF(levels)) return parse_postfix(jinja);
    json_t *value = parse_binary(jinja, level + 1);
    for (const char *const *sign = levels[level]; *sign;) {
        bool found = jinja_accept(jinja, *sign);
        if (found) value = jinja_operate(jinja, *sign, value, parse_binary(jinja, level + 1));
        sign = found ? levels[level] : sign + 1;
    }
    return value;
}

static json_t *parse_not(Jinja *jinja) {
    int count = 0;
    while (jinja_accept(jinja, "not"))
        count++;
    json_t *value = parse_binary(jinja, 0);
    return count ? json_boolean(jinja_is_true(value) != count % 2) : value;
}

static json_t *parse_logic(Jinja *jinja, bool is_or) {
    json_t *value = is_or ? parse_logic(jinja, false) : parse_not(jinja);
    while (jinja_accept(jinja, is_or ? "or" : "and")) {
        bool is_settled = jinja_is_true(value) == is_or;
        jinja->idle += is_settled;
        json_t *next = is_or ? parse_logic(jinja, false) : parse_not(jinja);
        jinja->idle -= is_settled;
        if (!is_settled) value = next;
    }
    return value;
}

// In `A if B else C`, A comes before what decides it, so it is passed over at first.
static json_t *parse_choice(Jinja *jinja) {
    const char *start = jinja->at;
    jinja->idle++;
    parse_logic(jinja, true);
    jinja->idle--;
    bool has_condition = jinja_accept(jinja, "if");
    bool is_first = !has_condition || jinja_is_true(parse_logic(jinja, true));
    jinja->idle += is_first;
    json_t *value = has_condition && jinja_accept(jinja, "else") ? jinja_expression(jinja) : NULL;
    jinja->idle -= is_first;
    if (!is_first || jinja->idle) return value;
    const char *end = jinja->at;
    jinja->at = start;
    value = parse_logic(jinja, true);
    jinja->at = end;
    return value;
}

json_t *jinja_expression(Jinja *jinja) {
    jinja->depth++;
    json_t *value = jinja_spend(jinja, 16) ? parse_choice(jinja) : NULL;
    jinja->depth--;
    return value;
}
