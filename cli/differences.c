// Prints the keys at which two configs differ.
#include "cli/config_views.h"
#include "cli/display/table.h"
#include "core/base/log.h"
#include "core/config/yaml.h"

void print_differences(Arena *arena, const char *const names[2], const Value *const trees[2],
                       bool as_json) {
    ChangeList changes = value_diff(arena, trees[0], trees[1]);
    json_t *rows = json_own(arena, json_array());
    const char *columns[] = {as_json ? "first" : names[0], as_json ? "second" : names[1]};
    if (str_equal(columns[0], columns[1]) || str_equal(columns[0], "key"))
        columns[0] = str_format(arena, "%s with the overrides", columns[0]);
    for (int i = 0; i < changes.count; i++) {
        const Value *sides[] = {changes.items[i].before, changes.items[i].after};
        json_t *row = json_pack("{s:o}", "key", json_from_text(changes.items[i].path));
        for (int side = 0; side < 2; side++) {
            if (!as_json)
                json_object_set_new_nocheck(
                    row, columns[side],
                    json_from_text(sides[side] ? yaml_format_inline(arena, sides[side])
                                               : "(unset)"));
            else if (sides[side])
                json_object_set_new(row, columns[side], json_from_value(sides[side]));
        }
        json_array_append_new(rows, row);
    }
    if (!changes.count && !as_json) log_info("the two configs are the same");
    (as_json ? print_json : print_table)(arena, rows);
}
