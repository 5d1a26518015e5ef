// The field tables of the setting `export`.
#include "core/train/export/fields.h"

#include "core/onnx/export.h"
#include "core/onnx/slice.h"

static const Field port_fields[] = {
    FIELD_STRING(ExportPort, name, null, "in the file; null keeps the usual one"),
    FIELD_INTS(ExportPort, shape, null,
               "with the batch first; an input's sets the size of pictures or sequences; in a "
               "slice, -1 is any size",
               .min = ANY_SIZE, .max = 1 << 30),
    FIELD_STRING(ExportPort, dtype, null, "the one that it must have, such as float32 or int64"),
    {0},
};

static bool check_port(const Instance *instance, Error *error) {
    const ExportPort *port = instance->self;
    if (port->shape.count > MAX_RANK)
        return instance_fail(instance, "shape", error, "has more than %d axes", MAX_RANK);
    for (int axis = 0; axis < port->shape.count; axis++)
        if (!port->shape.items[axis])
            return instance_fail(instance, "shape", error, "has a size of 0");
    const char *names[DTYPE_COUNT];
    for (DType dtype = 0; dtype < DTYPE_COUNT; dtype++)
        names[dtype] = dtype_name(dtype);
    StringList known = {names, DTYPE_COUNT};
    if (!port->dtype || strings_contain(known, port->dtype)) return true;
    instance_fail(instance, "dtype", error, "there is no dtype %s", port->dtype);
    return hint_nearest(error, port->dtype, known);
}

static const Component port_record = COMPONENT(
    "port", ExportPort, port_fields, "an input or output of an exported file", .check = check_port);

// For the ports of a file that is made from the model.
static bool check_concrete(InstanceList ports, Error *error) {
    for (int i = 0; i < ports.count; i++) {
        IntList shape = ((const ExportPort *)ports.items[i]->self)->shape;
        for (int axis = 0; axis < shape.count; axis++) {
            if (shape.items[axis] != ANY_SIZE) continue;
            instance_fail(ports.items[i], "shape", error, "%d is for a slice", ANY_SIZE);
            return error_hint(error, "give any size that fits; dynamic_axes says which vary");
        }
    }
    return true;
}

static const Field module_fields[] = {
    FIELD_STRING(ExportModule, name, REQUIRED, "of its graph"),
    FIELD_STRING(ExportModule, onnx_filename, null, "in the output folder; null is NAME.onnx"),
    FIELD_STRING(ExportModule, input_layer, null,
                 "the dotted path of a sub-module, as in model.encoder; null is the whole model"),
    FIELD_STRING(ExportModule, output_layer, null, "go on to the end of this later layer"),
    FIELD_STRING(ExportModule, before_layer, null, "or up to the start of this one"),
    FIELD_PATH(ExportModule, source_onnx, null,
               "an ONNX file to take a slice of, in place of the model", .is_local = true),
    FIELD_STRINGS(ExportModule, input_tensor, null,
                  "the tensors where the slice starts; null is the file's inputs"),
    FIELD_STRINGS(ExportModule, output_tensor, null,
                  "those where it ends; null is the file's outputs"),
    FIELD_RECORDS(ExportModule, inputs, &port_record, "[]", "[{name, shape, dtype}], in order"),
    FIELD_RECORDS(ExportModule, outputs, &port_record, "[]", "likewise"),
    {0},
};

const char *module_filename(Arena *arena, const ExportModule *module) {
    return module->onnx_filename ? module->onnx_filename
                                 : str_format(arena, "%s.onnx", module->name);
}

// A saved config may be someone else's, so it cannot choose a folder, or a file of another kind.
static bool check_filename(const Instance *instance, Error *error) {
    const ExportModule *module = instance->self;
    const char *name = module->onnx_filename ? module->onnx_filename : module->name;
    if (*name && !strchr(name, '/') && (!module->onnx_filename || path_names_onnx(name)))
        return true;
    instance_fail(instance, module->onnx_filename ? "onnx_filename" : "name", error,
                  "\"%s\" does not name a .onnx file without a folder", name);
    return error_hint(error, "--output-dir gives the folder");
}

static bool check_module(const Instance *instance, Error *error) {
    static const char *const of_model[] = {"input_layer", "output_layer", "before_layer", NULL};
    static const char *const of_file[] = {"input_tensor", "output_tensor", NULL};
    const ExportModule *module = instance->self;
    for (const char *const *idle = module->source_onnx ? of_model : of_file; *idle; idle++)
        if (instance_has(instance, *idle))
            return instance_fail(instance, *idle, error, "is for a module %s source_onnx",
                                 module->source_onnx ? "without" : "with");
    if (module->output_layer && module->before_layer)
        return instance_fail(instance, "before_layer", error, "cannot go with output_layer");
    return check_filename(instance, error) &&
           (module->source_onnx ||
            (check_concrete(module->inputs, error) && check_concrete(module->outputs, error)));
}

static const Component module_record = COMPONENT("export module", ExportModule, module_fields,
                                                 "one file of an export", .check = check_module);

static const Field export_fields[] = {
    FIELD_INT(ExportSettings, opset_version, 17, "resizing in the graph raises it to 18",
              .min = FIRST_OPSET, .max = LAST_OPSET),
    FIELD_VALUE(ExportSettings, dynamic_axes, auto,
                "true for all that the model allows, false, or some of batch, height, width and "
                "sequence; auto is the batch and a length of tokens"),
    FIELD_BOOL(ExportSettings, preprocess, false,
               "take raw inputs, images as uint8 [N, H, W, C], and normalise them in the graph"),
    FIELD_BOOL(
        ExportSettings, postprocess, false,
        "also give the results of the post-processors, and a classifier's `class` and `prob`"),
    FIELD_BOOL(ExportSettings, past, false,
               "the model takes past keys and values, or its state, and gives the present ones"),
    FIELD_BOOL(ExportSettings, fold_batch_norm, false,
               "make each part of the convolution or linear layer before it"),
    FIELD_CHOICE(ExportSettings, weights_dtype, "float32",
                 "in which parameters are stored; the arithmetic stays float32",
                 WORDS("float32", "float16")),
    FIELD_BOOL(ExportSettings, external_data, false,
               "put the weights in FILE.data even below 2 GB"),
    FIELD_BOOL(ExportSettings, metadata, true,
               "store the labels, the normalisation and the config"),
    FIELD_BOOL(ExportSettings, verify, true, "run each file against the model before it is kept"),
    FIELD_FLOAT(ExportSettings, tolerance, 0.001,
                "refuse a file that differs by more than this share of the norm", .min = 0),
    FIELD_INTS(ExportSettings, verify_batch_sizes, "[]",
               "one run for each; none is 1, and 5 for a small model", .min = 1, .max = 4096),
    FIELD_RECORDS(ExportSettings, inputs, &port_record, "[]",
                  "[{name, shape, dtype}] of the whole model, in order"),
    FIELD_RECORDS(ExportSettings, outputs, &port_record, "[]", "likewise"),
    FIELD_RECORDS(ExportSettings, modules, &module_record, "[]",
                  "a file for each; none is the whole model"),
    {0},
};

const char *const axis_names[AXIS_COUNT] = {"batch", "height", "width", "sequence"};

// AXIS_COUNT if it names none.
static AxisKind axis_named(const Value *word) {
    AxisKind axis = 0;
    while (axis < AXIS_COUNT && !value_is_text(word, axis_names[axis]))
        axis++;
    return value_is_text(word, "length") ? AXIS_SEQUENCE : axis;
}

static bool is_usual(const Value *axes) {
    return value_is_null(axes) || value_is_text(axes, "auto");
}

static ValueList axes_listed(const Value *const *axes) {
    if (is_usual(*axes) || value_is(*axes, VALUE_BOOL)) return (ValueList){0};
    return value_is(*axes, VALUE_LIST) ? (*axes)->children : (ValueList){(Value **)axes, 1};
}

AxisWish export_wish(const ExportSettings *settings, AxisKind axis) {
    const Value *axes = settings->dynamic_axes;
    if (is_usual(axes)) return WISH_USUAL;
    if (value_is(axes, VALUE_BOOL)) return axes->boolean ? WISH_IF_POSSIBLE : WISH_FIXED;
    ValueList listed = axes_listed(&axes);
    for (int i = 0; i < listed.count; i++)
        if (axis_named(listed.items[i]) == axis) return WISH_DYNAMIC;
    return WISH_FIXED;
}

bool export_needs_model(const ExportSettings *settings) {
    for (int i = 0; i < settings->modules.count; i++)
        if (!((const ExportModule *)settings->modules.items[i]->self)->source_onnx) return true;
    return !settings->modules.count;
}

static bool check_modules(const Instance *instance, Error *error) {
    const ExportSettings *settings = instance->self;
    if (settings->modules.count && settings->outputs.count)
        return instance_fail(instance, "outputs", error,
                             "would do nothing, since each module has its own");
    Arena *arena = arena_new();
    StringList files = {0};
    for (int i = 0; i < settings->modules.count; i++) {
        const char *file = module_filename(arena, settings->modules.items[i]->self);
        if (strings_contain(files, file))
            instance_fail(settings->modules.items[i], NULL, error,
                          "an earlier module writes %s too", file);
        PUSH(arena, &files, file);
    }
    arena_free(arena);
    return !failed(error);
}

static bool check_export(const Instance *instance, Error *error) {
    const ExportSettings *settings = instance->self;
    ValueList axes = axes_listed(&settings->dynamic_axes);
    for (int i = 0; i < axes.count; i++) {
        if (axis_named(axes.items[i]) != AXIS_COUNT) continue;
        instance_fail(instance, "dynamic_axes", error, "%s is no axis",
                      value_describe(axes.items[i]).text);
        return error_hint(
            error, "write true, false, auto, or a list of batch, height, width and sequence");
    }
    return check_concrete(settings->inputs, error) && check_concrete(settings->outputs, error) &&
           check_modules(instance, error);
}

const Component export_record =
    COMPONENT("export", ExportSettings, export_fields, "how `kiln export onnx` writes a model",
              .check = check_export);
