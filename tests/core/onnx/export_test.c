// What an exported file declares, and what export refuses. tests/peers checks the numbers.
#include "core/onnx/export.h"

#include "backends/reference/reference.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/graph/ops.h"
#include "onnx.pb-c.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>

static Variable table;
static Tensor (*finish)(Tensor x); // applied to [batch, sequence, 64]
static Text logged;

static void build(void *context, OnnxGraph *model, const int64_t *sizes) {
    Tensor tokens = onnx_input(model, "input", DTYPE_I32, SHAPE(sizes[0], sizes[1]), (Init){0});
    graph_enter(model->graph, (Place){"embed", "embedding"});
    Tensor x = k_gather(k_read(model->graph, &table), tokens);
    graph_enter(model->graph, (Place){"head.0", "custom"});
    onnx_output(model, "pred", finish(x));
    onnx_output(model, context ? context : "doubled", k_concat((Tensor[]){x, x}, 2, 1));
}

static void keep_message(void *context, LogLevel level, const char *message) {
    text_append(&logged, message);
}

static OnnxExport new_export(Tensor (*function)(Tensor x)) {
    finish = function;
    table =
        (Variable){"embed.weight", DTYPE_F32, SHAPE(5, 64), VARIABLE_PARAMETER, init_constant(3)};
    logged = (Text){.arena = test_arena};
    log_set_sink(keep_message, NULL);
    OnnxExport export = {build};
    export.device = device_open(test_arena, &reference_backend, (DeviceOptions){0}, test_error);
    PUSH(test_arena, &export.axes, (OnnxAxis){"batch", {2, 3}});
    PUSH(test_arena, &export.axes, (OnnxAxis){"sequence", {8, 7}});
    return export;
}

static void *allocate(void *arena, size_t size) {
    return arena_alloc(arena, size);
}

static void leave_to_arena(void *arena, void *memory) {
}

static const Onnx__ModelProto *export_and_read(const OnnxExport *export) {
    Bytes bytes;
    ASSERT_OK(onnx_export(export, "model.onnx", test_error));
    ASSERT_OK(file_read(test_arena, "model.onnx", &bytes, test_error));
    ProtobufCAllocator allocator = {allocate, leave_to_arena, test_arena};
    const Onnx__ModelProto *model = onnx__model_proto__unpack(&allocator, bytes.size, bytes.data);
    ck_assert_ptr_nonnull(model);
    return model;
}

// "NAME TYPE DIM DIM ..."
static const char *declared(const Onnx__ValueInfoProto *info) {
    const Onnx__TypeProto__Tensor *type = info->type->tensor_type;
    Text text = {.arena = test_arena};
    text_printf(&text, "%s %s", info->name,
                type->elem_type == ONNX__TENSOR_PROTO__DATA_TYPE__INT64 ? "int64" : "float");
    for (size_t i = 0; i < type->shape->n_dim; i++) {
        const Onnx__TensorShapeProto__Dimension *dim = type->shape->dim[i];
        if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM) {
            text_printf(&text, " %s", dim->dim_param);
        } else {
            text_printf(&text, " %d", (int)dim->dim_value);
        }
    }
    return text.data;
}

TEST(the_file_names_its_axes_layers_and_weights_and_carries_metadata) {
    OnnxExport export = new_export(k_relu);
    PUSH(test_arena, &export.metadata, (OnnxProperty){"classes", "[\"ant\"]"});
    const Onnx__ModelProto *model = export_and_read(&export);
    const Onnx__GraphProto *graph = model->graph;
    ck_assert_int_eq(model->opset_import[0]->version, 17);
    ck_assert_str_eq(model->metadata_props[0]->value, "[\"ant\"]");
    ck_assert_str_eq(declared(graph->input[0]), "input int64 batch sequence");
    ck_assert_str_eq(declared(graph->output[0]), "pred float batch sequence 64");
    ck_assert_str_eq(declared(graph->output[1]), "doubled float batch doubled_dim_1 64");
    ck_assert(graph->n_node == 3 && graph->n_initializer == 1);
    ck_assert_str_eq(graph->node[0]->output[0], "/embed/Gather_output_0");
    ck_assert_str_eq(graph->initializer[0]->name, "embed.weight");
    ck_assert(((const float *)graph->initializer[0]->raw_data.data)[5 * 64 - 1] == 3);
    ck_assert_int_eq(folder_list(test_arena, ".").count, 1);
}

static Tensor scale_by_length(Tensor x) {
    return k_mul_scalar(x, (double)k_dim(x, 1));
}

static Tensor unroll_over_length(Tensor x) {
    for (int64_t i = k_dim(x, 1); i > 0; i--)
        x = k_tanh(x);
    return x;
}

static Tensor literal_of_length(Tensor x) {
    int64_t length = k_dim(x, 1);
    return k_mul(x, k_array(x->graph, (Array){DTYPE_I64, SHAPE(1), &length}));
}

static Tensor needs_length_eight(Tensor x) {
    return k_slice(x, 1, 7, 1);
}

static Tensor (*const fixed_length[])(Tensor x) = {scale_by_length, unroll_over_length,
                                                   literal_of_length, needs_length_eight};

TEST_EACH(an_axis_that_the_graph_depends_on_is_refused_or_if_optional_fixed, fixed_length) {
    OnnxExport export = new_export(fixed_length[_i]);
    ASSERT_FAILS(onnx_export(&export, "model.onnx", test_error), ERROR_CONFIG,
                 "the sequence axis cannot be dynamic: layer head.0 (custom)");
    ck_assert_int_eq(folder_list(test_arena, ".").count, 0);
    export.axes.items[1].optional = true;
    ck_assert_str_eq(declared(export_and_read(&export)->graph->input[0]), "input int64 batch 8");
    ck_assert(strstr(text_string(&logged), "the sequence axis is fixed at 8"));
}

static Tensor add_noise(Tensor x) {
    static Variable counter = {"counter", DTYPE_I32, {1, {3}}};
    return k_random_like(x, k_read(x->graph, &counter), 0);
}

TEST(an_op_without_a_form_in_onnx_is_named_with_its_layer) {
    OnnxExport export = new_export(add_noise);
    ASSERT_FAILS(onnx_export(&export, "model.onnx", test_error), ERROR_CONFIG,
                 "layer head.0 (custom): the op random has no form");
}

TEST(two_ports_cannot_share_a_name) {
    OnnxExport export = new_export(k_relu);
    export.context = "input";
    ASSERT_FAILS(onnx_export(&export, "model.onnx", test_error), ERROR_CONFIG, "a name of its own");
}

TEST(large_weights_go_to_one_announced_side_file) {
    OnnxExport export = new_export(k_relu);
    export.external_data = true;
    const Onnx__TensorProto *weight = export_and_read(&export)->graph->initializer[0];
    ck_assert(!weight->has_raw_data);
    ck_assert_str_eq(weight->external_data[0]->value, "model.onnx.data");
    ck_assert(strstr(text_string(&logged), "model.onnx.data"));
    Bytes side;
    ASSERT_OK(file_read(test_arena, "model.onnx.data", &side, test_error));
    ck_assert_uint_eq(side.size, sizeof(float) * 5 * 64);
}

TEST_CASES(a_weight_that_is_not_finite_fails_and_leaves_the_old_file, 2) {
    OnnxExport export = new_export(k_relu);
    export.external_data = _i;
    table.init = init_constant(NAN);
    test_write("model.onnx", "old");
    ASSERT_FAILS(onnx_export(&export, "model.onnx", test_error), ERROR_RUN, "embed.weight");
    Bytes bytes;
    ASSERT_OK(file_read(test_arena, "model.onnx", &bytes, test_error));
    ck_assert(bytes.size == 3 && folder_list(test_arena, ".").count == 1);
}

static Tensor differ_for_one_sample(Tensor x) {
    return k_dim(x, 0) == 1 ? k_neg(x) : x;
}

static OnnxExport new_verified_export(Tensor (*function)(Tensor x)) {
    setenv("KILN_ONNXRUNTIME", "none", 1);
    OnnxExport export = new_export(function);
    export.checks = (OnnxChecks){true, &reference_backend, 1, .tolerance = 1e-3};
    return export;
}

TEST_CASES(a_file_that_differs_from_its_model_is_not_kept, 2) {
    OnnxExport export = new_verified_export(differ_for_one_sample);
    export.external_data = _i;
    ASSERT_FAILS(onnx_export(&export, "model.onnx", test_error), ERROR_RUN,
                 "`pred` differs from that of the model by 2.0e+00");
    ck_assert_int_eq(folder_list(test_arena, ".").count, 0);
}

static Tensor change_if_odd(Tensor x) {
    return k_dim(x, 1) % 2 ? k_neg(x) : x;
}

TEST(a_third_size_shows_a_graph_that_depends_on_a_remainder) {
    OnnxExport export = new_verified_export(change_if_odd);
    export.axes.items[1] = (OnnxAxis){"sequence", {8, 16, 9}, .optional = true, .trials = {3}};
    ck_assert_str_eq(declared(export_and_read(&export)->graph->input[0]), "input int64 batch 8");
    ck_assert(strstr(text_string(&logged), "on inputs of [1, 8] and [5, 8]"));
}

TEST(a_weight_beyond_float16_is_named) {
    OnnxExport export = new_export(k_relu);
    export.half_weights = true;
    table.init = init_constant(1e5);
    ASSERT_FAILS(onnx_export(&export, "model.onnx", test_error), ERROR_RUN,
                 "embed.weight holds 100000, which is too large");
}
