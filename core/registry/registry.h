// Components, their kinds, and the instances that a config makes of them.
//
// A module defines its kind, a descriptor type that starts with a Component, and a list:
//
//     typedef struct { Component component; Tensor (*per_element)(...); } LossType;
//     const Kind loss_kind = {"loss", "what training minimises"};
//     const LossType mse_loss = {COMPONENT("mse", Mse, fields, "help"), .per_element = ...};
//     const void *const builtin_losses[] = {&mse_loss, ..., NULL};
//
// and the program calls registry_add(registry, &loss_kind, builtin_losses).
#pragma once

#include "core/registry/field.h"

struct Kind {
    const char *name, *help;
    // Optional: fields that every component of the kind takes, and the size of the struct that they
    // fill, which is Instance.common.
    const Field *common_fields;
    size_t common_size;
    // Optional: PyTorch's fields that kiln infers, up to a NULL. They get a hint of their own.
    const char *const *inferred_fields;
    // Optional: the component that a plain list stands for, as the value of its main field.
    const char *list_component;
    bool is_yardstick; // runs are measured by it, so values from other code do not compare
};

// A name that other trainers have, and what to write in its place. A list of these ends with {0}.
typedef struct {
    const char *name, *hint;
} ForeignName;

// Also describes a record: a struct with fields that belongs to no kind, such as the settings.
struct Component {
    const char *name;
    size_t size;
    const Field *fields; // ends with {0}; may be NULL
    const char *help;

    // Options.
    const char *torch_name; // also accepted as `_target_`: "torch.optim.AdamW", or "A, B"
    const ForeignName *foreign_names;
    const char *main_field; // the one that `{NAME: VALUE}` sets, where the value is no mapping
    bool reaches_outside;   // whatever its fields say, so a saved choice of it needs trust
    // Rules that span fields; runs once they are filled. Report with instance_fail.
    bool (*check)(const Instance *instance, Error *error);
};

// The help may be followed by options.
#define COMPONENT(component_name, Struct, table, ...) \
    { .name = component_name, .size = sizeof(Struct), .fields = table, .help = __VA_ARGS__ }
#define COMPONENT_WITHOUT_FIELDS(component_name, ...) \
    { .name = component_name, .help = __VA_ARGS__ }

// A component or record with its fields filled. It lives in the arena that it was made in, and
// points into the tree that it was made from.
struct Instance {
    union {
        const void *type; // const LossType *type = instance->type;
        const Component *component;
    };
    const Kind *kind; // NULL for a record
    void *self;       // the component's struct
    void *common;     // the kind's struct, if it has one
    const char *name; // the last part of the path: a key, or an index as text
    const char *path; // in the config: "model.layers.3"
    Origin origin;
    const Value *value; // the fields as they were written; always a mapping
};

typedef struct Registry Registry;
typedef struct PluginLoader PluginLoader;
typedef LIST(const Component *) ComponentList;
typedef LIST(const Kind *) KindList;

Registry *registry_new(Arena *arena);
// Adds descriptors, up to a NULL. A kind may be given several lists; of two components with one
// name, the later stands.
void registry_add(Registry *registry, const Kind *kind, const void *const *descriptors);
// What config_load asks for a config's plugins: see load.h. Without one, they are passed over.
void registry_set_loader(Registry *registry, const PluginLoader *loader);
const PluginLoader *registry_loader(const Registry *registry);
// The same components, in a registry that has no loader.
Registry *registry_copy(Arena *arena, const Registry *registry);
// The one that a copy goes back to, where no plugin has taken a name; else the registry itself.
const Registry *registry_original(const Registry *registry);
// Both in the order in which they were added.
KindList registry_kinds(const Registry *registry);
ComponentList registry_components(const Registry *registry, const Kind *kind);
// A component's name, and then its PyTorch names.
StringList component_spellings(Arena *arena, const Component *component);
// By name or PyTorch name; NULL if there is none.
const Component *registry_find(const Registry *registry, const Kind *kind, const char *name);

// Makes a component, written in any of the three ways, and those nested in it. `path` is where
// `value` lies in the config. Failures are ERROR_CONFIG.
Instance *instantiate(Arena *arena, const Registry *registry, const Kind *kind, const Value *value,
                      const char *path, Error *error);
// The same from YAML text such as "mse" or "{sgd: {momentum: 0.9}}", with the kind's name as its
// path: for a task's usual components, and for tests. Its names never mean a plugin's.
Instance *instantiate_text(Arena *arena, const Registry *registry, const Kind *kind,
                           const char *yaml, Error *error);
// Fills a record from a mapping; NULL gives the defaults.
Instance *instantiate_record(Arena *arena, const Registry *registry, const Component *record,
                             const Value *value, const char *path, Error *error);

typedef struct {
    const char *path;
    const Value *value;
    const Kind *kind; // of the component that has the field
} Leaf;

typedef LIST(Leaf) LeafList;

// The components that the config names within it, at any depth.
InstanceList instances_within(Arena *arena, const Instance *instance);
// Adds the scalars in the fields that reach outside, of the instance and of all within it. The URLs
// in paths are among them, unless only a run's start reads those. So is the `_target_` of each
// component within it that reaches outside.
void instance_outside_values(Arena *arena, const Instance *instance, LeafList *leaves);

// A path that the config gives.
typedef struct {
    Leaf leaf;
    const char **text; // what its component sees
    bool only_starts;
} PathField;

typedef LIST(PathField) PathFields;

// Those of the instance and of all within it, but for files that a checkpoint has kept.
PathFields instance_path_fields(Arena *arena, const Instance *instance);
// Those among them that are URLs.
PathFields instance_url_fields(Arena *arena, const Instance *instance);

// In these, `field` may be a dotted path into the instance, or NULL for the instance itself.

// Whether the config gives the field a value other than null or auto. A hidden field has none.
bool instance_has(const Instance *instance, const char *field);
// Where the field was written; if it was not, where the instance was.
Origin instance_origin(const Instance *instance, const char *field);
// A config error at the field's origin: "PATH.FIELD: message". Returns false.
bool instance_fail(const Instance *instance, const char *field, Error *error, const char *format,
                   ...) PRINTF_LIKE(4);
// Fails at the first of those fields, up to a NULL, that is given: "would do nothing, since
// REASON".
bool instance_refuse(const Instance *instance, const char *const *fields, const char *reason,
                     Error *error);
