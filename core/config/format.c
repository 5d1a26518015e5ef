// Writes a config tree as YAML or JSON.
#include "core/config/scalar.h"
#include "core/config/yaml.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

// The code point at `text` if YAML or JSON cannot hold it raw, and its length in bytes; else -1.
static int unprintable(const char *text, int *length) {
    const unsigned char *c = (const unsigned char *)text;
    *length = 1;
    if (c[0] < 0x20 || c[0] == 0x7f) return c[0];
    if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) {
        *length = 2;
        return c[1];
    }
    if ((c[0] != 0xe2 && c[0] != 0xef) || !c[1] || !c[2]) return -1;
    int code = (c[0] & 0xf) << 12 | (c[1] & 0x3f) << 6 | (c[2] & 0x3f);
    if (code != 0x2028 && code != 0x2029 && code != 0xfeff && code < 0xfffe) return -1;
    *length = 3;
    return code;
}

// In the form that JSON and YAML share.
static void write_quoted(Text *out, const char *text) {
    text_append(out, "\"");
    for (int length; *text; text += length) {
        int code = unprintable(text, &length);
        if (code == '\n' || code == '\t') {
            text_append(out, code == '\n' ? "\\n" : "\\t");
        } else if (code >= 0) {
            text_printf(out, "\\u%04x", code);
        } else {
            if (*text == '"' || *text == '\\') text_append(out, "\\");
            text_append_n(out, text, 1);
        }
    }
    text_append(out, "\"");
}

static bool needs_quotes(const char *text, bool in_flow) {
    if (scalar_type(text) != VALUE_STRING || str_equal(text, "<<") || str_equal(text, "="))
        return true;
    // A leading digit may make a date or number for another reader.
    if (isdigit((unsigned char)*text) || str_starts_with(text, "...")) return true;
    if (strchr("-?:,[]{}#&*!|>'\"%@` ", *text) && !str_equal(text, "???")) return true;
    if (strstr(text, ": ") || strstr(text, " #") || strchr(": ", text[strlen(text) - 1]))
        return true;
    if (in_flow && strpbrk(text, ",[]{}:?")) return true;
    for (int length; *text; text += length)
        if (unprintable(text, &length) >= 0) return true;
    return false;
}

static void write_string(Text *out, const char *text, bool in_flow) {
    if (needs_quotes(text, in_flow)) {
        write_quoted(out, text);
    } else {
        text_append(out, text);
    }
}

static void write_float(Text *out, double number, bool json) {
    ShortText digits = float_text(number);
    const char *exponent = strchr(digits.text, 'e');
    if (isnan(number)) {
        text_append(out, json ? "NaN" : ".nan");
    } else if (isinf(number)) {
        text_printf(out, "%s%s", number < 0 ? "-" : "", json ? "Infinity" : ".inf");
    } else if (!json && exponent && !strchr(digits.text, '.')) {
        // To a plain YAML 1.1 reader, 1e-05 is a string.
        text_printf(out, "%.*s.0%s", (int)(exponent - digits.text), digits.text, exponent);
    } else {
        text_append(out, digits.text);
    }
}

// Any scalar but a string.
static void write_literal(Text *out, const Value *value, bool json) {
    switch (value ? value->type : VALUE_NULL) {
    case VALUE_BOOL: text_append(out, value->boolean ? "true" : "false"); break;
    case VALUE_INT: text_printf(out, "%" PRId64, value->integer); break;
    case VALUE_FLOAT: write_float(out, value->number, json); break;
    default: text_append(out, "null");
    }
}

static void write_key(Text *out, const Value *entry, bool in_flow) {
    if (entry->key_type == VALUE_STRING || entry->key_type == VALUE_NULL) {
        write_string(out, entry->key, in_flow);
    } else if (entry->key_type == VALUE_FLOAT) {
        write_float(out, strtod(entry->key, NULL), false);
    } else {
        text_append(out, entry->key);
    }
    text_append(out, ":");
}

static void write_inline(Text *out, const Value *value, bool in_flow) {
    if (value_is(value, VALUE_STRING)) {
        write_string(out, value->text, in_flow);
    } else if (!value_is_container(value)) {
        write_literal(out, value, false);
    } else {
        bool map = value->type == VALUE_MAP;
        text_append(out, map ? "{" : "[");
        for (int i = 0; i < value->children.count; i++) {
            if (i) text_append(out, ", ");
            if (map) write_key(out, value->children.items[i], true);
            if (map) text_append(out, " ");
            write_inline(out, value->children.items[i], true);
        }
        text_append(out, map ? "}" : "]");
    }
}

// Scalars, empty containers and lists of numbers.
static bool fits_a_line(const Value *value) {
    for (int i = 0; value && i < value->children.count; i++)
        if (value->type == VALUE_MAP || !value_is_number(value->children.items[i])) return false;
    return true;
}

// The first line's indentation is already written.
static void write_block(Text *out, const Value *value, int indent) {
    if (fits_a_line(value)) {
        write_inline(out, value, false);
        text_append(out, "\n");
        return;
    }
    for (int i = 0; i < value->children.count; i++) {
        const Value *child = value->children.items[i];
        if (i) text_printf(out, "%*s", indent, "");
        if (value->type == VALUE_LIST) {
            text_append(out, "- ");
        } else {
            write_key(out, child, false);
            text_append(out, fits_a_line(child) ? " " : "\n");
            if (!fits_a_line(child)) text_printf(out, "%*s", indent + 2, "");
        }
        write_block(out, child, indent + 2);
    }
}

// A negative `indent` keeps to one line.
static void write_json(Text *out, const Value *value, int indent) {
    if (value_is(value, VALUE_STRING)) {
        write_quoted(out, value->text);
    } else if (!value_is_container(value)) {
        write_literal(out, value, true);
    } else {
        bool map = value->type == VALUE_MAP;
        text_append(out, map ? "{" : "[");
        for (int i = 0; i < value->children.count; i++) {
            if (i) text_append(out, indent < 0 ? ", " : ",");
            if (indent >= 0) text_printf(out, "\n%*s", indent + 2, "");
            if (map) write_quoted(out, value->children.items[i]->key);
            if (map) text_append(out, ": ");
            write_json(out, value->children.items[i], indent < 0 ? indent : indent + 2);
        }
        if (value->children.count && indent >= 0) text_printf(out, "\n%*s", indent, "");
        text_append(out, map ? "}" : "]");
    }
}

const char *yaml_format(Arena *arena, const Value *value) {
    Text out = {.arena = arena};
    write_block(&out, value, 0);
    return text_string(&out);
}

const char *yaml_format_inline(Arena *arena, const Value *value) {
    Text out = {.arena = arena};
    write_inline(&out, value, false);
    return text_string(&out);
}

const char *json_format(Arena *arena, const Value *value) {
    Text out = {.arena = arena};
    write_json(&out, value, 0);
    text_append(&out, "\n");
    return text_string(&out);
}

const char *json_format_inline(Arena *arena, const Value *value) {
    Text out = {.arena = arena};
    write_json(&out, value, -1);
    return text_string(&out);
}
