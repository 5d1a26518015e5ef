// Builds TensorBoard's Event messages.
#include "core/formats/events/events.h"

#include "core/config/yaml.h"
#include "core/formats/events/fields.h"
#include "core/formats/events/protobuf.h"
#include "core/formats/events/tfrecord.h"

#include <math.h>

// By default a point is 0.005 units wide, which in most clouds is less than a pixel.
#define POINT_STYLE \
    "{\"material\": {\"cls\": \"PointsMaterial\", \"size\": 4, \"sizeAttenuation\": false}}"

typedef struct {
    Proto proto;
    size_t start;
} Record;

static Record begin_event(Text *out, Stamp at) {
    Record record = {{out}, tfrecord_begin(out)};
    proto_double(&record.proto, EVENT_WALL_TIME, at.date);
    proto_int(&record.proto, EVENT_STEP, at.step);
    return record;
}

static Record begin_value(Text *out, Stamp at, const char *tag) {
    Record record = begin_event(out, at);
    proto_enter(&record.proto, EVENT_SUMMARY);
    proto_enter(&record.proto, SUMMARY_VALUE);
    proto_string(&record.proto, SUMMARY_TAG, tag);
    return record;
}

// Goes last in a value, and is followed by the fields of the plugin's own message.
static void enter_plugin(Proto *proto, const char *name) {
    proto_enter(proto, SUMMARY_METADATA);
    proto_enter(proto, METADATA_PLUGIN_DATA);
    proto_string(proto, PLUGIN_NAME, name);
    proto_enter(proto, PLUGIN_CONTENT);
}

static void end_event(Record *record) {
    proto_leave_to(&record->proto, 0);
    tfrecord_end(record->proto.out, record->start);
}

static void put_shape(Proto *proto, int field, Shape shape) {
    proto_enter(proto, field);
    for (int i = 0; i < shape.rank; i++) {
        proto_enter(proto, SHAPE_DIM);
        proto_int(proto, DIM_SIZE, shape.dims[i]);
        proto_leave(proto);
    }
    proto_leave(proto);
}

void events_add_start(Text *out, double date) {
    Record record = begin_event(out, (Stamp){date});
    proto_string(&record.proto, EVENT_FILE_VERSION, "brain.Event:2");
    end_event(&record);

    record = begin_event(out, (Stamp){date});
    proto_enter(&record.proto, EVENT_SESSION_LOG);
    proto_int(&record.proto, SESSION_LOG_STATUS, SESSION_LOG_START);
    end_event(&record);
}

void events_add_scalar(Text *out, Stamp at, const char *tag, double value) {
    Record record = begin_value(out, at, tag);
    proto_float(&record.proto, SUMMARY_SIMPLE_VALUE, (float)value);
    end_event(&record);
}

void events_add_image(Text *out, Stamp at, const char *tag, Image image, Bytes png) {
    Record record = begin_value(out, at, tag);
    Proto *proto = &record.proto;
    proto_enter(proto, SUMMARY_IMAGE);
    proto_int(proto, IMAGE_HEIGHT, image.height);
    proto_int(proto, IMAGE_WIDTH, image.width);
    proto_int(proto, IMAGE_COLORSPACE, image.channels);
    proto_bytes(proto, IMAGE_ENCODED, png.data, png.size);
    end_event(&record);
}

void events_add_text(Text *out, Stamp at, const char *tag, const char *markup) {
    Record record = begin_value(out, at, tag);
    Proto *proto = &record.proto;
    proto_enter(proto, SUMMARY_TENSOR);
    proto_int(proto, TENSOR_DTYPE, DT_STRING);
    put_shape(proto, TENSOR_SHAPE, (Shape){0});
    proto_string(proto, TENSOR_STRING_VAL, markup);
    proto_leave(proto);
    enter_plugin(proto, "text");
    end_event(&record);
}

void events_add_histogram(Text *out, Stamp at, const char *tag, EventHistogram histogram) {
    Record record = begin_value(out, at, tag);
    Proto *proto = &record.proto;
    size_t size = sizeof(double) * (size_t)histogram.bins;
    proto_enter(proto, SUMMARY_HISTO);
    proto_double(proto, HISTO_MIN, histogram.min);
    proto_double(proto, HISTO_MAX, histogram.max);
    proto_double(proto, HISTO_NUM, histogram.count);
    proto_double(proto, HISTO_SUM, histogram.sum);
    proto_double(proto, HISTO_SUM_SQUARES, histogram.sum_of_squares);
    proto_bytes(proto, HISTO_BUCKET_LIMIT, histogram.upper_edges, size);
    proto_bytes(proto, HISTO_BUCKET, histogram.counts, size);
    end_event(&record);
}

static void add_mesh_part(Text *out, Stamp at, const char *name, int part, Array values) {
    bool is_colour = part == MESH_COLOR;
    const char *tag = str_format(out->arena, "%s_%s", name, is_colour ? "COLOR" : "VERTEX");
    Record record = begin_value(out, at, tag);
    Proto *proto = &record.proto;
    proto_enter(proto, SUMMARY_TENSOR);
    proto_int(proto, TENSOR_DTYPE, is_colour ? DT_UINT8 : DT_FLOAT);
    put_shape(proto, TENSOR_SHAPE, values.shape);
    proto_bytes(proto, TENSOR_CONTENT, values.data, (size_t)array_bytes(values));
    proto_leave(proto);

    enter_plugin(proto, "mesh");
    proto_string(proto, MESH_NAME, name);
    proto_int(proto, MESH_CONTENT_TYPE, part);
    proto_string(proto, MESH_JSON_CONFIG, POINT_STYLE);
    for (int i = 0; i < values.shape.rank; i++)
        proto_int(proto, MESH_SHAPE, values.shape.dims[i]);
    proto_int(proto, MESH_COMPONENTS, 1 << MESH_VERTEX | 1 << MESH_COLOR);
    end_event(&record);
}

void events_add_points(Text *out, Stamp at, const char *tag, EventPoints points) {
    Shape shape = SHAPE(1, points.count, 3);
    add_mesh_part(out, at, tag, MESH_VERTEX, (Array){DTYPE_F32, shape, (void *)points.positions});
    add_mesh_part(out, at, tag, MESH_COLOR, (Array){DTYPE_U8, shape, (void *)points.colours});
}

// The fields of the entry's value follow. Returns the depth to leave to.
static int enter_map_entry(Proto *proto, int field, const char *key) {
    int depth = proto->depth;
    proto_enter(proto, field);
    proto_string(proto, ENTRY_KEY, key);
    proto_enter(proto, ENTRY_VALUE);
    return depth;
}

static void put_node(Proto *proto, const EventNode *node) {
    proto_enter(proto, GRAPH_NODE);
    proto_string(proto, NODE_NAME, node->name);
    proto_string(proto, NODE_OP, node->op);
    for (int i = 0; i < node->inputs.count; i++)
        proto_string(proto, NODE_INPUT, node->inputs.items[i]);
    int depth = enter_map_entry(proto, NODE_ATTR, "_output_shapes");
    proto_enter(proto, ATTR_LIST);
    put_shape(proto, ATTR_LIST_SHAPE, node->shape);
    proto_leave_to(proto, depth);
    if (node->parameters) {
        enter_map_entry(proto, NODE_ATTR, "parameters");
        proto_int(proto, ATTR_INT, node->parameters);
        proto_leave_to(proto, depth);
    }
    proto_leave(proto);
}

void events_add_graph(Text *out, double date, const EventNode *nodes, int count) {
    Record record = begin_event(out, (Stamp){date});
    proto_enter(&record.proto, EVENT_GRAPH_DEF);
    for (int i = 0; i < count; i++)
        put_node(&record.proto, &nodes[i]);
    end_event(&record);
}

static bool is_one_setting(const Value *value) {
    for (int i = 0; i < value->children.count; i++)
        if (value->type == VALUE_MAP || value_is_container(value->children.items[i])) return false;
    return true;
}

// TensorBoard leaves out a number that is not finite, so that goes as text.
static void put_settings(Proto *proto, const char *path, const Value *value) {
    Arena *arena = proto->out->arena;
    if (!is_one_setting(value)) {
        for (int i = 0; i < value->children.count; i++)
            put_settings(proto, key_join(arena, path, value_child_name(arena, value, i)),
                         value->children.items[i]);
        return;
    }
    if (value_is_null(value) || (value_is_container(value) && !value->children.count)) return;
    int depth = enter_map_entry(proto, START_INFO_HPARAMS, path);
    if (value->type == VALUE_BOOL)
        proto_int(proto, KIND_BOOL, value->boolean);
    else if (value_is_number(value) && isfinite(value->number))
        proto_double(proto, KIND_NUMBER, value->number);
    else
        proto_string(proto, KIND_STRING,
                     value->type == VALUE_STRING ? value->text : yaml_format_inline(arena, value));
    proto_leave_to(proto, depth);
}

// No `experiment` goes with it: TensorBoard would show that one's columns for all runs. Without it,
// it gathers those of every run, and puts the ones that differ first.
void events_add_hyperparameters(Text *out, double date, const Value *config) {
    Record record = begin_value(out, (Stamp){date}, "_hparams_/session_start_info");
    enter_plugin(&record.proto, "hparams");
    proto_enter(&record.proto, HPARAMS_START_INFO);
    put_settings(&record.proto, "", config);
    proto_double(&record.proto, START_INFO_TIME, date);
    end_event(&record);
}

void events_add_outcome(Text *out, Stamp at, bool succeeded) {
    Record record = begin_value(out, at, "_hparams_/session_end_info");
    enter_plugin(&record.proto, "hparams");
    proto_enter(&record.proto, HPARAMS_END_INFO);
    proto_int(&record.proto, END_INFO_STATUS, succeeded ? STATUS_SUCCESS : STATUS_FAILURE);
    proto_double(&record.proto, END_INFO_TIME, at.date);
    end_event(&record);
}
