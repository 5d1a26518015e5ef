// Looks up and converts named numbers.
#include "core/train/row.h"

#include "core/base/ranks.h"

const Scalar *row_find(Row row, const char *key) {
    for (int i = 0; i < row.count; i++)
        if (str_equal(row.items[i].key, key)) return &row.items[i];
    return NULL;
}

StringList row_keys(Arena *arena, Row row) {
    StringList keys = {0};
    for (int i = 0; i < row.count; i++)
        PUSH(arena, &keys, row.items[i].key);
    return keys;
}

void row_extend(Arena *arena, Row *row, Row more) {
    for (int i = 0; i < more.count; i++)
        PUSH(arena, row, more.items[i]);
}

void row_to_json(Row row, json_t *object) {
    for (int i = 0; i < row.count; i++)
        json_object_set_new(object, row.items[i].key, json_from_number(row.items[i].value));
}

bool row_broadcast(Row row, Error *error) {
    for (int i = 0; i < row.count; i++)
        if (!ranks_broadcast(0, &row.items[i].value, sizeof(double), error)) return false;
    return true;
}
