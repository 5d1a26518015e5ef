// Jinja's operators, tests, filters and functions, on JSON values.
#include "core/base/utf8.h"
#include "core/text/jinja_expression.h"

bool jinja_is_true(const json_t *value) {
    return json_is_true(value) || json_integer_value(value) || json_string_length(value) ||
           json_array_size(value) || json_object_size(value);
}

json_t *jinja_string(Jinja *jinja, const char *text) {
    return jinja_spend(jinja, strlen(text)) ? json_own(jinja->arena, json_from_text(text)) : NULL;
}

static json_t *lacks(Jinja *jinja, const char *name) {
    if (!jinja->idle) fail(jinja->error, ERROR_DATA, "kiln's Jinja lacks this use of `%s`", name);
    return NULL;
}

const char *jinja_text(Jinja *jinja, const json_t *value) {
    if (json_is_integer(value)) return str_format(jinja->arena, "%lld", json_integer_value(value));
    if (json_is_string(value)) return json_string_value(value);
    if (value) lacks(jinja, "str");
    return "";
}

static bool contains(const json_t *whole, const json_t *part) {
    const char *text = json_string_value(part);
    for (size_t i = 0; i < json_array_size(whole); i++)
        if (json_equal(json_array_get(whole, i), part)) return true;
    return text && (json_object_get(whole, text) ||
                    (json_is_string(whole) && strstr(json_string_value(whole), text)));
}

static json_t *operate_on_numbers(Jinja *jinja, const char *sign, int64_t a, int64_t b) {
    if (sign[0] == '<') return json_boolean(a < b || (sign[1] && a == b));
    if (sign[0] == '>') return json_boolean(a > b || (sign[1] && a == b));
    if ((*sign == '%' && b <= 0) || a != (int32_t)a || b != (int32_t)b) return lacks(jinja, sign);
    int64_t result = *sign == '+' ? a + b : *sign == '-' ? a - b : (a % b + b) % b;
    return json_own(jinja->arena, json_integer(result));
}

json_t *jinja_operate(Jinja *jinja, const char *sign, json_t *a, json_t *b) {
    if (str_equal(sign, "==") || str_equal(sign, "!="))
        return json_boolean((a == b || json_equal(a, b)) == (*sign == '='));
    if (str_ends_with(sign, "in")) return json_boolean(contains(b, a) == (*sign == 'i'));
    if (*sign == '~' || (*sign == '+' && json_is_string(a) && json_is_string(b)))
        return jinja_string(
            jinja, str_format(jinja->arena, "%s%s", jinja_text(jinja, a), jinja_text(jinja, b)));
    if (json_is_integer(a) && json_is_integer(b))
        return operate_on_numbers(jinja, sign, json_integer_value(a), json_integer_value(b));
    return lacks(jinja, sign);
}

json_t *jinja_test(Jinja *jinja, const char *name, const json_t *value) {
    bool has_items = json_is_array(value) || json_is_object(value) || json_is_string(value);
    const struct {
        const char *name;
        bool holds;
    } tests[] = {{"defined", value},
                 {"undefined", !value},
                 {"none", json_is_null(value)},
                 {"true", json_is_true(value)},
                 {"false", json_is_false(value)},
                 {"string", json_is_string(value)},
                 {"mapping", json_is_object(value)},
                 {"iterable", has_items || !value},
                 {"sequence", has_items || !value}};
    for (int i = 0; i < COUNT_OF(tests); i++)
        if (str_equal(tests[i].name, name)) return json_boolean(tests[i].holds);
    return lacks(jinja, name);
}

json_t *jinja_call(Jinja *jinja, const char *name, json_t *subject, json_t *arguments) {
    const char *text = json_string_value(subject);
    json_t *first = json_object_get(arguments, "0");
    if (jinja->idle) return NULL;
    if (str_equal(name, "raise_exception")) {
        fail(jinja->error, ERROR_DATA, "it says: %s", jinja_text(jinja, first));
        return NULL;
    }
    if (str_equal(name, "namespace")) return arguments;
    if (str_equal(name, "default") && json_object_size(arguments) == 1)
        return subject ? subject : first;
    if (str_equal(name, "length") && json_is_array(subject))
        return json_own(jinja->arena, json_integer((json_int_t)json_array_size(subject)));
    if (text && json_is_string(first) && str_equal(name, "startswith"))
        return json_boolean(str_starts_with(text, json_string_value(first)));
    if (text && !first && (str_equal(name, "trim") || str_equal(name, "strip"))) {
        Bytes stripped = utf8_strip(bytes_of_text(text));
        return jinja_string(jinja,
                            str_copy_n(jinja->arena, (const char *)stripped.data, stripped.size));
    }
    return lacks(jinja, name);
}
