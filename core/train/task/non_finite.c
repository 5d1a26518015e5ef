// Names the layer and the samples behind a NaN or an infinity.
#include "core/train/task/non_finite.h"

#include "core/graph/op.h"
#include "core/train/task/feed.h"

#include <ctype.h>
#include <math.h>

// What fits in an error's message, with room for the rest.
enum { LONGEST_SAMPLE_LIST = 1500 };

static const char *describe_place(Arena *arena, Tensor node) {
    Place place = node->place;
    const char *part = place.backward ? "the gradient of " : "";
    const char *type = place.type ? place.type : node->op->name;
    if (place.path && place.path[0])
        return str_format(arena, "%slayer %s (%s)", part, place.path, type);
    return str_format(arena, "%s%s", part, type);
}

// The first node of a layer or a loss that depends on `source`; NULL if there is none.
static Tensor first_reader(Arena *arena, Tensor source) {
    const Graph *graph = source->graph;
    bool *reached = NEW_ARRAY(arena, bool, graph->nodes.count);
    reached[source->id] = true;
    for (int id = source->id + 1; id < graph->nodes.count; id++) {
        Tensor node = graph->nodes.items[id];
        for (int i = 0; i < node->input_count; i++)
            reached[id] |= node->inputs[i] && reached[node->inputs[i]->id];
        if (reached[id] && node->place.type) return node;
    }
    return NULL;
}

static const char *describe(Arena *arena, Tensor node) {
    const Variable *variable = variable_behind(node);
    if (!variable) return describe_place(arena, node);
    const char *owner = variable->role == VARIABLE_PLAIN ? "batch's" : "model's tensor";
    Tensor reader = first_reader(arena, node);
    return str_format(arena, "%s%sthe %s `%s`", reader ? describe_place(arena, reader) : "",
                      reader ? ", which reads " : "", owner, variable->name);
}

bool non_finite_cause(Arena *arena, Device *device, const Graph *graph, const char **cause,
                      Error *error) {
    Tensor culprit;
    if (!device_find_non_finite(device, graph, &culprit, error)) return false;
    *cause =
        culprit ? str_format(arena, "the first to go wrong is %s", describe(arena, culprit)) : NULL;
    return true;
}

int64_t non_finite_index(Array array) {
    if (!dtype_is_float(array.dtype)) return -1;
    int64_t count = shape_count(array.shape);
    for (int64_t i = 0; i < count; i++) {
        float value;
        if (array.dtype == DTYPE_F32)
            memcpy(&value, (const char *)array.data + i * sizeof value, sizeof value);
        if (!isfinite(array.dtype == DTYPE_F32 ? value : array_get(array, i))) return i;
    }
    return -1;
}

// Of the part of a place that names the file: "a.npz: ", "a.csv:", "a.xlsx[Sheet1], row ".
static size_t file_part_length(const char *place) {
    const char *colon = strstr(place, ": ");
    if (colon) return (size_t)(colon - place) + 2;
    size_t length = strlen(place);
    while (length && isdigit((unsigned char)place[length - 1]))
        length--;
    return length && place[length] && strchr(": ", place[length - 1]) ? length : 0;
}

// "a.npz: input[3], input[9]": a file's name is not repeated.
static const char *list_samples(Arena *arena, const Split *split, const Batch *batch) {
    Text text = {.arena = arena};
    const char *previous = "";
    for (int64_t i = 0; i < batch->size; i++) {
        if (text.length > LONGEST_SAMPLE_LIST) {
            text_printf(&text, " and %lld more", (long long)(batch->size - i));
            break;
        }
        const char *place = split->locate(split, arena, batch->ids[i], 0);
        size_t shared = file_part_length(place);
        text_printf(&text, "%s%s", i ? ", " : "",
                    place + (strncmp(place, previous, shared) == 0 ? shared : 0));
        previous = place;
    }
    return text_string(&text);
}

const char *non_finite_samples(Arena *arena, const Split *split, const Batch *batch) {
    Error *unreadable = NEW(arena, Error);
    for (int field = 0; field < split->signature->count; field++) {
        const SampleField *kind = &split->signature->fields[field];
        if (!dtype_is_float(kind->dtype)) continue;
        Array sample = array_new(arena, kind->dtype, kind->shape);
        for (int64_t i = 0; i < batch->size; i++)
            if (split_read_field(split, batch->ids[i], field, sample.data, unreadable) &&
                non_finite_index(sample) >= 0)
                return str_format(arena, "%s holds a NaN or an infinity",
                                  split->locate(split, arena, batch->ids[i], field));
    }
    return str_format(arena, "the samples are %s", list_samples(arena, split, batch));
}

bool non_finite_fail(Device *device, const Graph *graph, const char *what, const Split *split,
                     const Batch *batch, Error *error) {
    Arena *arena = arena_new();
    const char *cause;
    if (non_finite_cause(arena, device, graph, &cause, error))
        fail(error, ERROR_RUN, "%s is not finite: %s; %s", what, cause ? cause : "a sum overflows",
             non_finite_samples(arena, split, batch));
    arena_free(arena);
    return false;
}
