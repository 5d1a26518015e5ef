// Python's text, truth, casts and order.
#include "core/config/python.h"

#include "core/config/scalar.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

// The controls, blanks, format marks and private characters that text is apt to hold.
static bool is_printable(unsigned code) {
    static const unsigned hidden[][2] = {
        {0, 0x1f},        {0x7f, 0xa0},     {0xad, 0xad},     {0x1680, 0x1680}, {0x2000, 0x200f},
        {0x2028, 0x202f}, {0x205f, 0x206f}, {0x3000, 0x3000}, {0xe000, 0xf8ff}, {0xfeff, 0xfeff}};
    for (int i = 0; i < COUNT_OF(hidden); i++)
        if (code >= hidden[i][0] && code <= hidden[i][1]) return false;
    return true;
}

static void write_quoted(Text *out, const char *text) {
    char quote = strchr(text, '\'') && !strchr(text, '"') ? '"' : '\'';
    text_append_n(out, &quote, 1);
    for (size_t length; *text; text += length) {
        unsigned code = (unsigned char)*text;
        if (code >= 0xc0) code &= code >= 0xf0 ? 0x07 : code >= 0xe0 ? 0x0f : 0x1f;
        for (length = 1; (text[length] & 0xc0) == 0x80; length++)
            code = code << 6 | (text[length] & 0x3f);
        if (code == '\n' || code == '\r' || code == '\t') {
            text_append(out, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
        } else if (!is_printable(code)) {
            text_printf(out, code < 0x100 ? "\\x%02x" : "\\u%04x", code);
        } else {
            if (*text == quote || *text == '\\') text_append(out, "\\");
            text_append_n(out, text, length);
        }
    }
    text_append_n(out, &quote, 1);
}

static void write_key(Text *out, const Value *entry) {
    if (entry->key_type == VALUE_STRING) {
        write_quoted(out, entry->key);
    } else {
        python_write(out, scalar_of_key(out->arena, entry));
    }
    text_append(out, ": ");
}

static void write_children(Text *out, const Value *container) {
    bool map = container->type == VALUE_MAP;
    text_append(out, map ? "{" : "[");
    for (int i = 0; i < container->children.count; i++) {
        const Value *child = container->children.items[i];
        if (i) text_append(out, ", ");
        if (map) write_key(out, child);
        if (child->type == VALUE_STRING)
            write_quoted(out, child->text);
        else
            python_write(out, child);
    }
    text_append(out, map ? "}" : "]");
}

void python_write(Text *out, const Value *value) {
    switch (value->type) {
    case VALUE_NULL: text_append(out, "None"); break;
    case VALUE_BOOL: text_append(out, value->boolean ? "True" : "False"); break;
    case VALUE_INT: text_printf(out, "%" PRId64, value->integer); break;
    case VALUE_FLOAT: text_append(out, float_text(value->number).text); break;
    case VALUE_STRING: text_append(out, value->text); break;
    default: write_children(out, value);
    }
}

bool python_truth(const Value *value) {
    if (value_is_container(value)) return value->children.count;
    if (value_is_number(value)) return value->number != 0;
    return value->type == VALUE_STRING ? *value->text != '\0' : value->boolean;
}

const Value *python_number(Arena *arena, const Value *value) {
    return value->type == VALUE_BOOL ? value_int(arena, value->boolean, value->origin) : value;
}

// Without the blanks around it and the underscores between its digits.
static const char *bare_number(Arena *arena, const char *text) {
    char *bare = str_copy(arena, text), *end = bare;
    for (const char *c = text; *c; c++)
        if (*c != '_' || c == text || !isdigit((unsigned char)c[-1]) ||
            !isdigit((unsigned char)c[1]))
            *end++ = *c;
    while (end > bare && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return bare;
}

static Value *cast_text(Arena *arena, ValueType type, const Value *value) {
    const char *text = bare_number(arena, value->text);
    char *end;
    errno = 0;
    Value *number = type == VALUE_INT ? value_int(arena, strtoll(text, &end, 10), value->origin)
                                      : value_float(arena, strtod(text, &end), value->origin);
    bool is_c_only = strpbrk(text, "xX(");
    return !*text || *end || is_c_only || (type == VALUE_INT && errno) ? NULL : number;
}

Value *python_cast(Arena *arena, ValueType type, const Value *value) {
    if (value->type == VALUE_STRING) return cast_text(arena, type, value);
    value = python_number(arena, value);
    if (!value_is_number(value)) return NULL;
    if (type == VALUE_FLOAT) return value_float(arena, value->number, value->origin);
    if (value->type == VALUE_INT) return value_int(arena, value->integer, value->origin);
    return fabs(value->number) < 0x1p63 ? value_int(arena, (int64_t)value->number, value->origin)
                                        : NULL;
}

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

// On x86 and aarch64, this holds any integer of 64 bits.
static long double size_of(const Value *value) {
    if (value->type == VALUE_FLOAT) return value->number;
    return value->type == VALUE_INT ? (long double)value->integer : value->boolean;
}

bool python_compare(const Value *a, const Value *b, int *order) {
    if ((value_is_number(a) || a->type == VALUE_BOOL) &&
        (value_is_number(b) || b->type == VALUE_BOOL)) {
        *order = ORDER(size_of(a), size_of(b));
        return true;
    }
    if (a->type == VALUE_STRING && b->type == VALUE_STRING) {
        *order = ORDER(strcmp(a->text, b->text), 0);
        return true;
    }
    if (a->type != VALUE_LIST || b->type != VALUE_LIST) return false;
    for (int i = 0; i < a->children.count && i < b->children.count; i++)
        if (!value_equal(a->children.items[i], b->children.items[i]))
            return python_compare(a->children.items[i], b->children.items[i], order);
    *order = ORDER(a->children.count, b->children.count);
    return true;
}
