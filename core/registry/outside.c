// Finds what a config would run or contact.
#include "core/registry/table.h"

static void add_leaves(Arena *arena, Leaf whole, LeafList *leaves) {
    const Value *value = whole.value;
    if (value_is_null(value)) return;
    if (!value_is_container(value)) PUSH(arena, leaves, whole);
    for (int i = 0; i < value->children.count; i++) {
        const char *path = key_join(arena, whole.path, value_child_name(arena, value, i));
        add_leaves(arena, (Leaf){path, value->children.items[i], whole.kind}, leaves);
    }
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
            add_leaves(arena, (Leaf){path, value, instance->kind}, leaves);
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
