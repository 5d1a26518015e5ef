// The text of cells, and the keys by which texts are compared.
#include "core/formats/table/cell.h"

#include "core/config/scalar.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <utf8proc.h>

ShortText float32_text(float value) {
    ShortText digits = {"nan"};
    // %g drops trailing zeros, so a value with fewer than FLT_DIG digits comes out short.
    for (int precision = FLT_DIG; !isnan(value) && precision <= FLT_DECIMAL_DIG; precision++) {
        snprintf(digits.text, sizeof digits.text, "%.*g", precision, value);
        if (strtof(digits.text, NULL) == value) break;
    }
    return digits;
}

const char *cell_text(Arena *arena, TableCell cell) {
    double number = cell.value.number;
    switch (cell.kind) {
    case CELL_TEXT: return cell.value.text;
    case CELL_BOOL: return number != 0 ? "true" : "false";
    case CELL_DAY:
    case CELL_MOMENT: return str_copy(arena, date_text(number, cell.kind == CELL_MOMENT).text);
    case CELL_NUMBER:
    case CELL_FLOAT:
        if (fabs(number) < 1e16 && number == floor(number))
            return str_format(arena, "%lld", (long long)number);
        return str_copy(arena, cell.kind == CELL_FLOAT ? float32_text((float)number).text
                                                       : float_text(number).text);
    default: return "";
    }
}

static char *composed(Arena *arena, const char *text) {
    const char *at = text;
    while (*at && (uint8_t)*at < 0x80)
        at++;
    char *normal = *at ? (char *)utf8proc_NFC((const uint8_t *)text) : NULL;
    char *copy = str_copy(arena, normal ? normal : text);
    free(normal);
    return copy;
}

const char *cell_key(Arena *arena, const char *text) {
    if (strcasecmp(text, "true") == 0) return "true";
    if (strcasecmp(text, "false") == 0) return "false";
    if (strchr(text, '\r')) text = text_replaced(arena, text, "\r\n", "\n");
    if (strstr(text, "\u00a0")) text = text_replaced(arena, text, "\u00a0", " ");
    char *key = composed(arena, text), *digits = key + (*key == '-');
    char *rest = digits + strspn(digits, "0123456789");
    if (rest > digits && rest[0] == '.' && rest[1] && !rest[1 + strspn(rest + 1, "0")])
        *rest = '\0';
    if (rest == key + 4 && strlen(key) == 19 && str_ends_with(key, " 00:00:00")) key[10] = '\0';
    return key;
}

bool cell_value(TableCell cell, double *value) {
    const char *text = cell.value.text;
    *value = cell.value.number;
    if (cell.kind != CELL_TEXT) return cell.kind != CELL_EMPTY && cell.kind != CELL_UNSAVED;
    return number_parse(text, '.', value, &(int){0}) || number_parse(text, ',', value, &(int){0}) ||
           date_parse(text, DAY_FIRST, value) || date_parse(text, MONTH_FIRST, value);
}
