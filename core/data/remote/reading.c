// The fields that say how files are read.
#include "core/data/remote/reading.h"

#include "core/registry/table.h"

const Field reading_fields[] = {
    FIELD_INCLUDE(Reading, table, table_option_fields),
    FIELD_CHOICE(Reading, gaps, auto, "for predict, as in time_series; auto is the server's",
                 WORDS("skip", "error", "ignore")),
    FIELD_INT(Reading, fill_limit, auto, "for predict, as in time_series; auto is the server's",
              .min = 0, .max = 1 << 16),
    FIELD_BOOL(Reading, skip_bad, auto, "for predict, as in image_folder; auto is the server's"),
    {0},
};

const Component reading_record =
    COMPONENT("reading", Reading, reading_fields, "how a dataset reads its files");

Value *reading_given(Arena *arena, const Instance *dataset) {
    Value *given = value_new(arena, VALUE_MAP, (Origin){0});
    SlotList slots = table_slots(arena, NULL, &reading_record);
    for (int i = 0; i < slots.count; i++) {
        const Field *field = slots.items[i].field;
        // A plugin's field may have that name and another meaning.
        const Field *own = table_find(NULL, dataset->component, field->name);
        if (own && own->type == field->type && instance_has(dataset, field->name))
            value_set(arena, given, field->name,
                      value_copy(arena, value_get(dataset->value, field->name)));
    }
    return given;
}
