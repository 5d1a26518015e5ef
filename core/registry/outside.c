// Finds what a config would run or contact.
#include "core/registry/table.h"

static void add_leaves(Arena *arena, const char *path, const Value *value, LeafList *leaves) {
    if (value_is_null(value)) return;
    if (!value_is_container(value)) PUSH(arena, leaves, (Leaf){path, value});
    for (int i = 0; i < value->children.count; i++)
        add_leaves(arena, key_join(arena, path, value_child_name(arena, value, i)),
                   value->children.items[i], leaves);
}

static InstanceList instances_in(const Field *field, void *member) {
    if (field->type == FIELD_TYPE_COMPONENT)
        return (InstanceList){member, *(Instance **)member != NULL};
    bool is_list = field->type == FIELD_TYPE_COMPONENTS ||
                   field->type == FIELD_TYPE_NAMED_COMPONENTS || field->type == FIELD_TYPE_RECORDS;
    return is_list ? *(InstanceList *)member : (InstanceList){0};
}

void instance_outside_values(Arena *arena, const Instance *instance, LeafList *leaves) {
    SlotList slots = table_slots(arena, instance->kind, instance->component);
    for (int i = 0; i < slots.count; i++) {
        const Field *field = slots.items[i].field;
        const char *path = key_join(arena, instance->path, field->name);
        const Value *value = value_get(instance->value, field->name);
        void *member = (char *)(slots.items[i].common ? instance->common : instance->self) +
                       slots.items[i].offset;
        if (field->reaches_outside && instance_has(instance, field->name))
            add_leaves(arena, path, value, leaves);
        if (field->type == FIELD_TYPE_RECORD && value)
            instance_outside_values(
                arena,
                &(Instance){
                    .component = field->record, .self = member, .path = path, .value = value},
                leaves);
        InstanceList inner = instances_in(field, member);
        for (int j = 0; j < inner.count; j++)
            instance_outside_values(arena, inner.items[j], leaves);
    }
}
