// Turns a plugin's field table into kiln's, and converts the values that cross between the two.
#include "core/plugin/adapter.h"

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/config/scalar.h"
#include "core/plugin/reserved.h"
#include "core/registry/table.h"

#include <stdalign.h>
#include <stdio.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

// By the numbers that the macros of kiln.h give.
static const FieldType field_types[] = {
    FIELD_TYPE_END,  FIELD_TYPE_BOOL,   FIELD_TYPE_INT,  FIELD_TYPE_FLOAT,  FIELD_TYPE_STRING,
    FIELD_TYPE_PATH, FIELD_TYPE_CHOICE, FIELD_TYPE_INTS, FIELD_TYPE_FLOATS,
};

// A list is read into one of these, and any other field straight into the plugin's struct.
typedef union {
    IntList ints;
    FloatList floats;
} ListSlot;

// An instance's `self` is an Adapted, a slot for each field, and the plugin's struct. A component's
// field table comes with what finds those.
typedef struct {
    const KilnComponent *described;
    int count;
    size_t own_offset;
    Field fields[];
} Table;

static size_t slot_offset(int index) {
    return sizeof(Adapted) + (size_t)index * sizeof(ListSlot);
}

static bool finish_instance(const Instance *instance, Error *error) {
    const Table *table =
        (const Table *)((const char *)instance->component->fields - offsetof(Table, fields));
    char *self = instance->self, *own = self + table->own_offset;
    ((Adapted *)self)->instance = instance;
    ((Adapted *)self)->described = table->described;
    ((Adapted *)self)->own = own;
    for (int i = 0; i < table->count; i++) {
        const ListSlot *slot = (const ListSlot *)(self + slot_offset(i));
        void *member = own + table->described->fields[i].offset;
        if (table->fields[i].type == FIELD_TYPE_INTS)
            *(KilnInts *)member = (KilnInts){slot->ints.items, slot->ints.count};
        if (table->fields[i].type == FIELD_TYPE_FLOATS)
            *(KilnFloats *)member = (KilnFloats){slot->floats.items, slot->floats.count};
    }
    return table->fields[table->count].included != loss_label_fields ||
           loss_check_labels(instance, error);
}

static bool is_text(const char *text) {
    return !text || text_is_utf8(text);
}

static bool convert_field(Table *table, int index, Error *error) {
    const KilnField *given = &table->described->fields[index];
    if (given->type < 0 || given->type >= COUNT_OF(field_types) || !given->name ||
        !given->default_text)
        return fail(error, ERROR_CONFIG, "its fields do not end with {0}");
    if (given->offset + given->size > table->described->size)
        return fail(error, ERROR_CONFIG, "its field %s lies outside its struct", given->name);
    FieldType type = field_types[given->type];
    if (type == FIELD_TYPE_CHOICE && !given->words)
        return fail(error, ERROR_CONFIG, "its field %s needs KILN_WORDS", given->name);
    if (!is_text(given->help))
        return fail(error, ERROR_CONFIG, "the help of its field %s is not UTF-8", given->name);
    bool is_list = type == FIELD_TYPE_INTS || type == FIELD_TYPE_FLOATS;
    table->fields[index] = (Field){
        .type = type,
        .name = given->name,
        .offset = is_list ? slot_offset(index) : table->own_offset + given->offset,
        .size = is_list ? sizeof(ListSlot) : given->size,
        .default_text = given->default_text,
        .help = given->help ? given->help : "",
        .min = given->min,
        .max = given->max,
        .above = given->above,
        .below = given->below,
        .words = given->words,
        .reaches_outside = given->reaches_outside,
    };
    return true;
}

static bool check_default(Arena *arena, const Field *field, Error *error) {
    if (field_is_required(field)) return true;
    const Value *value = field_default(arena, field, (Origin){0}, error);
    return (value && field_store(arena, field, value, field->name, NEW(arena, ListSlot), error)) ||
           error_context(error, "the default %s", field->default_text);
}

// A shared field that is not reserved has come after version 1, so the plugin's own hides it.
static bool claim_name(Table *table, int index, Adaptation adaptation, Error *error) {
    Field *field = &table->fields[index];
    const Kind *kind = adaptation.kind;
    if (field_is_reserved(kind->common_fields, field->name) ||
        field_is_reserved(adaptation.shared, field->name) ||
        table_find(NULL, &(Component){.fields = table->fields}, field->name) != field) {
        fail(error, ERROR_CONFIG, "it would have two fields named %s", field->name);
        return error_hint(error, "rename yours; kiln gives each %s some of its own", kind->name);
    }
    field->hides = table_find(kind, &(Component){.fields = adaptation.shared}, field->name);
    return true;
}

static bool convert(Arena *arena, const KilnComponent *described, Adaptation adaptation,
                    Component *component, Error *error) {
    if (adaptation.omission) return fail(error, ERROR_CONFIG, "it needs %s", adaptation.omission);
    if (!is_text(described->help)) return fail(error, ERROR_CONFIG, "its help is not UTF-8");
    int count = 0;
    while (described->fields && described->fields[count].type)
        count++;
    Table *table = arena_alloc(arena, sizeof(Table) + (size_t)(count + 2) * sizeof(Field));
    *table = (Table){described, count, round_up((int64_t)slot_offset(count), alignof(max_align_t))};
    for (int i = 0; i < count; i++)
        if (!convert_field(table, i, error) || !check_default(arena, &table->fields[i], error) ||
            !claim_name(table, i, adaptation, error))
            return false;
    if (adaptation.shared)
        table->fields[count] = (Field){FIELD_TYPE_INCLUDE, .included = adaptation.shared};
    *component = (Component){.name = described->name,
                             .size = table->own_offset + described->size,
                             .fields = table->fields,
                             .help = described->help ? described->help : "from a plugin",
                             .check = finish_instance};
    return true;
}

bool adapter_check_name(KilnPlugin *plugin, const char *what, const char *name) {
    if (failed(&plugin->error)) return false;
    if (!name || !*name) return fail(&plugin->error, ERROR_CONFIG, "its %s has no name", what);
    return (!name[strspn(name, NAME_CHARACTERS)] && !strchr("0123456789", *name)) ||
           fail(&plugin->error, ERROR_CONFIG,
                "its %s is named \"%s\", but a name is a letter and then letters, digits and "
                "underscores",
                what, name);
}

void adapter_add(KilnPlugin *plugin, const KilnComponent *described, Adaptation adaptation) {
    if (!adapter_check_name(plugin, adaptation.kind->name, described->name)) return;
    Component *component = arena_copy(plugin->arena, adaptation.type, adaptation.type_size);
    if (convert(plugin->arena, described, adaptation, component, &plugin->error))
        PUSH(plugin->arena, &plugin->components, (PluginComponent){adaptation.kind, component});
    else
        error_context(&plugin->error, "its %s %s", adaptation.kind->name, described->name);
}

bool adapter_blame(const Instance *instance, ErrorKind kind, Error *error) {
    fail(error, kind, "it failed, and did not say why");
    error->kind = kind;
    return error_context(error, "%s (%s)", instance->path, instance->component->name);
}

bool shape_from_plugin(KilnShape given, Shape *shape) {
    _Static_assert((int)KILN_MAX_RANK <= (int)MAX_RANK, "kiln.h has promised that rank");
    if (given.rank < 0 || given.rank > KILN_MAX_RANK) return false;
    *shape = (Shape){given.rank};
    for (int axis = 0; axis < given.rank; axis++)
        shape->dims[axis] = given.dims[axis];
    return true;
}

KilnShape shape_for_plugin(Shape shape) {
    KilnShape result = {shape.rank};
    for (int axis = 0; axis < shape.rank; axis++)
        result.dims[axis] = shape.dims[axis];
    return result;
}

const char *sample_field_from_plugin(const char *name, KilnType type, SampleField *field) {
    enum { MOST_ELEMENTS = 1 << 28 };
    static const DType dtypes[] = {[KILN_DTYPE_FLOAT32] = DTYPE_F32,
                                   [KILN_DTYPE_INT32] = DTYPE_I32,
                                   [KILN_DTYPE_UINT8] = DTYPE_U8};
    if (type.dtype < KILN_DTYPE_FLOAT32 || type.dtype > KILN_DTYPE_UINT8)
        return "a dtype: KILN_DTYPE_FLOAT32, KILN_DTYPE_INT32 or KILN_DTYPE_UINT8";
    *field = (SampleField){name, dtypes[type.dtype]};
    bool fits = shape_from_plugin(type.shape, &field->shape) && field->shape.rank < MAX_RANK;
    for (int axis = 0; fits && axis < field->shape.rank; axis++)
        fits = field->shape.dims[axis] > 0;
    if (!fits || shape_count(field->shape) > MOST_ELEMENTS)
        return "a shape of at most 7 axes, with 1 to 2^28 elements";
    return type.dtype == KILN_DTYPE_UINT8 && type.shape.rank != 3
               ? "3 axes, since uint8 is for pictures"
               : NULL;
}

Tensor tensor_from_plugin(Graph *graph, KilnTensor given) {
    return given ? (Tensor)given : graph_fail(graph, "the plugin gave NULL for a tensor");
}

bool kiln_error(KilnError *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fail_va((Error *)error, ERROR_RUN, (Origin){0}, format, arguments);
    va_end(arguments);
    return false;
}

void kiln_print(const char *format, ...) {
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    log_info("%.*s", (int)(strlen(line) - str_ends_with(line, "\n")), line);
}

double kiln_uniform(uint64_t key, uint64_t index) {
    return random_uniform(key, index);
}

double kiln_normal(uint64_t key, uint64_t index) {
    return random_normal(key, index);
}
