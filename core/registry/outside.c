// Finds what a config would run, read or contact.
#include "core/base/url.h"
#include "core/registry/kept.h"
#include "core/registry/table.h"

// A field that the config gives a value.
typedef struct {
    const Field *field;
    Leaf whole;
    void *member;
} Given;

typedef LIST(Given) GivenList;

static InstanceList instances_in(const Field *field, void *member) {
    if (field->type == FIELD_TYPE_COMPONENT)
        return (InstanceList){member, *(Instance **)member != NULL};
    bool is_list = field->type == FIELD_TYPE_COMPONENTS ||
                   field->type == FIELD_TYPE_NAMED_COMPONENTS || field->type == FIELD_TYPE_RECORDS;
    return is_list ? *(InstanceList *)member : (InstanceList){0};
}

static void add_given(Arena *arena, const Instance *instance, GivenList *all) {
    SlotList slots = table_slots(arena, instance->kind, instance->component);
    for (int i = 0; i < slots.count; i++) {
        const Field *field = slots.items[i].field;
        const char *path = key_join(arena, instance->path, field->name);
        const Value *value = value_get(instance->value, field->name);
        void *member = (char *)(slots.items[i].common ? instance->common : instance->self) +
                       slots.items[i].offset;
        if (field->hides ? !value_is_null(value) : instance_has(instance, field->name))
            PUSH(arena, all, (Given){field, {path, value, instance->kind}, member});
        if (field->type == FIELD_TYPE_RECORD && value)
            add_given(arena,
                      &(Instance){
                          .component = field->record, .self = member, .path = path, .value = value},
                      all);
        InstanceList inner = instances_in(field, member);
        for (int j = 0; j < inner.count; j++)
            add_given(arena, inner.items[j], all);
    }
}

InstanceList instances_within(Arena *arena, const Instance *instance) {
    GivenList all = {0};
    InstanceList instances = {0};
    add_given(arena, instance, &all);
    for (int i = 0; i < all.count; i++) {
        InstanceList inner = instances_in(all.items[i].field, all.items[i].member);
        for (int j = 0; j < inner.count; j++)
            PUSH(arena, &instances, inner.items[j]);
    }
    return instances;
}

static void add_leaves(Arena *arena, Leaf whole, LeafList *leaves) {
    const Value *value = whole.value;
    if (value_is_null(value)) return;
    if (!value_is_container(value)) PUSH(arena, leaves, whole);
    for (int i = 0; i < value->children.count; i++) {
        const char *path = key_join(arena, whole.path, value_child_name(arena, value, i));
        add_leaves(arena, (Leaf){path, value->children.items[i], whole.kind}, leaves);
    }
}

static void add_targets(Arena *arena, InstanceList instances, LeafList *leaves) {
    for (int i = 0; i < instances.count; i++) {
        const Instance *instance = instances.items[i];
        if (instance->component->reaches_outside)
            PUSH(arena, leaves,
                 (Leaf){key_join(arena, instance->path, TARGET_KEY),
                        value_string(arena, instance->component->name, instance->origin),
                        instance->kind});
    }
}

// `own` is the instance's copy of the value.
static void add_paths_within(Arena *arena, Leaf whole, Value *own, PathFields *fields) {
    const Value *value = whole.value;
    if (value->text && !value_is_null(value)) PUSH(arena, fields, (PathField){whole, &own->text});
    for (int i = 0; i < value->children.count; i++) {
        const char *path = key_join(arena, whole.path, value_child_name(arena, value, i));
        add_paths_within(arena, (Leaf){path, value->children.items[i], whole.kind},
                         own->children.items[i], fields);
    }
}

PathFields instance_path_fields(Arena *arena, const Instance *instance) {
    GivenList all = {0};
    PathFields fields = {0};
    add_given(arena, instance, &all);
    for (int i = 0; i < all.count; i++) {
        Given given = all.items[i];
        const Field *field = given.field;
        if (field->holds_paths)
            add_paths_within(arena, given.whole, *(Value **)given.member, &fields);
        if (field->type != FIELD_TYPE_PATH || field->reaches_outside) continue;
        KeptFile *file = field->is_kept ? *(KeptFile **)given.member : NULL;
        if (!file)
            PUSH(arena, &fields, (PathField){given.whole, given.member, field->only_starts});
        else if (!file->kept.size)
            PUSH(arena, &fields, (PathField){given.whole, &file->path, true});
    }
    return fields;
}

PathFields instance_url_fields(Arena *arena, const Instance *instance) {
    PathFields all = instance_path_fields(arena, instance), urls = {0};
    for (int i = 0; i < all.count; i++)
        if (is_url(all.items[i].leaf.value->text)) PUSH(arena, &urls, all.items[i]);
    return urls;
}

// A URL is contacted by kiln, not by its component, so its leaf has no kind.
void instance_outside_values(Arena *arena, const Instance *instance, LeafList *leaves) {
    GivenList all = {0};
    add_given(arena, instance, &all);
    for (int i = 0; i < all.count; i++) {
        if (all.items[i].field->reaches_outside) add_leaves(arena, all.items[i].whole, leaves);
        add_targets(arena, instances_in(all.items[i].field, all.items[i].member), leaves);
    }
    PathFields urls = instance_url_fields(arena, instance);
    for (int i = 0; i < urls.count; i++)
        if (!urls.items[i].only_starts)
            PUSH(arena, leaves, (Leaf){urls.items[i].leaf.path, urls.items[i].leaf.value});
}
